"""Series whose truth is known, real monthly series, and the rolling back-test of a forecast."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special
from statsmodels.datasets import co2, elec_equip, elnino

from mining.algorithms.series.forecast import forecast
from mining.algorithms.series.periods import PER_YEAR, Step, TimeSeries, days_in, period_of

START = np.datetime64("2015-01-05")


class Sort(NamedTuple):
    """How a series is simulated. The last three are standard deviations on the log scale."""

    size: tuple[float, float]  # The least and the most in a period.
    step: Step = "month"
    is_share: bool = False
    scatter: float = 0
    swings: float = 0  # Correlated by 0.6 with those of the period before.
    wander: float = 0  # Of the level, in a year.


SORTS = {
    "counts of 20 to 1,000": Sort((20, 1000)),
    "counts of 2 to 10": Sort((2, 10)),
    "overdispersed counts": Sort((50, 1000), scatter=0.08),
    "counts with swings": Sort((50, 1000), swings=0.08),
    "counts with a wandering level": Sort((50, 1000), scatter=0.03, wander=0.08),
    "shares of 20 to 200": Sort((20, 200), is_share=True, scatter=0.1),
    "weekly counts": Sort((5, 200), "week", scatter=0.05),
}


def simulate(
    sort: Sort, years: int, random: np.random.Generator, ratio: float = 1
) -> tuple[TimeSeries, float]:
    """A series that changes by `ratio` for its last two years, and its true yearly ratio."""
    year = PER_YEAR[sort.step]
    count, first = years * year, int(period_of(START, sort.step))
    empty = TimeSeries.of_counts(first, sort.step, np.zeros(count))
    times, days = empty.years(empty.periods), days_in(empty.periods, sort.step)
    size, slope = np.exp(random.uniform(*np.log(sort.size))), random.normal(0, 0.04)
    logs = slope * (times - times.mean()) + np.log(ratio) * (np.arange(count) >= count - 2 * year)
    for cycles in (1, 2):
        logs += random.uniform(0, 0.2) / cycles**2 * np.cos(2 * np.pi * (cycles * times + random.random()))
    logs += random.normal(0, sort.scatter, count)
    logs += signal.lfilter([0.8], [1, -0.6], random.normal(0, sort.swings, count))
    logs += random.normal(0, sort.wander / np.sqrt(year), count).cumsum()
    if not sort.is_share:
        return replace(empty, values=1.0 * random.poisson(size * days / days.mean() * np.exp(logs))), np.exp(
            slope
        )
    cases = random.poisson(size, count)
    met = random.binomial(cases, special.expit(random.uniform(0, 2) + logs))
    return TimeSeries(first, sort.step, met / cases, 1.0 * cases, "share"), np.exp(slope)


class Errors(NamedTuple):
    """For each period that was forecast: our absolute error, that of last year's value, and a hit."""

    ours: np.ndarray
    last_year: np.ndarray
    is_within: np.ndarray


def back_test(series: TimeSeries, origins: Iterable[int]) -> Errors:
    """Forecasts a year from each origin, handing over only what came before it."""
    year, found = series.per_year, []
    for origin in origins:
        value, low, high = forecast(series.part(0, origin), year).values
        real, before = series.values[origin : origin + year], series.values[origin - year : origin]
        found.append([abs(value - real), abs(before - real), (low <= real) & (real <= high)])
    return Errors(*np.concatenate(found, axis=1))


def _monthly(values: "pd.Series[float]") -> TimeSeries:
    """For a level such as a temperature, which does not grow with the length of the month."""
    first = int(period_of(values.index[0].date(), "month"))
    return TimeSeries(first, "month", values.to_numpy(float), np.ones(len(values)), "median")


def chicago(path: Path) -> TimeSeries:
    deaths = pd.read_csv(path, index_col="date", parse_dates=True)["cvd"].resample("MS").sum()
    return TimeSeries.of_counts(_monthly(deaths).first, "month", deaths.to_numpy())


def _sea_temperatures() -> TimeSeries:
    values = elnino.load_pandas().data.set_index("YEAR").to_numpy().ravel()
    return _monthly(pd.Series(values, pd.date_range("1950", periods=len(values), freq="MS")))


# These come with statsmodels.
REAL_SERIES: dict[str, Callable[[], TimeSeries]] = {
    "Mauna Loa carbon dioxide": lambda: _monthly(
        co2.load_pandas().data["co2"]["1965":].resample("MS").mean()
    ),
    "Pacific sea temperature": _sea_temperatures,
    "Euro area electrical equipment": lambda: _monthly(elec_equip.load_pandas().data.iloc[:, 0]),
}
