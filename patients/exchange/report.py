"""The report of an import or a dry run: its counts, errors, changes and what was left out."""

import hashlib
import io
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from core.csv_files import ENCODINGS
from patients.exchange import limits

if TYPE_CHECKING:
    from patients.records.record import Record

MOST_CODES_LISTED = 1_000
MOST_TIMES_LISTED = 100
MOST_CHANGES_SHOWN = 100


class Fault(NamedTuple):
    file: str
    row: int | None
    column: str | None
    message: str

    def __str__(self) -> str:
        place = [self.file, f"row {self.row}" if self.row else "", self.column and f'column "{self.column}"']
        return ": ".join(filter(None, [", ".join(filter(None, place)), self.message]))


def strip_command_options(message: str) -> str:
    """For the page, which has a field where the command has an option."""
    return re.sub(r' \(--[a-z-]+(?: "[^"]*"| [^()]*)?\)', "", message)


def warnings_of(report: dict[str, Any]) -> list[str]:
    """What can be imported as it stands, but deserves a look first."""
    files, warnings = report["files"], list(report["unusual_times"])
    if more := report["unusual_time_count"] - len(warnings):
        warnings.append(f"There are {more + len(warnings):,} unusual times in all.")
    for file in files:
        where = f"{file['name']}: " * (len(files) > 1)
        if accented := file.get("accented"):
            encoding = ENCODINGS.get(file["encoding"], file["encoding"])
            warnings.append(
                f"{where}Read as {encoding}, the text includes {', '.join(accented[:6])}. "
                "If that is garbled, choose another encoding."
            )
        for item in [*file.get("columns", []), *file.get("tests", [])]:
            if count := item.get("unlikely_count"):
                values = f"{count:,} unlikely value{'s' * (count > 1)}"
                warnings.append(f"{where}{item['name']} has {values}: {', '.join(item['unlikely'])}.")
    return warnings


@dataclass
class Report:
    wants_records: ClassVar[bool] = False  # Whether `note_patient` must hear of every patient.

    # Added or changed.
    patients: int = 0
    visits: int = 0
    observations: int = 0
    new_patients: int = 0
    rows: Counter[str] = field(default_factory=Counter)

    errors: list[Fault] = field(default_factory=list)
    error_count: int = 0
    is_stopped: bool = False  # By something that leaving out rows cannot cure.
    is_saved: bool = False
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)  # By reason and code.
    changes: list[dict[str, str]] = field(default_factory=list)  # The first values that were replaced.
    unusual_times: list[str] = field(default_factory=list)  # The first of them, each with its record number.
    unusual_time_count: int = 0
    files: list[dict[str, Any]] = field(default_factory=list)  # How each was read.
    skipped_sheets: list[dict[str, Any]] = field(default_factory=list)
    is_stale: bool = False  # Nothing was saved, because the import no longer did what its review had shown.
    _shown: Any = field(default_factory=hashlib.sha256)

    questions: list[dict[str, Any]] = field(default_factory=list)  # The first doubts about who somebody is.
    answers: dict[str, str] = field(default_factory=dict)

    def vouch_for(self, *facts: object) -> None:
        """Adds to what `digest` stands for."""
        self._shown.update(ascii(facts).encode())

    @property
    def digest(self) -> str:
        """Equal for two runs that read the files alike, count the same and replace the same values."""
        shown = self._shown.copy()
        shown.update(ascii((self.patients, self.new_patients, self.observations, self.error_count)).encode())
        return shown.hexdigest()[:32]

    def refuse(self, fault: Fault, record_number: str = "") -> None:
        self.error_count += 1
        if len(self.errors) < limits.ERRORS_LISTED:
            self.errors.append(fault)

    def note_patient(self, record_number: str, file: str, row: int, record: "Record | None") -> None:
        """Hears of each patient's first row and planned record, after their refusals. Imports ignore it."""

    def stop(self, fault: Fault) -> None:
        self.is_stopped = True
        self.refuse(fault)

    def leave_out(self, reason: str, code: str = "", count: int = 1) -> None:
        key = (reason, code[:150])
        self.left_out[
            key if key in self.left_out or len(self.left_out) < MOST_CODES_LISTED else (reason, "")
        ] += count

    def note_unusual_time(self, record_number: str, message: str) -> None:
        self.unusual_time_count += 1
        if len(self.unusual_times) < MOST_TIMES_LISTED:
            self.unusual_times.append(f"Record {record_number}: {message}")

    def add(self, part: "PartReport") -> None:
        """As if its patients had been counted here."""
        self.patients += part.patients
        self.visits += part.visits
        self.observations += part.observations
        self.new_patients += part.new_patients
        self.error_count += part.error_count
        self.unusual_time_count += part.unusual_time_count
        self.rows.update(part.rows)
        self.errors += part.errors[: limits.ERRORS_LISTED - len(self.errors)]
        self.questions += part.questions[: limits.ERRORS_LISTED - len(self.questions)]
        self.changes += part.changes[: MOST_CHANGES_SHOWN - len(self.changes)]
        self.unusual_times += part.unusual_times[: MOST_TIMES_LISTED - len(self.unusual_times)]
        for (reason, code), count in part.left_out.items():
            self.leave_out(reason, code, count)
        self._shown.update(part._shown.getvalue())

    def forget_changes(self) -> None:
        """For an import that was refused, and so changed nothing."""
        self.patients = self.visits = self.observations = self.new_patients = 0
        self.rows["added"] = self.rows["updated"] = 0
        self.changes = []

    def counts(self) -> dict[str, Any]:
        """These name nobody, and so outlive the files."""
        return {
            "patients": self.patients,
            "visits": self.visits,
            "observations": self.observations,
            "new_patients": self.new_patients,
            "rows": {
                kind: self.rows[kind] for kind in ("added", "updated", "unchanged", "left_out", "refused")
            },
            "error_count": self.error_count,
            "stopped": self.is_stopped,
            "saved": self.is_saved,
            "stale": self.is_stale,
        }

    def details(self) -> dict[str, Any]:
        errors = sorted(self.errors, key=lambda fault: (fault.file, fault.row or 0))
        return {
            "errors": [fault._asdict() for fault in errors],
            "left_out": [
                {"reason": reason, "code": code, "count": count}
                for (reason, code), count in self.left_out.most_common()
            ],
            "changes": self.changes,
            "unusual_times": self.unusual_times,
            "unusual_time_count": self.unusual_time_count,
            "files": self.files,
            "skipped_sheets": self.skipped_sheets,
            "digest": self.digest,
            "questions": self.questions,
            "answers": self.answers,
        }


@dataclass
class PartReport(Report):
    """Of some patients whom another process planned."""

    _shown: Any = field(default_factory=io.BytesIO)

    def vouch_for(self, *facts: object) -> None:
        self._shown.write(ascii(facts).encode())

    def leave_out(self, reason: str, code: str = "", count: int = 1) -> None:
        self.left_out[reason, code] += count
