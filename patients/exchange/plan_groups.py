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
from patients.exchange.parse_rows import ParsedRow, RowParser, distinct_entries
from patients.exchange.plan_changes import plan_patient
from patients.exchange.report import PartReport, Report
from patients.exchange.row_report import RefusedRow, count_rows
from patients.exchange.staging import Group, Run
from patients.models import Batch
from patients.records import entries as fields
from patients.records.bulk import Parcel, PatientWrite, parcels_of
from patients.records.errors import InvalidValue
from patients.records.record import Record
from patients.records.validation import Plan
from patients.records.values import read_entry

_AT_EACH_STEP = 50  # Patients. One step after another for each would push the code out of the cache.
Parsed = list[tuple[str, list[ParsedRow]]]  # By record number.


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
        parsed = [(runs[0][0], self._parse(runs, report, planned)) for runs in group]
        identified = self._identify(parsed, newcomers)
        planned.parcels = list(parcels_of(self._writes(parsed, identified, may_write, report, planned)))
        return planned

    @cached_property
    def _parsers(self) -> list[RowParser]:
        return [RowParser(inferred, self.hospital.time_zone) for inferred in self.formats]

    @cached_property
    def _identifier(self) -> Identifier:
        return Identifier(self.hospital, self.answers, self.batch)

    @cached_property
    def _shared_catalogue(self) -> Catalogue:
        return current_catalogue()

    def _parse(self, runs: list[Run], report: Report, planned: PlannedGroup) -> list[ParsedRow]:
        lines: list[ParsedRow] = []
        by_other_number: dict[str, list[ParsedRow]] = {}
        for number, written, sheet, _, _, rows in runs:  # noqa: B007 - they share the number
            own = list(starmap(self._parsers[sheet].read, marshal.loads(rows)))
            lines += own
            if written is not None:
                by_other_number.setdefault(written, []).extend(own)
        self._check_record_number(number, lines)
        for written, own in by_other_number.items():
            if written in self.answers:
                planned.numbers.append((number, Number(written)))
            elif question := self._identifier.identify([_person(written, own)])[0].question:
                _ask(question, own, report)
            for line in own:  # A merge, or an answer, already chose between the two names and birth dates.
                line.entries = [entry for entry in line.entries if entry.variable not in fields.IDENTITY]
        return lines

    def _check_record_number(self, number: str, lines: list[ParsedRow]) -> None:
        try:
            if not number:
                raise InvalidValue("The record number is missing.")
            if not number.isprintable():
                raise InvalidValue("The record number holds a line break or another hidden character.")
            read_entry(self.catalogue, fields.RECORD_NUMBER, number)
        except InvalidValue as refusal:
            for line in lines:
                if not line.is_malformed and (line.entries or line.faults or not line.left_out):
                    line.faults.insert(0, (line.layout.heading_of(fields.RECORD_NUMBER), str(refusal)))

    def _identify(self, parsed: Parsed, newcomers: Newcomers | Meetings) -> list[Identified]:
        people = {
            number: _person(number, lines) for number, lines in parsed if number and number.isprintable()
        }
        found = dict(zip(people, self._identifier.identify(list(people.values())), strict=True))
        for number, lines in parsed:
            each = found.get(number)
            if (
                each
                and not (each.stored.entries or each.question)
                and self._identifier.may_ask_if_new(number)
                # An export comes from a registry that already kept its patients apart.
                and columns.ENTERED_VALUE not in lines[0].layout.parts
                and (question := newcomers.meet(number, people[number].details))
            ):
                found[number] = each._replace(question=question)
        return [found.get(number) or Identified(number, Record()) for number, _ in parsed]

    def _writes(
        self,
        parsed: Parsed,
        identified: list[Identified],
        may_write: bool,
        report: Report,
        planned: PlannedGroup,
    ) -> Iterator[PatientWrite]:
        """Empties the two lists as it goes: objects are quickest to free while they are in the cache."""
        layouts = [inferred.layout for inferred in self.formats]
        while parsed:
            some = list(zip(parsed[:_AT_EACH_STEP], identified[:_AT_EACH_STEP], strict=True))
            del parsed[:_AT_EACH_STEP], identified[:_AT_EACH_STEP]
            plans = [self._plan(found, lines, report) for (_, lines), found in some]
            for ((number, lines), found), plan in zip(some, plans, strict=True):
                if plan and found.record_number != number:
                    planned.numbers.append((found.record_number, Number(number)))
                count_rows(report, number, lines, plan, self.catalogue)
                for line in lines:
                    if line.faults:
                        planned.refused.append(RefusedRow.of(layouts.index(line.layout), number, line))
            yield from [PatientWrite.of(plan, self._shared_catalogue) for plan in plans if plan and may_write]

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


def _ask(question: Question, lines: list[ParsedRow], report: Report) -> None:
    for line in lines:
        line.faults.insert(0, (line.layout.heading_of(fields.RECORD_NUMBER), question.message))
    if question.stored_number and len(report.questions) < limits.ERRORS_LISTED:
        report.questions.append(question._asdict() | {"row": lines[0].number})


def _person(number: str, lines: list[ParsedRow]) -> Person:
    return Person.of([Number(number)], distinct_entries([line for line in lines if not line.faults]))
