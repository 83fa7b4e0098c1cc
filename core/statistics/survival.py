"""Kaplan-Meier curves, cumulative incidence and the log-rank test, on statsmodels.

It is slow to import, so the first curve loads it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from core.statistics.estimate import Z_95, Estimate

CENSORED, EVENT, COMPETING = 0, 1, 2  # How a patient's follow-up ended.


class LogRank(NamedTuple):
    statistic: float
    p: float


def survival(at_risk: np.ndarray, events: np.ndarray) -> np.ndarray:
    """The chance of no event up to and including each step. A step with nobody at risk changes nothing.

    It takes counts, because a release holds no row for each patient.
    """
    from statsmodels.duration.survfunc import SurvfuncRight

    steps = np.arange(len(events))
    if not events.any():
        return np.ones(len(steps))
    # Rounded counts can grow from one step to the next. The weight of those who left is then negative.
    left = at_risk - events - np.append(at_risk[1:], 0)
    ends = np.repeat([EVENT, CENSORED], len(steps))
    curve = SurvfuncRight(np.tile(steps, 2), ends, freq_weights=np.concatenate([events, left]))
    return np.append(1, curve.surv_prob)[np.searchsorted(curve.surv_times, steps, "right")]


@np.errstate(divide="ignore", invalid="ignore")
def kaplan_meier(steps: Iterable[tuple[float, float]]) -> list[Estimate]:
    """Survival after each (at risk, deaths), with Greenwood's variance on the log-log scale.

    >>> print(Estimate.of(kaplan_meier([(6, 1), (4, 1)])[-1], scale=100))
    62.5 (14.2 to 89.3)
    """
    at_risk, deaths = np.array(list(steps), float).reshape(-1, 2).T
    alive = survival(at_risk, deaths)
    # For counts, statsmodels gives another variance than Greenwood's.
    return _log_log(alive, alive * np.sqrt(np.cumsum(deaths / (at_risk * (at_risk - deaths)))))


def survival_by_day(days: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, list[Estimate]]:
    """Each day on which somebody's follow-up ended, and the Kaplan-Meier estimate after it."""
    distinct, which, leaving = np.unique(days, return_inverse=True, return_counts=True)
    at_risk = leaving[::-1].cumsum()[::-1]
    return distinct, kaplan_meier(zip(at_risk, np.bincount(which, ends == EVENT), strict=True))


@np.errstate(divide="ignore", invalid="ignore")
def incidence_by_day(days: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, list[Estimate]]:
    """As `survival_by_day`, for the Aalen-Johansen chance of having had the event where another competes.

    >>> _, risks = incidence_by_day(np.array([1, 2, 3, 4]), np.array([COMPETING, CENSORED, EVENT, CENSORED]))
    >>> print(risks[-1].value)
    0.375
    """
    from statsmodels.duration.survfunc import CumIncidenceRight

    if not (ends == EVENT).any():
        return np.unique(days), [Estimate(0.0)] * len(np.unique(days))
    curve = CumIncidenceRight(days, ends)
    return curve.times, _log_log(curve.cinc[0], curve.cinc_se[0])


@np.errstate(all="ignore")
def _log_log(shares: np.ndarray, errors: np.ndarray) -> list[Estimate]:
    powers = np.exp(Z_95 * errors / (shares * -np.log(shares)))
    lows, highs, is_known = shares**powers, shares ** (1 / powers), np.isfinite(powers) & (shares < 1)
    return [
        Estimate(share, low, high) if known else Estimate(share)
        for share, low, high, known in zip(
            shares.tolist(), lows.tolist(), highs.tolist(), is_known, strict=True
        )
    ]


def log_rank(days: np.ndarray, had_event: np.ndarray, groups: np.ndarray) -> LogRank | None:
    """None where some group was never at risk of an event together with another."""
    from scipy.stats import chi2
    from statsmodels.duration.survfunc import survdiff

    distinct = np.unique(groups)
    if not had_event.any():
        return None
    first_day = days[had_event].min()
    if not all((days[groups == group] >= first_day).any() for group in distinct):
        return None
    try:
        statistic, _ = survdiff(days, had_event.astype(int), groups)
    except np.linalg.LinAlgError:
        return None
    # Its own p-value is 1 less the distribution function, which is 0 for any large difference.
    return LogRank(float(statistic), float(chi2.sf(statistic, len(distinct) - 1)))
