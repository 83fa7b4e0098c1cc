"""The expected values were worked out with SciPy's distributions."""

import pytest
from scipy import stats

from core.statistics.rates import (
    attributable_fraction,
    funnel_limit,
    poisson_ratio,
    standard_weights,
    standardised_rate,
)
from core.statistics.survival import kaplan_meier
from reports.tallies.tally import Cell, Cells, percentage
from reports.topics.outcomes import standardised
from reports.topics.risk_factors import Effect


def test_proportions_have_wilson_intervals():
    assert percentage(15, 120).numbers == pytest.approx([12.50, 7.72, 19.60], abs=0.005)
    assert percentage(18, 200).numbers == pytest.approx([9.00, 5.77, 13.78], abs=0.005)


def test_a_death_rate_has_exact_poisson_limits():
    rate = Cell(timed_deaths=25, person_years=2000).rate()
    assert rate.numbers == pytest.approx([12.50, 8.09, 18.45], abs=0.005)
    assert poisson_ratio(0, 10) == pytest.approx((0, 0, 0.3689), abs=1e-4)


def test_a_zero_denominator_is_not_available():
    assert str(percentage(0, 0)) == str(Cell(timed_deaths=3).rate()) == "not available"


def test_direct_standardisation_has_dobson_limits():
    rate = standardised_rate([12, 20, 30], [3000, 2500, 2000], standard_weights([50, 55, 60], 65))
    assert [1000 * end for end in rate] == pytest.approx([8.334, 6.390, 10.684], abs=5e-4)


def test_a_band_without_person_time_is_merged_in_all_groups_alike():
    table = {("a", 50): (12, 3000), ("a", 55): (20, 2500), ("a", 60): (30, 2000), ("b", 55): (5, 1000)}
    table["b", 60] = (9, 500)
    cells = Cells((key, Cell(timed_deaths=d, person_years=t)) for key, (d, t) in table.items())
    (a, b), words = standardised(cells, ["a", "b"], range(0, 101, 5))
    young, old = 53681 + 45484, 37187
    assert a.value == pytest.approx(1000 * (young * 32 / 5500 + old * 30 / 2000) / (young + old))
    assert b.value == pytest.approx(1000 * (young * 5 / 1000 + old * 9 / 500) / (young + old))
    assert "aged 50 to 64, in 2 age bands" in words


def test_relative_risk_and_attributable_fraction():
    effect = Effect("", Cell(heart_attacks=30, patients=200), Cell(heart_attacks=20, patients=400))
    assert effect.relative_risk.numbers == pytest.approx([3.000, 1.749, 5.147], abs=5e-4)
    assert effect.fraction.value == pytest.approx(40)
    assert attributable_fraction(1 / 3, 3) == pytest.approx(0.4)


def test_kaplan_meier_keeps_the_censored_at_risk_on_their_day():
    # Times 2, 3+, 5, 5+, 8, 10+.
    curve = kaplan_meier([(6, 1), (5, 0), (4, 1), (2, 1), (1, 0)])
    assert curve[2] == pytest.approx((0.625, 0.142, 0.893), abs=5e-4)


def test_observed_over_expected_and_its_funnel():
    assert poisson_ratio(30, 20) == pytest.approx((1.500, 1.012, 2.141), abs=5e-4)
    limits = [funnel_limit(20, p) for p in (0.025, 0.975, 0.001, 0.999)]
    assert limits == pytest.approx([0.560, 1.437, 0.358, 1.736], abs=5e-4)


@pytest.mark.parametrize("expected", [0.5, 2, 7.3, 5000])
def test_funnel_limits_hold_for_small_and_large_hospitals(expected):
    for p in (0.001, 0.025, 0.975, 0.999):
        deaths = stats.poisson(expected)
        k = deaths.ppf(p)
        assert funnel_limit(expected, p) == pytest.approx(
            max(0, (k - (deaths.cdf(k) - p) / deaths.pmf(k)) / expected)
        )


def test_kaplan_meier_agrees_with_scipy():
    curve = kaplan_meier([(6, 1), (4, 1), (2, 1)])
    expected = stats.ecdf(stats.CensoredData([2, 5, 8], right=[3, 5, 10])).sf
    limits = expected.confidence_interval(method="log-log")
    for estimate, day in zip(curve, [2, 5, 8], strict=True):
        ends = [float(end.evaluate(day)) for end in (expected, limits.low, limits.high)]
        assert estimate == pytest.approx(ends)
