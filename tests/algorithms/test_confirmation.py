from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.stats.contingency_tables import StratifiedTable

from core.statistics.proportions import adjusted_relative_risk, lift, proportion, relative_risk
from mining.algorithms.confirmation import Claim, Comparison, confirm, is_held_out
from mining.algorithms.short_list import short_list


def claims_about(findings, patients, event, size=1):
    """Every combination of up to `size` columns. A column "sbp>1" is a step of the variable "sbp"."""
    comparison = Comparison(
        pd.DataFrame(patients, index=range(len(event))), event, is_held_out(range(len(event)))
    )

    def match(parts):
        return np.flatnonzero(np.all([findings[part] for part in parts], axis=0))

    sets = (parts for count in range(1, size + 1) for parts in combinations(findings, count))
    claims = (Claim(comparison, parts, tuple(part.split(">")[0] for part in parts), match) for parts in sets)
    return [claim for claim in claims if len(set(claim.variables)) == len(claim.parts)]


def listed(claims):
    return {" ".join(claims[line.claim].parts): line for line in short_list(claims, confirm(claims))}


def draw(random, log_odds):
    return random.random(len(log_odds)) < expit(log_odds)


def test_intervals_equal_the_check_values():
    assert np.round(proportion(15, 120), 4).tolist() == [0.125, 0.0772, 0.196]
    assert np.round(relative_risk(30, 200, 20, 400), 3).tolist() == [3.0, 1.749, 5.147]
    assert np.round(adjusted_relative_risk([30], [200], [20], [400]), 3).tolist() == [3.0, 1.749, 5.147]
    for all_had_it in (relative_risk(3, 3, 50, 1000), adjusted_relative_risk([3], [3], [50], [1000])):
        assert all_had_it.value == pytest.approx(20) and np.isnan(all_had_it.low)
    assert np.isnan(relative_risk(0, 10, 5, 10).low) and np.isnan(relative_risk(5, 10, 0, 10).value)


def test_a_finding_that_only_marks_old_age_is_not_confirmed_and_age_itself_is():
    random = np.random.default_rng(0)
    is_old = random.random(6000) < 0.5
    event = random.random(6000) < np.where(is_old, 0.3, 0.05)
    findings = {"grey": random.random(6000) < np.where(is_old, 0.8, 0.1), "age>70": is_old}
    grey, old = confirm(claims_about(findings, {"age": np.where(is_old, 75, 45)}, event))
    assert grey.rate == pytest.approx(event[findings["grey"]].mean())
    assert grey.risk_low > 2 and grey.adjusted_risk_low < 1 < grey.adjusted_risk_high
    assert (grey.verdict, old.verdict) == (False, True)
    tables = [pd.crosstab(~findings["grey"][each], ~event[each]).to_numpy() for each in (is_old, ~is_old)]
    peer = StratifiedTable(tables)
    assert grey.adjusted_risk == pytest.approx(peer.riskratio_pooled)
    assert grey.strength**2 == pytest.approx(peer.test_null_odds().statistic, rel=0.02)


def test_a_finding_that_only_marks_short_or_long_follow_up_is_not_confirmed():
    random = np.random.default_rng(0)
    is_brief = random.random(8000) < 0.5
    event = random.random(8000) < 0.15
    # At one hospital two thirds of those without the event were lost, and the rest stand in for them.
    kept = event | ~is_brief | (random.random(8000) < 1 / 3)
    weights = {"weight": np.where(is_brief & ~event, 3.0, 1)[kept]}
    years = random.uniform(0, 20, 8000)
    noted, later = (random.random(8000) < years / 30 for _ in range(2))
    for findings, columns, had in [
        (is_brief[kept], weights, event[kept]),
        (noted, {"followed": years}, later),
    ]:
        verdicts = [confirm(claims_about({"x": findings}, each, had))[0].verdict for each in ({}, columns)]
        assert verdicts == [True, False]


def test_shuffled_outcomes_seldom_confirm_anything():
    random = np.random.default_rng(1)
    findings = {f"x{number}": random.random(1500) < 0.3 for number in range(12)}
    patients, event = {"age": random.integers(40, 80, 1500)}, random.random(1500) < 0.1
    runs = (confirm(claims_about(findings, patients, random.permutation(event), 2)) for _ in range(40))
    assert sum(any(each.verdict for each in run) for run in runs) <= 4


def test_each_line_of_the_short_list_is_news_and_says_what_it_adds():
    random = np.random.default_rng(2)
    has = {name: random.random(30_000) < 0.3 for name in ("a", "b", "known", "noise")}
    pressure = random.random(30_000)
    has |= {"sbp>1": pressure > 0.6, "sbp>2": pressure > 0.8, "nearly_all": random.random(30_000) < 0.95}
    has["echo"] = has["known"] & (random.random(30_000) < 0.8)
    scored = -4 + 1.2 * has["known"] + 0.3 * has["sbp>1"] + 0.3 * has["sbp>2"] + has["nearly_all"]
    event = draw(random, scored + 2 * (has["a"] & has["b"]))
    claims = claims_about(has, {"score": expit(scored)}, event, 2)
    lines = listed(claims)
    together, known = lines.pop("a b"), lines.pop("known")
    (steps,) = lines.values()
    assert (together.synergy, together.adds_to_score) == ("more", True)
    assert (known.synergy, known.adds_to_score) == (None, False)
    assert [claims[step].parts for step in steps.steps] == [("sbp>1",), ("sbp>2",)]


def test_no_variable_is_in_more_than_four_lines():
    random = np.random.default_rng(3)
    has = {name: random.random(30_000) < 0.15 for name in "abcdefg"} | {"male": random.random(30_000) < 0.4}
    event = draw(random, -3 + 2.0 * has["male"] * sum(has[name] for name in "abcdefg"))
    lines = listed(claims_about(has, {}, event, 2))
    assert sum("male" in line for line in lines) == 4 < len(lines)


def test_the_interval_of_lift_holds_the_true_one_19_times_in_20():
    both, left_only, right_only, _ = (
        np.random.default_rng(4).multinomial(1000, [0.06, 0.14, 0.09, 0.71], 4000).T
    )
    _, low, high = lift(both, both + left_only, both + right_only, 1000)
    assert ((low < 2) & (high > 2)).mean() == pytest.approx(0.95, abs=0.012)
