import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_predict

from benchmarks.heart_tables import TASKS, measure
from mining.algorithms.bayes import NaiveBayes, weights
from mining.algorithms.bayes.scorecard import Scorecard
from mining.algorithms.bayes.suspect_values import suspect_values
from mining.algorithms.folds import assign_folds

from .samples import patients

# Ridge logistic regression's log-loss, and its AUROC on blanked rows, by the same protocol (`make bench`).
LOGISTIC = {
    "cleveland": (0.377, 0.863),
    "uci_pooled": (0.389, 0.879),
    "uci_new_hospital": (0.524, 0.763),
    "framingham": (0.166, 0.745),
    "mi_death": (0.296, 0.836),
    "erbil": (0.376, 0.828),
}


def risks(model, rows):
    return model.predict_proba(rows)[:, 1]


@pytest.mark.parametrize("name", TASKS)
def test_defaults_reach_the_floors_on_public_tables(public_data, name):
    load, floor, blanked_floor = TASKS[name]
    whole, blanked = measure(load(public_data), NaiveBayes)
    assert whole.auroc >= floor
    assert whole.log_loss <= LOGISTIC[name][0] + 0.005
    assert blanked.auroc >= max(blanked_floor, LOGISTIC[name][1])


def test_a_category_ratio_is_its_shrunken_event_rate():
    rows = pd.DataFrame({"pain": ["none"] * 144 + ["other"] * 159})
    term = NaiveBayes().fit(rows, [1] * 105 + [0] * 39 + [1] * 34 + [0] * 125).scorecard_.terms[0]
    assert term.ratios[term.points.index("none")] == pytest.approx(0.995, abs=0.001)


def test_weights_equal_those_of_a_general_optimiser():
    random = np.random.default_rng(1)
    ratios, sites = random.normal(size=(4, 500)), random.integers(-1, 3, 500)
    outcomes = (random.random(500) < expit(ratios[0] - ratios[1] + sites)).astype(float)
    row_weights = random.uniform(0.5, 2, 500)

    def loss(x):
        log_odds = x[:4] @ ratios + x[4] + np.r_[x[5:], 0][sites]
        fit = row_weights @ (np.logaddexp(0, log_odds) - outcomes * log_odds)
        spread = weights.PULL_TO_MEAN * ((x[:4] - x[:4].mean()) ** 2).sum()
        return fit + spread + weights.PULL_TO_START * (x[:4].mean() - weights.START) ** 2 + x[5:] @ x[5:] / 2

    expected = minimize(loss, np.zeros(8), bounds=[(0, None)] * 4 + [(None, None)] * 4, tol=1e-12).x
    found = weights.Problem(ratios, outcomes, row_weights, sites, 3).solve().coefficients
    assert found == pytest.approx(expected, abs=0.01)
    assert found[1] == 0


def test_risks_are_close_to_the_truth_although_findings_overlap():
    rows, outcomes, _ = patients(5000)
    fresh, _, truth = patients(2000, seed=1)
    assert np.abs(risks(NaiveBayes().fit(rows, outcomes), fresh) - truth).mean() < 0.02


def test_a_u_shaped_finding_gets_a_curve():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"potassium": random.normal(4.2, 0.6, 2000)})
    model = NaiveBayes().fit(rows, random.random(2000) < expit(-3 + 3 * (rows.potassium - 4.2) ** 2))
    low, normal, high = risks(model, pd.DataFrame({"potassium": [3.1, 4.2, 5.3]}))
    assert min(low, high) > 4 * normal


def test_contributions_add_up_and_a_blank_contributes_nothing():
    rows, outcomes, _ = patients(400)
    rows["hospital"] = ["a", "b"] * 200
    model = NaiveBayes().fit(rows, outcomes)
    rows.loc[:50, "age"], rows.loc[40:90, "hospital"] = np.nan, "new"
    why = model.explain(rows)
    total = why.baseline + why.contributions.sum(axis=1) + why.restraint
    assert expit(total.to_numpy()) == pytest.approx(risks(model, rows), abs=1e-12)
    assert (why.contributions.loc[:50, "age"] == 0).all()
    assert why.known["age"].sum() == 349


