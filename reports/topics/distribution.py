"""One measurement's first results, in those with and without a heart attack, over its normal range."""

from bisect import bisect_right
from collections.abc import Sequence

from core.charts import Axis, Band, Chart, Plot, Series
from core.charts.colours import BLUE, GREY, VERMILION
from core.statistics.estimate import Estimate
from patients.catalogue.grades import GRADE_OF
from patients.catalogue.spelling import unit_label
from patients.models import Variable
from reports.cells import percentage
from reports.figures import Figures
from reports.tallies import results
from reports.topics.outcomes import lacking

GROUPS = {True: "Heart attack", False: "No heart attack", None: "Outcome not recorded"}
COLOURS = {True: VERMILION, False: BLUE, None: GREY}


def with_unit(variable: Variable, unit: str) -> str:
    return f"{variable.label} ({unit_label(unit)})" if unit_label(unit) else variable.label


def _normal_band(variable: Variable, unit: str, edges: Sequence[float], bins: range) -> list[Band]:
    """On an axis where bin `n` is centred on n. Where cuts differ by sex, it is what is normal for both."""

    def place(value: float) -> float:
        above = min(max(bisect_right(edges, value), 1), len(edges) - 1)
        return above - 0.5 + (value - edges[above - 1]) / (edges[above] - edges[above - 1])

    cuts = [(GRADE_OF[name], cut) for cuts in variable.cuts.values() for name, cut in cuts.items()]
    left = max([bins.start - 0.5, *(place(variable.in_unit(cut, unit)) for grade, cut in cuts if grade < 0)])
    right = min([bins.stop - 0.5, *(place(variable.in_unit(cut, unit)) for grade, cut in cuts if grade > 0)])
    return [Band(left, right, "x", "Normal range")] if cuts and left < right else []


def _note(figures: Figures, variable: Variable, sizes: dict[bool | None, int]) -> str:
    grades = figures.cells(results.by_grade(variable))
    counts = "; ".join(f"{GROUPS[group].lower()}, {size:,}" for group, size in sizes.items())
    note = f"First results: {counts}." + lacking(
        (grades[results.NOT_MEASURED,]["patients"], "this measurement")
    )
    if figures.is_release:
        note += " Hidden counts are left out."
    if variable.cuts and "any" not in variable.cuts:
        note += " The shaded range is normal for both sexes."
    if limits := sum(cell["limits"] for cell in grades.values()):
        note += f" {limits:,} were beyond the measuring limit: “<5” counts as 2.5, and “>90” as 90."
    return note


def distribution(figures: Figures, variable: Variable, unit: str) -> Chart:
    # A release has one set of bins, since two could be subtracted from each other.
    binned_in = variable.unit if figures.is_release else unit
    cells, edges = (
        figures.cells(results.distribution(variable, binned_in)),
        results.bin_edges(variable, binned_in),
    )
    if binned_in != unit:
        edges = [variable.in_unit(edge, unit) for edge in edges]
    ends = [f"{float(f'{edge:.{6 if binned_in == unit else 3}g}'):,g}" for edge in edges]
    names = [f"under {ends[0]}", *map("{} to under {}".format, ends, ends[1:]), f"{ends[-1]} or more"]
    filled = cells.values_of(1)
    bins = range(filled[0], filled[-1] + 1) if filled else range(0)
    sizes = {group: size for group in GROUPS if (size := sum(cells[group, n]["patients"] or 0 for n in bins))}
    shares = {
        (group, n): percentage(cells[group, n]["patients"], sizes[group]) for group in sizes for n in bins
    }
    series = [
        Series(
            GROUPS[group],
            [Estimate(shares[group, n].value) for n in bins],
            COLOURS[group],
            x=bins,
            captions=[names[n] for n in bins],
        )
        for group in sizes
    ]
    return Chart(
        f"{variable.label} with and without a heart attack",
        _note(figures, variable, sizes),
        [with_unit(variable, unit), *(GROUPS[group] + what for group in sizes for what in ("", " (%)"))],
        [
            [names[n], *(x for g in sizes for x in (cells[g, n].shown("patients"), shares[g, n]))]
            for n in bins
        ],
        Plot(
            series,
            x=Axis(
                with_unit(variable, unit),
                ticks=[(n - 0.5, ends[n - 1]) for n in bins[1 :: 1 + len(bins) // 12]],
            ),
            y=Axis("Share of the group (%)"),
            bands=_normal_band(variable, unit, edges, bins),
        ),
    )
