"""The Kaplan-Meier curve, from counts.

statsmodels and SciPy want a row for each patient, and a release holds only rounded counts.
"""

from collections.abc import Iterable

import numpy as np

from core.statistics.estimate import Z_95, Estimate


def survival(at_risk: np.ndarray, events: np.ndarray) -> np.ndarray:
    """The chance of no event up to and including each step. A step with nobody at risk changes nothing."""
    return np.cumprod(1 - events / np.maximum(at_risk, 1))


@np.errstate(divide="ignore", invalid="ignore")
def kaplan_meier(steps: Iterable[tuple[float, float]]) -> list[Estimate]:
    """Survival after each (at risk, deaths), with Greenwood's variance on the log-log scale.

    >>> print(Estimate.of(kaplan_meier([(6, 1), (4, 1)])[-1], scale=100))
    62.5 (14.2 to 89.3)
    """
    at_risk, deaths = np.array(list(steps), float).reshape(-1, 2).T
    alive = survival(at_risk, deaths)
    greenwood = np.cumsum(deaths / (at_risk * (at_risk - deaths)))
    powers = np.exp(Z_95 * np.sqrt(greenwood) / -np.log(alive))
    return [
        Estimate(share, share**power, share ** (1 / power)) if 0 < share < 1 else Estimate(share)
        for share, power in zip(alive.tolist(), powers.tolist(), strict=True)
    ]
