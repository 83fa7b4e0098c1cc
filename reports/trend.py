"""The steady yearly change in a rate."""

import math
from collections.abc import Sequence

import numpy as np

from core.statistics.proportions import Z_95
from core.statistics.rates import Interval

MOST_STEPS = 50


def yearly_rate_ratio(cells: Sequence[tuple[int, int, float, float]]) -> Interval | None:
    """Poisson regression on the year, with a rate of its own for each age band.

    A cell is (band, year, deaths, person-years). None where the deaths fit no finite slope.
    """
    bands, years, deaths, exposure = np.array(cells, float).T
    band, years = np.unique(bands, return_inverse=True)[1], years - years.mean()
    slope = 0.0
    for _ in range(MOST_STEPS):
        weights = exposure * np.exp(slope * years)
        weights /= np.bincount(band, weights)[band]
        centred = years - np.bincount(band, weights * years)[band]
        information = float(np.bincount(band, deaths)[band] * weights @ centred**2)
        if information < 1e-6:
            return None
        step = float(deaths @ centred) / information
        if abs(step) < 1e-8:
            reach = Z_95 / math.sqrt(information)
            return Interval(math.exp(slope), math.exp(slope - reach), math.exp(slope + reach))
        slope += min(max(step, -0.5), 0.5)
    return None
