"""Draws a plot on a page, by writing the JSON that Plotly reads. No other module knows Plotly's terms."""

import html
import math
import textwrap
from dataclasses import replace
from typing import Any

from core.charts.cells import cell_text
from core.charts.colours import GRID, HEATMAP_SCALE, INK, LIGHT_GREY, WEIGHT_SCALE
from core.charts.plot import COUNTS_HEIGHT, Axis, Plot, Series

Json = dict[str, Any]

_AXIS = {"gridcolor": GRID, "zerolinecolor": LIGHT_GREY, "automargin": True, "fixedrange": True}
_LABELLED = {"ticklabelstandoff": 3, "ticklabeloverflow": "allow"}
_AXIS_HEIGHT = 46  # In pixels, with its title.
_LOOK: Json = {
    "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": INK},
    "margin": {"l": 10, "r": 24, "t": 10, "b": 10},
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
}


def figure_of(plot: Plot) -> Json:
    if plot.is_heatmap:
        return _heatmap(plot)
    bands = [trace for series in plot.drawn if series.has_band for trace in _interval_band(plot, series)]
    traces = [_trace(plot, series) | _shape(plot, series) for series in plot.drawn]
    marks = [_hidden_marks(plot, series) for series in plot.series if plot.marks(series)]
    return {"data": bands + traces + marks, "layout": _LOOK | _layout(plot)}


