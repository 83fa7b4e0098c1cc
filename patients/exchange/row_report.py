"""Counts each patient's rows into the import's report, and writes refused rows to a CSV per sheet."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import IO, NamedTuple

from core.csv_files import csv_text
from patients.catalogue.current import Catalogue
from patients.exchange.columns import PROBLEM
from patients.exchange.infer_format import InferredFormat
from patients.exchange.parse_columns import ParsedPatient
from patients.exchange.parse_rows import ParsedRow
from patients.exchange.plan_changes import describe_entry
from patients.exchange.report import MOST_CHANGES_SHOWN, Fault, Report
from patients.records.admission_times import unusual_times
from patients.records.entries import (
    FIELD_LABELS,
    ONCE_PER_PATIENT,
    RECORD_NUMBER,
    VISIT,
    Entry,
    Reference,
    picker,
    slot_of,
    variable_of,
)
from patients.records.times import TIME_UNIT
from patients.records.validation import Plan

_reference_of = picker("variable", "day", "time", "source_id")
_encounter_of, _unit_of = picker("encounter"), picker("unit")


def count_rows(
    report: Report, number: str, lines: Sequence[ParsedRow], plan: Plan | None, catalogue: Catalogue
) -> None:
    replacing = count_plan(report, number, plan, catalogue) if plan and plan.changed else set()
    is_first_and_only = len(lines) == 1 and plan and not plan.before.entries
    unclaimed = set(map(_reference_of, plan.changed)) if plan and not is_first_and_only else set()
    rows = report.rows
    for line in lines:
        if line.faults:
            rows["refused"] += 1
            for column, message in dict.fromkeys(line.faults):
                report.refuse(Fault(line.layout.sheet.name, line.number, column, message), number)
            continue
        for reason, code in line.left_out:
            report.leave_out(reason, code)
        if not line.entries:
            rows["left_out"] += 1
            continue
        # What many rows repeat, such as the name, counts for the first of them.
        own = unclaimed and unclaimed.intersection(map(_reference_of, line.entries))
        unclaimed -= own
        is_update = replacing and not own.isdisjoint(replacing)
        rows["updated" if is_update else "added" if own or is_first_and_only else "unchanged"] += 1
    report.note_patient(number, lines[0].layout.sheet.name, lines[0].number, plan.after if plan else None)


def count_new_patient(report: Report, parsed: ParsedPatient) -> None:
    """As `count_rows`, for one who was parsed by columns."""
    added, unchanged, empty, visits, observations = parsed.counts
    report.patients += 1
    report.new_patients += 1
    report.visits += visits
    report.observations += observations
    report.rows["added"] += added
    if unchanged or empty:
        report.rows.update(unchanged=unchanged, left_out=empty)
    for reason, code in parsed.left_out:
        report.leave_out(reason, code)


def count_plan(report: Report, number: str, plan: Plan, catalogue: Catalogue) -> set[Reference]:
    """Returns the references of the entries that replace a stored value."""
    report.patients += 1
    for encounter in set(map(_encounter_of, plan.changed)):
        report.visits += slot_of(VISIT, encounter) in plan.after.entries
    fields = sum(map(FIELD_LABELS.__contains__, map(variable_of, plan.changed)))
    report.observations += len(plan.changed) - fields
    if TIME_UNIT in map(_unit_of, plan.changed):
        _note_unusual_times(report, number, plan)
    if not plan.before.entries:
        report.new_patients += 1
        return set()
    replaced = {entry: old for entry in plan.changed if (old := plan.before.entries.get(entry.slot))}
    report.vouch_for(number, sorted(ascii((old[:10], entry[:10])) for entry, old in replaced.items()))
    for entry, old in list(replaced.items())[: MOST_CHANGES_SHOWN - len(report.changes)]:
        report.changes.append({"record_number": number} | _change(old, entry, catalogue))
    return set(map(_reference_of, replaced))


def _note_unusual_times(report: Report, number: str, plan: Plan) -> None:
    """Those that the form would ask to have confirmed, such as a wire that a slip has put on the next day."""
    written = {(entry.encounter, entry.variable) for entry in plan.changed if entry.unit == TIME_UNIT}
    for admission in plan.after.admissions:
        for first, second, message in unusual_times(admission):
            if (admission.id, first) in written or (admission.id, second) in written:
                report.note_unusual_time(number, message)


def _change(old: Entry, new: Entry, catalogue: Catalogue) -> dict[str, str]:
    key = new.variable
    return {
        "date": "" if key in ONCE_PER_PATIENT else str(new.when),
        "variable": FIELD_LABELS.get(key) or catalogue[key].name,
        "before": describe_entry(old),
        "after": describe_entry(new),
    }


class RefusedRow(NamedTuple):
    sheet: int  # Its place among the import's sheets.
    problem: str
    record_number: str
    cells: list[str]

    @classmethod
    def of(cls, sheet: int, record_number: str, line: ParsedRow) -> "RefusedRow":
        reasons = " ".join(f"{column}: {why}" if column else why for column, why in line.faults)
        return cls(sheet, f"Row {line.number}. {reasons}", record_number, line.cells)


class RefusedRows:
    def __init__(self, formats: Sequence[InferredFormat]) -> None:
        self._files: dict[int, IO[bytes]] = {}
        self._formats = formats

    def add(self, row: RefusedRow) -> None:
        inferred = self._formats[row.sheet]
        if row.sheet not in self._files:
            self._files[row.sheet] = tempfile.SpooledTemporaryFile(100_000)  # noqa: SIM115 - see `close`
            self._files[row.sheet].write("\ufeff".encode())  # Without it, Excel garbles accents.
            self._write(RefusedRow(row.sheet, PROBLEM, RECORD_NUMBER, inferred.headings_with_units()))
        self._write(row._replace(cells=inferred.unambiguous(row.cells)))

    def _write(self, row: RefusedRow) -> None:
        layout = self._formats[row.sheet].layout
        made_number = [] if RECORD_NUMBER in layout.parts else [row.record_number]
        earlier = layout.sheet.headings.index(PROBLEM) if PROBLEM in layout.sheet.headings else None
        own = [cell for index, cell in enumerate(row.cells) if index != earlier]
        self._files[row.sheet].write(csv_text([[row.problem, *made_number, *own]]).encode())

    def files(self) -> Iterator[tuple[str, IO[bytes]]]:
        for sheet, file in self._files.items():
            file.seek(0)
            yield f"{PurePath(self._formats[sheet].layout.sheet.name).stem}-refused.csv", file

    def close(self) -> None:
        for file in self._files.values():
            file.close()
