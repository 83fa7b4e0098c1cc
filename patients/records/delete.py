"""Deletes a record, so that it can be restored, and restores it."""

from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from patients.models import Patient
from patients.records import batches
from patients.records.entries import DELETED, Entry
from patients.records.read import open_record
from patients.records.record import Record
from patients.records.save import save_record


def require_unmerged(record: Record) -> None:
    if record.state == Patient.State.MERGED:
        raise UserError("This record was merged into another. Change that one, or undo the merge.")


def require_active(record: Record) -> None:
    require_unmerged(record)
    if record.state == Patient.State.DELETED:
        raise UserError("This record is deleted. Restore it first.")


def delete_patient(gate: Gate, patient_id: int) -> None:
    """Take the patient out of lists and analyses. Nothing is lost."""
    _set_deleted(gate, patient_id, Entry(DELETED), "patient.deleted")


def restore_patient(gate: Gate, patient_id: int) -> None:
    _set_deleted(gate, patient_id, Entry(DELETED).removal(), "patient.restored")


def _set_deleted(gate: Gate, patient_id: int, entry: Entry, action: str) -> None:
    patient, record = open_record(gate, patient_id)
    require_unmerged(record)
    with batches.locked(patient.hospital_id):
        if save_record(gate, patient, [entry]):
            audit(gate, action, patient.hospital_id, patient_id=patient.pk)