def _plain(text: object) -> str:
    """Plotly reads tags and %{templates} in labels, so every text passes through here."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("\n", "<br>")


def _rounded(numbers: list[Any]) -> list[float | None]:
    return [None if number is None else float(f"{number:.6g}") for number in numbers]


def _position(plot: Plot, series: Series, values: list[Any]) -> Json:
    across, along = "yx" if plot.is_sideways else "xy"
    return {across: series.places, along: _rounded(values), "yaxis": "y2" if series.is_below else "y"}


def _tooltips(plot: Plot, series: Series) -> list[str]:
    def text(value: Any, axis: Axis) -> str:
        if value is None or isinstance(value, str):
            return cell_text(value)
        return cell_text(float(f"{value:.6g}") if isinstance(value, float) else value) + axis.suffix

    places = series.captions or plot.labels or [text(x, plot.x) for x in series.places]
    axis = plot.below if series.is_below else plot.y
    return [f"{at}\n{series.name}: {text(v, axis)}" for at, v in zip(places, series.values, strict=True)]


def _trace(plot: Plot, series: Series) -> Json:
    trace = _position(plot, series, [estimate.value for estimate in series.estimates])
    trace |= {"name": _plain(series.name), "showlegend": series.is_in_legend, "hoverinfo": "skip"}
    if series.shape != "guide":
        tooltips = [_plain(text) for text in series.tooltips or _tooltips(plot, series)]
        trace |= {"hovertext": tooltips, "hoverinfo": "text", "meta": {"links": list(plot.links)}}
    if series.has_whiskers:
        below, above = series.errors
        trace["error_x" if plot.is_sideways else "error_y"] = {
            "array": _rounded(above),
            "arrayminus": _rounded(below),
            "color": INK if series.shape == "bars" else series.colour,
            "thickness": 1,
            "width": 2 if series.shape == "bars" else 0,
        }
    return trace


def _hidden_marks(plot: Plot, series: Series) -> Json:
    places, tooltips = plot.marks(series), _tooltips(plot, series)
    return _position(plot, replace(series, x=places), [0] * len(places)) | {
        "type": "scatter",
        "mode": "markers",
        "marker": {"symbol": "x-thin", "size": 7, "line": {"color": series.colour, "width": 1.5}},
        "hovertext": [_plain(tooltips[n]) for n in series.hidden],
        "hoverinfo": "text",
        "showlegend": False,
        "cliponaxis": False,
    }


def _shape(plot: Plot, series: Series) -> Json:
    marker: Json = {"color": series.colour}
    if series.shape == "bars":
        return {"type": "bar", "orientation": "h" if plot.is_sideways else "v", "marker": marker}
    marker |= {"size": 9 if series.shape == "points" else 6, "symbol": series.marker}
    if series.markers:
        marker |= {"size": 8, "symbol": [f"{m}-open" if "triangle" in m else m for m in series.markers]}
    if series.weights:
        marker |= {
            "color": list(series.weights),
            "size": _rounded(series.sizes),
            "colorscale": _scale(WEIGHT_SCALE),
            "colorbar": {"title": {"text": _plain(plot.weight_title)}, "thickness": 10, "outlinewidth": 0},
            "opacity": 0.8,
            "line": {"color": "white", "width": 1},
        }
    shape = {
        "type": "scatter",
        "mode": {"line": "lines+markers", "points": "markers"}.get(series.shape, "lines"),
        "marker": marker,
        "line": {
            "color": series.colour,
            "width": 1 if series.shape == "guide" else 2,
            "dash": ",".join(f"{2 * length:g}px" for length in plot.dashes(series)) or "solid",
            "shape": "hv" if series.shape == "steps" else "linear",
        },
    }
    if series.shape != "points" or not series.captions:
        return shape
    sides = ["middle left" if plot.is_in_right_half(x) else "middle right" for x in series.places]
    captions = [_plain(caption) for caption in series.captions]
    return shape | {"mode": "markers+text", "text": captions, "textposition": sides, "cliponaxis": False}


def _interval_band(plot: Plot, series: Series) -> list[Json]:
    """Two unseen lines, of which the second is filled down to the first."""
    line = {"width": 0, "shape": "hv" if series.shape == "steps" else "linear"}
    edge = {"type": "scatter", "mode": "lines", "line": line, "showlegend": False, "hoverinfo": "skip"}
    fill = {"fill": "tonextx" if plot.is_sideways else "tonexty", "fillcolor": f"{series.colour}26"}
    return [
        edge | _position(plot, series, [estimate.low for estimate in series.estimates]),
        edge | _position(plot, series, [estimate.high for estimate in series.estimates]) | fill,
    ]


def _scale(colours: tuple[str, ...]) -> list[tuple[float, str]]:
    return [(n / (len(colours) - 1), colour) for n, colour in enumerate(colours)]


def _heatmap(plot: Plot) -> Json:
    def numbered(names: list[str]) -> Json:
        ticks = {"tickvals": list(range(len(names))), "ticktext": [_plain(name) for name in names]}
        return _AXIS | ticks | {"showgrid": False, "zeroline": False, "ticks": ""} | _LABELLED

    trace = {
        "type": "heatmap",
        "z": [_rounded([estimate.value for estimate in row.estimates]) for row in plot.series],
        "hovertext": [[_plain(text) for text in row.tooltips or _tooltips(plot, row)] for row in plot.series],
        "hoverinfo": "text",
        "texttemplate": "%{z:.0f}",
        "textfont": {"color": "black"},
        "colorscale": _scale(HEATMAP_SCALE),
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    columns = numbered(list(plot.labels)) | {"side": "top"}
    rows = numbered([row.name for row in plot.series]) | {"autorange": "reversed"}
    return {"data": [trace], "layout": _LOOK | {"xaxis": columns, "yaxis": rows}}


def _axis(axis: Axis) -> Json:
    title = {"text": _plain(axis.title), "standoff": 8, "font": {"size": 12}}
    found: Json = _AXIS | {"title": title, "ticksuffix": _plain(axis.suffix)}
    if axis.is_log or axis.is_dates:
        found |= {"type": "log", "minorloglabels": "complete"} if axis.is_log else {"type": "date"}
    if axis.limits:
        found["range"] = [math.log10(end) if axis.is_log else end for end in axis.limits]
    if axis.ticks:
        found |= {"tickvals": [at for at, _ in axis.ticks], "ticktext": [_plain(t) for _, t in axis.ticks]}
    return found


def _value_axis(plot: Plot, is_below: bool) -> Json:
    axis = plot.below if is_below else plot.y
    found = _axis(axis)
    if not (axis.limits or axis.is_log):
        found["rangemode"] = "tozero"
        if ceiling := plot.ceiling(is_below):
            found["autorangeoptions"] = {"clipmax": ceiling}
        if plot.has_small_counts(is_below) and not axis.ticks:
            found["dtick"] = 1
    if is_below:
        found["title"]["text"] = _plain(textwrap.fill(axis.title, 17, break_on_hyphens=False))
    elif plot.is_sideways:  # On a phone, the labels leave it half of the width.
        found["title"]["text"] = _plain(textwrap.fill(axis.title, 24, break_on_hyphens=False))
    return found


def _layout(plot: Plot) -> Json:
    wrapped = replace(plot.x, title=textwrap.fill(plot.x.title, 40, break_on_hyphens=False))
    places = _axis(wrapped) | {"showgrid": False, "zeroline": False}
    if ticks := plot.x_ticks(most=7):
        width = 26 if plot.is_sideways else 11
        texts = [_plain(textwrap.fill(text, width, break_long_words=False)) for text in ticks.values()]
        if plot.shows_values:  # Under its label, since a phone has no room for a column beside the plot.
            values = [_plain(cell_text(value)) for value in plot.series[0].values]
            texts = [f"{text}<br><b>{value}</b>" for text, value in zip(texts, values, strict=True)]
        places |= _LABELLED | {"tickvals": list(ticks), "ticktext": texts}
    if plot.labels:
        places["range"] = sorted([-0.6, len(plot.labels) - 0.4], reverse=plot.is_sideways)
    across, along = ("yaxis", "xaxis") if plot.is_sideways else ("xaxis", "yaxis")
    layout: Json = {across: places, along: _value_axis(plot, is_below=False), "showlegend": plot.has_legend}
    if plot.labels and plot.links:
        layout["meta"] = {"categories": across[0]}  # For the script that follows clicks.
    if plot.has_strip:
        places["anchor"] = "y2"
        layout["yaxis"]["domain"] = [0.47, 1]
        layout["yaxis2"] = _value_axis(plot, is_below=True) | {"domain": [0, 0.4]}
    bands = [
        _across(plot, band.axis, band.low, band.high, band.name)
        | {"type": "rect", "layer": "below", "fillcolor": f"{band.colour}1a", "line": {"width": 0}}
        for band in plot.bands
    ]
    lines = [
        _across(plot, line.axis, line.at, line.at, line.name)
        | {
            "type": "line",
            "line": {"color": line.colour, "width": 1.3, "dash": "dot" if line.is_dashed else "solid"},
        }
        for line in plot.lines
    ]
    if plot.counts:
        layout["margin"] = _LOOK["margin"] | {"b": _AXIS_HEIGHT + COUNTS_HEIGHT * len(plot.counts)}
        layout["annotations"] = [each for row in enumerate(plot.counts) for each in _counts(*row)]
    return layout | {"shapes": bands + lines}


def _counts(row: int, series: Series) -> list[Json]:
    """A row's name, and under it each count at its place."""
    top = -_AXIS_HEIGHT - COUNTS_HEIGHT * row
    under = {"yref": "paper", "y": 0, "yanchor": "top", "showarrow": False}
    name = {"text": _plain(series.name), "font": {"color": series.colour}, "yshift": top, "xshift": -20}
    return [under | name | {"xref": "paper", "x": 0, "xanchor": "left"}] + [
        under | {"text": _plain(cell_text(count)), "font": {"size": 11}, "x": place, "yshift": top - 16}
        for place, count in zip(series.places, series.values, strict=True)
    ]


def _across(plot: Plot, axis: str, start: Any, end: Any, name: str) -> Json:
    """A shape that runs from `start` to `end` on one axis, and all the way along the other."""
    own, other = "xy" if plot.is_horizontal(axis) else "yx"
    ends = {f"{own}0": start, f"{own}1": end, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    return ends | {"name": _plain(name), "showlegend": bool(name)}
