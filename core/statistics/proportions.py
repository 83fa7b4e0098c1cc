"""Proportions and relative risks with 95% intervals. On numbers or arrays; NaN is "not available"."""

import numpy as np
from numpy.typing import ArrayLike

from core.statistics.estimate import Z_95, Estimate


def _floats(*numbers: ArrayLike) -> list[np.ndarray]:
    return [np.asarray(number, np.float64) for number in numbers]


@np.errstate(divide="ignore", invalid="ignore")
def proportion(count: ArrayLike, total: ArrayLike) -> Estimate:
    """With Wilson's interval."""
    x, n = _floats(count, total)
    p = x / n
    centre, spread = p + Z_95**2 / (2 * n), Z_95 * np.sqrt(p * (1 - p) / n + Z_95**2 / (4 * n**2))
    scale = 1 + Z_95**2 / n
    return Estimate(p, np.clip((centre - spread) / scale, 0, p), np.clip((centre + spread) / scale, p, 1))


@np.errstate(divide="ignore", invalid="ignore")
def relative_risk(
    events: ArrayLike,
    exposed: ArrayLike,
    other_events: ArrayLike,
    others: ArrayLike,
    inflation: ArrayLike = 1,
) -> Estimate:
    """Katz's interval, and none where a group has no event. `inflation` widens it for weighted counts."""
    a, n1, c, n0 = _floats(events, exposed, other_events, others)
    variance = (1 / a - 1 / n1 + 1 / c - 1 / n0) * np.asarray(inflation)
    return _ratio((a / n1) / (c / n0), _unless_all_had_it(variance, a, n1))


@np.errstate(divide="ignore", invalid="ignore")
def adjusted_relative_risk(
    events: ArrayLike,
    exposed: ArrayLike,
    other_events: ArrayLike,
    others: ArrayLike,
    inflation: ArrayLike = 1,
) -> Estimate:
    """Mantel-Haenszel over the strata on the last axis, with Greenland and Robins's interval."""
    a, n1, c, n0 = _floats(events, exposed, other_events, others)
    n = n1 + n0
    above, below = np.nansum(a * n0 / n, -1), np.nansum(c * n1 / n, -1)
    variance = np.nansum((n1 * n0 * (a + c) - a * c * n) / n**2, -1) / (above * below)
    return _ratio(above / below, _unless_all_had_it(variance * np.asarray(inflation), a.sum(-1), n1.sum(-1)))


@np.errstate(divide="ignore", invalid="ignore")
def lift(both: ArrayLike, left: ArrayLike, right: ArrayLike, everybody: ArrayLike) -> Estimate:
    """The right side's share among those with the left, over its share of all. By the delta method."""
    a, n1, m, n = _floats(both, left, right, everybody)
    variance = 1 / a - 1 / n1 - 1 / m - 1 / n + 2 * a / (n1 * m)
    return _ratio(a * n / (n1 * m), _unless_all_had_it(variance, a, n1))


def _unless_all_had_it(variance: np.ndarray, events: np.ndarray, exposed: np.ndarray) -> np.ndarray:
    """The formulas take three events in three patients for a risk that is known exactly."""
    return np.where(np.isclose(events, exposed), np.nan, variance)


@np.errstate(divide="ignore", invalid="ignore")
def stratified_z(
    events: ArrayLike, exposed: ArrayLike, all_events: ArrayLike, everybody: ArrayLike
) -> np.ndarray:
    """Cochran-Mantel-Haenszel: by how many standard deviations the exposed have more events than expected."""
    a, n1, m, n = _floats(events, exposed, all_events, everybody)
    variance = np.nansum(n1 * (n - n1) * m * (n - m) / (n**2 * (n - 1)), -1)
    return np.where(variance > 0, np.nansum(a - n1 * m / n, -1) / np.sqrt(variance), 0)


def _ratio(ratio: np.ndarray, log_variance: np.ndarray) -> Estimate:
    ratio = np.where(np.isfinite(ratio), ratio, np.nan)
    spread = np.where(np.isfinite(log_variance), np.exp(Z_95 * np.sqrt(np.maximum(log_variance, 0))), np.nan)
    return Estimate(ratio, ratio / spread, ratio * spread)
