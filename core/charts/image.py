"""Draws a chart as PNG or SVG with Matplotlib, which is slow to load: import this module where it is used."""

import io
import textwrap
import threading
import warnings
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

import fontpkg_inter
import numpy as np
from matplotlib import rc_context
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.ticker import LogLocator, MultipleLocator, NullFormatter

from core.charts.cells import cell_text
from core.charts.chart import Chart
from core.charts.colours import GREY, GRID, HEATMAP_SCALE, INK, WEIGHT_SCALE
from core.charts.flow import Flow
from core.charts.plot import Axis, Plot, Series
from core.charts.tree import draw_tree, tree_inches

WIDTH_INCHES, PNG_DPI = 6.9, 290
_MARKERS = {"circle": "o", "diamond": "D", "triangle-up": "^", "triangle-down": "v"}
FONT = fontpkg_inter.ROOT / "files" / "Inter[opsz,wght].ttf"
# Matplotlib draws a variable font only at its regular weight, so bold shows in SVG and PDF but not in PNG.
fontManager.ttflist += [FontEntry(str(FONT), name="Inter", weight=weight) for weight in (400, 700)]
_LOOK: Any = {
    "font.family": ["Inter", "sans-serif"],
    "font.size": 8,
    "svg.fonttype": "none",
    "text.parse_math": False,  # Names are text, whatever they hold.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}
_ONE_AT_A_TIME = threading.Lock()  # Matplotlib's settings are global, and the web server has threads.


def picture_of(chart: Chart, file_format: str, is_bare: bool = False) -> bytes | None:
    """None for a table alone. A bare picture has no title or note, as a journal sets those itself."""
    words = ("", "") if is_bare else (chart.title, chart.note_with_source)
    if chart.is_flow:
        flow = Flow(chart.text_rows)
        return _render(flow.draw, flow.inches, file_format, *words)
    if chart.is_tree:
        return _render(partial(draw_tree, chart.rows), tree_inches(chart.rows), file_format, *words)
    return image_of(plot, file_format, *words) if (plot := chart.drawn_plot) else None


def image_of(plot: Plot, file_format: str, title: str = "", note: str = "") -> bytes:
    """The plot as "png" or "svg", with the title above it and the note below."""
    draw = _draw_heatmap if plot.is_heatmap else _draw_plot
    inches = max(plot.height / (165 if plot.is_sideways else 120), 2)
    return _render(lambda figure: draw(figure, plot), inches, file_format, title, note)


def _render(draw: Callable[[Any], None], inches: float, file_format: str, title: str, note: str) -> bytes:
    title, note = textwrap.fill(title, 75), textwrap.fill(note, 125)
    height = inches + 0.17 * (len(title.splitlines()) + len(note.splitlines()))
    with _ONE_AT_A_TIME, rc_context(_LOOK), warnings.catch_warnings():
        # A reader of the SVG chooses its own font for the letters that Matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")
        figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
        if title:
            figure.suptitle(title, x=0.01, ha="left", size=11, weight="bold")
        if note:
            figure.supxlabel(note, x=0.01, ha="left", size=7)
        draw(figure.subfigures())
        output = io.BytesIO()
        figure.savefig(output, format=file_format, dpi=PNG_DPI)
    return output.getvalue()


def _draw_plot(figure: Any, plot: Plot) -> None:
    if plot.has_strip:
        main, strip = figure.subplots(2, sharex=True, height_ratios=[4, 3])
    else:
        main = strip = figure.add_subplot()
    for series in plot.drawn:
        _draw_series(strip if series.is_below else main, plot, series)
    for series in plot.series:
        if places := [_number(place) for place in plot.marks(series)]:
            position = ([0] * len(places), places) if plot.is_sideways else (places, [0] * len(places))
            look = {"color": series.colour, "markersize": 4, "clip_on": False, "zorder": 3}
            (strip if series.is_below else main).plot(*position, "x", **look)
    for band in plot.bands:
        shade = main.axvspan if plot.is_horizontal(band.axis) else main.axhspan
        shade(band.low, band.high, color=band.colour, alpha=0.1, linewidth=0, zorder=0, label=band.name)
    for line in plot.lines:
        rule = main.axvline if plot.is_horizontal(line.axis) else main.axhline
        style = ":" if line.is_dashed else "-"
        rule(_number(line.at), color=line.colour, linewidth=0.9, linestyle=style, label=line.name)
    _label_places(strip, plot)
    _label_values(main, plot, is_below=False)
    if plot.has_strip:
        _label_values(strip, plot, is_below=True)
    if plot.has_legend:
        figure.legend(loc="outside upper left", ncols=4, frameon=False)
    for row, series in enumerate(plot.counts):
        _write_counts(strip, series, -36 - 22 * row)
    if plot.shows_values:
        beside = main.secondary_yaxis("right")
        beside.set_ticks(plot.series[0].places, [cell_text(value) for value in plot.series[0].values])
        beside.tick_params(length=0)
        beside.spines["right"].set_visible(False)


def _write_counts(axes: Any, series: Series, top: float) -> None:
    """A row's name, and under it each count at its place. `top` is in points from the x axis."""
    under = {"textcoords": "offset points", "va": "top", "annotation_clip": False}
    axes.annotate(series.name, (0, 0), (-12, top), "axes fraction", color=series.colour, **under)
    for place, count in zip(series.places, series.values, strict=True):
        axes.annotate(
            cell_text(count), (place, 0), (0, top - 10), ("data", "axes fraction"), ha="center", **under
        )


def _number(place: float | str) -> float:
    return float(date2num(datetime.fromisoformat(place))) if isinstance(place, str) else place


def _draw_series(axes: Any, plot: Plot, series: Series) -> None:
    values, lows, highs = (
        np.array([(e.value, e.low, e.high) for e in series.estimates], float).reshape(-1, 3).T
    )
    places = np.array([_number(place) for place in series.places], float)
    errors = {"xerr" if plot.is_sideways else "yerr": series.errors} if series.has_whiskers else {}
    look = {"label": series.name if series.is_in_legend else "", "color": series.colour}
    if series.shape == "bars":
        bars = [other for other in plot.series if other.shape == "bars" and other.is_below == series.is_below]
        width = 0.8 / len(bars)
        places += plot.bar_offset(series)
        draw = axes.barh if plot.is_sideways else axes.bar
        draw(places, values, width, **look, **errors, error_kw={"ecolor": INK, "elinewidth": 0.6})
        return
    across, up = (values, places) if plot.is_sideways else (places, values)
    if series.has_band:
        fill = axes.fill_betweenx if plot.is_sideways else axes.fill_between
        step = "post" if series.shape == "steps" else None
        fill(places, lows, highs, step=step, color=series.colour, alpha=0.15, linewidth=0)
    has_markers = series.shape in ("line", "points") and not (series.markers or series.weights)
    # An empty pattern is not a solid line to Typst, which would leave it out of a PDF.
    dashes = (0, plot.dashes(series)) if series.is_dashed else "solid"
    axes.errorbar(
        across,
        up,
        **look,
        **errors,
        elinewidth=0.6,
        linewidth=0.7 if series.shape == "guide" else 1.3,
        linestyle="none" if series.shape == "points" else dashes,
        drawstyle="steps-post" if series.shape == "steps" else "default",
        marker=_MARKERS[series.marker] if has_markers else "",
        markersize=5 if series.shape == "points" else 3,
    )
    for marker in sorted(set(series.markers)):
        chosen = np.array(series.markers) == marker
        face = "white" if "triangle" in marker else series.colour
        axes.plot(across[chosen], up[chosen], _MARKERS[marker], color=series.colour, mfc=face, markersize=4)
    if series.weights:
        areas, colours = (
            (np.array(series.sizes) / 2) ** 2,
            LinearSegmentedColormap.from_list("", WEIGHT_SCALE),
        )
        points = axes.scatter(across, up, areas, series.weights, cmap=colours, alpha=0.8, edgecolors="white")
        axes.figure.colorbar(points, label=plot.weight_title, aspect=30).outline.set_visible(False)
    if series.shape == "points" and series.captions:
        for caption, place, x, y in zip(series.captions, series.places, across, up, strict=True):
            shift, side = (-6, "right") if plot.is_in_right_half(place) else (6, "left")
            axes.annotate(caption, (x, y), (shift, 0), textcoords="offset points", ha=side, va="center")


def _draw_heatmap(figure: Any, plot: Plot) -> None:
    axes = figure.add_subplot()
    values = np.array([[estimate.value for estimate in row.estimates] for row in plot.series], float)
    colours = LinearSegmentedColormap.from_list("", HEATMAP_SCALE)
    axes.pcolormesh(values, cmap=colours, edgecolors="white")
    for row, column in np.argwhere(np.isfinite(values)):
        axes.text(column + 0.5, row + 0.5, f"{values[row, column]:.0f}", ha="center", va="center", color="k")
    axes.set_xticks(np.arange(len(plot.labels)) + 0.5, plot.labels)
    axes.set_yticks(np.arange(len(plot.series)) + 0.5, [textwrap.fill(row.name, 50) for row in plot.series])
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)


