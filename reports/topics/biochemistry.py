"""The Biochemistry page: groups of measurements, and one measurement's distribution and grades."""

from bisect import bisect_right
from collections.abc import Sequence

from core.charts import Axis, Band, Chart, Plot, Series
from core.charts.colours import BLUE, GREY, ORANGE, VERMILION
from core.charts.document import Section
from core.statistics.estimate import Estimate
from patients.catalogue.grades import GRADE_OF, grade_label
from patients.catalogue.spelling import fold_unit, unit_label
from patients.models import Variable
from patients.records.display import usual_unit
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies import measurements
from reports.tallies.measurements import NOT_MEASURED, UNGRADED
from reports.tallies.tally import Cells, in_words, percentage
from reports.topics import outcomes

# The overview shows the first of these that anybody has.
FAVOURITES = ("total_cholesterol", "ldl", "hs_troponin_t", "hs_troponin_i", "glucose", "potassium", "sbp")
OUT_OF_RANGE = "Out of range (%)"


def usual_variable(figures: Figures) -> Variable:
    variables = [figures.catalogue[key] for key in FAVOURITES if key in figures.catalogue]
    for variable in variables:
        cells = figures.cells(measurements.by_grade(variable))
        if any(cell["patients"] for (grade,), cell in cells.items() if grade != NOT_MEASURED):
            return variable
    return variables[0]


def grades_in(cells: Cells) -> list[str]:
    return [grade for grade in [*GRADE_OF, UNGRADED, NOT_MEASURED] if cells[grade,]["patients"] != 0]


def by_grade(figures: Figures, focus: Focus, variable: Variable) -> Chart:
    cells = figures.cells(measurements.by_grade(variable))
    grades = grades_in(cells)
    labels = [grade_label(grade).capitalize() for grade in grades]
    attacks = [cells[grade,].attack_share for grade in grades]
    deaths = [cells[grade,].share("deaths", "survival_known") for grade in grades]
    return Chart(
        f"{variable.label}: heart attacks and deaths by grade",
        outcomes.denominator(figures, (cells[NOT_MEASURED,]["patients"], "this measurement"))
        + " By first result, with the events from that day on.",
        ["Grade", *outcomes.COLUMNS[:4], "Survival known", "Deaths", "Died (%)"],
        [
            [
                label,
                *outcomes.outcome_row(cells[grade,])[:4],
                *map(cells[grade,].shown, ("survival_known", "deaths")),
                died,
            ]
            for grade, label, died in zip(grades, labels, deaths, strict=True)
        ],
        Plot(
            [Series("Had a heart attack", attacks, VERMILION), Series("Died", deaths, BLUE)],
            labels,
            Axis(variable.label),
            Axis("Patients (%)"),
            links=[focus.patients("biochemistry", grade, variable=variable.key) for grade in grades],
        ),
    )


def _trends(figures: Figures, variable: Variable, unit: str) -> list[Chart]:
    cells = figures.cells(measurements.by_year(variable))
    years = cells.values_of()
    labels = [str(year or "Year not recorded") for year in years]
    shares = [cells[year,].share("abnormal", "graded") for year in years]
    note = "By each patient's first result of the year."
    out_of_range = Chart(
        f"{variable.label}: out of range, by year",
        f"{note} With 95% intervals.",
        ["Year", "Patients graded", "Out of range", OUT_OF_RANGE],
        [
            [label, cells[year,].shown("graded"), cells[year,].shown("abnormal"), share]
            for year, label, share in zip(years, labels, shares, strict=True)
        ],
        Plot(
            [Series(OUT_OF_RANGE, shares, ORANGE, "line")],
            labels,
            ends_with_unknown=None in years,
            y=Axis(OUT_OF_RANGE),
        ),
    )
    charts = [out_of_range] if variable.cuts else []
    if figures.is_release:  # A median is some patient's own value.
        return charts
    quartiles = [[variable.in_unit(value, unit) for value in cells[year,]["quartiles"]] for year in years]
    medians = [Estimate(middle, low, high, 1 if middle >= 20 else 2) for low, middle, high in quartiles]
    median = Chart(
        f"{variable.label}: median by year",
        f"{note} Whiskers span the middle half of patients.",
        ["Year", "Patients", f"{with_unit(variable, unit)}, median"],
        [
            [label, cells[year,].shown("patients"), m]
            for year, label, m in zip(years, labels, medians, strict=True)
        ],
        Plot(
            [Series("Median", medians, BLUE, "line")],
            labels,
            ends_with_unknown=None in years,
            y=Axis(with_unit(variable, unit)),
        ),
        interval_names=("lower quartile", "upper quartile"),
    )
    return [median, *charts]


