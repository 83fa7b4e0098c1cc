"""Rates and funnel limits. Intervals are 95%; a zero denominator gives None."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import special

from core.statistics.estimate import Estimate

# The WHO World Standard Population 2000-2025 (Ahmad and others, 2001), per million, for 0-4, 5-9 ... 100+.
WHO_STANDARD = (
    *(88569, 86870, 85970, 84670, 82171, 79272, 76073, 71475, 65877, 60379, 53681),
    *(45484, 37187, 29590, 22092, 15195, 9097, 4398, 1500, 400, 50),
)


def _poisson_limits(count: float) -> tuple[float, float]:
    """Exact limits. The gamma quantile is half the chi-square quantile with twice the shape."""
    low = special.gammaincinv(count, 0.025) if count else 0.0
    return float(low), float(special.gammaincinv(count + 1, 0.975))


def poisson_ratio(count: float, exposure: float) -> Estimate | None:
    """Deaths per person-year, or observed over expected."""
    if exposure <= 0:
        return None
    low, high = _poisson_limits(count)
    return Estimate(count / exposure, low / exposure, high / exposure)


def adjusted_rate_ratio(
    deaths: Sequence[float],
    years: Sequence[float],
    other_deaths: Sequence[float],
    other_years: Sequence[float],
) -> Estimate | None:
    """Mantel-Haenszel over strata, with Greenland and Robins's interval. None unless both groups had deaths.

    >>> print(Estimate.of(adjusted_rate_ratio([30], [1500], [40], [1000]), decimals=2))
    0.50 (0.31 to 0.80)
    """
    strata = np.array([deaths, years, other_deaths, other_years], float)
    a, t1, c, t0 = strata[:, strata[1] + strata[3] > 0]
    above, below = np.sum(a * t0 / (t1 + t0)), np.sum(c * t1 / (t1 + t0))
    if not (above and below):
        return None
    error = math.sqrt(np.sum((a + c) * t1 * t0 / (t1 + t0) ** 2) / (above * below))
    return Estimate.of(np.exp(list(Estimate.around(math.log(above / below), error))))


def standard_weights(edges: Sequence[int], end: int | None = None) -> list[int]:
    """The standard population of the bands that start at these ages. The last may have an end."""
    return [
        sum(WHO_STANDARD[start // 5 : stop // 5])
        for start, stop in pairwise([*edges, end or 5 * len(WHO_STANDARD)])
    ]


def standardised_rate(
    deaths: Sequence[float], years: Sequence[float], weights: Sequence[float]
) -> Estimate | None:
    """Direct standardisation, with Dobson's limits."""
    if not years or min(years) <= 0:
        return None
    per_death = np.divide(weights, sum(weights)) / years
    rate, total = float(per_death @ deaths), sum(deaths)
    if not total:
        return Estimate(0.0)
    spread = math.sqrt(per_death**2 @ deaths / total)
    low, high = _poisson_limits(total)
    return Estimate(rate, max(0.0, rate + spread * (low - total)), rate + spread * (high - total))


def attributable_fraction(exposed_share: float, relative_risk: float) -> float | None:
    """Levin's formula. `exposed_share` is of everyone, not of cases."""
    excess = exposed_share * (relative_risk - 1)
    return excess / (1 + excess) if excess > -1 else None


def funnel_limit(expected: float, probability: float) -> float:
    """The ratio of observed to expected at a Poisson quantile, interpolated (Spiegelhalter, 2005)."""
    count = max(0, math.ceil(special.pdtrik(probability, expected)))
    up_to = special.pdtr(count, expected)
    exactly = up_to - (special.pdtr(count - 1, expected) if count else 0)
    return max(0.0, float(count - (up_to - probability) / exactly) / expected)
