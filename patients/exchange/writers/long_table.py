"""Lays records out with a row per observation, as an import reads them back.

The work is on whole columns. Each row of the table points at the entries that fill it, and Python spells each
distinct value once.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from core.coded_columns import NONE, Coded, combined, last_of_each
from patients.catalogue.current import Catalogue
from patients.exchange import columns
from patients.exchange.writers.cells import Cell, as_entered, end_of, plain_number, spelled_date
from patients.models.variable import UNKNOWN, YES
from patients.records import entries as fields
from patients.records.entries import Entry
from patients.records.entry_table import EntryTable

_VALUE_HEADINGS = [
    columns.VARIABLE,
    columns.COMPARATOR,
    columns.VALUE,
    columns.UNIT,
    columns.END_DATE,
    columns.ENTERED_VALUE,
    columns.ENTERED_UNIT,
]
HEADINGS = [
    *columns.PATIENT_TARGETS,
    columns.DATE,
    *columns.DAY_FIELDS,
    columns.TIME,
    *_VALUE_HEADINGS,
    columns.RESULT_ID,
    *columns.ENCOUNTER_TARGETS,
]
_VALUE_FIELDS = ["variable", "basis", "text", "value", "comparator", "unit", "end_day"]


class Block(NamedTuple):
    """Adjacent columns: the distinct cells of each, side by side, and which of them each line has."""

    columns: list[Sequence[Cell]]
    choices: np.ndarray


class Level(NamedTuple):
    """Adjacent blocks that have a line for each patient, say, and which of those lines each row has."""

    blocks: list[Block]
    lines: np.ndarray


class _Layout(NamedTuple):
    """A group is one date of one encounter. It has a row for each result, or else one row."""

    samples: np.ndarray  # For each group, any of its entries.
    day_fields: list[np.ndarray]  # For each group, its entry of each of DAY_FIELDS, or NONE.
    patients: np.ndarray  # For each row.
    groups: np.ndarray  # For each row. NONE in the one row of a patient without any.
    results: np.ndarray  # For each row, its entry, or NONE.


def long_table(catalogue: Catalogue, version: int, patient_ids: Sequence[int]) -> tuple[int, list[Level]]:
    """How many of these patients are active, and their rows under HEADINGS."""
    entries = EntryTable(patient_ids, version)
    patients, block = entries["patient"].codes, partial(_block, entries)
    stated = {
        variable: last_of_each(patients, entries["variable"].is_in(variable))
        for variable in (*columns.PATIENT_TARGETS, fields.MERGED_INTO, fields.DELETED, fields.AGE)
    }
    is_gone = (stated[fields.MERGED_INTO] != NONE) | (stated[fields.DELETED] != NONE)
    is_active = (stated[fields.RECORD_NUMBER] != NONE) & ~is_gone
    numbers = _encounter_numbers(entries, patients)
    entries["number"] = Coded.of(numbers)
    layout = _lay_out(entries, patients, is_active, numbers)

    def texts(rows: np.ndarray, name: str = "text") -> Block:
        return block(rows, [name], lambda cells: [cells])

    def dates(rows: np.ndarray) -> Block:
        return block(rows, ["basis", "day"], lambda *when: [list(map(spelled_date, *when))])

    identity = {
        key: (dates if key in fields.DATE_FIELDS else texts)(stated[key]) for key in columns.PATIENT_TARGETS
    }
    (births,), choices = identity[fields.BIRTH]  # An import asks for a birth date or an age.
    lacks_both = (stated[fields.BIRTH] == NONE) & (stated[fields.AGE] == NONE)
    identity[fields.BIRTH] = Block([[*births, UNKNOWN]], np.where(lacks_both, len(births), choices))

    # One more line, which is blank, serves the rows whose group is NONE.
    samples, is_visit, *others = (np.append(each, NONE) for each in (layout.samples, *layout.day_fields))
    visits, groups = _follow(entries.visits, samples), layout.groups % len(samples)
    day = [dates(samples), Block([["", YES]], (is_visit != NONE).astype(int)), *map(texts, others)]
    encounter = [
        block(visits, ["number", "text"], lambda own, kinds: [own, [kind or fields.VISIT for kind in kinds]]),
        dates(visits),
        texts(visits, "source_id"),
    ]
    values = block(layout.results, _VALUE_FIELDS, partial(_value_columns, catalogue))
    result = [texts(layout.results, "time"), values, texts(layout.results, "source_id")]
    return int(is_active.sum()), [
        Level([*identity.values()], layout.patients),
        Level(day, groups),
        *(Level([Block(cells, np.arange(len(cells[0])))], choices) for cells, choices in result),
        Level(encounter, groups),
    ]


def rows_of(levels: list[Level]) -> Iterator[tuple[Cell, ...]]:
    columns = (
        map(cells.__getitem__, block.choices[level.lines].tolist())
        for level in levels
        for block in level.blocks
        for cells in block.columns
    )
    return zip(*columns, strict=True)


def _encounter_numbers(entries: EntryTable, patients: np.ndarray) -> np.ndarray:
    """For each VISIT entry, its place among the patient's, from 1. Other entries have 0."""
    visits, days = np.flatnonzero(entries["variable"].is_in(fields.VISIT)), entries["day"].ranks()
    visits = visits[np.lexsort([days[visits], patients[visits]])]
    numbers = np.zeros(len(patients), np.int64)
    numbers[visits] = 1 + np.arange(len(visits)) - np.searchsorted(patients[visits], patients[visits])
    # The record knows which of two encounters on one day came first.
    is_tied = (np.diff(patients[visits]) == 0) & (np.diff(days[visits]) == 0)
    is_of_tied = np.isin(patients, patients[visits[1:][is_tied]])
    places = {
        (record.patient_id, encounter.id): number
        for record in entries.records(np.flatnonzero(is_of_tied))
        for number, encounter in enumerate((each for each in record.encounters if each.header), 1)
    }
    rows = visits[is_of_tied[visits]]
    keys = zip(*(entries[name].at(rows).to_list() for name in ("patient", "encounter")), strict=True)
    numbers[rows] = [places[key] for key in keys]
    return numbers


