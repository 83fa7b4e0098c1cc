import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from mining.algorithms.evaluation import Predictions, weighted_share
from mining.algorithms.validation import CrossValidation
from mining.prediction.evaluation import rows_of

from .samples import patients


def test_weighted_figures_agree_with_scikit_learn():
    _, outcomes, risks = patients(600)
    risks, weights = risks.round(2).clip(0.01), np.random.default_rng(0).uniform(1, 3, 600)
    found = Predictions(outcomes, risks, weights)
    for ours, theirs in [
        (found.auroc(), metrics.roc_auc_score),
        (found.brier(), metrics.brier_score_loss),
        (found.log_loss(), metrics.log_loss),
    ]:
        assert ours.value == pytest.approx(theirs(outcomes, risks, sample_weight=weights))
    fitted = LogisticRegression(C=np.inf, tol=1e-9).fit(logit(risks)[:, None], outcomes, weights)
    assert found.calibration_slope().value == pytest.approx(fitted.coef_[0, 0], abs=1e-4)
    curve = found.roc_curve()
    area = np.trapezoid(curve["sensitivity"], curve["false_positive_rate"])
    assert area == pytest.approx(found.auroc().value, abs=0.003)


def test_intervals_hold_the_truth_about_95_times_in_100():
    _, outcomes, risks = patients(120_000)
    everyone = Predictions(outcomes, risks)
    samples = [everyone.among(rows) for rows in np.arange(120_000).reshape(300, 400)]
    for figure in ("auroc", "brier", "log_loss", "calibration_slope", "observed_over_expected"):
        truth = getattr(everyone, figure)().value
        estimates = [getattr(sample, figure)() for sample in samples]
        assert 0.91 < np.mean([one.low < truth < one.high for one in estimates]) < 0.985, figure


def test_overconfidence_shows_as_a_slope_below_one():
    _, outcomes, risks = patients(5000)
    assert Predictions(outcomes, expit(2 * logit(risks))).calibration_slope().value == pytest.approx(0.5, 0.1)


def test_a_risk_of_almost_one_leaves_a_steep_slope_its_interval():
    outcomes, log_odds = [0, 0, 1, 0, 1, 1], np.array([-3.2, -3.1, -3.02, -3, -2.9, -2.8])
    without = Predictions(outcomes, expit(log_odds)).calibration_slope()
    certain = Predictions([*outcomes, 1], expit([*log_odds, 12])).calibration_slope()
    assert certain == pytest.approx(tuple(without), rel=1e-4)


def test_a_threshold_includes_risks_equal_to_it():
    found = Predictions([1, 1, 0, 0], [0.9, 0.2, 0.2, 0.1])
    at = found.at_threshold(0.2)
    assert [at[name].value for name in ("sensitivity", "specificity", "precision")] == [1, 0.5, 2 / 3]
    curve = found.decision_curve(np.array([0.2]))
    assert curve["model"] == pytest.approx([2 / 4 - 1 / 4 * 0.25])
    assert curve["everyone"] == pytest.approx([2 / 4 - 2 / 4 * 0.25])


def test_a_share_has_wilsons_interval():
    share = weighted_share(np.arange(120) < 15, np.ones(120))
    assert (share.value, share.low, share.high) == pytest.approx((0.125, 0.0772, 0.1960), abs=1e-4)


def test_figures_that_the_rows_cannot_give_are_none():
    summary = Predictions([0, 0], [0.1, 0.2]).summary()
    assert summary["auroc"] is summary["slope"] is summary["observed_over_expected"] is None
    assert Predictions([0, 1], [0.1, 0.2]).calibration_slope() is None


@pytest.mark.parametrize("columns", [["age"], ["smoker"]])
def test_every_rival_copes_with_only_numbers_or_only_categories(columns):
    rows, outcomes, _ = patients(600)
    rivals = CrossValidation.of(rows[columns], outcomes, np.ones(600)).rivals()
    assert all(found.brier().value < outcomes.var() + 0.002 for found in rivals.values())


def test_a_group_with_few_events_claims_no_precision():
    risks = np.linspace(0.01, 0.4, 60)
    few, enough = rows_of({f"{n}": Predictions(np.arange(60) % n == 1, risks) for n in (30, 5)})
    for figure in ("auroc", "slope", "observed_over_expected"):
        assert few[figure] is None is not enough[figure]
    assert (few["events"], enough["events"]) == (2, 12)
