"""The Pivot table page: one measure, by any two attributes of a patient."""

from collections.abc import Callable
from typing import Any

from core.charts import Chart
from core.charts.document import Section
from patients.warehouse.cohorts import ATTACK
from reports.figures import Figures
from reports.focus import Focus
from reports.tallies.pivot import DISCHARGE, INDEX, MOMENTS, Dimension, crossed, dimensions
from reports.tallies.tally import Cell
from reports.topics import outcomes

# Each has a label, and one or two figures of a cell: a rate stands beside its denominator.
MEASURES: dict[str, tuple[str, dict[str, Callable[[Cell], Any]]]] = {
    "patients": ("Patients", {"": lambda cell: cell.shown("patients")}),
    "heart_attacks": ("Patients who had a heart attack", {"": lambda cell: cell.shown("heart_attacks")}),
    "deaths": ("Deaths", {"": lambda cell: cell.shown("deaths")}),
    "attack_share": (
        outcomes.ATTACK_SHARE,
        {", %": lambda cell: cell.attack_share, ", of": lambda cell: cell.shown("attacks_known")},
    ),
    "death_rate": (
        outcomes.RATE,
        {", rate": Cell.rate, ", person-years": lambda cell: cell.shown("person_years")},
    ),
}


def moments(figures: Figures) -> dict[str, str]:
    return MOMENTS | {INDEX: f"At {outcomes.first_visit(figures)}"}


def moment_of(figures: Figures, focus: Focus) -> str:
    """Patients chosen for their heart attack are described at it, unless the reader chooses otherwise."""
    return focus.moment or (
        DISCHARGE if figures.cohort.had_attack or figures.cohort.unit == ATTACK else INDEX
    )


def sides(figures: Figures, focus: Focus) -> dict[str, Dimension]:
    event = outcomes.first_visit(figures) if moment_of(figures, focus) == INDEX else "the heart attack"
    return dimensions(figures.catalogue, figures.hospitals, event)


def _note(figures: Figures, moment: str, total: Cell) -> str:
    when = moments(figures)[moment]
    note = f" Findings are those known {when[0].lower()}{when[1:]}."
    if moment == INDEX:
        return outcomes.denominator(figures) + note
    if moment == DISCHARGE:
        note += " Those who died early had less time to get a treatment."
    return f"Of {total['patients']:,} who had a heart attack, followed from it.{note}"


def build(figures: Figures, focus: Focus) -> Section:
    catalogue, moment, known = figures.catalogue, moment_of(figures, focus), sides(figures, focus)
    total = figures.total(crossed(catalogue, moment))
    down, across = known[focus.rows], known[focus.columns]
    title, readers = MEASURES[focus.measure]
    cells = figures.cells(crossed(catalogue, moment, focus.rows, focus.columns))
    row_totals, column_totals = (
        figures.cells(crossed(catalogue, moment, side)) for side in (focus.rows, focus.columns)
    )
    rows, columns = down.in_order(set(cells.values_of(0))), across.in_order(set(cells.values_of(1)))

    def line(label: str, parts: list[Cell]) -> list[Any]:
        return [label, *(read(cell) for cell in parts for read in readers.values())]

    table = [
        line(down.label_of(row), [*(cells[row, column] for column in columns), row_totals[row,]])
        for row in rows
    ]
    table.append(line("All", [*(column_totals[column,] for column in columns), total]))
    who = focus.measure if focus.measure in ("heart_attacks", "deaths") else None
    links = [
        (
            r,
            1 + c * len(readers),
            focus.patients("pivot", row, column, who=who),
        )
        for r, row in enumerate(rows)
        for c, column in enumerate(columns)
        if cells[row, column][who or "patients"]
    ]
    chart = Chart(
        f"{title}: {down.label} × {across.label}",
        _note(figures, moment, total),
        [
            down.label,
            *(label + suffix for label in [*map(across.label_of, columns), "All"] for suffix in readers),
        ],
        table,
        cell_links=links,
        is_wide=True,
    )
    return Section([chart])
