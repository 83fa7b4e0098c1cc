"""What a chart shows, said once. Plotly draws it on a page, and Matplotlib in a PDF."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, Literal

from reports.cells import Estimate

INK = "#35445a"


@dataclass(frozen=True)
class Series:
    name: str
    values: Sequence[Any]  # Numbers or estimates. Anything else, such as a hidden count, leaves a gap.
    colour: str
    shape: Literal["bars", "line", "points", "steps", "guide"] = "bars"
    is_below: bool = False  # On a strip of its own, under the others.
    is_dashed: bool = False  # So that colour is never the only difference.
    x: Sequence[float] = ()  # On a plot without labels.
    captions: Sequence[str] = ()
    is_in_legend: bool = True
    is_thin: Sequence[bool] = ()  # Values that rest on too little to draw. The table keeps them.

    @property
    def estimates(self) -> list[Estimate]:
        estimates = [
            value
            if isinstance(value, Estimate)
            else Estimate(value if isinstance(value, int | float) else None)
            for value in self.values
        ]
        return [Estimate() if is_thin else e for e, is_thin in zip_longest(estimates, self.is_thin)]

    @property
    def errors(self) -> tuple[list[float], list[float]]:
        """How far each interval reaches below and above its value."""
        spans = [
            (0, 0)
            if e.value is None or e.low is None or e.high is None
            else (e.value - e.low, e.high - e.value)
            for e in self.estimates
        ]
        return [max(0, below) for below, _ in spans], [max(0, above) for _, above in spans]


@dataclass(frozen=True)
class Plot:
    series: Sequence[Series]
    labels: Sequence[str] = ()  # Categories. A series has a value for each.
    x_title: str = ""
    y_title: str = ""
    below_title: str = ""
    is_sideways: bool = False
    ticks: dict[float, str] = field(default_factory=dict)
    normal_band: tuple[float, float] | None = None
    reference: float | None = None  # A value to compare with, such as a ratio of 1.
    links: Sequence[str] = ()  # Where a click on each category leads.

    @property
    def height(self) -> int:
        if self.is_sideways:
            return 100 + len(self.labels) * (24 + 6 * len(self.series))
        return 400 if self.below_title else 340

    @property
    def has_values(self) -> bool:
        return any(estimate.value is not None for series in self.series for estimate in series.estimates)

    @property
    def note(self) -> str:
        thin = sorted({n for series in self.series for n, is_thin in enumerate(series.is_thin) if is_thin})
        names = ", ".join(self.labels[n] for n in thin)
        return f" Too little follow-up to draw a rate for {names}." if thin else ""

    def ceiling(self, is_below: bool) -> float | None:
        """An axis's end, where one wide interval would otherwise flatten all the rest."""
        estimates = [e for s in self.series if s.is_below == is_below for e in s.estimates]
        highest = max((e.value for e in estimates if e.value is not None), default=0)
        return (
            1.6 * highest if highest > 0 and any((e.high or 0) > 1.6 * highest for e in estimates) else None
        )

    def ticks_for(self, most: int) -> dict[float, str]:
        """Labels by their place on the axis. Of a long row of them, only every few, counted from the last."""
        count = len(self.labels)
        step = 1 if self.is_sideways or count <= 9 else math.ceil(count / most)
        return self.ticks or {n: self.labels[n] for n in range((count - 1) % step, count, step)}

    def is_in_right_half(self, x: float) -> bool:
        places = [place for series in self.series for place in series.x]
        return 2 * x > min(places) + max(places)

    @property
    def drawn(self) -> list[Series]:
        """A last category of "not recorded" follows nothing, so no line leads to it."""
        if not (self.labels and self.labels[-1].endswith("not recorded")):
            return list(self.series)
        drawn = []
        for series in self.series:
            *known, last = series.values
            if series.shape == "line":
                alone = [None] * len(known) + [last]
                drawn += [
                    replace(series, values=[*known, None]),
                    replace(series, values=alone, is_in_legend=False),
                ]
            else:
                drawn.append(series)
        return drawn
