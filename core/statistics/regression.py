"""Logistic and Poisson regression, on statsmodels. It is slow to import, so the first fit loads it."""

import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np

from core.statistics.estimate import Estimate


def regress(
    family: Literal["logistic", "poisson"],
    outcomes: np.ndarray,
    design: np.ndarray,
    weights: np.ndarray | None = None,
    exposure: np.ndarray | None = None,
) -> list[Estimate]:
    """The coefficient of each column of `design`, on the log scale. No intercept is added.

    `weights` are sampling weights, and give robust (sandwich) intervals. `exposure` is each row's
    person-time. The caller makes sure that a finite fit exists: that no column separates the outcomes.

    >>> design = np.array([[1, 0], [1, 1]])
    >>> _, change = regress("poisson", np.array([40, 30]), design, exposure=np.array([1000, 1500]))
    >>> print(Estimate.of(np.exp(change), decimals=2))
    0.50 (0.31 to 0.80)
    """
    from statsmodels.genmod.families import Binomial, Poisson
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.tools.sm_exceptions import PerfectSeparationWarning, SpecificationWarning

    with warnings.catch_warnings(), np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        # The first is also given for an exact fit, and the second for any weights with robust intervals.
        warnings.simplefilter("ignore", PerfectSeparationWarning)
        warnings.simplefilter("ignore", SpecificationWarning)
        distribution = Binomial() if family == "logistic" else Poisson()
        model = GLM(outcomes.astype(float), design, distribution, var_weights=weights, exposure=exposure)
        fit = model.fit(cov_type="nonrobust" if weights is None else "HC0")
    return [Estimate.around(value, error) for value, error in zip(fit.params, fit.bse, strict=True)]


def yearly_rate_ratio(cells: Sequence[tuple[int, int, float, float]]) -> Estimate | None:
    """The steady yearly change in a rate, with a rate of its own for each age band.

    A cell is (band, year, deaths, person-years). None where the deaths fit no finite slope.
    """
    table = np.array(cells, float)
    bands_with_deaths = np.unique(table[table[:, 2] > 0, 0])
    bands, years, deaths, exposure = table[np.isin(table[:, 0], bands_with_deaths)].T
    in_band = bands[:, None] == bands_with_deaths
    same_band = bands[:, None] == bands
    has_earlier_year = (same_band & (years < years[:, None])).any(axis=1)
    has_later_year = (same_band & (years > years[:, None])).any(axis=1)
    if not (deaths[has_earlier_year].any() and deaths[has_later_year].any()):
        return None
    design = np.column_stack([years - years.mean(), in_band])
    slope = regress("poisson", deaths, design, exposure=exposure)[0]
    return Estimate.of(np.exp(list(slope)))
