"""Runs an import: reads every sheet and infers its format, then plans and writes patient by patient."""

import gc
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

from core.bulk_sql import in_chunks
from core.csv_files import UnreadableFile
from patients.catalogue.current import Catalogue, current_catalogue
from patients.catalogue.spelling import fold_name
from patients.exchange import columns, limits
from patients.exchange.identity import (
    Identified,
    Identifier,
    Number,
    Person,
    Question,
    other_numbers,
    remember_numbers,
)
from patients.exchange.infer_format import InferredFormat
from patients.exchange.layout import Layout
from patients.exchange.made_up_numbers import EarlierRows
from patients.exchange.mapping import Mapping
from patients.exchange.messages.files import MessageImport
from patients.exchange.messages.vocabulary import Vocabulary
from patients.exchange.newcomers import Newcomers
from patients.exchange.parse_rows import ParsedRow, RowParser
from patients.exchange.plan_changes import merged_record_numbers, plan_patient
from patients.exchange.readers.detect_format import FileReaders
from patients.exchange.readers.sheets import Row, Source
from patients.exchange.report import Fault, Report
from patients.exchange.row_report import RefusedRows, count_rows
from patients.exchange.staging import PatientRows, StagingStore
from patients.models import Batch, Patient, PatientNumber
from patients.records import entries as fields
from patients.records.bulk import BulkBatch
from patients.records.errors import InvalidValue
from patients.records.read import PATIENTS_PER_QUERY
from patients.records.record import Record
from patients.records.validation import Plan
from patients.records.values import read_entry

