"""Writes records as CSV or XLSX, a row per observation, in the layout that an import reads back."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO

import xlsxwriter

from core.csv_files import csv_text
from jobs.scratch import scratch_folder
from patients.catalogue.current import Catalogue
from patients.exchange import columns
from patients.exchange.dates import format_date
from patients.models.variable import UNKNOWN, YES
from patients.records import entries as fields
from patients.records.dates import EXACT, RELATIVE, When
from patients.records.entries import Entry, in_time_order
from patients.records.record import Record

_RESULT_HEADINGS = [
    columns.TIME,
    columns.VARIABLE,
    columns.COMPARATOR,
    columns.VALUE,
    columns.UNIT,
    columns.END_DATE,
    columns.ENTERED_VALUE,
    columns.ENTERED_UNIT,
    columns.RESULT_ID,
]
HEADINGS = [
    *columns.PATIENT_TARGETS,
    columns.DATE,
    *columns.DAY_FIELDS,
    *_RESULT_HEADINGS,
    *columns.ENCOUNTER_TARGETS,
]
ROWS_PER_SHEET = 500_000
Cell = str | int | float
_spelled = lru_cache(maxsize=50_000)(format_date)


def patient_cells(record: Record) -> dict[str, str]:
    stated = {key: entry for key in columns.PATIENT_TARGETS if (entry := record.field(key))}
    cells = {
        key: _spelled(entry.when) if key in fields.DATE_FIELDS else entry.text
        for key, entry in stated.items()
    }
    return cells if fields.AGE in record.by_variable else {fields.BIRTH: UNKNOWN} | cells


def dated_entries(record: Record) -> list[Entry]:
    entries = (entry for entry in record.entries.values() if entry.variable not in fields.ONCE_PER_PATIENT)
    return sorted(entries, key=lambda entry: (in_time_order(entry), entry.variable, entry.source_id))


def plain_number(value: float) -> int | float:
    return int(value) if value.is_integer() else value


def end_of(entry: Entry) -> str:
    if entry.end_day is None:
        return ""
    return _spelled(When(RELATIVE if entry.basis == RELATIVE else EXACT, entry.end_day))


def as_entered(entry: Entry, unit: str) -> tuple[str, str]:
    """Value and unit, where they differ from the canonical ones or hold more digits than a spreadsheet."""
    assert entry.value is not None
    return ("", "") if (entry.text, entry.unit) == (f"{entry.value:.15g}", unit) else (entry.text, entry.unit)


def rows_of(record: Record, catalogue: Catalogue) -> Iterator[list[Cell]]:
    """An encounter without observations has a row of its own, and so has a patient without any."""
    stated = patient_cells(record)
    patient = [stated.get(key, "") for key in columns.PATIENT_TARGETS]
    headers = (encounter.header for encounter in record.encounters if encounter.header)
    encounters: dict[str, list[Cell]] = {
        header.encounter: [number, header.text or fields.VISIT, _spelled(header.when), header.source_id]
        for number, header in enumerate(headers, 1)
    }
    days: dict[tuple[When, str], tuple[dict[str, str], list[Entry]]] = {}
    for entry in dated_entries(record):
        own = entry.encounter if entry.encounter in encounters else ""
        of_the_day, results = days.setdefault((entry.when, own), ({}, []))
        if entry.variable == fields.VISIT:
            of_the_day[fields.VISIT] = YES
        elif entry.variable in columns.DAY_FIELDS and not (entry.time or entry.source_id):
            of_the_day[entry.variable] = entry.text
        else:
            results.append(entry)
    for when, own in sorted(days, key=lambda key: (key[0].day or 0, encounters.get(key[1], [0])[0])):
        of_the_day, results = days[when, own]
        start: list[Cell] = [
            *patient,
            _spelled(when),
            *(of_the_day.get(key, "") for key in columns.DAY_FIELDS),
        ]
        end = encounters.get(own) or [""] * len(columns.ENCOUNTER_TARGETS)
        yield from (start + _result_cells(entry, catalogue) + end for entry in results)
        if not results:
            yield start + [""] * len(_RESULT_HEADINGS) + end
    if not days:
        yield [*patient, *[""] * (len(HEADINGS) - len(patient))]


def _result_cells(entry: Entry, catalogue: Catalogue) -> list[Cell]:
    value: Cell = entry.text or YES
    unit, entered = "", ("", "")
    if entry.value is not None and entry.variable in catalogue:
        value, unit = plain_number(entry.value), catalogue[entry.variable].unit
        entered = as_entered(entry, unit)
    return [
        entry.time,
        entry.variable,
        entry.comparator,
        value,
        unit,
        end_of(entry),
        *entered,
        entry.source_id,
    ]


def write_csv(records: Iterable[Record], catalogue: Catalogue, file: IO[bytes]) -> None:
    file.write(csv_text([HEADINGS]).encode("utf-8-sig"))
    for record in records:
        file.write(csv_text(rows_of(record, catalogue)).encode())


def write_xlsx(records: Iterable[Record], catalogue: Catalogue, file: IO[bytes]) -> None:
    with scratch_folder() as folder:
        workbook = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet, number = _add_sheet(workbook), 0
        for row in (row for record in records for row in rows_of(record, catalogue)):
            if number == ROWS_PER_SHEET:
                sheet, number = _add_sheet(workbook), 0
            number += 1
            for column, cell in enumerate(row):
                if not isinstance(cell, str):
                    sheet.write_number(number, column, cell)
                elif cell.startswith("<r>") and cell.endswith("</r>"):
                    # The library would take this for its own markup. The import trims the space.
                    sheet.write_string(number, column, f"{cell} ")
                elif cell:
                    sheet.write_string(number, column, cell)
        workbook.close()


def _add_sheet(workbook: xlsxwriter.Workbook) -> xlsxwriter.worksheet.Worksheet:
    sheet = workbook.add_worksheet(f"Records {len(workbook.worksheets()) + 1}")
    sheet.set_column(0, len(HEADINGS) - 1, 16)
    sheet.freeze_panes(1, 1)
    sheet.write_row(0, 0, HEADINGS, workbook.add_format({"bold": True}))
    return sheet
