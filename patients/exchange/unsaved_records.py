"""Reads files as an import would, into records that are handed over and never saved.

The files stand alone: nothing is looked up in the registry, even under the same record number.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from core.errors import UserError
from core.words import capitalised
from hospitals.models import Hospital
from patients.catalogue.current import current_catalogue
from patients.exchange.identity import EVERYBODY, NEW_PATIENT
from patients.exchange.mapping import Mapping
from patients.exchange.pipeline import ImportPipeline, Progress
from patients.exchange.readers.sheets import Source
from patients.exchange.report import Fault, Report, warnings_of
from patients.records.bulk import BulkBatch
from patients.records.record import Record

ENTRIES_AT_ONCE = 200_000
FAULTS_NAMED = 20


def _in_words(fault: Fault) -> str:
    return "".join(filter(str.isprintable, str(fault)))


class UnreadableFiles(UserError):
    """Its words may quote the files, so they must not be stored with a job."""

    def __init__(self, faults: list[Fault]) -> None:
        self.faults = [_in_words(fault) for fault in faults[:FAULTS_NAMED]]
        if more := len(faults[FAULTS_NAMED:]):
            self.faults.append(f"There are {more:,} more faults.")
        super().__init__("\n".join(self.faults))


class FilePatient(NamedTuple):
    """A patient of the files, at their first row; or a refused row that belongs to nobody."""

    record_number: str
    file: str
    row: int | None
    record_id: int | None  # The `patient_id` of the record that was handed over. None if there is a `fault`.
    fault: str = ""


def read_unsaved(
    sources: Sequence[Source],
    mapping: Mapping,
    hospital: Hospital | None,
    take: Callable[[list[Record]], None],
    progress: Progress,
) -> tuple[list[FilePatient], list[str]]:
    """Gives `take` the records, some at a time. Returns the patients in the files' order, and any warnings.

    `hospital` lends its time zone and its own variables. A patient with a refused row has no record.
    """
    report = _Collector(answers={EVERYBODY: NEW_PATIENT}, take=take)
    bulk = _EmptyRegistry(Hospital(pk=0, time_zone=hospital.time_zone if hospital else "UTC"))
    catalogue = current_catalogue(hospital.pk if hospital else None)
    with closing(ImportPipeline(bulk, mapping, progress, report.answers, report, catalogue)) as pipeline:
        pipeline.load(sources, skip_invalid=True)
    if report.is_stopped:
        raise UnreadableFiles(report.errors)
    if not report.found:
        raise UnreadableFiles([Fault("", None, None, "The files hold no patient.")])
    report.hand_over()
    order = {file["name"]: place for place, file in enumerate(report.files)}
    patients = sorted(report.found.values(), key=lambda one: (order.get(one.file, 0), one.row or 0))
    return patients, warnings_of(report.details())


class _EmptyRegistry(BulkBatch):
    """Plans against a hospital that has no patients, and so needs no gate."""

    def __init__(self, hospital: Hospital) -> None:
        self.hospital, self.batch = hospital, None

    def stored(self, record_numbers: Sequence[str]) -> dict[str, Record]:
        return {}


@dataclass(kw_only=True)
class _Collector(Report):
    wants_records = True

    take: Callable[[list[Record]], None]
    found: dict[object, FilePatient] = field(default_factory=dict)
    _waiting: list[Record] = field(default_factory=list)
    _entries: int = 0

    def refuse(self, fault: Fault, record_number: str = "") -> None:
        super().refuse(fault)
        words = _in_words(fault._replace(file=fault.file if len(self.files) > 1 else ""))
        refused = FilePatient(record_number, fault.file, fault.row, None, capitalised(words))
        self.found.setdefault(record_number or (fault.file, fault.row), refused)

    def note_patient(self, record_number: str, file: str, row: int, record: Record | None) -> None:
        if refused := self.found.get(record_number):
            self.found[record_number] = refused._replace(file=file, row=row)
        elif record and record.entries:
            record.patient_id = -1 - len(self.found)  # No stored patient has such an id.
            self.found[record_number] = FilePatient(record_number, file, row, record.patient_id)
            self._waiting.append(record)
            self._entries += len(record.entries)
            if self._entries >= ENTRIES_AT_ONCE:
                self.hand_over()
        elif record_number:
            fault = "Nothing in this patient's rows could be used."
            self.found[record_number] = FilePatient(record_number, file, row, None, fault)

    def hand_over(self) -> None:
        if self._waiting:
            self.take(self._waiting)
        self._waiting, self._entries = [], 0
