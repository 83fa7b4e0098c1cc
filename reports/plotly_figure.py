"""A plot as Plotly's JSON, for a page."""

import textwrap
from typing import Any

from core.charts.chart import GREY, NORMAL_BAND, plain
from reports.cells import Estimate
from reports.plots import INK, Plot, Series

_MODES = {"line": "lines+markers", "points": "markers", "steps": "lines", "guide": "lines"}


def traces_of(plot: Plot) -> list[dict[str, Any]]:
    return [_trace(plot, series) | _shape(plot, series) for series in plot.drawn]


def _trace(plot: Plot, series: Series) -> dict[str, Any]:
    across, along = ("y", "x") if plot.is_sideways else ("x", "y")
    below, above = series.errors
    texts = [str(v) if isinstance(v, Estimate | str) else f"{v or 0:,}" for v in series.values]
    places = series.captions or plot.labels or [""] * len(texts)
    trace: dict[str, Any] = {
        "name": plain(series.name),
        "showlegend": series.is_in_legend,
        across: list(series.x or range(len(texts))),
        along: [None if e.value is None else round(e.value, 4) for e in series.estimates],
        "yaxis": "y2" if series.is_below else "y",
        "hovertext": [
            f"{plain(at)}<br>{plain(series.name)}: {text}" for at, text in zip(places, texts, strict=True)
        ],
        "hoverinfo": "text",
        "meta": {"links": list(plot.links)},
    }
    if any(above):
        trace[f"error_{along}"] = {
            "array": [round(reach, 4) for reach in above],
            "arrayminus": [round(reach, 4) for reach in below],
            "color": INK if series.shape == "bars" else series.colour,
            "thickness": 1,
            "width": 2 if series.shape == "bars" else 0,
        }
    return trace


def _shape(plot: Plot, series: Series) -> dict[str, Any]:
    if series.shape == "bars":
        return {
            "type": "bar",
            "orientation": "h" if plot.is_sideways else "v",
            "marker": {"color": series.colour},
        }
    shape: dict[str, Any] = {
        "type": "scatter",
        "mode": _MODES[series.shape],
        "marker": {
            "color": series.colour,
            "size": 9 if series.shape == "points" else 6,
            "symbol": "diamond" if series.is_dashed else "circle",
        },
        "line": {
            "color": series.colour,
            "width": 1 if series.shape == "guide" else 2,
            "dash": "dash" if series.is_dashed else "solid",
            "shape": "hv" if series.shape == "steps" else "linear",
        },
    }
    if series.shape == "guide":
        shape |= {"hoverinfo": "skip", "hovertext": None}
    if series.shape == "points" and series.captions:
        sides = ["middle left" if plot.is_in_right_half(x) else "middle right" for x in series.x]
        shape |= {"mode": "markers+text", "text": [*map(plain, series.captions)], "textposition": sides}
    return shape


def layout_of(plot: Plot) -> dict[str, Any]:
    across, along = ("y", "x") if plot.is_sideways else ("x", "y")
    places: dict[str, Any] = {"title": {"text": plain(plot.x_title)}, "showgrid": False, "zeroline": False}
    if ticks := plot.ticks_for(most=7):
        lines = [
            textwrap.wrap(text, 26 if plot.is_sideways else 11, break_long_words=False)
            for text in ticks.values()
        ]
        texts = ["<br>".join(map(plain, parts)) for parts in lines]
        places |= {"tickvals": list(ticks), "ticktext": texts, "ticklabelstandoff": 3}
        places["ticklabeloverflow"] = "allow"
    if plot.labels:
        places["range"] = [-0.6, len(plot.labels) - 0.4][:: -1 if plot.is_sideways else 1]
    layout: dict[str, Any] = {
        f"{across}axis": places,
        f"{along}axis": _value_axis(plot, plot.y_title, is_below=False),
        "showlegend": len(plot.series) > 1,
        "margin": {"r": 24},
        "shapes": [],
    }
    if plot.below_title:
        places["anchor"] = "y2"
        layout["yaxis"]["domain"] = [0.47, 1]
        layout["yaxis2"] = _value_axis(plot, plot.below_title, is_below=True) | {"domain": [0, 0.4]}
    if plot.normal_band:
        left, right = plot.normal_band
        band = {"type": "rect", "x0": left, "x1": right, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
        look = {"fillcolor": NORMAL_BAND, "line": {"width": 0}, "name": "Normal range", "showlegend": True}
        layout["shapes"].append(band | look)
    if plot.reference is not None:
        ends = {f"{across}0": 0, f"{across}1": 1, f"{along}0": plot.reference, f"{along}1": plot.reference}
        layout["shapes"].append(
            {"type": "line", f"{across}ref": "paper", "line": {"color": GREY, "width": 1}} | ends
        )
    return layout


def _value_axis(plot: Plot, title: str, is_below: bool) -> dict[str, Any]:
    ceiling = plot.ceiling(is_below)
    limit = {"autorangeoptions": {"clipmax": ceiling}} if ceiling else {}
    text = plain(title).replace(" person-years", "<br>person-years") if is_below else plain(title)
    return {"title": {"text": text, "font": {"size": 12}}, "rangemode": "tozero"} | limit
