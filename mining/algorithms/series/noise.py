"""How sure a regression's terms are, when neighbouring periods may be alike or the level may wander.

A few years of residuals cannot tell which is so. Each sort of noise therefore counts by its restricted
likelihood, and an interval is that of the mixture.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

# The variance of a swing, or of a year's wandering, for each unit of independent noise.
STRENGTHS = np.geomspace(0.1, 100, 10)
SWING_CORRELATIONS = (0.4, 0.7)  # From one month to the next.
PRIOR_INDEPENDENT, PRIOR_SWINGS, PRIOR_WANDERING = 0.5, 0.1, 0.4


@dataclass(frozen=True, eq=False)
class Noise:
    chances: np.ndarray  # Of each sort and strength.
    covariances: np.ndarray  # Of the terms, under each.
    freedom: int

    @property
    def covariance(self) -> np.ndarray:
        return np.tensordot(self.chances, self.covariances, 1)

    def reach(self, term: int) -> float:
        """Half the width of a term's 95% interval."""
        errors = np.sqrt(self.covariances[:, term, term])

        def beyond(reach: float) -> float:
            return float(self.chances @ special.stdtr(self.freedom, -reach / errors)) - 0.025

        return float(optimize.brentq(beyond, 0, 13 * errors.max()))


def noise_of(design: np.ndarray, weights: np.ndarray, residuals: np.ndarray, years: np.ndarray) -> Noise:
    """From a generalised linear model's working weights and Pearson residuals, and each period's time."""
    root, (periods, terms) = np.sqrt(weights), design.shape
    weighted, freedom = design * root[:, None], periods - terms
    estimator, contrasts = np.linalg.pinv(weighted), linalg.null_space(weighted.T)
    plain, relative = estimator @ estimator.T, np.outer(root, root) / weights.mean()
    scale = residuals @ residuals / freedom
    logs, covariances = [np.log(PRIOR_INDEPENDENT) - freedom / 2 * np.log(scale)], [scale * plain]
    for prior, alike in _sorts(years):
        shared = alike * relative
        sizes, axes = np.linalg.eigh(contrasts.T @ shared @ contrasts)
        squares, added = (residuals @ contrasts @ axes) ** 2, estimator @ shared @ estimator.T
        for strength in STRENGTHS:
            variances = 1 + strength * sizes
            scale = (squares / variances).mean()
            likelihood = -(np.log(variances).sum() + freedom * np.log(scale)) / 2
            logs.append(np.log(prior / len(STRENGTHS)) + likelihood)
            covariances.append(scale * (plain + strength * added))
    return Noise(special.softmax(logs), np.array(covariances), freedom)


def _sorts(years: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Each one's prior chance, and its covariance between the periods."""
    months_apart = 12 * abs(years[:, None] - years)
    for correlation in SWING_CORRELATIONS:
        yield PRIOR_SWINGS / len(SWING_CORRELATIONS), correlation**months_apart
    yield PRIOR_WANDERING, np.minimum.outer(years, years) - years[0]