def _lay_out(
    entries: EntryTable, patients: np.ndarray, is_active: np.ndarray, numbers: np.ndarray
) -> _Layout:
    variables = entries["variable"]
    dated = np.flatnonzero(is_active[patients] & ~variables.is_in(*fields.ONCE_PER_PATIENT))
    keys = [entries[name].at(dated) for name in ("source_id", "variable", "time", "day", "patient")]
    dated = dated[np.lexsort([key.ranks() for key in keys if len(key.values) > 1] or [dated])]

    own = Coded.of(entries.visits[dated])
    groups = combined(own, *(entries[name].at(dated) for name in ("patient", "day", "basis")))
    is_bare = entries["time"].is_in("") & entries["source_id"].is_in("")
    is_day_field = (variables.is_in(fields.VISIT) | (variables.is_in(*columns.DAY_FIELDS) & is_bare))[dated]
    day_fields = [
        _follow(dated, last_of_each(groups, is_day_field & variables.is_in(variable)[dated]))
        for variable in columns.DAY_FIELDS
    ]
    samples = dated[last_of_each(groups)]
    days = entries["day"].values.fill_null(0).to_numpy()[entries["day"].codes[samples]]
    places = np.argsort(np.lexsort([_follow(numbers, entries.visits[samples]), days, patients[samples]]))

    without_results = np.flatnonzero(last_of_each(groups, ~is_day_field) == NONE)
    groups = np.concatenate([groups[~is_day_field], without_results])
    results = np.concatenate([dated[~is_day_field], np.full(len(without_results), NONE)])
    order = np.argsort(places[groups], kind="stable")
    whose = patients[samples][groups[order]]
    without_groups = np.setdiff1d(np.flatnonzero(is_active), patients[samples])
    gaps = np.searchsorted(whose, without_groups)
    return _Layout(
        samples,
        day_fields,
        np.insert(whose, gaps, without_groups),
        np.insert(groups[order], gaps, NONE),
        np.insert(results[order], gaps, NONE),
    )


def _follow(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, in which NONE leads to NONE."""
    return np.append(values, NONE)[rows]


def _block(entries: EntryTable, rows: np.ndarray, names: list[str], spell: Callable[..., list[Any]]) -> Block:
    """`spell` turns a list for each named field into a list for each column. NONE gives blank cells."""
    is_filled = rows != NONE
    said = [entries[name].at(rows[is_filled]) for name in names]
    codes = combined(*said)
    distinct = last_of_each(codes)
    choices = np.zeros(len(rows), np.int32)
    choices[is_filled] = codes + 1
    return Block([["", *cells] for cells in spell(*(each.at(distinct).to_list() for each in said))], choices)


def _value_columns(catalogue: Catalogue, *said: list[Any]) -> list[Sequence[Cell]]:
    rows = map(partial(_value_cells, catalogue), *said)
    return list(zip(*rows, strict=True)) or [()] * len(_VALUE_HEADINGS)


def _value_cells(
    catalogue: Catalogue,
    variable: str,
    basis: str,
    text: str,
    value: float | None,
    comparator: str,
    unit: str,
    end_day: int | None,
) -> list[Cell]:
    entry = Entry(variable, basis, None, text, value, comparator, unit, end_day=end_day)
    if value is None or variable not in catalogue:
        return [variable, comparator, text or YES, "", end_of(entry), "", ""]
    unit = catalogue[variable].unit
    return [variable, comparator, plain_number(value), unit, end_of(entry), *as_entered(entry, unit)]
