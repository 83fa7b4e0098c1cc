"""A plot as SVG, for print."""

import io
import math
import textwrap
import warnings
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from patients.charts import GREEN, GREY
from reports.plots import Plot, Series

INK = "#35445a"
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
        figure = Figure(figsize=(6.9, plot.height / 125), layout="constrained")
        left = figure.add_subplot()
        right = left.twinx() if plot.right_title else None
        bars = [series for series in plot.series if series.shape == "bars"]
        for series in plot.series:
            _draw(right if series.is_on_right else left, plot, series, bars)
        _label(left, plot)
        if right:
            right.spines.right.set_visible(True)
            right.set(ylabel=plot.right_title, ylim=(0, plot.ceiling(is_on_right=True)))
        if len(plot.series) > 1:
            figure.legend(loc="outside upper left", ncols=4, frameon=False)
        output = io.StringIO()
        figure.savefig(output, format="svg")
    return output.getvalue()


def _draw(axes: Any, plot: Plot, series: Series, bars: list[Series]) -> None:
    values = np.array([estimate.value for estimate in series.estimates], float)
    places = np.array(series.x or range(len(values)), float)
    errors = {"xerr" if plot.is_sideways else "yerr": series.errors} if any(series.errors[1]) else {}
    look = {"label": series.name, "color": series.colour}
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
    for caption, x, y in (
        zip(series.captions, places, values, strict=False) if series.shape == "points" else ()
    ):
        axes.annotate(caption, (x, y), (0, 6), textcoords="offset points", ha="center")


def _label(axes: Any, plot: Plot) -> None:
    across, along = (axes.yaxis, axes.xaxis) if plot.is_sideways else (axes.xaxis, axes.yaxis)
    across.set_label_text(plot.x_title)
    along.set_label_text(plot.y_title)
    along.set_major_formatter(StrMethodFormatter("{x:,g}"))
    along.grid(color="#e9eef5")
    if plot.labels:
        count = len(plot.labels)
        step = 1 if plot.is_sideways else math.ceil(count / 12)
        shown = range((count - 1) % step, count, step)
        across.set_ticks(
            shown, [textwrap.fill(plot.labels[n], 40 if plot.is_sideways else 14) for n in shown]
        )
        axes.set(**{"ylim": (count - 0.5, -0.5)} if plot.is_sideways else {"xlim": (-0.6, count - 0.4)})
    if plot.ticks:
        across.set_ticks(list(plot.ticks), list(plot.ticks.values()))
    if plot.normal_band:
        axes.axvspan(*plot.normal_band, color=GREEN, alpha=0.1, linewidth=0, zorder=0, label="Normal range")
    if plot.reference is not None:
        (axes.axvline if plot.is_sideways else axes.axhline)(plot.reference, color=GREY, linewidth=0.7)
    has_negatives = any((e.low or e.value or 0) < 0 for series in plot.series for e in series.estimates)
    (axes.set_xlim if plot.is_sideways else axes.set_ylim)(None if has_negatives else 0, plot.ceiling(False))
