"""Takes a group of patients from their staged rows to what must be written. Any process can do it."""

import marshal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap
from typing import NamedTuple

from hospitals.models import Hospital
from patients.catalogue.current import Catalogue, current_catalogue
from patients.exchange import columns, limits
from patients.exchange.identity import Identified, Identifier, Number, Person, Question
from patients.exchange.infer_format import InferredFormat
from patients.exchange.made_up_numbers import EarlierRows
from patients.exchange.newcomers import Meetings, Newcomers
from patients.exchange.parse_columns import ColumnParser, ParsedPatient, can_parse_columns
from patients.exchange.parse_rows import ParsedRow, RowParser, distinct_entries
from patients.exchange.plan_changes import plan_new_patient, plan_patient
from patients.exchange.readers.sheets import Row
from patients.exchange.report import PartReport, Report
from patients.exchange.row_report import RefusedRow, count_new_patient, count_rows
from patients.exchange.staging import Group, Run
from patients.models import Batch
from patients.records import entries as fields
from patients.records.bulk import Parcel, PatientWrite, parcels_of
from patients.records.errors import InvalidValue
from patients.records.list_index import Listing, ids_by_number, listing_of
from patients.records.record import Record
from patients.records.validation import Plan
from patients.records.values import read_entry

_AT_EACH_STEP = 50  # Patients. One step after another for each would push the code out of the cache.


class Parsed(NamedTuple):
    """One patient, either by columns or row by row."""

    number: str
    runs: list[Run]
    by_columns: ParsedPatient | None
    lines: list[ParsedRow]


@dataclass
class PlannedGroup:
    parcels: list[Parcel] = field(default_factory=list)
    refused: list[RefusedRow] = field(default_factory=list)
    numbers: list[tuple[str, Number]] = field(default_factory=list)  # Record numbers, each with another one.


class PlannedAhead(NamedTuple):
    """It holds unless one of the `meetings` turns out to be with somebody who came earlier."""

    planned: PlannedGroup
    report: PartReport
    meetings: Meetings