def test_awkward_columns_and_patients_get_a_proper_probability():
    rows, outcomes, _ = patients(200)
    rows = rows.assign(constant=1.0, one_level="x", empty=np.nan, nothing=pd.Categorical([None] * 200))
    rows["rare"], rows["text"] = [3.0, 4, 5] + [np.nan] * 197, pd.array(["a", None] * 100, dtype="string")
    model = NaiveBayes().fit(rows, outcomes)
    blank = pd.DataFrame({name: [None] for name in rows})
    baseline = risks(model, blank)[0]
    assert baseline == pytest.approx(outcomes.mean(), abs=0.05)
    assert risks(model, blank.assign(smoker="former", constant=9, age=np.inf))[0] == baseline
    assert not model.explain(blank.assign(smoker="former")).known["smoker"][0]
    assert 0.01 < risks(model, blank.assign(age=1e300, sbp=1e9))[0] < 0.99
    assert risks(model, rows[:0]).shape == (0,)


def test_with_nothing_to_learn_from_the_risk_is_the_event_rate():
    rows = pd.DataFrame({"empty": [np.nan] * 100})
    assert risks(NaiveBayes().fit(rows, [1] * 30 + [0] * 70), rows) == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("n", [2, 6, 12, 20, 60])
def test_a_small_separated_sample_gives_no_certainty_and_no_jump(n):
    rows = pd.DataFrame({"age": np.arange(n, dtype=float)})
    found = risks(NaiveBayes().fit(rows, rows.age >= n / 2), pd.DataFrame({"age": np.arange(-5, n + 5)}))
    assert 1 / (n / 2 + 2) < found.min() <= found.max() < 1 - 1 / (n / 2 + 2)
    assert 0 <= np.diff(found).min() <= np.diff(found).max() < 0.25


@pytest.mark.parametrize("levels", [(1, 3), ("1", "3"), (1.0, 3.0)])
def test_a_category_is_the_same_as_a_number_and_as_text(levels):
    rows = pd.DataFrame({"killip": pd.Categorical([levels[0]] * 100 + [levels[1]] * 100)})
    model = NaiveBayes().fit(rows, [1] * 10 + [0] * 90 + [1] * 60 + [0] * 40)
    found = [risks(model, pd.DataFrame({"killip": [three]}))[0] for three in (3, 3.0, "3", " 3.0")]
    assert found == [found[0]] * 4
    assert found[0] > 0.5
    assert not model.explain(pd.DataFrame({"killip": ["2"]})).known["killip"][0]


def test_a_column_of_joined_files_has_one_level_for_both_spellings():
    rows = pd.DataFrame({"killip": [1, "1", 3, "3", None] * 20})
    assert NaiveBayes().fit(rows, [0, 0, 1, 1, 0] * 20).scorecard_.terms[0].points == [1, 3]


@pytest.mark.parametrize(("typed", "is_with_events"), [(30, True), (18, True), (300, False)])
def test_a_typed_default_makes_no_cliff_and_is_named(typed, is_with_events):
    outcomes = np.arange(330) < 30
    glucose = np.random.default_rng(0).uniform(4, 8, 330).round(1)
    glucose[np.flatnonzero(outcomes == is_with_events)[:typed]] = 6.0
    rows = pd.DataFrame({"glucose": glucose})
    found = risks(NaiveBayes().fit(rows, outcomes), pd.DataFrame({"glucose": [5.9, 6.0, 6.1]}))
    assert np.ptp(found) < 0.01
    assert suspect_values(rows, outcomes) == [("glucose", 6.0, (glucose == 6).sum(), is_with_events)]


