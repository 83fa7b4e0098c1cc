"""The parts of a report, as a page, the API, a workbook and a PDF all take them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from core.charts.chart import Chart
from core.csv_files import csv_text
from reports.cells import Estimate
from reports.plotly_figure import layout_of, traces_of
from reports.plots import Plot


@dataclass(frozen=True)
class Panel:
    """A table, usually with a plot of it."""

    title: str
    note: str  # The denominator, and what was missing.
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    plot: Plot | None = None
    links: Sequence[str] = ()  # From each row.
    cell_links: dict[tuple[int, int], str] = field(default_factory=dict)
    is_wide: bool = False  # On a page, it takes a whole row.
    interval_names: tuple[str, str] = ("95% low", "95% high")

    @property
    def flat(self) -> tuple[list[str], list[list[Any]]]:
        """The columns and rows with every estimate as three numbers."""
        first = self.rows[0] if self.rows else self.columns
        columns = []
        for column, cell in zip(self.columns, first, strict=True):
            ends = self.interval_names if isinstance(cell, Estimate) else ()
            columns += [column, *(f"{column}, {end}" for end in ends)]
        rows = [
            [number for cell in row for number in (cell.numbers if isinstance(cell, Estimate) else [cell])]
            for row in self.rows
        ]
        return columns, rows

    @property
    def text_rows(self) -> list[list[str]]:
        return [[cell_text(cell) for cell in row] for row in self.rows]

    @property
    def linked_cells(self) -> list[list[tuple[str, str]]]:
        links = {(row, 0): link for row, link in enumerate(self.links)} | self.cell_links
        return [
            [(text, links.get((row, column), "")) for column, text in enumerate(texts)]
            for row, texts in enumerate(self.text_rows)
        ]

    @property
    def csv(self) -> str:
        columns, rows = self.flat
        return "\ufeff" + csv_text([columns, *rows])

    @property
    def chart_note(self) -> str:
        return self.note + (self.plot.note if self.plot else "")

    @property
    def chart(self) -> Chart | None:
        plot = self.plot
        if not (plot and plot.has_values):
            return None
        return Chart(
            self.title,
            traces_of(plot),
            self.columns,
            self.text_rows,
            layout_of(plot),
            self.chart_note,
            self.links or plot.links,
            plot.height,
            self.csv,
        )


def cell_text(cell: Any) -> str:
    if cell is None:
        return "not available"
    return f"{cell:,}" if isinstance(cell, int | float) else str(cell)


class Stat(NamedTuple):
    label: str
    value: str
    note: str = ""
    latest: str = ""  # The last two complete years.
    trend: Sequence[float] = ()

    @property
    def sparkline(self) -> str:
        """The points of an SVG line, 100 by 24."""
        if len(self.trend) < 2:
            return ""
        top, step = max(self.trend) or 1, 100 / (len(self.trend) - 1)
        return " ".join(f"{n * step:.1f},{23 - 22 * value / top:.1f}" for n, value in enumerate(self.trend))


@dataclass(frozen=True)
class Section:
    panels: Sequence[Panel]
    stats: Sequence[Stat] = ()
    trail: Sequence[tuple[str, str]] = ()  # Label and link of each level, down to this one.

    @property
    def can_drill(self) -> bool:
        return any(any(panel.plot.links) for panel in self.panels if panel.plot)
