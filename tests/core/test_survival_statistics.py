"""Curves and regressions against their definitions, worked out plainly."""

import numpy as np
import pytest
from scipy import stats
from scipy.differentiate import hessian
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.survival import shares_found
from core.statistics.differences import difference_of_shares
from core.statistics.estimate import Z_95
from core.statistics.regression import NoFit, cox_regression, logistic_regression, p_value
from core.statistics.survival import COMPETING, EVENT, incidence_by_day, log_rank, survival, survival_by_day


def efron_likelihood(coefficients, days, had_event, design):
    hazards, total = np.exp(design @ coefficients), 0
    for day in np.unique(days[had_event]):
        tied = hazards[(days == day) & had_event]
        for gone, hazard in enumerate(tied):
            total += np.log(hazard / (hazards[days >= day].sum() - gone / len(tied) * tied.sum()))
    return total


def test_cox_regression_finds_the_peak_of_efrons_likelihood_also_on_a_skewed_column():
    random = np.random.default_rng(1)
    design = np.column_stack([random.random(80) < 0.5, np.exp(2 * random.normal(size=80)) / 20])
    days = np.ceil(random.exponential(8 * np.exp(-design @ [0.7, 0.5]))).clip(max=12)
    data = days, (random.random(80) < 0.8) & (days < 12), design
    peak = minimize(lambda at: -efron_likelihood(at, *data), [0, 0], method="Nelder-Mead", tol=1e-7).x
    curvature = hessian(
        lambda at: np.apply_along_axis(efron_likelihood, 0, at, *data),
        peak,
        order=2,
        maxiter=1,
        initial_step=1e-3,
    ).ddf
    found = cox_regression(*data).log_ratios
    assert [each.value for each in found] == pytest.approx(peak, abs=1e-5)
    errors = np.sqrt(np.linalg.inv(-curvature).diagonal())
    assert [(each.high - each.value) / Z_95 for each in found] == pytest.approx(errors, rel=1e-3)


def test_the_check_of_proportional_hazards_finds_an_effect_that_fades_and_no_other():
    random = np.random.default_rng(2)
    design = random.random((1000, 2)) < 0.5
    rate = 0.05 * np.exp(0.5 * design[:, 1])
    early = random.exponential(1 / (rate * np.where(design[:, 0], 3, 1)))
    days = np.ceil(np.where(early < 5, early, 5 + random.exponential(1 / rate))).clip(max=30)
    fading, steady = cox_regression(days, days < 30, design).drifts
    assert fading < -4
    assert p_value(steady) > 0.05


def test_logistic_regression_gives_a_two_by_two_tables_odds_ratio_and_woolfs_interval():
    cells = [30, 170, 20, 380]
    design = np.column_stack([np.repeat([1, 1, 0, 0], cells), np.ones(600)])
    found, _ = logistic_regression(np.repeat([1, 0, 1, 0], cells), design)
    ratio, spread = np.log(30 * 380 / (170 * 20)), Z_95 * np.sqrt(np.sum(1 / np.array(cells)))
    assert tuple(found) == pytest.approx((ratio, ratio - spread, ratio + spread))


def test_a_column_that_separates_the_outcomes_is_named_and_gets_no_number():
    random = np.random.default_rng(3)
    design = np.column_stack([random.normal(size=200), random.random(200) < 0.5])
    had_event = (random.random(200) < expit(design[:, 0])) & (design[:, 1] == 1)
    with pytest.raises(NoFit) as failure:
        cox_regression(random.integers(1, 20, 200), had_event, design)
    assert failure.value.column == 1
    with pytest.raises(NoFit) as failure:
        logistic_regression(design[:, 0] > 0, np.column_stack([design, np.ones(200)]))
    assert failure.value.column == 0


@pytest.mark.parametrize("seed", range(3))
def test_curves_and_the_log_rank_test_match_their_definitions(seed):
    random = np.random.default_rng(seed)
    days, ends, groups = random.integers(0, 15, 60), random.integers(0, 3, 60), random.integers(0, 2, 60)
    free, incidence, alive, expected = 1, 0, 1, []
    for day in np.unique(days):
        events, deaths = (
            ((days == day) & (ends == end)).sum() / (days >= day).sum() for end in (EVENT, COMPETING)
        )
        free, incidence, alive = free * (1 - events - deaths), incidence + free * events, alive * (1 - events)
        expected.append((alive, incidence))
    for curve, values in zip((survival_by_day, incidence_by_day), zip(*expected, strict=True), strict=True):
        assert [each.value for each in curve(days, ends)[1]] == pytest.approx(values)
    samples = (
        stats.CensoredData.right_censored(days[groups == n], ends[groups == n] != EVENT) for n in (0, 1)
    )
    theirs = stats.logrank(*samples)
    assert log_rank(days, ends == EVENT, groups) == pytest.approx((theirs.statistic**2, theirs.pvalue))


def test_a_curve_takes_rounded_counts_that_grow_and_steps_with_nobody_at_risk():
    assert survival(np.array([20, 20, 10, 0]), np.array([5, 0, 5, 0])) == pytest.approx(
        [0.75, 0.75, 0.375, 0.375]
    )


def test_a_group_that_left_before_the_first_event_gives_no_log_rank_test():
    assert log_rank(np.array([1, 1, 5, 6]), np.array([0, 0, 1, 1], bool), np.array([0, 0, 1, 1])) is None


def test_the_difference_of_shares_needs_no_reference_category():
    one, other = np.array([0.5, 0.3]), np.array([0.2, 0.3])
    pooled = (np.diag(one + other) - np.outer(one, one) - np.outer(other, other)) / 2
    expected = np.sqrt((one - other) @ np.linalg.solve(pooled, one - other))
    assert difference_of_shares(np.array([50, 30, 0, 20]), np.array([40, 60, 0, 100])) == pytest.approx(
        expected
    )


def test_intervals_and_tests_keep_near_their_stated_rates():
    found = shares_found(seed=0, patients=60, studies=80)
    assert len(found) == 8
    assert found == pytest.approx({question: question[1] for question in found}, abs=0.09)