@dataclass
class GroupPlanner:
    hospital: Hospital
    batch: Batch | None
    catalogue: Catalogue
    formats: Sequence[InferredFormat]
    answers: dict[str, str]
    earlier_rows: EarlierRows | None  # If a sheet has no record numbers.

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}

    def plan_ahead(self, task: tuple[Group, bool]) -> PlannedAhead:
        group, may_write = task
        report, meetings = PartReport(), Meetings()
        return PlannedAhead(self.plan(group, may_write, report, meetings), report, meetings)

    def plan(
        self, group: Group, may_write: bool, report: Report, newcomers: Newcomers | Meetings
    ) -> PlannedGroup:
        planned = PlannedGroup()
        by_columns = {} if report.wants_records or self.earlier_rows else self._parse_columns(group)
        parsed = [
            Parsed(runs[0][0], runs, whole, [] if whole else self._parse(runs, report, planned))
            for runs in group
            for whole in [by_columns.pop(runs[0][0], None)]
        ]
        identified = self._identify(parsed, newcomers)
        planned.parcels = list(parcels_of(self._writes(parsed, identified, may_write, report, planned)))
        return planned

    @cached_property
    def _parsers(self) -> list[RowParser]:
        return [RowParser(inferred, self.hospital.time_zone) for inferred in self.formats]

    @cached_property
    def _column_parsers(self) -> dict[int, ColumnParser]:
        return {
            sheet: ColumnParser(inferred, self.hospital.time_zone)
            for sheet, inferred in enumerate(self.formats)
            if can_parse_columns(inferred.layout)
        }

    @cached_property
    def _identifier(self) -> Identifier:
        return Identifier(self.hospital, self.answers, self.batch)

    @cached_property
    def _shared_catalogue(self) -> Catalogue:
        return current_catalogue()

    def _parse_columns(self, group: Group) -> dict[str, ParsedPatient | None]:
        """For new numbers whose rows are all in one sheet."""
        by_sheet: dict[int, dict[str, list[Run]]] = {sheet: {} for sheet in self._column_parsers}
        stored = ids_by_number(self.hospital.pk, [runs[0][0] for runs in group]) if by_sheet else {}
        for runs in group:
            number, written, sheet, _, _, _ = runs[0]
            is_one = written is None and (len(runs) == 1 or all(run[1:3] == (None, sheet) for run in runs))
            if is_one and sheet in by_sheet and number not in stored and not self._fault_of_number(number):
                by_sheet[sheet][number] = runs
        parsed: dict[str, ParsedPatient | None] = {}
        for sheet, patients in by_sheet.items():
            if patients:
                rows = list(map(_rows_of, patients.values()))
                parsed.update(
                    zip(patients, self._column_parsers[sheet].parse([*patients], rows), strict=True)
                )
        return parsed

    def _parse(self, runs: list[Run], report: Report, planned: PlannedGroup) -> list[ParsedRow]:
        lines: list[ParsedRow] = []
        by_other_number: dict[str, list[ParsedRow]] = {}
        for number, written, sheet, _, _, rows in runs:  # noqa: B007 - they share the number
            own = list(starmap(self._parsers[sheet].read, marshal.loads(rows)))
            lines += own
            if written is not None:
                by_other_number.setdefault(written, []).extend(own)
        if fault := self._fault_of_number(number):
            for line in lines:
                if not line.is_malformed and (line.entries or line.faults or not line.left_out):
                    line.faults.insert(0, (line.layout.heading_of(fields.RECORD_NUMBER), fault))
        for written, own in by_other_number.items():
            if written in self.answers:
                planned.numbers.append((number, Number(written)))
            elif question := self._identifier.identify([_person(written, own)])[0].question:
                _ask(question, own, report)
            for line in own:  # A merge, or an answer, already chose between the two names and birth dates.
                line.entries = [entry for entry in line.entries if entry.variable not in fields.IDENTITY]
        return lines

    def _fault_of_number(self, number: str) -> str:
        if not number:
            return "The record number is missing."
        if not number.isprintable():
            return "The record number holds a line break or another hidden character."
        try:
            read_entry(self.catalogue, fields.RECORD_NUMBER, number)
        except InvalidValue as refusal:
            return str(refusal)
        return ""

    def _identify(self, parsed: list[Parsed], newcomers: Newcomers | Meetings) -> list[Identified]:
        people = {
            number: Person([Number(number)], whole.details) if whole else _person(number, lines)
            for number, _, whole, lines in parsed
            if number and number.isprintable()
        }
        found = dict(zip(people, self._identifier.identify(list(people.values())), strict=True))
        for number, runs, _, _ in parsed:
            each = found.get(number)
            if (
                each
                and not (each.stored.entries or each.question)
                and self._identifier.may_ask_if_new(number)
                # An export comes from a registry that already kept its patients apart.
                and columns.ENTERED_VALUE not in self.formats[runs[0][2]].layout.parts
                and (question := newcomers.meet(number, people[number].details))
            ):
                found[number] = each._replace(question=question)
        return [found.get(each.number) or Identified(each.number, Record()) for each in parsed]

    def _writes(
        self,
        parsed: list[Parsed],
        identified: list[Identified],
        may_write: bool,
        report: Report,
        planned: PlannedGroup,
    ) -> Iterator[PatientWrite]:
        """Empties the two lists as it goes: objects are quickest to free while they are in the cache."""
        while parsed:
            some = list(zip(parsed[:_AT_EACH_STEP], identified[:_AT_EACH_STEP], strict=True))
            del parsed[:_AT_EACH_STEP], identified[:_AT_EACH_STEP]
            outcomes = [self._outcome(each, found, report, planned) for each, found in some]
            for (each, found), outcome in zip(some, outcomes, strict=True):
                if not isinstance(outcome, PatientWrite):
                    self._count(each, found, outcome, report, planned)
                elif each.by_columns:
                    count_new_patient(report, each.by_columns)
            yield from [
                PatientWrite.of(outcome, self._shared_catalogue) if isinstance(outcome, Plan) else outcome
                for outcome in outcomes
                if outcome and may_write
            ]

    def _outcome(
        self, parsed: Parsed, found: Identified, report: Report, planned: PlannedGroup
    ) -> PatientWrite | Plan | None:
        """What was parsed by columns stands if nothing is to be said of it. Otherwise its rows are parsed."""
        number, runs, whole, lines = parsed
        if whole:
            is_new = not (found.question or found.stored.entries) and found.record_number == number
            if is_new and (listing := whole.listing or self._validated(number, whole)):
                return PatientWrite(found.stored.patient_id, listing, whole.table, b"")
            lines += self._parse(runs, report, planned)
        return self._plan(found, lines, report)

    def _validated(self, number: str, parsed: ParsedPatient) -> Listing | None:
        plan = plan_new_patient(number, parsed.entries(), self.hospital.time_zone)
        return listing_of(plan.after, self._shared_catalogue) if plan else None

    def _count(
        self, parsed: Parsed, found: Identified, plan: Plan | None, report: Report, planned: PlannedGroup
    ) -> None:
        number, _, _, lines = parsed
        if plan and found.record_number != number:
            planned.numbers.append((found.record_number, Number(number)))
        count_rows(report, number, lines, plan, self.catalogue)
        for line in lines:
            if line.faults:
                sheet = [inferred.layout for inferred in self.formats].index(line.layout)
                planned.refused.append(RefusedRow.of(sheet, number, line))

    def _plan(self, found: Identified, lines: list[ParsedRow], report: Report) -> Plan | None:
        number, stored, question, _ = found
        plan = None if question else plan_patient(number, lines, stored, self.hospital.time_zone)
        if (
            self.earlier_rows
            and plan
            and not stored.entries
            and fields.RECORD_NUMBER not in lines[0].layout.parts
            and self._identifier.may_ask_if_new(number)
            and (like := self.earlier_rows.number_like(plan.after))
        ):
            message = f"It equals record {like} but for a value at most. Say if it is the same person."
            question = Question(number, like, True, message)
        if question is None:
            return plan
        _ask(question, lines, report)
        return None


def _rows_of(runs: list[Run]) -> list[Row]:
    rows = marshal.loads(runs[0][5])
    for run in runs[1:]:
        rows += marshal.loads(run[5])
    return rows


def _ask(question: Question, lines: list[ParsedRow], report: Report) -> None:
    for line in lines:
        line.faults.insert(0, (line.layout.heading_of(fields.RECORD_NUMBER), question.message))
    if question.stored_number and len(report.questions) < limits.ERRORS_LISTED:
        report.questions.append(question._asdict() | {"row": lines[0].number})


def _person(number: str, lines: list[ParsedRow]) -> Person:
    return Person.of([Number(number)], distinct_entries([line for line in lines if not line.faults]))
