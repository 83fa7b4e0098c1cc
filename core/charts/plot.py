"""What a plot shows, in terms that belong to no drawing library.

A plot has places along its x axis and values along its y axis; `is_sideways` swaps the two on the page.

    survival curve   Series(shape="steps", x=years, has_band=True), with Estimate values
    numbers at risk  a Series(shape="counts", x=years) for each curve
    forest plot      Series(shape="points") on `labels`, is_sideways, shows_values, y=Axis(is_log=True)
    funnel plot      Series(shape="points", captions=names), and Series(shape="guide") for each limit
    run chart        Series(shape="line") on `labels` or dates, and ReferenceLine(90, name="Target")
    heatmap          a Series(shape="heatmap") for each row, with `labels` for the columns
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Literal

from core.charts.cells import finite
from core.charts.colours import BLUE, GREEN, GREY
from core.statistics.estimate import HIDDEN, Estimate

# A line has a marker at each value and a curve has none. A guide is a thin curve to compare others with.
# Counts are not drawn, but written in a row under the x axis.
Shape = Literal["bars", "line", "curve", "steps", "points", "guide", "heatmap", "counts"]
Marker = Literal["circle", "diamond", "triangle-up", "triangle-down"]

COUNTS_HEIGHT = 36  # In pixels, for a row of counts and its name.
# The lengths of dashes and gaps, in line widths.
_DASHES = ((4, 2), (1, 1.5), (6, 1.5, 1, 1.5), (9, 3), (4, 1.5, 1, 1.5, 1, 1.5))


@dataclass(frozen=True)
class Series:
    name: str
    values: Sequence[Any]  # Numbers or Estimates. None or text leaves a gap; a hidden value is marked.
    colour: str = BLUE
    shape: Shape = "bars"
    x: Sequence[Any] = ()  # Numbers, or ISO dates on a date axis. By default, the plot's labels in turn.
    has_band: bool = False  # Intervals are a shaded band, not whiskers.
    is_below: bool = False  # On a strip of its own, under the others.
    is_dashed: bool = False  # So that colour is never the only difference.
    is_in_legend: bool = True
    is_thin: Sequence[bool] = ()  # Values that rest on too little to draw. The table keeps them.
    captions: Sequence[str] = ()  # A name for each value. Points have theirs written beside them.
    tooltips: Sequence[str] = ()  # In place of the usual "place, name: value".
    markers: Sequence[Marker] = ()
    weights: Sequence[float] = ()  # A third quantity, which sets each point's size and colour.

    @property
    def estimates(self) -> list[Estimate]:
        estimates = [v if isinstance(v, Estimate) else Estimate(finite(v)) for v in self.values]
        return [Estimate() if is_thin else e for e, is_thin in zip_longest(estimates, self.is_thin)]

    @property
    def has_values(self) -> bool:
        return any(estimate.value is not None for estimate in self.estimates)

    @property
    def hidden(self) -> list[int]:
        """The positions of the values that are withheld to protect patients."""
        return [
            n
            for n, value in enumerate(self.values)
            if (
                value.is_hidden if isinstance(value, Estimate) else isinstance(value, str) and value == HIDDEN
            )
        ]

    @property
    def places(self) -> list[Any]:
        return list(self.x or range(len(self.values)))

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

    @property
    def has_whiskers(self) -> bool:
        return not self.has_band and any(map(any, self.errors))

    @property
    def marker(self) -> Marker:
        return "diamond" if self.is_dashed else "circle"

    @property
    def sizes(self) -> list[float]:
        """The diameter of each weighted point, in pixels."""
        lowest, spread = min(self.weights), max(self.weights) - min(self.weights)
        return [8 + 12 * (weight - lowest) / (spread or 1) for weight in self.weights]


@dataclass(frozen=True)
class Axis:
    title: str = ""
    suffix: str = ""  # After each number, such as "%".
    limits: Sequence[float] = ()  # The two ends. By default they follow the data, and values include zero.
    ticks: Sequence[tuple[float, str]] = ()
    is_log: bool = False
    is_dates: bool = False


@dataclass(frozen=True)
class ReferenceLine:
    """A straight line across the plot: a target, a ratio of 1, or (on the x axis) the day of an event."""

    at: float | str
    axis: Literal["x", "y"] = "y"
    name: str = ""  # For the legend.
    colour: str = GREY
    is_dashed: bool = False


@dataclass(frozen=True)
class Band:
    """A shaded stretch of one axis, such as a normal range."""

    low: float
    high: float
    axis: Literal["x", "y"] = "y"
    name: str = ""  # For the legend.
    colour: str = GREEN


@dataclass(frozen=True)
class Plot:
    series: Sequence[Series]
    labels: Sequence[str] = ()  # Categories. A series has a value for each.
    x: Axis = Axis()
    y: Axis = Axis()
    below: Axis = Axis()  # The values of the lower strip.
    lines: Sequence[ReferenceLine] = ()
    bands: Sequence[Band] = ()
    links: Sequence[str] = ()  # Where a click on each category or point leads.
    is_sideways: bool = False
    ends_with_unknown: bool = False  # The last category is "not recorded", so no line leads to it.
    weight_title: str = ""
    fixed_height: int = 0
    shows_values: bool = False  # On a sideways plot of one series, each value is also written out.

    @property
    def height(self) -> int:
        """In pixels."""
        if self.fixed_height:
            return self.fixed_height
        if self.shows_values:  # A row has room for the longest label, wrapped, and for its value.
            return 100 + len(self.labels) * (24 + 15 * math.ceil(max(map(len, self.labels)) / 23))
        if self.is_sideways:
            return 100 + len(self.labels) * (24 + 6 * len(self.series))
        return (400 if self.has_strip or self.counts else 340) + COUNTS_HEIGHT * len(self.counts)

    @property
    def counts(self) -> list[Series]:
        return [series for series in self.series if series.shape == "counts"]

    def dashes(self, series: Series) -> tuple[float, ...]:
        """Nothing for a solid line. Dashed lines of one shape each get a pattern of their own."""
        names = [other.name for other in self.series if other.is_dashed and other.shape == series.shape]
        return _DASHES[names.index(series.name) % len(_DASHES)] if series.is_dashed else ()

    @property
    def has_strip(self) -> bool:
        return any(series.is_below for series in self.series)

    @property
    def is_heatmap(self) -> bool:
        return any(series.shape == "heatmap" for series in self.series)

    @property
    def has_legend(self) -> bool:
        names = [*(line.name for line in self.lines), *(band.name for band in self.bands)]
        return not self.is_heatmap and (len(self.series) - len(self.counts) > 1 or any(names))

    @property
    def has_values(self) -> bool:
        return any(series.has_values for series in self.series)

    @property
    def note(self) -> str:
        thin = {
            n: self.labels[n] if self.labels else str(series.places[n])
            for series in self.series
            for n, is_thin in enumerate(series.is_thin)
            if is_thin
        }
        names = ", ".join(thin[n] for n in sorted(thin))
        note = f" Too little follow-up to draw a rate for {names}." if thin else ""
        return note + self.key_to_marks

    @property
    def key_to_marks(self) -> str:
        return " × marks a hidden value." if self.has_values and any(map(self.marks, self.series)) else ""

    def bar_offset(self, series: Series) -> float:
        """How far from its place a bar's middle lies, beside the other series' bars."""
        bars = [other for other in self.series if other.shape == "bars" and other.is_below == series.is_below]
        position = next((n for n, other in enumerate(bars) if other is series), None)
        return 0 if position is None else 0.8 * (position + 0.5) / len(bars) - 0.4

    def marks(self, series: Series) -> list[Any]:
        """Where on the x axis a series has a hidden value. Each gets a cross on the baseline."""
        if self.is_heatmap or (self.below if series.is_below else self.y).is_log:
            return []
        offset, places = 0 if self.x.is_dates else self.bar_offset(series), series.places
        return [places[n] + offset if offset else places[n] for n in series.hidden]

    def ceiling(self, is_below: bool) -> float | None:
        """The value axis's end, where one wide interval would otherwise flatten all the rest."""
        estimates = [e for s in self.series if s.is_below == is_below for e in s.estimates]
        values = [e.value for e in estimates if e.value is not None]
        if not is_below:
            values += [float(line.at) for line in self.lines if line.axis == "y"]
        ceiling = 1.6 * max(values, default=0)
        return ceiling if ceiling > 0 and any((e.high or 0) > ceiling for e in estimates) else None

    def has_small_counts(self, is_below: bool) -> bool:
        """Whether a value axis would otherwise be marked in fractions of a patient."""
        estimates = [e for s in self.series if s.is_below == is_below for e in s.estimates]
        values = {e.value for e in estimates if e.value is not None}
        return bool(values) and values <= set(range(6)) and all(e.high is None for e in estimates)

    def x_ticks(self, most: int) -> dict[float, str]:
        """Labels by their place on the axis. Of a long row of them, only every few, counted from the last."""
        count = len(self.labels)
        step = 1 if self.is_sideways or count <= 9 else math.ceil(count / most)
        return dict(self.x.ticks) or {n: self.labels[n] for n in range((count - 1) % step, count, step)}

    def is_in_right_half(self, x: Any) -> bool:
        places = sorted(place for series in self.series for place in series.places)
        return x > (places[len(places) // 2] if self.x.is_dates else (places[0] + places[-1]) / 2)

    def is_horizontal(self, axis: str) -> bool:
        """Whether the "x" or "y" axis runs across the page."""
        return (axis == "x") != self.is_sideways

    @property
    def drawn(self) -> list[Series]:
        """The series other than counts, with each line broken before a last category of "not recorded"."""
        drawn = []
        for series in self.series:
            if self.ends_with_unknown and series.shape == "line":
                *known, last = series.values
                alone = replace(series, values=[None] * len(known) + [last], is_in_legend=False)
                drawn += [replace(series, values=[*known, None]), alone]
            elif series.shape != "counts":
                drawn.append(series)
        return drawn
