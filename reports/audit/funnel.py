"""Funnel limits for a rate or for observed over expected, allowing for overdispersion.

The method is based on Spiegelhalter's (Statistics in Medicine 2005;24:1185): binomial limits around the
registry's own level, widened by the variance between hospitals that chance does not explain.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

LIMITS = {"95%": 0.025, "99.8%": 0.001}  # With the probability in each tail.
WITHIN = "within the limits"
FEWEST_FOR_OVERDISPERSION = 5
WINSORISED_SHARE = 0.1
WINSORISED_VARIANCE = 0.679  # Of a standard normal whose outer tenths are pulled in.


class Site(NamedTuple):
    """`value` times `size` is its events: a rate and its admissions, or a ratio and its expected deaths."""

    hospital_id: int
    value: float
    size: float


@dataclass(frozen=True)
class Funnel:
    """`trials` is the admissions to a unit of size: 1 for a rate, and more for each expected death.

    >>> funnel = Funnel(centre=0.8)
    >>> [round(limit, 2) for limit in funnel.limits(100, "95%")], funnel.position(Site(1, 0.7, 100))
    ([0.72, 0.88], 'below the 95% limits')
    """

    centre: float
    trials: float = 1
    between: float = 0  # The variance between hospitals, beyond chance.

    @property
    def has_limits(self) -> bool:
        """If every admission ended the same way, there is no spread to draw."""
        return 0 < self.centre < self.trials

    def variance(self, size: float) -> float:
        return self.centre * (1 - self.centre / self.trials) / size

    def allowing_for_overdispersion(self, sites: Sequence[Site]) -> "Funnel":
        """Extreme hospitals are first pulled in, so that an outlier does not widen its own limits."""
        if len(sites) < FEWEST_FOR_OVERDISPERSION or not self.has_limits:
            return self
        weights = np.array([1 / self.variance(site.size) for site in sites])
        z = (np.array([site.value for site in sites]) - self.centre) * np.sqrt(weights)
        ordered, pulled = np.sort(z), max(1, round(WINSORISED_SHARE * len(sites)))
        spread = (z.clip(ordered[pulled], ordered[-1 - pulled]) ** 2).sum() / WINSORISED_VARIANCE
        if spread <= special.chdtri(len(sites) - 1, 0.05):
            return self
        between = (spread - (len(sites) - 1)) / (weights.sum() - (weights**2).sum() / weights.sum())
        return replace(self, between=float(between))

    def limits(self, size: float, name: str) -> tuple[float, float]:
        """Where the binomial mid-p value crosses each tail, interpolated between whole counts."""
        trials, mean = max(1, round(size * self.trials)), self.centre * size
        reach = 6 * math.sqrt(mean) + 6
        counts = np.arange(max(0, math.floor(mean - reach)), min(trials, math.ceil(mean + reach)) + 1)
        up_to = special.bdtr(counts, trials, min(1, mean / trials))
        mid_p = up_to - np.diff(up_to, prepend=0) / 2
        exact = np.interp([LIMITS[name], 1 - LIMITS[name]], mid_p, counts) / size
        widened = exact + (exact - self.centre) * (math.sqrt(1 + self.between / self.variance(size)) - 1)
        low, high = widened.clip(0, max(self.trials, trials / size)).tolist()
        return low, high

    def position(self, site: Site) -> str:
        for name in reversed(LIMITS) if self.has_limits else ():
            low, high = self.limits(site.size, name)
            if not low <= site.value <= high:
                return f"{'below' if site.value < low else 'above'} the {name} limits"
        return WITHIN if self.has_limits else "no limits can be drawn"
