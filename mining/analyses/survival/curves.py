"""Draws and tabulates each group's curve, with its numbers at risk.

A curve that leaves its hospital is known only on some fixed days. Between any two of them, and before and
after them all, the events and the patients who left each number 0 or more than 10. Its heights are rounded
to what 5 patients make, and its counts to 5.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np

from core.charts import Axis, Plot, Series
from core.charts.colours import BLUE, GREEN, INK, ORANGE, PURPLE, VERMILION
from core.small_counts import ROUND_TO, is_small, rounded
from core.statistics.estimate import WITHHELD, Estimate
from core.statistics.survival import COMPETING, EVENT, incidence_by_day, survival_by_day
from mining.analyses.baseline.table import published
from mining.analyses.blocks import Graph, Measure
from patients.records.dates import DAYS_PER_YEAR

COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, INK)
MOST_BANDS = 3
MOST_STEPS = 200
MOST_TICKS = 6
POINTS_PER_TICK = 5
# Each unit's days, the longest follow-up that it suits, and the distances between ticks.
_UNITS = {
    "day": (1, 120, (1, 2, 5, 10, 15, 30)),
    "month": (DAYS_PER_YEAR / 12, 3 * DAYS_PER_YEAR, (1, 2, 3, 6)),
    "year": (DAYS_PER_YEAR, math.inf, (1, 2, 5, 10, 20, 50)),
}
_MARKS = (7, 30, *(int(years * DAYS_PER_YEAR + 0.25) for years in (0.5, 1, 2, 5, 10, 15, 20, 30, 40, 50)))


def span_of(days: float) -> str:
    """In the unit that suits it: "3 days", "6 months", "2.4 years"."""
    unit = "day" if days < 90 else "month" if days < 365 else "year"
    time = round(days / _UNITS[unit][0], 1)
    return f"{time:g} {unit}{'' if time == 1 else 's'}"


@dataclass(frozen=True)
class Clock:
    """The time axis: its unit, and round times within the follow-up."""

    unit: str
    ticks: list[int]
    end: int  # In days.

    @classmethod
    def until(cls, end: int) -> "Clock":
        unit = next(unit for unit, (_, longest, _) in _UNITS.items() if end <= longest)
        days, _, steps = _UNITS[unit]
        last = int((end + 0.75) / days - 1e-9)
        step = next((step for step in steps if last // step <= MOST_TICKS), steps[-1])
        return cls(unit, list(range(0, last + 1, step)), end)

    def day_of(self, time: float) -> int:
        return int(time * _UNITS[self.unit][0] + 0.25)

    def time_of(self, day: float) -> float:
        return round(day / _UNITS[self.unit][0], 3)

    def marks(self, has_early: bool, horizon: str) -> dict[int, str]:
        """The days that the table gives. After a heart attack, 30 days and a year are always among them."""
        days = [day for day in _MARKS if day <= self.end]
        marks = {day: span_of(day) for day in days} | ({self.end: horizon} if horizon else {})
        early = {30, 365} if has_early else set()
        return {day: marks[day] for day in marks if day in early or day in list(marks)[-4:]}

    @property
    def fixed_days(self) -> list[int]:
        """The ticks, and then the days between them."""
        step = self.ticks[1] if len(self.ticks) > 1 else 1
        between = [self.day_of(step * n / POINTS_PER_TICK) for n in range(len(self.ticks) * POINTS_PER_TICK)]
        return [day for day in [*map(self.day_of, self.ticks[::-1]), *between] if 0 < day <= self.end]


class Curve:
    """One group's chance of being alive, or of having had the event, in per cent."""

    def __init__(
        self,
        name: str,
        days: np.ndarray,
        ends: np.ndarray,
        is_survival: bool,
        fixed_days: Sequence[int] | None,
    ) -> None:
        """`fixed_days` are those that may leave the hospital, best first. Inside it, None."""
        self.name, self.size, self.start = name, len(days), Estimate.of([is_survival] * 3, 100)
        self._days, self._event_days = np.sort(days), np.sort(days[ends == EVENT])
        self.events, self.died_first = len(self._event_days), int((ends == COMPETING).sum())
        self._steps, self._estimates = (survival_by_day if is_survival else incidence_by_day)(days, ends)
        self.safe_days = None if fixed_days is None else self._safe(fixed_days)

    def _safe(self, days: Iterable[int]) -> list[int]:
        """Takes each day in turn, unless few patients lie between it and one that is taken."""
        counts = {0: (0, 0), math.inf: (self.events, self.size)}
        for day in days:
            own = (int(np.searchsorted(self._event_days, day, "right")), self.size - self.at_risk(day))
            gaps = [
                abs(mine - theirs)
                for other in counts.values()
                for mine, theirs in zip(own, other, strict=True)
            ]
            if self.at_risk(day) and not any(map(is_small, gaps)):
                counts[day] = own
        return sorted(int(day) for day in counts if day < math.inf)

    def is_shown(self, day: int) -> bool:
        return self.safe_days is None or day in self.safe_days

    def at_risk(self, day: float) -> int:
        return self.size - int(np.searchsorted(self._days, day))

    def on(self, day: int) -> Estimate:
        """Not available beyond the longest follow-up."""
        if not self.is_shown(day):
            return WITHHELD
        if not self.at_risk(day):
            return Estimate()
        passed = np.searchsorted(self._steps, day, "right")
        found = Estimate.of(self._estimates[passed - 1] if passed else Estimate(self.start.value / 100), 100)
        grain = 1e-4 if self.safe_days is None else 100 * ROUND_TO / rounded(self.size)
        ways: Any = (round, math.floor, math.ceil)
        return Estimate(*(n and round(way(n / grain) * grain, 4) for way, n in zip(ways, found, strict=True)))

    @property
    def median(self) -> float | None:
        """The day by which a falling curve reaches a half."""
        halved = (
            day for day, each in zip(self._steps, self._estimates, strict=True) if each.value < 0.5 + 1e-9
        )
        return next(halved, None)

    def days_to_draw(self, end: int) -> list[int]:
        if self.safe_days is not None:
            return self.safe_days[1:]
        days, last = np.unique(self._event_days), min(self._days[-1], end)
        if len(days) > MOST_STEPS:
            # Evenly in time and evenly in events, so that a steep start keeps its shape too.
            shares = np.linspace(0, 1, MOST_STEPS // 2)
            days = np.append(shares * last, np.quantile(self._event_days, shares, method="lower"))
        return np.unique(np.append(days[days < last], last).astype(int)).tolist()


def graph_of(curves: Sequence[Curve], clock: Clock, title: str, origin: str, axis: str, fewest: int) -> Graph:
    drawn = [each for each in curves if each.days_to_draw(clock.end)]
    largest = sorted(drawn, key=lambda each: -each.size)[: len(COLOURS)]
    lines, counts, heights = [], [], list[Any]()
    has_bands = len(largest) <= MOST_BANDS
    for n, (curve, colour) in enumerate(zip(filter(largest.__contains__, drawn), cycle(COLOURS))):
        days = curve.days_to_draw(clock.end)
        estimates = [curve.start, *map(curve.on, days)]
        heights += [end for each in estimates for end in each[: 3 if has_bands else 1]]
        lines.append(
            Series(
                curve.name,
                [Measure(each if has_bands else Estimate(each.value), curve.size) for each in estimates],
                colour,
                "steps" if curve.safe_days is None else "curve",
                [0, *map(clock.time_of, days)],
                has_band=has_bands,
                is_dashed=n > 0,
            )
        )
        ticks = [tick for tick in clock.ticks if curve.is_shown(clock.day_of(tick))]
        at_risk = [published(curve.at_risk(clock.day_of(tick)), fewest) for tick in ticks]
        counts.append(Series(f"{curve.name}: number at risk", at_risk, colour, "counts", ticks))
    heights = [each for each in heights if each is not None] or [0]
    step = 10 if max(heights) - min(heights) > 10 else 2
    end = max([clock.ticks[-1], *(line.x[-1] for line in lines)])
    plot = Plot(
        lines + counts,
        x=Axis(
            f"{clock.unit.capitalize()}s since {origin}",
            limits=[0, end * 1.02 or 1],
            ticks=[(tick, str(tick)) for tick in clock.ticks],
        ),
        y=Axis(
            axis, "%", [min(heights) // step * step, min(100, max(heights) // step * step + step) + step / 20]
        ),
    )
    notes = [
        "The shading is the 95% interval." if has_bands else "",
        f"These are the {len(largest)} largest groups; the table has all."
        if len(drawn) > len(largest)
        else "",
        "Lines join the times at which no figure rests on 10 patients or fewer." if fewest > 1 else "",
    ]
    return Graph(title, plot, " ".join(filter(None, notes)))