Progress = Callable[[float, str], None]
_CELLS_READ_AT_A_TIME = 5_000  # Few enough to stay in the processor's cache.
_CELLS_WRITTEN_AT_A_TIME = 50_000
_SHARE_OF_READING = 0.2
_USUAL_THRESHOLDS = gc.get_threshold()


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Rows and entries hold no cycles, yet their numbers would keep the cycle collector busy."""
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*_USUAL_THRESHOLDS)


class ImportPipeline:
    def __init__(
        self,
        bulk: BulkBatch,
        mapping: Mapping,
        progress: Progress,
        answers: dict[str, str],
        report: Report | None = None,
        catalogue: Catalogue | None = None,
    ) -> None:
        self.report = report or Report(answers=answers)
        self.report.vouch_for(json.dumps(mapping.to_json(), sort_keys=True))
        self.numbers: dict[
            str, list[Number]
        ] = {}  # Other numbers that patients came under, by record number.
        self._identifier = Identifier(bulk.hospital, answers, bulk.batch)
        self._newcomers = Newcomers()
        self.refused = RefusedRows()
        self._bulk, self._mapping, self._progress = bulk, mapping, progress
        self._catalogue = catalogue or current_catalogue(bulk.hospital.pk)
        # Rows are gathered under one number for each patient, whichever number they came under.
        merged = merged_record_numbers(bulk.hospital)
        leads = other_numbers(bulk.hospital) | {sent: stored for sent, stored in answers.items() if stored}
        self._survivors = merged | {sent: merged.get(stored, stored) for sent, stored in leads.items()}
        self._stage = StagingStore()
        self._vocabulary = Vocabulary(self._catalogue, bulk.hospital.time_zone, mapping)
        self.messages = MessageImport(bulk, self._vocabulary, self._identifier, self.report)
        self._formats: list[InferredFormat] = []

    def close(self) -> None:
        self._stage.close()
        self.refused.close()
        self.messages.close()

    def load(self, sources: Sequence[Source], *, skip_invalid: bool) -> bool:
        """Whether the batch may be committed. Without a batch, nothing is written."""
        readers = FileReaders(sources, self._mapping, self._bulk.hospital, self._vocabulary, self.report)
        with _rare_collections():
            self._read(sources, readers)
            if self.report.is_stopped:
                return False
            self._plan_and_write(skip_invalid)
            self.messages.plan_and_write(self._show_progress, skip_invalid=skip_invalid)
        return skip_invalid or not self.report.error_count

    def _show_progress(self, done: float) -> None:
        stage = "Importing" if self._bulk.batch else "Checking"
        self._progress(_SHARE_OF_READING + (1 - _SHARE_OF_READING) * done, stage)

    def _read(self, sources: Sequence[Source], readers: FileReaders) -> None:
        for done, source in enumerate(sources):
            sheets_before = len(self._formats)
            try:
                if (messages := readers.messages(source)) is not None:
                    progress = partial(self._progress, _SHARE_OF_READING * done / len(sources))
                    self.messages.read(source.name, readers.encoding(source), messages, progress)
                    continue
                for sheet in readers.sheets(source):
                    layout = Layout(sheet, self._mapping, self._catalogue, readers.codes)
                    self._read_sheet(layout, _SHARE_OF_READING * done / len(sources))
                if len(self._formats) == sheets_before:
                    raise UnreadableFile("It is empty.")
            except UnreadableFile as fault:
                self.report.stop(Fault(source.name, fault.row, None, str(fault)))
        self._check_names()

    def _read_sheet(self, layout: Layout, share_done: float) -> None:
        sheet = layout.sheet
        inferred, width = InferredFormat(layout), len(sheet.headings)
        self._formats.append(inferred)

        def survivor_of(row: Row) -> str:
            written = layout.record_number(row)
            return self._survivors.get(written, written)

        record_number_of = survivor_of if self._survivors else layout.record_number
        for rows in in_chunks(sheet.rows, max(_CELLS_READ_AT_A_TIME // width, 50)):
            self._progress(share_done, f"Reading, row {rows[0][0]:,}")
            if width > layout.width:  # Separators at the end of the headings promise no cells.
                for _, cells in rows:
                    if len(cells) >= layout.width:
                        cells += [""] * (width - len(cells))
            rows = layout.patient_rows(rows, self.report)
            inferred.see(rows)
            if not layout.faults:
                self._stage.add(len(self._formats) - 1, rows, record_number_of)
        inferred.settle()
        self.refused.formats[layout] = inferred
        self.report.files.append(inferred.describe())
        for fault in dict.fromkeys(layout.faults):
            self.report.stop(fault)

    def _check_names(self) -> None:
        seen = [name for inferred in self._formats for name in [*inferred.layout.headings, *inferred.tests]]
        seen += [test["name"] for file in self.report.files for test in file["tests"]]
        found = {fold_name(spelling) for name in seen for spelling in (name, columns.split_unit(name)[0])}
        if seen:
            for name in self._mapping.must_find:
                if fold_name(name) not in found:
                    self.report.stop(Fault("", None, name, "No file has a column or test of this name."))

    def _plan_and_write(self, skip_invalid: bool) -> None:
        readers = [RowParser(inferred, self._bulk.hospital.time_zone) for inferred in self._formats]
        for group in self._groups():
            self._show_progress(min(1, self.report.rows.total() / self._stage.row_count))
            parsed = [(patient.record_number, self._parse(patient, readers)) for patient in group]
            plans = []
            for (number, lines), found in zip(parsed, self._identify(parsed), strict=True):
                plan = self._plan(found, lines)
                if plan and found.record_number != number:
                    self.numbers.setdefault(found.record_number, []).append(Number(number))
                count_rows(self.report, number, lines, plan, self._catalogue)
                self.refused.add(number, lines)
                if plan:
                    plans.append(plan)
            if self._bulk.batch and (skip_invalid or not self.report.error_count):
                self._bulk.write(plans)

    def _parse(self, patient: PatientRows, readers: list[RowParser]) -> list[ParsedRow]:
        number = patient.record_number
        lines = [readers[sheet].read(row, cells) for sheet, rows in patient.by_sheet() for row, cells in rows]
        self._check_record_number(number, lines)
        by_other_number: dict[str, list[ParsedRow]] = {}
        for line in lines if self._survivors else ():
            if (written := line.layout.record_number((line.number, line.cells))) != number:
                by_other_number.setdefault(written, []).append(line)
        for written, own in by_other_number.items():
            if written in self.report.answers:
                self.numbers.setdefault(number, []).append(Number(written))
            elif question := self._identifier.identify([_person(written, own)])[0].question:
                self._ask(question, own)
            for line in own:  # A merge, or an answer, already chose between the two names and birth dates.
                line.entries = [entry for entry in line.entries if entry.variable not in fields.IDENTITY]
        return lines

    def _identify(self, parsed: list[tuple[str, list[ParsedRow]]]) -> list[Identified]:
        people = {
            number: _person(number, lines) for number, lines in parsed if number and number.isprintable()
        }
        found = dict(zip(people, self._identifier.identify(list(people.values())), strict=True))
        for number, lines in parsed:
            each = found.get(number)
            if (
                not each
                or each.stored.entries
                or each.question
                or not self._identifier.may_ask_if_new(number)
            ):
                continue
            # An export comes from a registry that already kept its patients apart.
            if columns.ENTERED_VALUE not in lines[0].layout.parts:
                found[number] = each._replace(question=self._newcomers.meet(number, people[number].details))
        return [found.get(number) or Identified(number, Record()) for number, _ in parsed]

    def _plan(self, found: Identified, lines: list[ParsedRow]) -> Plan | None:
        number, stored, question, _ = found
        plan = None if question else plan_patient(self._bulk, number, lines, stored)
        is_new_row = plan and not stored.entries and fields.RECORD_NUMBER not in lines[0].layout.parts
        if (
            plan
            and is_new_row
            and self._identifier.may_ask_if_new(number)
            and (like := self._earlier_rows.number_like(plan.after))
        ):
            message = f"It equals record {like} but for a value at most. Say if it is the same person."
            question = Question(number, like, True, message)
        if question is None:
            return plan
        self._ask(question, lines)
        return None

    def _ask(self, question: Question, lines: list[ParsedRow]) -> None:
        for line in lines:
            line.faults.insert(0, (line.layout.heading_of(fields.RECORD_NUMBER), question.message))
        if question.stored_number and len(self.report.questions) < limits.ERRORS_LISTED:
            self.report.questions.append(question._asdict() | {"row": lines[0].number})

    @cached_property
    def _earlier_rows(self) -> EarlierRows:
        return EarlierRows(self._bulk.hospital, self._stage.record_numbers())

    def remember(self, batch: Batch | None) -> None:
        """Call it once the import has committed, with its batch if it left one."""
        self.messages.remember()
        for some in in_chunks(self.numbers):
            patients = Patient.objects.filter(hospital=self._bulk.hospital, record_number__in=some)
            ids = patients.values_list("pk", "record_number")
            remember_numbers(self._bulk.hospital, {pk: self.numbers[number] for pk, number in ids})
        numbers = PatientNumber.objects.filter(
            hospital=self._bulk.hospital, is_record_number=False, answered_in=None
        )
        for some in in_chunks(sent for sent, stored in self.report.answers.items() if stored):
            numbers.filter(value__in=some).update(answered_in=batch)

    def _groups(self) -> Iterator[list[PatientRows]]:
        """As many patients as one short transaction takes."""
        group: list[PatientRows] = []
        cells = 0
        for patient in self._stage.by_patient():
            group.append(patient)
            cells += patient.cell_count
            if len(group) == PATIENTS_PER_QUERY or cells >= _CELLS_WRITTEN_AT_A_TIME:
                yield group
                group, cells = [], 0
        if group:
            yield group

    def _check_record_number(self, number: str, lines: list[ParsedRow]) -> None:
        try:
            if not number:
                raise InvalidValue("The record number is missing.")
            if not number.isprintable():
                raise InvalidValue("The record number holds a line break or another hidden character.")
            read_entry(self._catalogue, fields.RECORD_NUMBER, number)
        except InvalidValue as refusal:
            for line in lines:
                if not line.is_malformed and (line.entries or line.faults or not line.left_out):
                    line.faults.insert(0, (line.layout.heading_of(fields.RECORD_NUMBER), str(refusal)))


def _person(number: str, lines: list[ParsedRow]) -> Person:
    return Person.of([Number(number)], (entry for line in lines if not line.faults for entry in line.entries))
