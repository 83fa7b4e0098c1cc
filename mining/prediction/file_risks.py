"""Gives each patient of some files a risk, or the reason for none, as the patient's page would."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from core.csv_files import csv_text
from hospitals.models import Hospital
from mining.models import RiskModel
from mining.prediction.scoring import risks_or_reasons
from patients.catalogue.current import current_catalogue
from patients.exchange.mapping import Mapping
from patients.exchange.pipeline import Progress
from patients.exchange.readers.sheets import Source
from patients.exchange.unsaved_records import read_unsaved
from patients.records.record import Record
from patients.warehouse.snapshot import snapshot_of

COLUMNS = ("record_number", "risk", "reason", "low", "high", "file", "row")
DECIMALS = 6
UNREADABLE = "A row of the patient's could not be read."


@dataclass(frozen=True)
class FileRisks:
    csv: bytes
    patients: int
    reasons: dict[str, int]  # How many have no risk, and why. These words quote no file.
    warnings: list[str]

    @property
    def counts(self) -> dict[str, Any]:
        scored = self.patients - sum(self.reasons.values())
        return {"patients": self.patients, "scored": scored, "left_out": self.reasons}


def risks_of_files(
    progress: Progress,
    model: RiskModel,
    hospital: Hospital | None,
    sources: Sequence[Source],
    mapping: Mapping,
    at_the_time: bool,
) -> FileRisks:
    """Without a hospital, a shared model uses its common baseline."""
    hospital_id = hospital.pk if hospital else None
    catalogue = current_catalogue(hospital_id)
    answers: dict[int | None, tuple[Any, ...]] = {}

    def score(records: list[Record]) -> None:
        with snapshot_of(records, hospital_id or 0, catalogue) as snapshot:
            found = risks_or_reasons(model, snapshot, as_of_now=not at_the_time).round(DECIMALS)
        for patient, *answer in found[["patient", "risk", "reason", "low", "high"]].itertuples(index=False):
            answers[patient] = ("", answer[1], "", "") if answer[1] else tuple(answer)

    patients, warnings = read_unsaved(sources, mapping, hospital, score, progress)
    rows, reasons = [], Counter[str]()
    for one in patients:
        answer = answers.get(one.record_id, ("", one.fault or "The record is deleted or merged.", "", ""))
        rows.append([one.record_number, *answer, one.file, one.row])
        reasons[UNREADABLE if one.fault else answer[1]] += 1
    del reasons[""]
    return FileRisks(csv_text([COLUMNS, *rows]).encode(), len(rows), dict(reasons.most_common()), warnings)
