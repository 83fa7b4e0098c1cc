import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from mining.algorithms.bayes import NaiveBayes
from mining.algorithms.bayes.scorecard import Scorecard
from mining.algorithms.bayes.terms import Finding, PatternTerm

HISTORY = ["smoker", "diabetes", *(f"history_{number}" for number in range(14))]
FINDINGS = [Finding(name, name, levels=("yes",)) for name in HISTORY]
FINDINGS += [Finding("ldl", "LDL high", low=140, utility=2), Finding("ldl", "LDL low", high=80)]


def patients(n, seed, interaction):
    random = np.random.default_rng(seed)
    has = pd.DataFrame(random.random((n, len(HISTORY))) < 0.35, columns=HISTORY)
    ldl = random.normal(130, 30, n)
    log_odds = -3 + has.iloc[:, :6].sum(axis=1) * 0.4 + (ldl - 130) / 80
    log_odds += interaction * (has.smoker & has.diabetes & (ldl >= 140))
    rows = has.map({True: "yes", False: "no"}.get).astype("category").assign(ldl=ldl)
    return rows, random.random(n) < expit(log_odds)


def patterns(model):
    return [term for term in model.scorecard_.terms if isinstance(term, PatternTerm)]


@pytest.fixture(scope="module")
def planted():
    rows, outcomes = patients(4000, 0, interaction=2.5)
    return rows, outcomes, NaiveBayes(FINDINGS, shareable=True).fit(rows, outcomes)


def test_a_planted_interaction_comes_first_and_improves_held_out_log_loss(planted):
    rows, outcomes, model = planted
    assert [term.name for term in patterns(model)] == ["smoker + diabetes + LDL high"]
    fresh, later = patients(10_000, 1, interaction=2.5)
    without = NaiveBayes(FINDINGS[:1], shareable=True).fit(rows, outcomes)
    assert log_loss(later, model.predict_proba(fresh)) < log_loss(later, without.predict_proba(fresh)) - 0.01


def test_a_pattern_is_unknown_only_while_no_finding_rules_it_out(planted):
    stored = Scorecard.from_json(json.loads(json.dumps(planted[2].scorecard_.to_json())))
    asked = pd.DataFrame(
        {"smoker": ["yes", "yes", "yes", "no"], "diabetes": "yes", "ldl": [140, 139, None, None]}
    )
    points = stored.explain(asked).contributions.iloc[:, -1]
    assert np.sign(points).tolist() == [1, -1, 0, -1]


@pytest.mark.parametrize("shuffle", [False, True])
def test_no_pattern_is_kept_where_findings_merely_add_up_or_mean_nothing(shuffle):
    for seed in range(5):
        rows, outcomes = patients(2000, seed, interaction=0)
        outcomes = np.random.default_rng(seed).permutation(outcomes) if shuffle else outcomes
        assert not patterns(NaiveBayes(FINDINGS).fit(rows, outcomes))


def test_findings_that_overlap_count_for_less_together_without_being_named():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"shock": random.random(6000) < 0.4, "arrest": random.random(6000) < 0.4})
    model = NaiveBayes().fit(rows, random.random(6000) < np.where(rows.any(axis=1), 0.5, 0.1))
    asked = pd.DataFrame({"shock": [False, True, True], "arrest": [False, False, True]})
    assert model.predict_proba(asked)[:, 1] == pytest.approx([0.1, 0.5, 0.5], abs=0.04)
    assert model.explain(asked).contributions[patterns(model)[0].name][2] < 0


def test_findings_that_nobody_has_are_harmless():
    rows, outcomes = patients(200, 0, interaction=0)
    assert not patterns(NaiveBayes([Finding("absent", "Absent", low=1)]).fit(rows, outcomes))
