"""Messages overtake each other, so a cancellation that finds nothing to cancel is kept for later."""

from collections.abc import Sequence

from core.bulk_sql import in_chunks
from patients.exchange.lines import Line
from patients.exchange.results import Status
from patients.models import Cancellation, Patient, Transfer
from patients.records.entries import Entry, Slot

_SLOT = ("variable", "day", "time", "source_id")


class EarlyCancellations:
    def __init__(self) -> None:
        self._slots: dict[str, set[Slot]] = {}  # By record number.

    def add(self, record_number: str, lines: Sequence[Line]) -> None:
        """Without a sender's id, a later result could as well be the repeat of a cancelled test."""
        for line in lines:
            result = line.result
            is_cancelled = line.status is Status.CANCELLED and line.layout.sheet.holds_messages
            if is_cancelled and result and result.source_id and not line.faults:
                self._slots.setdefault(record_number, set()).add(result.slot)

    def remember(self, transfer: Transfer) -> None:
        for numbers in in_chunks(self._slots):
            patients = Patient.objects.filter(hospital=transfer.hospital, record_number__in=numbers)
            ids = dict(patients.values_list("record_number", "pk"))
            known = set(_standing(list(ids.values())))
            Cancellation.objects.bulk_create(
                Cancellation(patient_id=patient, transfer=transfer, **dict(zip(_SLOT, slot, strict=True)))
                for number, patient in ids.items()
                for slot in self._slots[number]
                if (patient, *slot) not in known
            )


def _standing(patient_ids: list[int]) -> list[tuple]:
    rows = Cancellation.objects.filter(patient_id__in=patient_ids)
    return list(rows.exclude(transfer__batch__undone_by__number__gt=0).values_list("patient_id", *_SLOT))


def cancelled_early(patient_id: int) -> list[Slot]:
    return [row[1:] for row in _standing([patient_id])]


def is_of(cancellation: Slot, result: Entry) -> bool:
    """One without a date is known by its id alone."""
    variable, day, _, source_id = cancellation
    return cancellation == result.slot or (
        day is None and (variable, source_id) == (result.variable, result.source_id)
    )