def _set_axis(axes: Any, side: str, axis: Axis) -> Any:
    """Sets up the "x" or "y" side of the picture, and returns Matplotlib's axis."""
    drawn = getattr(axes, f"{side}axis")
    drawn.set_label_text(axis.title)
    if axis.is_log:
        axes.set(**{f"{side}scale": "log"})
        drawn.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    if axis.is_dates:
        locator = AutoDateLocator(minticks=3)
        drawn.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        drawn.set_major_formatter(lambda number, _: f"{number:,.10g}{axis.suffix}")
    if axis.ticks:
        drawn.set_ticks([at for at, _ in axis.ticks], [text for _, text in axis.ticks])
        drawn.set_ticks([], minor=True)
    if axis.limits:
        axes.set(**{f"{side}lim": axis.limits})
    return drawn


def _label_places(axes: Any, plot: Plot) -> None:
    side = "y" if plot.is_sideways else "x"
    drawn = _set_axis(axes, side, plot.x)
    if ticks := plot.x_ticks(most=12):
        width = 40 if plot.is_sideways else 14
        drawn.set_ticks(list(ticks), [textwrap.fill(text, width) for text in ticks.values()])
    if plot.labels:
        axes.set(**{f"{side}lim": sorted([-0.6, len(plot.labels) - 0.4], reverse=plot.is_sideways)})


def _label_values(axes: Any, plot: Plot, is_below: bool) -> None:
    side, axis = "x" if plot.is_sideways else "y", plot.below if is_below else plot.y
    drawn = _set_axis(axes, side, axis)
    drawn.grid(color=GRID)
    if is_below:
        drawn.set_label_text(textwrap.fill(axis.title, 17, break_on_hyphens=False))
    if not (axis.limits or axis.is_log):
        # Zero joins the data, so that the margin beyond the largest value is a share of the whole axis.
        axes.update_datalim([(0, 0)], updatex=plot.is_sideways, updatey=not plot.is_sideways)
        axes.autoscale_view()
        has_negatives = any((e.low or e.value or 0) < 0 for series in plot.series for e in series.estimates)
        axes.set(**{f"{side}lim": (None if has_negatives else 0, plot.ceiling(is_below))})
        if plot.has_small_counts(is_below) and not axis.ticks:
            drawn.set_major_locator(MultipleLocator(1))
