"""The Biochemistry page: groups of measurements, and one measurement's distribution and grades."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from core.charts import Axis, Band, Chart, Plot, Series
from core.charts.colours import BLUE, GREY, ORANGE, VERMILION
from core.charts.document import Finding, Section
from core.statistics.estimate import Estimate
from core.words import mid_sentence
from patients.catalogue.grades import GRADE_OF, grade_label
from patients.catalogue.spelling import fold_unit, unit_label
from patients.models import Variable
from patients.records.display import usual_unit
from reports.figures import Figures
from reports.focus import Focus
from reports.narrowing import NOT_MEASURED, UNGRADED
from reports.tallies import measurements
from reports.tallies.follow_up import without_gaps
from reports.tallies.grades import grade_tally
from reports.tallies.tally import Cells, column, in_words, percentage
from reports.tallies.totals import TOTALS
from reports.topics import findings, outcomes

# The overview shows the first of these that anybody has.
FAVOURITES = ("total_cholesterol", "ldl", "hs_troponin_t", "hs_troponin_i", "glucose", "potassium", "sbp")
OUT_OF_RANGE = "Out of range (%)"
GROUPS = {True: "Heart attack", False: "No heart attack", None: "Outcome not recorded"}
COLOURS = {True: VERMILION, False: BLUE, None: GREY}


def usual_variable(figures: Figures) -> Variable:
    variables = [figures.catalogue[key] for key in FAVOURITES if key in figures.catalogue]
    for variable in variables:
        cells = figures.whole.cells(grade_tally(variable))
        if any(cell["patients"] for (grade,), cell in cells.items() if grade != NOT_MEASURED):
            return variable
    return variables[0]


def variable_on_show(figures: Figures, focus: Focus) -> Variable:
    """The one asked for, or else the last that was narrowed by, or else the usual one."""
    asked = focus.variable or next((variable for variable, _ in reversed(figures.narrowing.grades)), "")
    return figures.catalogue.get(asked) or usual_variable(figures)


def grades_in(cells: Cells) -> list[str]:
    found = cells.values_of()
    return [grade for grade in [*GRADE_OF, UNGRADED, NOT_MEASURED] if grade in found]


def by_grade(figures: Figures, focus: Focus, variable: Variable) -> Chart:
    cells = figures.cells(grade_tally(variable))
    grades = grades_in(cells)
    labels = [grade_label(grade, variable.key).capitalize() for grade in grades]
    own = [cells[grade,] for grade in grades]
    attacks = Series("Had a heart attack", [cell.attack_share for cell in own], VERMILION)
    died = Series("Died", [cell.share("deaths", "survival_known") for cell in own], BLUE)
    links = [
        focus.patients("biochemistry", grade, variable=variable.key)
        if grade == NOT_MEASURED
        else outcomes.closer(figures, focus, focus.narrowing.with_grade(variable.key, grade), cell)
        for grade, cell in zip(grades, own, strict=True)
    ]
    return Chart.of(
        f"{variable.label}: heart attacks and deaths by grade",
        outcomes.denominator(figures, (cells[NOT_MEASURED,]["patients"], "this measurement"))
        + " By first result, with the events from that day on and the heart attack of that stay.",
        {
            "Grade": labels,
            "Patients": column(own, "patients"),
            **outcomes.attack_columns(own),
            "Survival known": column(own, "survival_known"),
            "Deaths": column(own, "deaths"),
            "Died (%)": died.values,
        },
        Plot([attacks, died], labels, Axis(variable.label), Axis("Patients (%)"), links=links),
    )


def _median(quartiles: Sequence[float]) -> Estimate:
    if not quartiles:
        return Estimate()
    low, middle, high = quartiles
    return Estimate(middle, low, high, 1 if middle >= 20 else 2)


def _trends(figures: Figures, variable: Variable, unit: str) -> list[Chart]:
    found = figures.cells(measurements.by_year(variable))
    years = {year: found[year,] for year in without_gaps(found.values_of(), 1)}
    labels, cells = [str(year or "Year not recorded") for year in years], years.values()
    shares = [cell.share("abnormal", "graded") for cell in cells]
    note = "By each patient's first result of the year."

    def line(series: Series, title: str) -> Plot:
        return Plot([series], labels, y=Axis(title), ends_with_unknown=None in years)

    out_of_range = Chart.of(
        f"{variable.label}: out of range, by year",
        f"{note} With 95% intervals.",
        {
            "Year": labels,
            "Patients graded": column(cells, "graded"),
            "Out of range": column(cells, "abnormal"),
            OUT_OF_RANGE: shares,
        },
        line(Series(OUT_OF_RANGE, shares, ORANGE, "line"), OUT_OF_RANGE),
    )
    charts = [out_of_range] if variable.cuts else []
    if figures.is_release:  # A median is some patient's own value.
        return charts
    medians = [
        _median([variable.in_unit(value, unit) for value in cell["quartiles"] or ()]) for cell in cells
    ]
    name = with_unit(variable, unit)
    median = Chart.of(
        f"{variable.label}: median by year",
        f"{note} Whiskers span the middle half of patients.",
        {"Year": labels, "Patients": column(cells, "patients"), f"{name}, median": medians},
        line(Series("Median", medians, BLUE, "line"), name),
        interval_names=("lower quartile", "upper quartile"),
    )
    return [median, *charts]


def ranges(figures: Figures, focus: Focus, group: str) -> Chart:
    """The groups of measurements, or the measurements of one group."""
    catalogue = figures.catalogue
    variables = [v for v in measurements.numeric_variables(catalogue) if group in ("", v.parent_id)]
    cells = figures.cells(measurements.ever_abnormal(variables, by_group=not group))
    found = cells.values_of()
    keys = [key for key in catalogue if key in found]
    labels, own = [catalogue[key].label for key in keys], [cells[key,] for key in keys]
    shares = Series(OUT_OF_RANGE, [cell.share("abnormal", "patients") for cell in own], ORANGE)
    links = [focus.link("biochemistry", **{"variable" if group else "group": key}) for key in keys]
    return Chart.of(
        f"Results out of range: {catalogue[group].label if group else 'all groups'}",
        f"Patients with any result beyond normal in the harmful direction, of those measured. "
        f"There are {in_words(figures.total(TOTALS)['patients'])} patients in all.",
        {
            "Measurement" if group else "Group": labels,
            "Patients measured": column(own, "patients"),
            "Out of range": column(own, "abnormal"),
            OUT_OF_RANGE: shares.values,
        },
        Plot([shares], labels, y=Axis(OUT_OF_RANGE), is_sideways=True, links=links),
        is_wide=True,
    )


def measured(figures: Figures) -> list[Variable]:
    """The graded measurements that somebody is known to have."""
    variables, found = measurements.numeric_variables(figures.catalogue), []
    for (group,), cell in figures.cells(measurements.ever_abnormal(variables, by_group=True)).items():
        members = [variable for variable in variables if variable.parent_id == group]
        if cell["patients"] and members:
            cells = figures.cells(measurements.ever_abnormal(members, by_group=False))
            found += [variable for variable in members if cells[variable.key,]["patients"]]
    return [variable for variable in variables if variable in found]


def build(figures: Figures, focus: Focus) -> Section:
    if figures.is_slice:
        shown = variable_on_show(figures, focus)
        found = findings.present(findings.by_grade(figures, shown))
        return Section([by_grade(figures, focus, shown)], findings=found)
    catalogue, trail = figures.catalogue, [("All groups", focus.link("biochemistry"))]
    variable = catalogue.get(focus.variable)
    group = (variable.parent_id or "") if variable else focus.group
    if group:
        trail.append((catalogue[group].label, focus.link("biochemistry", group=group)))
    if variable is None:
        chart = ranges(figures, focus, group)
        return Section([chart], trail=trail, findings=_often_out_of_range(chart))
    is_offered = focus.unit and fold_unit(focus.unit) in variable.conversions
    unit = focus.unit if is_offered else usual_unit(variable, figures.units)
    charts = [distribution(figures, variable, unit), by_grade(figures, focus, variable)]
    return Section(
        [*charts, *_trends(figures, variable, unit)],
        trail=[*trail, (variable.label, "")],
        findings=findings.present(findings.by_grade(figures, variable)),
    )


def _often_out_of_range(chart: Chart) -> list[Finding]:
    """From the rows of `ranges`: those whose whole interval lies above a half."""
    common = [(label, share) for label, *_, share in chart.rows if (share.low or 0) > 50]
    if not common:
        return []
    evidence = "; ".join(f"{label}, {share.short}% ({share.range})" for label, share in common)
    commonest, _ = max(common, key=lambda each: each[1].value)
    claim = f"Most of those measured had a result out of range for {mid_sentence(commonest)}"
    claim += f", and for {len(common) - 1} more of the {len(chart.rows)} below." if common[1:] else "."
    return [Finding(claim, f"{evidence}.")]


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
    grades = figures.cells(grade_tally(variable))
    counts = "; ".join(f"{GROUPS[group].lower()}, {size:,}" for group, size in sizes.items())
    note = f"First results: {counts}." + outcomes.lacking(
        (grades[NOT_MEASURED,]["patients"], "this measurement")
    )
    if figures.is_release and not figures.holds(measurements.distribution_totals(variable)):
        note += " Hidden counts are left out."
    if variable.cuts and "any" not in variable.cuts:
        note += " The shaded range is normal for both sexes."
    if limits := sum(cell["limits"] for cell in grades.values()):
        note += f" {limits:,} were beyond the measuring limit: “<5” counts as 2.5, and “>90” as 90."
    return note


def distribution(figures: Figures, variable: Variable, unit: str) -> Chart:
    # A release has one set of bins, since two could be subtracted from each other.
    binned_in = variable.unit if figures.is_release else unit
    cells = figures.cells(measurements.distribution(variable, binned_in))
    edges = measurements.bin_edges(variable, binned_in)
    if binned_in != unit:
        edges = [variable.in_unit(edge, unit) for edge in edges]
    ends = [f"{float(f'{edge:.{6 if binned_in == unit else 3}g}'):,g}" for edge in edges]
    names = [f"under {ends[0]}", *(f"{a} to under {b}" for a, b in pairwise(ends)), f"{ends[-1]} or more"]
    filled = cells.values_of(1)
    bins = range(filled[0], filled[-1] + 1) if filled else range(0)
    counted = {group: sum(cells[group, n]["patients"] or 0 for n in bins) for group in GROUPS}
    if figures.is_release and figures.holds(totals := measurements.distribution_totals(variable)):
        counted = {group: figures.cells(totals)[group,]["patients"] for group in GROUPS}
    sizes = {group: size for group, size in counted.items() if size}
    x = Axis(
        with_unit(variable, unit), ticks=[(n - 0.5, ends[n - 1]) for n in bins[1 :: 1 + len(bins) // 12]]
    )
    captions, series = [names[n] for n in bins], []
    table: dict[str, Sequence[Any]] = {x.title: captions}
    for group, size in sizes.items():
        own, name = [cells[group, n] for n in bins], GROUPS[group]
        shares = [percentage(cell["patients"], size) for cell in own]
        table |= {name: column(own, "patients"), f"{name} (%)": shares}
        bare = [Estimate(share.value, is_hidden=share.is_hidden) for share in shares]
        series.append(Series(name, bare, COLOURS[group], x=bins, captions=captions))
    plot = Plot(
        series, x=x, y=Axis("Share of the group (%)"), bands=_normal_band(variable, unit, edges, bins)
    )
    return Chart.of(
        f"{variable.label} with and without a heart attack", _note(figures, variable, sizes), table, plot
    )
