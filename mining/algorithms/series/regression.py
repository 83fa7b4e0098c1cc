"""Trend, season and the effect of a change, by quasi-Poisson or quasi-binomial regression.

The model of an interrupted time series is that of Lopez Bernal, Cummins and Gasparrini (2017): an offset,
a straight trend, two pairs of yearly harmonics and a step. A share's ratios are odds ratios.
"""

import math
import warnings
from dataclasses import dataclass
from datetime import date

import numpy as np
from scipy import special
from statsmodels.genmod.families import Binomial, Poisson
from statsmodels.genmod.generalized_linear_model import GLM, GLMResults
from statsmodels.tools.sm_exceptions import ModelWarning

from core.errors import UserError
from core.statistics.estimate import Z_95, Estimate
from mining.algorithms.series.noise import Noise, noise_of
from mining.algorithms.series.periods import TimeSeries, first_day, period_name, period_of

LARGEST_ERROR = 5  # Of a log ratio. Beyond it, the fit has run off towards zero or infinity.


@dataclass(frozen=True)
class Season:
    p: float  # Of the F test that there is none.
    highest: int  # A calendar month, from 1.
    lowest: int
    ratio: float  # Of the highest to the lowest.


@dataclass(frozen=True, eq=False)
class Change:
    ratio: Estimate  # After the change against what the trend and the season would have given.
    cautious: Estimate  # The same, allowing for swings and for a wandering level.
    is_after: np.ndarray  # For each period.
    without: np.ndarray  # The fitted values, had there been no change.


@dataclass(frozen=True, eq=False)
class Fit:
    yearly: Estimate  # The ratio of each year to the one before.
    season: Season | None
    change: Change | None
    fitted: np.ndarray
    dispersion: float
    autocorrelation: float  # Of the residuals, from one period to the next.


def fit_series(series: TimeSeries, change: date | None = None, *, has_season: bool = True) -> Fit:
    """A period that `change` cuts in two is left out.

    >>> counts = np.r_[[100, 104, 96] * 8, [50, 52, 48] * 4]
    >>> fit = fit_series(TimeSeries.of_counts(600, "month", counts), date(2022, 1, 1))
    >>> round(fit.change.ratio.value, 2)
    0.5
    """
    series.check()
    years = series.years(series.periods)
    columns = [np.ones(len(series)), years - years.mean(), *(_harmonics(years) if has_season else ())]
    known = series.is_known
    if change:
        is_after, known = _split(series, change)
        columns.append(is_after)
    design = np.column_stack(columns)
    fit = _regress(series, design, known)
    exposure = series.sizes if series.unit == "count" else 1

    residuals = fit.resid_pearson
    autocorrelation = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
    noise = noise_of(design[known], series.sizes[known] * fit.family.weights(fit.mu), residuals, years[known])

    def ratio(term: int, reach: float) -> Estimate:
        return Estimate.of(np.exp(fit.params[term] + reach * np.array([0, -1, 1])), decimals=2)

    effect = None
    if change:
        without = fit.predict(np.column_stack([design[:, :-1], np.zeros(len(series))])) * exposure
        usual = Z_95 * fit.bse[-1]
        effect = Change(ratio(-1, usual), ratio(-1, max(usual, noise.reach(-1))), is_after, without)
    season = _season(fit, noise) if has_season else None
    fitted = fit.predict(design) * exposure
    return Fit(ratio(1, noise.reach(1)), season, effect, fitted, float(fit.scale), float(autocorrelation))


def _harmonics(years: np.ndarray) -> np.ndarray:
    return np.array([wave(2 * np.pi * cycles * years) for cycles in (1, 2) for wave in (np.sin, np.cos)])


def _split(series: TimeSeries, change: date) -> tuple[np.ndarray, np.ndarray]:
    """Which periods follow the change, and which have a value and lie wholly on one side of it."""
    step, year = series.step, series.per_year
    is_after = first_day(series.periods, step) >= np.datetime64(change)
    is_before = series.periods < period_of(change, step)
    if not (is_before.any() and is_after.any()):
        first, last = (period_name(period, step) for period in series.periods[[0, -1]])
        raise UserError(
            f"The change on {change} lies outside the series, which runs from {first} to {last}. "
            "Give a date within it."
        )
    before, after = (int((side & series.is_known).sum()) for side in (is_before, is_after))
    if before < year or after < year // 4:
        raise UserError(
            f"There are {before} whole {step}s before the change and {after} after it. Judging it takes "
            f"{year} before and {year // 4} after. Check the date, take a longer period, or try again later."
        )
    return is_after, series.is_known & (is_before | is_after)


def _regress(series: TimeSeries, design: np.ndarray, known: np.ndarray) -> GLMResults:
    values, sizes = series.values[known], series.sizes[known]
    # A rate weighted by its exposure gives the same fit as a count with an offset.
    rates = values / sizes if series.unit == "count" else values
    family = Binomial() if series.unit == "share" else Poisson()
    with warnings.catch_warnings(action="ignore", category=ModelWarning), np.errstate(all="ignore"):
        try:
            fit = GLM(rates, design[known], family, var_weights=sizes).fit(scale="X2", tol=1e-10)
            is_sound = fit.converged and (fit.bse < LARGEST_ERROR * math.sqrt(fit.scale)).all()
        except ValueError:  # Its weights overflowed.
            is_sound = False
    if not is_sound:
        raise UserError(
            "The model did not converge. That happens when the value is always zero, or always 100%, on one "
            "side of the change or for part of every year. Take more patients, or leave out the season."
        )
    if fit.scale < 1e-12:
        raise UserError(
            "The values fit the model exactly, so there is no interval. Check that they are real counts."
        )
    return fit


def _season(fit: GLMResults, noise: Noise) -> Season:
    waves, covariance = fit.params[2:6], noise.covariance[2:6, 2:6]
    statistic = waves @ np.linalg.solve(covariance, waves) / 4
    months = waves @ _harmonics((np.arange(12) + 0.5) / 12)
    p = float(special.fdtrc(4, fit.df_resid, statistic))
    return Season(p, int(months.argmax()) + 1, int(months.argmin()) + 1, float(np.exp(np.ptp(months))))
