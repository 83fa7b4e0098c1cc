"""Counts each patient's rows into the import's report, and writes refused rows to a CSV per sheet."""

import tempfile
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import PurePath
from typing import IO

from core.csv_files import csv_text
from patients.catalogue.current import Catalogue
from patients.exchange.columns import PROBLEM
from patients.exchange.infer_format import InferredFormat
from patients.exchange.layout import Layout
from patients.exchange.parse_rows import ParsedRow
from patients.exchange.plan_changes import describe_entry
from patients.exchange.report import Fault, Report
from patients.records.admission_times import unusual_times
from patients.records.entries import (
    FIELD_LABELS,
    ONCE_PER_PATIENT,
    RECORD_NUMBER,
    VISIT,
    Entry,
    Reference,
    slot_of,
)
from patients.records.times import TIME_UNIT
from patients.records.validation import Plan

MOST_CHANGES_SHOWN = 100
_reference_of = attrgetter("variable", "day", "time", "source_id")  # Quicker than the property.


def count_rows(
    report: Report, number: str, lines: Sequence[ParsedRow], plan: Plan | None, catalogue: Catalogue
) -> None:
    unclaimed = set(map(_reference_of, plan.changed)) if plan else set()
    replacing = count_plan(report, number, plan, catalogue) if plan and plan.changed else set()
    rows = dict.fromkeys(("refused", "added", "updated", "unchanged", "left_out"), 0)
    for line in lines:
        if line.faults:
            rows["refused"] += 1
            for column, message in dict.fromkeys(line.faults):
                report.refuse(Fault(line.layout.sheet.name, line.number, column, message), number)
            continue
        for reason, code in line.left_out:
            report.leave_out(reason, code)
        # What many rows repeat, such as the name, counts for the first of them.
        if own := unclaimed and unclaimed.intersection(map(_reference_of, line.entries)):
            unclaimed -= own
            rows["updated" if replacing and not own.isdisjoint(replacing) else "added"] += 1
        else:
            rows["unchanged" if line.entries else "left_out"] += 1
    report.rows.update(rows)
    report.note_patient(number, lines[0].layout.sheet.name, lines[0].number, plan.after if plan else None)


def count_plan(report: Report, number: str, plan: Plan, catalogue: Catalogue) -> set[Reference]:
    """Returns the references of the entries that replace a stored value."""
    encounters = {entry.encounter for entry in plan.changed}
    report.patients += 1
    report.visits += sum(slot_of(VISIT, each) in plan.after.entries for each in encounters)
    report.observations += sum(entry.variable not in FIELD_LABELS for entry in plan.changed)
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
    for admission in plan.after.admissions if written else ():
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


class RefusedRows:
    def __init__(self) -> None:
        self._files: dict[Layout, IO[bytes]] = {}
        self.formats: dict[Layout, InferredFormat] = {}

    def add(self, record_number: str, lines: Sequence[ParsedRow]) -> None:
        for line in lines:
            if line.faults:
                reasons = " ".join(f"{column}: {why}" if column else why for column, why in line.faults)
                self._write(
                    line.layout,
                    f"Row {line.number}. {reasons}",
                    record_number,
                    self.formats[line.layout].unambiguous(line.cells),
                )

    def _write(self, layout: Layout, problem: str, record_number: str, cells: list[str]) -> None:
        if layout not in self._files:
            self._files[layout] = tempfile.SpooledTemporaryFile(100_000)  # noqa: SIM115 - see `close`
            self._files[layout].write("\ufeff".encode())  # Without it, Excel garbles accents.
            self._write(layout, PROBLEM, RECORD_NUMBER, self.formats[layout].headings_with_units())
        made_number = [] if RECORD_NUMBER in layout.parts else [record_number]
        earlier = layout.sheet.headings.index(PROBLEM) if PROBLEM in layout.sheet.headings else None
        own = [cell for index, cell in enumerate(cells) if index != earlier]
        self._files[layout].write(csv_text([[problem, *made_number, *own]]).encode())

    def files(self) -> Iterator[tuple[str, IO[bytes]]]:
        for layout, file in self._files.items():
            file.seek(0)
            yield f"{PurePath(layout.sheet.name).stem}-refused.csv", file

    def close(self) -> None:
        for file in self._files.values():
            file.close()
