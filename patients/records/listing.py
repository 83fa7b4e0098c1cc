"""The copy of each record that lists and searches read: the columns of `Patient`."""

from collections.abc import Sequence
from typing import Any

from patients.models import Batch, Patient
from patients.records import entries as fields
from patients.records.dates import EXACT, When
from patients.records.record import Record
from patients.records.rows import insert_rows, update_rows


def _columns(record: Record) -> dict[str, Any]:
    birth = record.birth or When()
    return {
        # An emptied record frees its number. No real number holds a line break.
        "record_number": record.text(fields.RECORD_NUMBER) or f"\n{record.patient_id}",
        "state": str(record.state),
        "family_name": record.text(fields.FAMILY_NAME),
        "given_name": record.text(fields.GIVEN_NAME),
        "sex": record.sex,
        "is_calendar": record.is_calendar,
        "birth_day": birth.day,
        "is_birth_exact": birth.basis == EXACT,
        "last_visit_day": record.visits[-1].day if record.visits else None,
        "last_contact_day": record.last_day,
        "last_age": record.age_on(record.last_day),
        "attacks": len(record.attacks),
        "is_dead": record.death is not None,
        "doctor_id": record.doctor_id,
    }


_COLUMNS = list(_columns(Record()))


def list_new(batch: Batch, records: Sequence[Record]) -> None:
    """Give each record a `Patient` row, and its id. The rows show once the batch commits."""
    rows = ((batch.hospital_id, batch.pk, *_columns(record).values()) for record in records)
    insert_rows(Patient, ["hospital_id", "created_in_id", *_COLUMNS], rows)
    by_number = {record.text(fields.RECORD_NUMBER): record for record in records}
    created = Patient.objects.filter(hospital_id=batch.hospital_id, record_number__in=by_number)
    for number, patient_id in created.values_list("record_number", "pk"):
        by_number[number].patient_id = patient_id


def relist(records: Sequence[Record]) -> None:
    update_rows(Patient, _COLUMNS, ((*_columns(record).values(), record.patient_id) for record in records))