def test_rounding_a_threshold_and_a_heap_at_zero_are_not_suspect():
    rows, outcomes, _ = patients(20_000)
    rows["sbp"] = np.where(np.arange(20_000) % 2, rows.sbp.round(-1), rows.sbp.round())
    rows["troponin"] = (np.where(outcomes, 14, 0) + np.arange(20_000) % 14).astype(float)
    rows["cigarettes"] = np.where(outcomes, np.arange(20_000) % 40, 0)
    assert not suspect_values(rows, outcomes)


def overlapping(n, seed):
    """Creatinine harms, while the muscle that also raises it means nothing alone."""
    random = np.random.default_rng(seed)
    muscle, kidney = random.normal(size=(2, n))
    rows, risk = pd.DataFrame({"muscle": muscle, "creatinine": muscle + kidney}), expit(kidney - 1)
    return rows, random.random(n) < risk, risk


@pytest.mark.parametrize("shareable", [False, True])
def test_ratios_are_adjusted_for_each_other_and_still_add_up(shareable):
    model = NaiveBayes(shareable=shareable).fit(*overlapping(4000, 0)[:2])
    fresh, _, truth = overlapping(1000, 1)
    assert np.abs(risks(model, fresh) - truth).mean() < 0.025  # Weights alone leave 0.10.
    why = model.explain(fresh)
    total = why.baseline + why.contributions.sum(axis=1) + why.restraint
    assert expit(total.to_numpy()) == pytest.approx(risks(model, fresh), abs=1e-12)
    limits = model.predict_interval(fresh)
    assert ((limits[:, 0] < truth) & (truth < limits[:, 1])).mean() > 0.9


def test_being_recorded_is_no_finding_even_after_adjustment():
    rows, outcomes, _ = overlapping(4000, 0)
    random = np.random.default_rng(1)
    rows["noise"] = np.where(
        random.random(4000) < np.where(outcomes, 0.9, 0.2), random.normal(size=4000), np.nan
    )
    assert abs(NaiveBayes().fit(rows, outcomes).explain(rows.dropna()).contributions["noise"].mean()) < 0.05


def test_shuffled_outcomes_are_not_predicted():
    rows, outcomes, _ = patients(2000)
    shuffled = np.random.default_rng(0).permutation(outcomes)
    found = cross_val_predict(clone(NaiveBayes()), rows, shuffled, method="predict_proba")[:, 1]
    assert roc_auc_score(shuffled, found) == pytest.approx(0.5, abs=0.04)
    assert log_loss(shuffled, found) < log_loss(shuffled, np.full(2000, shuffled.mean())) + 0.003


def test_each_hospital_has_its_own_baseline_and_a_new_one_the_common_one():
    rows = pd.DataFrame({"hospital": ["low"] * 500 + ["high"] * 500})
    model = NaiveBayes().fit(rows, [1] * 50 + [0] * 450 + [1] * 250 + [0] * 250)
    asked = pd.DataFrame({"hospital": ["low", "high", "new", None]})
    assert risks(model, asked) == pytest.approx([0.1, 0.5, 0.3, 0.3], abs=0.015)


def test_weights_undo_a_biased_sample_and_their_scale_is_irrelevant():
    rows, outcomes, truth = patients(8000)
    kept = outcomes | (np.arange(8000) % 4 == 0)
    inverse = np.where(outcomes, 1.0, 4)[kept]
    found = risks(NaiveBayes().fit(rows[kept], outcomes[kept], sample_weight=inverse), rows)
    assert found.mean() == pytest.approx(truth.mean(), abs=0.015)
    assert risks(NaiveBayes().fit(rows[kept], outcomes[kept], inverse * 1000), rows) == pytest.approx(found)


def test_repeated_visits_of_a_patient_do_not_vouch_for_each_other():
    rows, outcomes, _ = patients(150)
    rows["label"] = [f"p{number}" for number in range(150)]
    visits = np.repeat(np.arange(150), 6)
    folds = assign_folds(outcomes[visits], 5, 0, groups=visits)
    assert (folds.reshape(150, 6).std(axis=1) == 0).all()
    model = NaiveBayes().fit(rows.iloc[visits], outcomes[visits], groups=visits)
    ungrouped = NaiveBayes().fit(rows.iloc[visits], outcomes[visits])
    assert model.scorecard_.anywhere.weights[-1] < ungrouped.scorecard_.anywhere.weights[-1] / 2


