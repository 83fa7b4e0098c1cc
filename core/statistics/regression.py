"""Logistic and Cox regression on statsmodels, which the first fit loads, and the yearly trend of a rate."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from core.statistics.estimate import Z_95, Estimate

MOST_STEPS = 40
SETTLED = 1e-3  # The longest Newton step that may remain, in a column's standard deviations.
MOST_EXPLAINED = 0.999  # The share of a column's variance that the others may account for.
STEEPEST_SLOPE = 25  # Of a rate's logarithm, in a year.


class NoFit(Exception):
    """The likelihood has no peak. `column` is the one whose coefficient runs away, where one does."""

    def __init__(self, column: int | None = None) -> None:
        self.column = column


class CoxFit(NamedTuple):
    log_ratios: list[Estimate]
    # For each column, a standard normal score: positive where its log ratio rises with time.
    drifts: list[float]


def logistic_regression(
    outcomes: np.ndarray, design: np.ndarray, weights: np.ndarray | None = None
) -> list[Estimate]:
    """The log odds ratio of each column of `design`. No intercept is added. Raises NoFit.

    With sampling `weights`, the intervals are robust ones.

    >>> design = np.array([[1, 0]] * 3 + [[1, 1]] * 3)
    >>> _, exposed = logistic_regression(np.array([0, 0, 1, 0, 1, 1]), design)
    >>> print(Estimate.of(np.exp(exposed)))
    4.0 (0.1 to 119.2)
    """
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    scales = _scales(design)
    model = GLM(outcomes.astype(float), design / scales, Binomial(), var_weights=weights)
    coefficients, covariance = _maximise(model, lambda at: model.hessian(at, observed=False))
    if weights is not None:
        influence = model.score_obs(coefficients) @ covariance
        covariance = influence.T @ influence
    return list(map(Estimate.around, coefficients / scales, np.sqrt(covariance.diagonal()) / scales))


def cox_regression(
    days: np.ndarray, had_event: np.ndarray, design: np.ndarray, on_step: Callable[[], object] = lambda: None
) -> CoxFit:
    """The log hazard ratio of each column, with Efron's method for ties. Raises NoFit.

    The drifts are Grambsch and Therneau's test: scaled Schoenfeld residuals against the rank of time.

    >>> fit = cox_regression(np.arange(1, 7), np.ones(6, bool), np.array([[1], [1], [0], [1], [0], [0]]))
    >>> print(Estimate.of(np.exp(fit.log_ratios[0])))
    5.4 (0.5 to 53.8)
    """
    from scipy.stats import rankdata
    from statsmodels.duration.hazard_regression import PHReg, PHRegResults

    scales = _scales(design)
    scaled = (design - design.mean(axis=0)) / scales
    model = PHReg(days, scaled, had_event.astype(int), ties="efron", missing="none")
    coefficients, covariance = _maximise(model, model.hessian, on_step)
    errors = np.sqrt(covariance.diagonal())
    # Of the residuals, only these take time in step with the patients. The others walk every risk set.
    residuals = PHRegResults(model, coefficients, covariance).schoenfeld_residuals[had_event]
    ranks = rankdata(days[had_event]) - (len(residuals) + 1) / 2
    drifts = ranks @ residuals @ covariance / errors * math.sqrt(len(ranks) / (ranks @ ranks or math.inf))
    return CoxFit(list(map(Estimate.around, coefficients / scales, errors / scales)), drifts.tolist())


def _scales(design: np.ndarray) -> np.ndarray:
    spreads = design.std(axis=0)
    return np.where(spreads > 0, spreads, 1)


@np.errstate(all="ignore")
def _maximise(
    model: Any, hessian: Callable[[np.ndarray], np.ndarray], on_step: Callable[[], object] = lambda: None
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of a statsmodels model, and their covariance.

    The models' own `fit` takes no shorter steps, and so fails on a skewed column or on risks near 0 or 1.
    """
    from scipy.optimize import minimize

    size = len(model.endog)

    def loss(at: np.ndarray) -> float:
        on_step()
        likelihood = model.loglike(at)
        return -likelihood / size if np.isfinite(likelihood) else math.inf

    try:
        found = minimize(
            loss,
            np.zeros(model.exog.shape[1]),
            method="dogleg",
            jac=lambda at: -model.score(at) / size,
            hess=lambda at: -hessian(at) / size,
            options={"gtol": 1e-9, "maxiter": MOST_STEPS},
        )
        covariance = np.linalg.inv(found.hess * size)
    except ValueError:  # Also LinAlgError: the information is singular, or no longer finite.
        raise NoFit from None
    step = -covariance @ found.jac * size
    if not ((abs(step) < SETTLED).all() and (covariance.diagonal() > 0).all()):
        # Where a column separates the outcomes, the slope flattens while the steps stay long.
        raise NoFit(int(abs(found.x).argmax()))
    return found.x + step, covariance


def collinear_columns(design: np.ndarray) -> list[int]:
    """The first columns of which one follows from the rest and a constant. None may be constant itself.

    >>> collinear_columns(np.array([[1, 5, 2], [2, 3, 4], [3, 9, 6], [4, 1, 8]]))
    [0, 2]
    """
    correlations = np.atleast_2d(np.corrcoef(design, rowvar=False))
    for last in range(1, len(correlations)):
        shares = np.linalg.solve(correlations[:last, :last], correlations[:last, last])
        if shares @ correlations[:last, last] > MOST_EXPLAINED:
            return [*np.flatnonzero(abs(shares) > 0.05).tolist(), last]
    return []


def p_value(z: float) -> float:
    """Two-sided, for a standard normal score."""
    return math.erfc(abs(z) / math.sqrt(2))


def wald_p(log_ratio: Estimate) -> float:
    return p_value(log_ratio.value * 2 * Z_95 / (log_ratio.high - log_ratio.low))


def yearly_rate_ratio(cells: Sequence[tuple[int, int, float, float]]) -> Estimate | None:
    """The steady yearly change in a rate, with a rate of its own for each age band.

    A cell is (band, year, deaths, person-years). None where the deaths fit no finite slope.
    This is a Poisson regression. It has one unknown, so the dashboard need not wait for statsmodels.
    """
    from scipy.optimize import brentq

    table = np.array(cells, float)
    bands_with_deaths = np.unique(table[table[:, 2] > 0, 0])
    bands, years, deaths, exposure = table[np.isin(table[:, 0], bands_with_deaths)].T
    same_band = bands[:, None] == bands
    has_earlier_year = (same_band & (years < years[:, None])).any(axis=1)
    has_later_year = (same_band & (years > years[:, None])).any(axis=1)
    if not (deaths[has_earlier_year].any() and deaths[has_later_year].any()):
        return None
    years = years - years.mean()

    def expected(slope: float) -> np.ndarray:
        """Each band's own rate is the one that gives it the deaths that it had."""
        weights = exposure * np.exp(slope * years)
        return weights * (same_band @ deaths) / (same_band @ weights)

    slope = brentq(lambda slope: years @ (deaths - expected(slope)), -STEEPEST_SLOPE, STEEPEST_SLOPE)
    fitted = expected(slope)
    spread = years - same_band @ (fitted * years) / (same_band @ fitted)
    return Estimate.of(np.exp(list(Estimate.around(slope, (fitted @ spread**2) ** -0.5))))
