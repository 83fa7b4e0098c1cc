"""Forecasts a series, and back-tests the forecast beside "the same month last year".

On a scale that steadies its variance, the series is taken as the sum of a wandering level, a fading trend,
a slowly changing season, short swings and noise (a structural model; Harvey, 1989). No one mix of these
suits every series, so many are averaged, each weighted by its likelihood.

One Cholesky factor of a mix's covariance gives its likelihood and its forecasts from every past period,
each using only what came before. So the back-test costs no more than the forecast.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, special
from scipy.stats import qmc

from core.errors import UserError
from core.statistics.estimate import Estimate
from mining.algorithms.series.periods import FEWEST_YEARS, TimeSeries, days_in

MOST_YEARS_AHEAD = 5
MOST_PERIODS_READ = {"month": 240, "week": 364}
YEARS_TESTED = 5
MIXES = 256
# The powers of ten between which each part's variance lies, with that of the noise as 1.
LEVEL, TREND, SEASON, SWINGS = (-4.0, 1.5), (-3.0, 2.0), (-1.5, 2.5), (-3.0, 1.5)
ROUGHNESS = (-3.5, -0.5)  # The power by which a harmonic's variance falls with its order.
SEASON_YEARS, TREND_YEARS, SWING_YEARS = 100, 20, (0.05, 0.5)
_UNKNOWN = 1e6  # The variance of what says nothing: the starting level, and a period with no value.


@dataclass(frozen=True)
class BackTest:
    """Mean absolute errors of forecasts up to a year ahead, made at each of the last `origins` periods."""

    origins: int
    model: float
    last_year: float

    @property
    def last_year_wins(self) -> bool:
        return self.last_year <= self.model


@dataclass(frozen=True, eq=False)
class Forecast:
    periods: np.ndarray
    values: Estimate  # Arrays, with the 95% limits of each period's own value.
    back_test: BackTest
    repeats: np.ndarray | None  # Where last year wins, the position in the series that each value repeats.


class _Scale:
    """Anscombe's square root of a count, or arcsine of a share, for the periods with these `sizes`."""

    def __init__(self, series: TimeSeries, sizes: np.ndarray) -> None:
        self._unit, self._sizes = series.unit, sizes

    def forward(self, values: np.ndarray) -> np.ndarray:
        sizes = self._sizes[: len(values)]
        if self._unit == "share":
            return np.arcsin(np.sqrt((values * sizes + 3 / 8) / (sizes + 3 / 4)))
        return np.sqrt((values + 3 / 8) / sizes if self._unit == "count" else values)

    def back(self, at: np.ndarray, scaled: np.ndarray, variance: np.ndarray | float = 0) -> np.ndarray:
        """With a `variance`, the mean of what is normal on this scale."""
        sizes = self._sizes[at]
        if self._unit == "share":
            share = (1 - np.cos(2 * np.clip(scaled, 0, np.pi / 2)) * np.exp(-2 * variance)) / 2
            return np.clip((share * (sizes + 3 / 4) - 3 / 8) / sizes, 0, 1)
        square = np.maximum(scaled, 0) ** 2 + variance
        return np.maximum(square * sizes - 3 / 8, 0) if self._unit == "count" else square


class _Mixes(NamedTuple):
    """A row for each mix, and a column for each forecast."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = (self.weights * self.means).sum(axis=0)
        return mean, (self.weights * (self.variances + (self.means - mean) ** 2)).sum(axis=0)

    def quantile(self, share: float, degrees: int) -> np.ndarray:
        """Of the weighted mixture of Student's distributions, by halving."""
        matters = self.weights.max(axis=1) > 1e-6
        weights, means, errors = self.weights[matters], self.means[matters], np.sqrt(self.variances[matters])
        each = means + special.stdtrit(degrees, share) * errors
        low, high = each.min(axis=0), each.max(axis=0)
        for _ in range(16):
            middle = (low + high) / 2
            below = (weights * special.stdtr(degrees, (middle - means) / errors)).sum(axis=0)
            low, high = np.where(below < share, [middle, high], [low, middle])
        return (low + high) / 2


