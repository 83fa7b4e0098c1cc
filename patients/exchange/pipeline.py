"""Runs an import: reads every sheet and infers its format, then plans and writes patient by patient."""

import gc
import json
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from core.bulk_sql import in_chunks
from core.csv_files import UnreadableFile
from core.processes import process_map
from core.second_connection import second_connection
from patients.catalogue.current import Catalogue, current_catalogue
from patients.catalogue.spelling import fold_name
from patients.exchange import columns
from patients.exchange.identity import Identifier, Number, other_numbers, remember_numbers
from patients.exchange.infer_format import InferredFormat
from patients.exchange.layout import Layout
from patients.exchange.made_up_numbers import EarlierRows
from patients.exchange.mapping import Mapping
from patients.exchange.messages.files import MessageImport
from patients.exchange.messages.vocabulary import Vocabulary
from patients.exchange.newcomers import Newcomers
from patients.exchange.plan_changes import merged_record_numbers
from patients.exchange.plan_groups import GroupPlanner
from patients.exchange.readers.detect_format import FileReaders
from patients.exchange.readers.sheets import Source
from patients.exchange.report import Fault, Report
from patients.exchange.row_report import RefusedRows
from patients.exchange.staging import Group, StagingStore
from patients.models import Batch, Patient, PatientNumber
from patients.records.bulk import BulkBatch
from patients.records.entries import RECORD_NUMBER

Progress = Callable[[float, str], None]
_CELLS_READ_AT_A_TIME = 5_000  # Few enough to stay in the processor's cache.
CELLS_WORTH_PROCESSES = 1_200_000  # About 20,000 patients with a visit each, or 160,000 results.
_CELLS_LIKE_A_PATIENT = 45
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
        # Other numbers that patients came under, by record number.
        self.numbers: dict[str, list[Number]] = {}
        self._formats: list[InferredFormat] = []
        self.refused = RefusedRows(self._formats)
        self._bulk, self._mapping, self._progress = bulk, mapping, progress
        self._catalogue = catalogue or current_catalogue(bulk.hospital.pk)
        merged = merged_record_numbers(bulk.hospital)
        leads = other_numbers(bulk.hospital) | {sent: stored for sent, stored in answers.items() if stored}
        self._stage = StagingStore(
            merged | {sent: merged.get(stored, stored) for sent, stored in leads.items()}
        )
        self._vocabulary = Vocabulary(self._catalogue, bulk.hospital.time_zone, mapping)
        identifier = Identifier(bulk.hospital, answers, bulk.batch)
        self.messages = MessageImport(bulk, self._vocabulary, identifier, self.report)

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
        for rows in in_chunks(sheet.rows, max(_CELLS_READ_AT_A_TIME // width, 50)):
            self._progress(share_done, f"Reading, row {rows[0][0]:,}")
            if width > layout.width:  # Separators at the end of the headings promise no cells.
                for _, cells in rows:
                    if len(cells) >= layout.width:
                        cells += [""] * (width - len(cells))
            rows = layout.patient_rows(rows, self.report)
            inferred.see(rows)
            if not layout.faults:
                self._stage.add(len(self._formats) - 1, rows, layout.record_number)
        inferred.settle()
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
        """Other processes plan ahead, and this one counts and writes in order, so the outcome is the same."""
        bulk, report, stage = self._bulk, self.report, self._stage
        is_numbered = all(RECORD_NUMBER in inferred.layout.parts for inferred in self._formats)
        earlier = None if is_numbered else EarlierRows(bulk.hospital, stage.record_numbers())
        planner = GroupPlanner(
            bulk.hospital, bulk.batch, self._catalogue, self._formats, report.answers, earlier
        )

        def may_write() -> bool:
            return bulk.batch is not None and (skip_invalid or not report.error_count)

        is_large = stage.cell_count + _CELLS_LIKE_A_PATIENT * stage.run_count >= CELLS_WORTH_PROCESSES
        with (
            closing(Newcomers()) as newcomers,
            process_map(is_large) as each,
            second_connection(is_large) as aside,
        ):
            waiting: deque[Group] = deque()

            def tasks() -> Iterator[tuple[Group, bool]]:
                for group in stage.groups():
                    waiting.append(group)
                    yield group, may_write()

            in_turn = (None for _ in tasks())
            for ahead in in_turn if report.wants_records else each(planner.plan_ahead, tasks()):
                group = waiting.popleft()
                self._show_progress(min(1, report.rows.total() / stage.row_count))
                if ahead and newcomers.are_all_new(ahead.meetings):
                    planned = ahead.planned
                    report.add(ahead.report)
                else:
                    planned = planner.plan(group, may_write(), report, newcomers)
                for row in planned.refused:
                    self.refused.add(row)
                for record_number, number in planned.numbers:
                    self.numbers.setdefault(record_number, []).append(number)
                for parcel in planned.parcels if may_write() else ():
                    bulk.write_parcel(parcel, aside)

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