def ranges(figures: Figures, focus: Focus, group: str) -> Chart:
    """The groups of measurements, or the measurements of one group."""
    catalogue = figures.catalogue
    variables = [v for v in measurements.numeric_variables(catalogue) if group in ("", v.parent_id)]
    cells = figures.cells(measurements.ever_abnormal(variables, by_group=not group))
    keys = [key for key in catalogue if cells[key,]["patients"] != 0]
    shares = [cells[key,].share("abnormal", "patients") for key in keys]
    links = [focus.link("biochemistry", **{"variable" if group else "group": key}) for key in keys]
    return Chart(
        f"Results out of range: {catalogue[group].label if group else 'all groups'}",
        f"Patients with any result beyond normal in the harmful direction, of those measured. "
        f"There are {in_words(figures.total(outcomes.TOTALS)['patients'])} patients in all.",
        ["Measurement" if group else "Group", "Patients measured", "Out of range", OUT_OF_RANGE],
        [
            [catalogue[key].label, cells[key,].shown("patients"), cells[key,].shown("abnormal"), share]
            for key, share in zip(keys, shares, strict=True)
        ],
        Plot(
            [Series(OUT_OF_RANGE, shares, ORANGE)],
            [catalogue[key].label for key in keys],
            y=Axis(OUT_OF_RANGE),
            is_sideways=True,
            links=links,
        ),
        is_wide=True,
    )


def measured(figures: Figures) -> list[Variable]:
    """The graded measurements that somebody is known to have."""
    variables, found = measurements.numeric_variables(figures.catalogue), []
    for (group,), cell in figures.cells(measurements.ever_abnormal(variables, by_group=True)).items():
        if cell["patients"] and (
            members := [variable for variable in variables if variable.parent_id == group]
        ):
            cells = figures.cells(measurements.ever_abnormal(members, by_group=False))
            found += [variable for variable in members if cells[variable.key,]["patients"]]
    return [variable for variable in variables if variable in found]


def build(figures: Figures, focus: Focus) -> Section:
    catalogue, trail = figures.catalogue, [("All groups", focus.link("biochemistry"))]
    variable = catalogue.get(focus.variable)
    group = (variable.parent_id or "") if variable else focus.group
    if group:
        trail.append((catalogue[group].label, focus.link("biochemistry", group=group)))
    if variable is None:
        return Section([ranges(figures, focus, group)], trail=trail)
    is_offered = focus.unit and fold_unit(focus.unit) in variable.conversions
    unit = focus.unit if is_offered else usual_unit(variable, figures.units)
    charts = [distribution(figures, variable, unit), by_grade(figures, focus, variable)]
    return Section([*charts, *_trends(figures, variable, unit)], trail=[*trail, (variable.label, "")])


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
    grades = figures.cells(measurements.by_grade(variable))
    counts = "; ".join(f"{GROUPS[group].lower()}, {size:,}" for group, size in sizes.items())
    note = f"First results: {counts}." + outcomes.lacking(
        (grades[measurements.NOT_MEASURED,]["patients"], "this measurement")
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
        figures.cells(measurements.distribution(variable, binned_in)),
        measurements.bin_edges(variable, binned_in),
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
