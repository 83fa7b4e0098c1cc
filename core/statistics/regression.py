"""Logistic and Poisson regression. Their libraries are slow to import, so the first fit loads them."""

import warnings
from collections.abc import Sequence

import numpy as np

from core.statistics.estimate import Estimate


def logistic_regression(outcomes: np.ndarray, design: np.ndarray, weights: np.ndarray) -> list[Estimate]:
    """The log odds ratio of each column of `design`, with robust intervals for the sampling `weights`.

    No intercept is added. The caller makes sure that no column separates the outcomes.

    >>> design = np.array([[1, 0]] * 3 + [[1, 1]] * 3)
    >>> _, exposed = logistic_regression(np.array([0, 0, 1, 0, 1, 1]), design, np.ones(6))
    >>> print(Estimate.of(np.exp(exposed)))
    4.0 (0.1 to 119.2)
    """
    # statsmodels' weighted fit takes no shorter steps, and fails where some risks are almost 0 or 1.
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-10)
    risks = model.fit(design, outcomes, weights).predict_proba(design)[:, 1]
    information = (design.T * (weights * risks * (1 - risks))) @ design
    influence = np.linalg.pinv(information) @ (design.T * (weights * (outcomes - risks)))
    return list(map(Estimate.around, model.coef_[0], np.linalg.norm(influence, axis=1)))


def poisson_regression(counts: np.ndarray, design: np.ndarray, exposure: np.ndarray) -> list[Estimate]:
    """The log rate ratio of each column of `design`, given each row's person-time. No intercept is added.

    >>> _, later = poisson_regression(np.array([40, 30]), np.array([[1, 0], [1, 1]]), np.array([1000, 1500]))
    >>> print(Estimate.of(np.exp(later), decimals=2))
    0.50 (0.31 to 0.80)
    """
    from statsmodels.genmod.families import Poisson
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.tools.sm_exceptions import PerfectSeparationWarning

    # An exact fit, as of two years' rates, is taken for separation and leaves no degrees of freedom.
    with (
        warnings.catch_warnings(action="ignore", category=PerfectSeparationWarning),
        np.errstate(all="ignore"),
    ):
        fit = GLM(counts, design, Poisson(), exposure=exposure).fit()
    return list(map(Estimate.around, fit.params, fit.bse))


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
    slope = poisson_regression(deaths, design, exposure)[0]
    return Estimate.of(np.exp(list(slope)))
