"""What a chart shows, said once. Plotly draws it on a page, and Matplotlib in a PDF."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from patients.charts import GREY, NORMAL_BAND, plain
from reports.cells import Estimate


@dataclass(frozen=True)
class Series:
    name: str
    values: Sequence[Any]  # Numbers or estimates. Anything else, such as a hidden count, leaves a gap.
    colour: str
    shape: Literal["bars", "line", "points", "steps", "guide"] = "bars"
    is_on_right: bool = False
    is_dashed: bool = False  # So that colour is never the only difference.
    x: Sequence[float] = ()  # On a plot without labels.
    captions: Sequence[str] = ()
    links: Sequence[str] = ()

    @property
    def estimates(self) -> list[Estimate]:
        return [
            value
            if isinstance(value, Estimate)
            else Estimate(value if isinstance(value, int | float) else None)
            for value in self.values
        ]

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
    right_title: str = ""
    is_sideways: bool = False
    ticks: dict[float, str] = field(default_factory=dict)
    normal_band: tuple[float, float] | None = None
    reference: float | None = None  # A value to compare with, such as a ratio of 1.
    links: Sequence[str] = ()  # Where a click on each category leads.

    @property
    def height(self) -> int:
        return 110 + len(self.labels) * (14 + 10 * len(self.series)) if self.is_sideways else 330

    @property
    def has_values(self) -> bool:
        return any(estimate.value is not None for series in self.series for estimate in series.estimates)

    def ceiling(self, is_on_right: bool) -> float | None:
        """An axis's end, where one wide interval would otherwise flatten all the rest."""
        estimates = [e for s in self.series if s.is_on_right == is_on_right for e in s.estimates]
        highest = max((e.value for e in estimates if e.value is not None), default=0)
        return (
            1.6 * highest if highest > 0 and any((e.high or 0) > 1.6 * highest for e in estimates) else None
        )

    @property
    def traces(self) -> list[dict[str, Any]]:
        return [self._trace(series) for series in self.series]

    def _trace(self, series: Series) -> dict[str, Any]:
        across, along = "yx" if self.is_sideways else "xy"
        estimates, (below, above) = series.estimates, series.errors
        places = [plain(label) for label in series.captions or self.labels] or [""] * len(estimates)
        texts = [str(v) if isinstance(v, Estimate | str) else f"{v or 0:,.6g}" for v in series.values]
        trace: dict[str, Any] = {
            "name": plain(series.name),
            across: list(series.x) or [plain(label) for label in self.labels],
            along: [None if e.value is None else round(e.value, 4) for e in estimates],
            "hovertext": [
                f"{place}<br>{plain(series.name)}: {text}" for place, text in zip(places, texts, strict=True)
            ],
            "hoverinfo": "skip" if series.shape == "guide" else "text",
            "marker": {"color": series.colour},
            "meta": {"links": list(series.links or self.links)},
            "yaxis": "y2" if series.is_on_right else "y",
        }
        if any(above):
            trace[f"error_{along}"] = {
                "array": [round(reach, 4) for reach in above],
                "arrayminus": [round(reach, 4) for reach in below],
                "color": "#35445a" if series.shape == "bars" else series.colour,
                "thickness": 1,
                "width": 2,
            }
        if series.shape == "bars":
            return trace | {"type": "bar", "orientation": "h" if self.is_sideways else "v"}
        modes = {"line": "lines+markers", "points": "markers", "steps": "lines", "guide": "lines"}
        trace["marker"] |= {"size": 9 if series.shape == "points" else 6}
        trace["marker"]["symbol"] = "diamond" if series.is_dashed else "circle"
        trace["line"] = {
            "color": series.colour,
            "width": 1 if series.shape == "guide" else 2,
            "dash": "dash" if series.is_dashed else "solid",
            "shape": "hv" if series.shape == "steps" else "linear",
        }
        trace |= {"type": "scatter", "mode": modes[series.shape], "showlegend": bool(series.name)}
        if series.shape == "points" and series.captions:
            trace |= {
                "mode": "markers+text",
                "text": places,
                "textposition": "top center",
                "cliponaxis": False,
            }
        return trace

    @property
    def layout(self) -> dict[str, Any]:
        across, along = ("yaxis", "xaxis") if self.is_sideways else ("xaxis", "yaxis")
        layout: dict[str, Any] = {
            across: {"title": {"text": plain(self.x_title)}, "showgrid": False, "zeroline": False},
            along: self._value_axis(self.y_title, is_on_right=False),
            "showlegend": len(self.series) > 1,
            "legend": {"traceorder": "normal"},
            "shapes": [],
        }
        if self.labels:
            layout[across] |= {"type": "category"} | ({"autorange": "reversed"} if self.is_sideways else {})
        if self.ticks:
            layout[across] |= {"tickvals": list(self.ticks), "ticktext": list(self.ticks.values())}
        if self.right_title:
            side = {"overlaying": "y", "side": "right", "showgrid": False, "tickmode": "auto"}
            layout["yaxis2"] = self._value_axis(self.right_title, is_on_right=True) | side
        if self.normal_band:
            band = {"type": "rect", "x0": self.normal_band[0], "x1": self.normal_band[1], "layer": "below"}
            look = {
                "fillcolor": NORMAL_BAND,
                "line": {"width": 0},
                "name": "Normal range",
                "showlegend": True,
            }
            layout["shapes"].append(band | look | {"yref": "paper", "y0": 0, "y1": 1})
        if self.reference is not None:
            a, b = across[0], along[0]
            ends = {
                f"{a}ref": "paper",
                f"{a}0": 0,
                f"{a}1": 1,
                f"{b}0": self.reference,
                f"{b}1": self.reference,
            }
            layout["shapes"].append({"type": "line", "line": {"color": GREY, "width": 1}} | ends)
        return layout

    def _value_axis(self, title: str, is_on_right: bool) -> dict[str, Any]:
        ceiling = self.ceiling(is_on_right)
        limit = {"autorangeoptions": {"clipmax": ceiling}} if ceiling else {}
        return {"title": {"text": plain(title)}, "rangemode": "tozero"} | limit