def test_intervals_cover_the_true_risk_and_narrow_with_more_rows():
    fresh, _, truth = patients(200, seed=99)
    limits = np.array(
        [NaiveBayes().fit(*patients(1000, seed)[:2]).predict_interval(fresh) for seed in range(20)]
    )
    assert ((limits[..., 0] < truth) & (truth < limits[..., 1])).mean() > 0.92
    narrow = NaiveBayes().fit(*patients(16000)[:2]).predict_interval(fresh)
    assert np.diff(narrow).mean() < np.diff(limits).mean() / 3


def test_a_small_samples_intervals_allow_for_its_shrinkage():
    fresh, _, truth = patients(200, seed=99)
    limits = np.array(
        [NaiveBayes().fit(*patients(150, seed)[:2]).predict_interval(fresh) for seed in range(40)]
    )
    assert ((limits[..., 0] < truth) & (truth < limits[..., 1])).mean() > 0.91


def test_a_model_survives_json_and_refuses_another_version():
    rows, outcomes, _ = patients(300)
    rows["hospital"], rows["stent"] = [7, 8, 9] * 100, [True, False] * 150
    model = NaiveBayes().fit(rows, outcomes)
    stored = json.loads(json.dumps(model.scorecard_.to_json(), allow_nan=False))
    assert Scorecard.from_json(stored) == model.scorecard_
    with pytest.raises(ValueError, match="format 2"):
        Scorecard.from_json({**stored, "version": 2})


def test_a_shareable_model_holds_no_patients_value_and_no_small_group():
    rows, outcomes, _ = patients(1500)
    rows["marker"] = np.where(outcomes, 3, 1) * np.random.default_rng(1).normal(size=1500)
    rows["origin"] = ["rare island"] * 10 + ["small town"] * 11 + ["city"] * 1479
    rows["hospital"] = ["tiny"] * 10 + ["a", "b"] * 745
    shared = NaiveBayes(shareable=True).fit(rows, outcomes)
    text = json.dumps(shared.scorecard_.to_json())
    assert "small town" in text
    assert "rare island" not in text
    assert "tiny" not in text
    numbers = [term for term in shared.scorecard_.terms if rows[term.name].dtype == float]
    assert len(numbers) == 5
    for term in numbers:
        assert not rows[term.name].isin(term.points).any()
        assert np.histogram(rows[term.name], [-np.inf, *term.points, np.inf])[0].min() > 10
    whole = NaiveBayes().fit(rows, outcomes)
    assert np.abs(logit(risks(shared, rows)) - logit(risks(whole, rows))).mean() < 0.1


def test_labels_may_be_words_and_rows_an_array():
    rows, outcomes, _ = patients(300)
    words = np.where(outcomes, "ill", "well").astype(object)
    words[:5] = None
    model = NaiveBayes().fit(rows[["age", "sbp"]].to_numpy(), words)
    assert model.predict([[90, 200], [30, 100]]).tolist() == ["ill", "well"]


@pytest.mark.parametrize(
    ("outcomes", "sample_weight", "message"),
    [
        ([1] * 6, None, "exactly two classes"),
        ([0, 1, 2] * 2, None, "exactly two classes"),
        ([0, 1], None, "6 rows but 2 outcomes"),
        ([0, 1] * 3, [1, -1] * 3, "sample_weight"),
    ],
)
def test_unusable_training_data_is_refused(outcomes, sample_weight, message):
    with pytest.raises(ValueError, match=message):
        NaiveBayes().fit(patients(6)[0], outcomes, sample_weight)


def test_scoring_does_not_load_the_training_libraries():
    check = "import sys, mining.algorithms.bayes.scorecard; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
