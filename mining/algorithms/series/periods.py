"""A figure for each month or week, and the choice of the periods that are whole."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal, Self

import numpy as np

from core.errors import UserError

Step = Literal["month", "week"]
Unit = Literal["count", "share", "median"]
PER_YEAR: dict[Step, int] = {"month": 12, "week": 52}
FEWEST_YEARS = 2
FEWEST_EVENTS = 20
_MONDAY = np.datetime64("1970-01-05")


def period_of(days: date | np.ndarray, step: Step) -> np.ndarray:
    """The number of each day's month or week, counted from 1970. A week begins on Monday."""
    exact = np.asarray(days, "datetime64[D]")
    return (
        exact.astype("datetime64[M]").astype(int) if step == "month" else (exact - _MONDAY).astype(int) // 7
    )


def first_day(periods: int | np.ndarray, step: Step) -> np.ndarray:
    numbers = np.asarray(periods)
    return (
        numbers.astype("datetime64[M]").astype("datetime64[D]") if step == "month" else _MONDAY + 7 * numbers
    )


def days_in(periods: np.ndarray, step: Step) -> np.ndarray:
    return (first_day(periods + 1, step) - first_day(periods, step)).astype(float)


def period_name(period: int, step: Step) -> str:
    """Such as "March 2025", or "the week of 3 Mar 2025"."""
    day = first_day(period, step).item()
    return f"{day:%B %Y}" if step == "month" else f"the week of {day.day} {day:%b %Y}"


def whole_periods(days: np.ndarray, step: Step, known_on: date) -> range:
    """The periods that records on these distinct, sorted days cover from end to end.

    A period is not whole if it had not ended by `known_on`, or if the records begin or stop further
    from its ends than the usual gaps between them explain.

    >>> days = np.arange("2025-01-20", "2025-04-10", dtype="datetime64[D]")
    >>> [period_name(each, "month") for each in whole_periods(days, "month", date(2026, 1, 1))]
    ['February 2025', 'March 2025']
    """
    slack = int(np.quantile(np.diff(days).astype(int), 0.95, method="higher")) if len(days) > 1 else 31
    first = max(period_of(days[0], step), period_of(days[0] - slack, step) + 1)
    stop = min(period_of(days[-1], step) + 1, period_of(days[-1] + slack, step), period_of(known_on, step))
    return range(int(first), int(stop))


@dataclass(frozen=True, eq=False)
class TimeSeries:
    """Successive periods, the first of which has the number `first`. One whose size is 0 has no value.

    A count's `sizes` are its exposure, such as days or a population. A share's are its denominators,
    and those of a median are the numbers of cases behind it.
    """

    first: int
    step: Step
    values: np.ndarray
    sizes: np.ndarray
    unit: Unit = "count"

    @classmethod
    def of_counts(cls, first: int, step: Step, counts: np.ndarray) -> Self:
        """With the length of each period as its exposure, so that February is no fall."""
        return cls(first, step, np.asarray(counts, float), days_in(first + np.arange(len(counts)), step))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def periods(self) -> np.ndarray:
        return self.first + np.arange(len(self))

    @property
    def per_year(self) -> int:
        return PER_YEAR[self.step]

    @property
    def is_known(self) -> np.ndarray:
        return self.sizes > 0

    def part(self, start: int, stop: int | None = None) -> Self:
        values, sizes = self.values[start:stop], self.sizes[start:stop]
        return replace(self, first=self.first + start, values=values, sizes=sizes)

    def years(self, periods: np.ndarray) -> np.ndarray:
        """The middle of each of these periods in years since 1970, whose fraction is the time of year."""
        if self.step == "month":
            return (periods + 0.5) / 12
        return (first_day(periods, self.step).astype(int) + 3.5) / 365.2425

    def check(self) -> None:
        """Refuses a series from which nothing can be estimated."""
        values = self.values[self.is_known]
        sizes = self.sizes[self.is_known]
        needed = FEWEST_YEARS * self.per_year
        if len(values) < needed:
            raise UserError(
                f"The series is too short: it has {len(values)} whole {self.step}s with a value, and it "
                f"takes {needed} to tell a trend from the season. Take a longer period, or more patients."
            )
        if np.ptp(values) == 0:
            same = "zero" if values[0] == 0 else "the same"
            raise UserError(
                f"The value is {same} in every {self.step}, so there is no change to describe. "
                "Choose another figure, or take more patients."
            )
        cases = values @ sizes
        events = {"count": values.sum(), "share": min(cases, sizes.sum() - cases), "median": sizes.sum()}
        if round(events[self.unit]) < FEWEST_EVENTS:
            sort = " of the rarer outcome" if self.unit == "share" else ""
            raise UserError(
                f"There are fewer than {FEWEST_EVENTS} cases{sort} in the whole series, which is too few "
                "for a trend or a forecast. Take a longer period, or more patients."
            )
