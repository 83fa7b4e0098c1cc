"""A chart with its table, for the `{% chart %}` tag. Figures are Plotly's JSON, written as plain dicts."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from core.csv_files import csv_text

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
GREY = "#8794a7"
NORMAL_BAND = "rgba(0, 158, 115, 0.10)"

_AXIS = {"gridcolor": "#e9eef5", "zerolinecolor": "#b9c4d3", "automargin": True, "fixedrange": True}
_LOOK = {
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#35445a"},
    "colorway": [BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY],
    "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
    "xaxis": _AXIS | {"title": {"standoff": 8}},
    "yaxis": _AXIS | {"title": {"standoff": 8}},
}


def plain(text: object) -> str:
    """Plotly reads tags and %{templates} in labels, so every name that a user wrote passes through here."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


@dataclass(frozen=True)
class Chart:
    title: str
    traces: list[dict[str, Any]]
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    layout: dict[str, Any] = field(default_factory=dict)
    note: str = ""  # The denominator, and how many records lacked the value.
    row_links: Sequence[str] = ()  # The keyboard's way to where a click on the chart leads.
    height: int = 320
    download: str = ""  # CSV, where it differs from the table.

    @property
    def figure(self) -> dict[str, Any]:
        return {"data": self.traces, "layout": {"template": {"layout": _LOOK}, **self.layout}}

    @property
    def linked_rows(self) -> list[tuple[str | None, Sequence[Any] | None]]:
        return list(zip_longest(self.row_links, self.rows))

    @property
    def csv(self) -> str:
        return self.download or "\ufeff" + csv_text([self.columns, *self.rows])