def forecast(series: TimeSeries, ahead: int) -> Forecast:
    """The next `ahead` periods. A share or a median is forecast for as many cases as in the last year.

    >>> counts = np.random.default_rng(0).poisson(100, 48)
    >>> made = forecast(TimeSeries.of_counts(600, "month", counts), 3)
    >>> bool(made.values.low[0] < 100 < made.values.high[0])
    True
    """
    year, skipped = series.per_year, max(len(series) - MOST_PERIODS_READ[series.step], 0)
    if not 1 <= ahead <= MOST_YEARS_AHEAD * year:
        raise UserError(f"A forecast reaches from 1 to {MOST_YEARS_AHEAD * year} {series.step}s ahead.")
    series = series.part(skipped)
    series.check()
    known, count = series.is_known, len(series)
    periods, future = series.first + np.arange(count + ahead), count + np.arange(ahead)
    sizes = _sizes(series, periods)
    scale = _Scale(series, sizes)
    scaled = scale.forward(np.where(known, series.values, 0))

    # Each pair is the number of periods that a forecast may read, and the position that it is for.
    origins = range(max(min(FEWEST_YEARS * year, count - year), count - YEARS_TESTED * year), count)
    repeated = _last_year(known, year, count + ahead)
    pairs = [(o, t) for o in origins for t in range(o, min(o + year, count)) if known[t] and repeated[t] >= 0]
    if not pairs:
        raise UserError(f"Too few {series.step}s have a value to test a forecast. Take more patients.")
    read, targets = np.array([*pairs, *((count, target) for target in future)]).T
    mixes = _mixes(series, scaled, sizes, read, targets)
    expected, tested = scale.back(targets, *mixes.moments()), targets[:-ahead]
    back_test = BackTest(
        len(set(read[:-ahead])),
        float(np.abs(expected[:-ahead] - series.values[tested]).mean()),
        float(np.abs(series.values[repeated[tested]] - series.values[tested]).mean()),
    )

    values, repeats, degrees = expected[-ahead:], None, int(known.sum()) - 1
    coming = _Mixes(*(each[:, -ahead:] for each in mixes))
    low, high = coming.quantile(0.025, degrees), coming.quantile(0.975, degrees)
    if back_test.last_year_wins and (repeated[future] >= 0).all():
        repeats = repeated[future]
        values = series.values[repeats]
        compared = np.flatnonzero(known & (repeated[:count] >= 0))
        yearly = np.mean((scaled[compared] - scaled[repeated[compared]]) ** 2)
        own = special.stdtrit(len(compared), 0.975) * np.sqrt(yearly * (future - repeats) / year)
        # It won by its small errors, so those alone would make the limits too narrow.
        reach = np.maximum(own, (high - low) / 2)
        centre = scale.forward(np.r_[np.zeros(count), values])[future]
        low, high = centre - reach, centre + reach
    low, high = scale.back(future, low), scale.back(future, high)
    if series.unit == "count" and (series.values % 1 == 0).all():
        low, high = low.round(), high.round()
    limits = Estimate(values, np.minimum(low, values), np.maximum(high, values))
    return Forecast(periods[future], limits, back_test, None if repeats is None else repeats + skipped)


def _sizes(series: TimeSeries, periods: np.ndarray) -> np.ndarray:
    """For the past and the future. A count goes by days, as nobody knows the population to come."""
    if series.unit == "count":
        return days_in(periods, series.step)
    sizes = np.full(len(periods), series.sizes[series.is_known][-series.per_year :].mean())
    sizes[: len(series)][series.is_known] = series.sizes[series.is_known]
    return sizes


def _last_year(known: np.ndarray, year: int, length: int) -> np.ndarray:
    """For each position, the latest earlier one at the same time of year that has a value, or -1."""
    found = np.full(length, -1)
    for position in range(year, length):
        before = position - year
        found[position] = before if before < len(known) and known[before] else found[before]
    return found


def _covariances(years: np.ndarray, year: int) -> Iterator[np.ndarray]:
    """That of each mix, without its noise."""
    times = years - years[0]
    earlier, fading = np.minimum.outer(times, times), np.exp(-times / TREND_YEARS)
    # A slope that fades and is renewed at random, summed over time.
    trend = TREND_YEARS**2 * (
        2 * earlier / TREND_YEARS
        + np.add.outer(fading, fading)
        - np.exp(-np.abs(np.subtract.outer(times, times)) / TREND_YEARS)
        - 1
    )
    orders = np.arange(1, min(year // 2, 8) + 1)
    waves = np.cos(2 * np.pi * np.outer(times, orders)) * np.exp(-times / SEASON_YEARS)[:, None]
    lows, highs = zip(LEVEL, TREND, SEASON, SWINGS, ROUGHNESS, np.log10(SWING_YEARS), strict=True)
    for mix in qmc.scale(qmc.Halton(len(lows), scramble=False).random(MIXES), lows, highs):
        level, slope, season, swings, _, swing_years = 10**mix
        by_lag = season * waves @ orders ** mix[4] + swings * np.exp(-times / swing_years)
        yield _UNKNOWN + level * earlier + slope * trend + linalg.toeplitz(by_lag)


def _mixes(
    series: TimeSeries, scaled: np.ndarray, sizes: np.ndarray, read: np.ndarray, targets: np.ndarray
) -> _Mixes:
    """What each mix expects at each target, given the first `read` periods."""
    known, count, year = series.is_known, len(series), series.per_year
    first = int(known.argmax())
    noise = sizes[:year].mean() / sizes
    baselines = [np.full(len(sizes), scaled[first])]
    if (series.unit, series.step) == ("count", "month"):  # Not every count grows with the month's length.
        baselines.append(baselines[0] + scaled[:year].mean() * (np.sqrt(noise) - 1))
    noise[:count][~known] = _UNKNOWN**2
    counts = known & (np.arange(count) != first)  # The first value only sets the level.
    degrees = np.maximum(np.cumsum(counts), 1)
    fits, means, variances = [], [], []
    for covariance in _covariances(series.years(series.first + np.arange(len(sizes))), year):
        factor = linalg.cholesky(covariance + np.diag(noise), lower=True, check_finite=False)
        spread = np.cumsum(np.log(np.diag(factor)[:count]) * counts)
        unexplained = np.cumsum(factor[:, ::-1] ** 2, axis=1)[:, ::-1][targets, read]
        for baseline in baselines:
            centred = np.where(known, scaled - baseline[:count], 0)
            surprises = linalg.solve_triangular(
                factor[:count, :count], centred, lower=True, check_finite=False
            )
            scatter = np.maximum(np.cumsum(surprises**2 * counts) / degrees, 1e-18)
            fits.append((-spread - degrees / 2 * np.log(scatter))[read - 1])
            means.append(
                baseline[targets] + np.cumsum(factor[:, :count] * surprises, axis=1)[targets, read - 1]
            )
            variances.append(scatter[read - 1] * unexplained)
    return _Mixes(special.softmax(fits, axis=0), np.array(means), np.array(variances))
