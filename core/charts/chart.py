"""A chart: a title, a note, a table and usually a plot. It can be stored as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

from core.charts.cells import cell_text, finite
from core.charts.plot import Axis, Band, Plot, ReferenceLine, Series
from core.csv_files import csv_text
from core.statistics.estimate import Estimate

MOST_POINTS_PRINTED = 100


@dataclass(frozen=True)
class Chart:
    title: str
    note: str  # The denominator, and how many records lacked the value.
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]  # Text, numbers, Estimates, or None for "not available".
    plot: Plot | None = None
    links: Sequence[str] = ()  # From each row. By default, the plot's.
    cell_links: Sequence[tuple[int, int, str]] = ()  # Row, column and address.
    is_wide: bool = False  # On a page, it takes a whole row.
    interval_names: Sequence[str] = ("95% low", "95% high")
    is_flow: bool = False  # Drawn as boxes. Each row is a step, who remained, and who left before it.
    is_tree: bool = False  # Drawn as a tree. Each row is a node's level, label and note, in pre-order.
    source: str = ""  # Whose figures, and under which filter. Downloads carry it, also in their names.

    @classmethod
    def of(
        cls,
        title: str,
        note: str,
        table: Mapping[str, Iterable[Any]],
        plot: Plot | None = None,
        **options: Any,
    ) -> Self:
        """From a table that is given as each column's cells, by its heading."""
        return cls(
            title,
            note,
            list(table),
            [list(row) for row in zip(*table.values(), strict=True)],
            plot,
            **options,
        )

    @property
    def drawn_plot(self) -> Plot | None:
        """The plot, unless it would be empty."""
        return self.plot if self.plot and self.plot.has_values else None

    @property
    def has_picture(self) -> bool:
        return self.is_flow or self.is_tree or self.drawn_plot is not None

    @property
    def is_long_curve(self) -> bool:
        """Whether its table is the points of a curve, and too many for anybody to read in print."""
        curves = [
            each for each in (self.plot.series if self.plot else ()) if each.shape in ("steps", "curve")
        ]
        return bool(curves) and len(self.rows) > MOST_POINTS_PRINTED

    @property
    def full_note(self) -> str:
        return self.note + (self.plot.note if self.plot else "")

    @property
    def note_with_source(self) -> str:
        return f"{self.source} {self.full_note}".strip()

    @property
    def flat(self) -> tuple[list[str], list[list[Any]]]:
        """The columns and rows with every estimate as three numbers."""
        split = {n for row in self.rows for n, cell in enumerate(row) if isinstance(cell, Estimate)}
        columns = []
        for n, column in enumerate(self.columns):
            columns += [column, *(f"{column}, {end}" for end in self.interval_names if n in split)]

        def parts(n: int, cell: Any) -> list[Any]:
            if isinstance(cell, Estimate):
                return cell.numbers
            return [cell, None, None] if n in split else [cell]

        return columns, [[part for n, cell in enumerate(row) for part in parts(n, cell)] for row in self.rows]

    @property
    def text_rows(self) -> list[list[str]]:
        return [[cell_text(cell) for cell in row] for row in self.rows]

    @property
    def linked_cells(self) -> list[list[tuple[str, str, str]]]:
        """Each cell's text, link and heading. The links lead by keyboard where a click on the plot does."""
        row_links = self.links or (self.plot.links if self.plot else ())
        links = {(row, 0): link for row, link in enumerate(row_links)}
        links |= {(row, column): link for row, column, link in self.cell_links}
        return [
            [(text, links.get((row, column), ""), self.columns[column]) for column, text in enumerate(texts)]
            for row, texts in enumerate(self.text_rows)
        ]

    @property
    def csv(self) -> str:
        columns, rows = self.flat
        return "\ufeff" + csv_text([columns, *rows])

    def to_json(self) -> dict[str, Any]:
        return to_json(self)

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Chart":
        return from_json(data)


# These names and their classes' field names are stored with results. To rename one takes a migration.
_TYPES = {
    "chart": Chart,
    "plot": Plot,
    "series": Series,
    "axis": Axis,
    "line": ReferenceLine,
    "band": Band,
    "estimate": Estimate,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


def to_json(part: Any) -> Any:
    """A chart, a plot or any part of one as plain JSON data. Fields at their defaults are left out."""
    if hasattr(part, "tolist"):  # NumPy's numbers.
        part = part.tolist()
    if part is None or isinstance(part, str | int):
        return part
    if isinstance(part, float):
        return finite(part)
    if is_dataclass(part):
        given = [field.name for field in fields(part) if getattr(part, field.name) != field.default]
        return {"type": _NAMES[type(part)]} | {name: to_json(getattr(part, name)) for name in given}
    return [to_json(item) for item in part] if isinstance(part, Iterable) else str(part)


def from_json(data: Any) -> Any:
    """The reverse of `to_json`. Every sequence comes back as a list."""
    if isinstance(data, dict):
        return _TYPES[data["type"]](**{name: from_json(data[name]) for name in data if name != "type"})
    return [from_json(item) for item in data] if isinstance(data, list) else data
