"""A plot as SVG, for print."""

import io
import textwrap
import warnings
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from core.charts.chart import GREEN, GREY
from reports.plots import INK, Plot, Series

_LOOK: Any = {
    "font.size": 8,
    "svg.fonttype": "none",
    "text.parse_math": False,  # Names are text, whatever they hold.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}


def svg_of(plot: Plot) -> str:
    with rc_context(_LOOK), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # Typst chooses the final fonts.
        figure = Figure(figsize=(6.9, plot.height / (165 if plot.is_sideways else 150)), layout="constrained")
        if plot.below_title:
            main, strip = figure.subplots(2, sharex=True, height_ratios=[4, 3])
        else:
            main = strip = figure.add_subplot()
        bars = [series for series in plot.series if series.shape == "bars"]
        for series in plot.drawn:
            _draw(strip if series.is_below else main, plot, series, bars)
        _label_places(strip, plot)
        _label_values(main, plot, plot.y_title, is_below=False)
        if plot.below_title:
            _label_values(strip, plot, textwrap.fill(plot.below_title, 17), is_below=True)
        if len(plot.series) > 1:
            figure.legend(loc="outside upper left", ncols=4, frameon=False)
        output = io.StringIO()
        figure.savefig(output, format="svg")
    return output.getvalue()


def _draw(axes: Any, plot: Plot, series: Series, bars: list[Series]) -> None:
    values = np.array([estimate.value for estimate in series.estimates], float)
    places = np.array(series.x or range(len(values)), float)
    errors = {"xerr" if plot.is_sideways else "yerr": series.errors} if any(series.errors[1]) else {}
    look = {"label": series.name * series.is_in_legend, "color": series.colour}
    if series.shape == "bars":
        width = 0.8 / len(bars)
        places += width * (bars.index(series) + 0.5) - 0.4
        draw = axes.barh if plot.is_sideways else axes.bar
        draw(places, values, width, **look, **errors, error_kw={"ecolor": INK, "elinewidth": 0.6})
        return
    has_markers = series.shape in ("line", "points")
    axes.errorbar(
        *((values, places) if plot.is_sideways else (places, values)),
        **look,
        **errors,
        elinewidth=0.6,
        linewidth=0.7 if series.shape == "guide" else 1.3,
        linestyle="none" if series.shape == "points" else "--" if series.is_dashed else "-",
        drawstyle="steps-post" if series.shape == "steps" else "default",
        marker=("D" if series.is_dashed else "o") if has_markers else "",
        markersize=5 if series.shape == "points" else 3,
    )
    if series.shape == "points" and series.captions:
        for caption, x, y in zip(series.captions, places, values, strict=True):
            shift, side = (-6, "right") if plot.is_in_right_half(x) else (6, "left")
            axes.annotate(caption, (x, y), (shift, 0), textcoords="offset points", ha=side, va="center")


def _label_places(axes: Any, plot: Plot) -> None:
    axis = axes.yaxis if plot.is_sideways else axes.xaxis
    axis.set_label_text(plot.x_title)
    if ticks := plot.ticks_for(most=12):
        axis.set_ticks(
            [*ticks], [textwrap.fill(text, 40 if plot.is_sideways else 14) for text in ticks.values()]
        )
    if plot.labels:
        ends = (-0.6, len(plot.labels) - 0.4)
        axes.set(**{"ylim": ends[::-1]} if plot.is_sideways else {"xlim": ends})
    if plot.normal_band:
        axes.axvspan(*plot.normal_band, color=GREEN, alpha=0.1, linewidth=0, zorder=0, label="Normal range")


def _label_values(axes: Any, plot: Plot, title: str, is_below: bool) -> None:
    axis = axes.xaxis if plot.is_sideways else axes.yaxis
    axis.set_label_text(title)
    axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axis.grid(color="#e9eef5")
    if plot.reference is not None:
        (axes.axvline if plot.is_sideways else axes.axhline)(plot.reference, color=GREY, linewidth=0.7)
    has_negatives = any((e.low or e.value or 0) < 0 for series in plot.series for e in series.estimates)
    (axes.set_xlim if plot.is_sideways else axes.set_ylim)(
        None if has_negatives else 0, plot.ceiling(is_below)
    )
