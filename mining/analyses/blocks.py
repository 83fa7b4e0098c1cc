"""What an analysis returns: a `Result` made of typed blocks, and the small-count rule for each of them.

A whole number in a block is a count of patients. Any other number is given as a `Measure`, which says how
many patients it rests on. A bare fraction is refused, also inside a hospital, so no kind can forget the rule.
Each block's `stored(fewest)` is its JSON, without whatever rests on fewer than `fewest` patients.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from numbers import Integral
from typing import Any, Self

from core.charts.chart import Chart, to_json
from core.charts.plot import Plot, Series
from core.statistics.estimate import HIDDEN

# A pattern has "items" (codes, which the list's filter matches), "patients", and figures of its kind's own.
# It may have a "verdict" (whether it passed its kind's test) and "folded" (it adds nothing to another).
Pattern = dict[str, Any]

MOST_PATTERNS_KEPT = 20_000
MOST_PATTERN_BYTES = 50_000_000  # Of one result, as text.


@dataclass(frozen=True)
class Measure:
    """A value, such as a rate, a median or an `EstimateCell`, with the number of patients behind it."""

    value: Any
    patients: int

    @classmethod
    def count(cls, patients: Any) -> Self:
        return cls(int(patients), int(patients))

    def shown(self, fewest: int, hidden: str | None = None) -> Any:
        return hidden if 0 < self.patients < fewest else self.value


class Entry(Measure):
    """An item of a list in a summary or a pattern. Where too few patients have it, the whole item goes."""


def _is_kept(patients: int, fewest: int) -> bool:
    """Inside a hospital, even what nobody has is kept."""
    return fewest == 1 or patients >= fewest


def room_for(patterns: list[Pattern]) -> int:
    """How many of the first patterns a result may store."""
    sizes = accumulate(len(repr(pattern)) for pattern in patterns[:MOST_PATTERNS_KEPT])
    return sum(size <= MOST_PATTERN_BYTES for size in sizes)


def without_small_counts(data: Any, fewest: int) -> Any:
    """JSON data in which each `Measure` has become its value or None, and each small `Entry` is gone."""
    if isinstance(data, dict):
        return {key: without_small_counts(value, fewest) for key, value in data.items()}
    if isinstance(data, list):
        kept = (each for each in data if not isinstance(each, Entry) or _is_kept(each.patients, fewest))
        return [without_small_counts(value, fewest) for value in kept]
    return without_small_counts(data.shown(fewest), fewest) if isinstance(data, Measure) else data


def _cell(value: Any, fewest: int) -> Any:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Integral):
        value = Measure.count(value)
    if not isinstance(value, Measure):
        raise TypeError(f"Give each {type(value).__name__} in a block as a Measure, with its patients.")
    return value.shown(fewest, HIDDEN)


@dataclass(frozen=True)
class Figures:
    """Headline numbers, by their labels."""

    values: Mapping[str, Any]

    def stored(self, fewest: int) -> dict[str, Any]:
        figures = [[label, _cell(value, fewest)] for label, value in self.values.items()]
        return {"type": "figures", "figures": to_json(figures)}


@dataclass(frozen=True)
class Text:
    """A paragraph, and the size of the smallest group of patients that it speaks of."""

    text: str
    patients: int

    def stored(self, fewest: int) -> dict[str, Any]:
        return {"type": "text", "text": Measure(self.text, self.patients).shown(fewest)}


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    def stored(self, fewest: int) -> dict[str, Any]:
        rows = [[_cell(value, fewest) for value in row] for row in self.rows]
        return Chart(self.title, self.note, self.columns, rows).to_json()


@dataclass(frozen=True)
class Graph:
    """A plot, whose series hold counts or `Measure`s. Its table is made from what is left to draw."""

    title: str
    plot: Plot
    note: str = ""

    def stored(self, fewest: int) -> dict[str, Any]:
        series = [_series(each, fewest) for each in self.plot.series]
        plot = replace(self.plot, series=series, links=())
        rows = [
            [each.name, plot.labels[place] if plot.labels and not each.x else place, value]
            for each in series
            for place, value in zip(each.places, each.values, strict=True)
        ]
        columns = ["Series", plot.x.title or "Group", plot.y.title or "Value"]
        return Chart(self.title, self.note, columns, rows, plot).to_json()


def _series(series: Series, fewest: int) -> Series:
    values = [_cell(value, fewest) for value in series.values]
    if HIDDEN not in values:
        return replace(series, values=values)
    if not series.x:
        return replace(series, values=values, captions=(), tooltips=(), weights=())
    # The place of a hidden point could be one patient's own value, so the whole point goes.
    series = replace(series, values=values)
    kept: dict[str, Any] = {
        name: [part for part, value in zip(getattr(series, name), values, strict=False) if value != HIDDEN]
        for name in ("values", "x", "is_thin", "captions", "tooltips", "markers", "weights")
    }
    return replace(series, **kept)


@dataclass(frozen=True)
class PatternList:
    """Patterns, best first, to be stored as rows. `labels` names their items. A result has one list."""

    patterns: list[Pattern]
    labels: Mapping[str, str]
    broader: Mapping[str, list[str]] | None = None  # The items above each one in a hierarchy.

    def kept(self, fewest: int) -> list[Pattern]:
        return [pattern for pattern in self.patterns if _is_kept(pattern["patients"], fewest)]

    def item_summary(self, kept: list[Pattern]) -> dict[str, Any]:
        """Even the name of an item would tell of a pattern that was left out."""
        items = sorted({item for pattern in kept for item in pattern["items"]})
        tables = {"item_labels": self.labels, "broader": self.broader}
        return {name: {key: each[key] for key in items} for name, each in tables.items() if each is not None}

    def stored(self, fewest: int) -> dict[str, Any]:
        return {"type": "patterns"}


@dataclass(frozen=True)
class Result:
    """`summary` holds settings and totals for the kind's own template. A subgroup's figure is a `Measure`."""

    patients: int | None  # None where uploaded files take the place of patients.
    blocks: Sequence[Figures | Text | Table | Graph | PatternList]
    title: str = ""  # By default, the kind's.
    summary: dict[str, Any] = field(default_factory=dict)
    methods: str = ""  # For a paper: what was done with these settings. By default, the kind's `method`.
