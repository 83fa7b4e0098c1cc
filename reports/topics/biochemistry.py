"""From groups of measurements down to one measurement and its grades."""

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import BLUE, ORANGE, VERMILION
from core.charts.document import Section
from core.statistics.estimate import Estimate
from patients.catalogue.grades import GRADE_OF, grade_label
from patients.catalogue.spelling import fold_unit
from patients.models import Variable
from patients.records.display import usual_unit
from reports.cells import Cells, in_words
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies import results
from reports.tallies.results import NOT_MEASURED, UNGRADED
from reports.topics import outcomes
from reports.topics.distribution import distribution, with_unit

# The overview shows the first of these that anybody has.
FAVOURITES = ("total_cholesterol", "ldl", "hs_troponin_t", "hs_troponin_i", "glucose", "potassium", "sbp")
OUT_OF_RANGE = "Out of range (%)"


def usual_variable(figures: Figures) -> Variable:
    variables = [figures.catalogue[key] for key in FAVOURITES if key in figures.catalogue]
    for variable in variables:
        cells = figures.cells(results.by_grade(variable))
        if any(cell["patients"] for (grade,), cell in cells.items() if grade != NOT_MEASURED):
            return variable
    return variables[0]


def grades_in(cells: Cells) -> list[str]:
    return [grade for grade in [*GRADE_OF, UNGRADED, NOT_MEASURED] if cells[grade,]["patients"] != 0]


def by_grade(figures: Figures, focus: Focus, variable: Variable) -> Chart:
    cells = figures.cells(results.by_grade(variable))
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
    cells = figures.cells(results.by_year(variable))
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
    variables = [v for v in results.measurements(catalogue) if group in ("", v.parent_id)]
    cells = figures.cells(results.ever_abnormal(variables, by_group=not group))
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
    variables, found = results.measurements(figures.catalogue), []
    for (group,), cell in figures.cells(results.ever_abnormal(variables, by_group=True)).items():
        if cell["patients"] and (
            members := [variable for variable in variables if variable.parent_id == group]
        ):
            cells = figures.cells(results.ever_abnormal(members, by_group=False))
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
