"""The four reports as plain counts, which `cardiomine report` prints."""

from typing import Any

from core.errors import UserError
from patients.catalogue.grades import grade_label
from patients.models import Variable
from reports.figures import Figures
from reports.narrowing import NOT_MEASURED
from reports.tallies import measurements
from reports.tallies.follow_up import TEN_YEARS, band_label, follow_up, period_label
from reports.tallies.grades import grade_tally
from reports.tallies.totals import BY_SEX, TOTALS
from reports.topics import biochemistry, outcomes


def summarise(figures: Figures, report: str, variable_name: str = "") -> dict[str, Any]:
    summary: dict[str, Any] = {"patients": figures.total(TOTALS)["patients"]}
    if report == "biochemistry":
        variable = _measurement(figures, variable_name)
        cells = figures.cells(grade_tally(variable))
        labels = {grade: grade_label(grade, variable.key) for grade in biochemistry.grades_in(cells)}
        labels.pop(NOT_MEASURED, None)
        summary |= {"variable": variable.key, "not_measured": cells[NOT_MEASURED,]["patients"]}
    else:
        tally, label = {
            "year": (follow_up(by_period=True), period_label),
            "age": (follow_up(edges=TEN_YEARS), lambda band: band_label(band, 10)),
            "gender": (BY_SEX, str),
        }[report]
        cells = figures.cells(tally)
        labels = {key: label(key) for key in cells.values_of()}
    summary["rows"] = [
        {"label": label}
        | {measure: cells[key,][measure] for measure in ("patients", "heart_attacks", "deaths")}
        for key, label in labels.items()
    ]
    if note := outcomes.coronary_death_note(figures):
        summary["note"] = note
    return summary


def _measurement(figures: Figures, name: str) -> Variable:
    variable = figures.catalogue.named(name) if name else biochemistry.usual_variable(figures)
    if variable is None or variable.kind != Variable.Kind.NUMBER:
        keys = ", ".join(variable.key for variable in measurements.numeric_variables(figures.catalogue))
        raise UserError(f'No measurement is named "{name}". Choose one of: {keys}.')
    return variable
