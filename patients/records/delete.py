"""Deleting and restoring a record, and taking back one step of its history."""

from core.errors import NotFound, UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from patients.models import Batch, Patient
from patients.records import batches
from patients.records.entries import DELETED, MERGED_INTO, Entry
from patients.records.read import Step, history, open_record, read_record
from patients.records.record import Record
from patients.records.save import save_record
from patients.records.undo import undo_for_patients


def require_active(record: Record) -> None:
    if record.state == Patient.State.MERGED:
        raise UserError("This record was merged into another. Change that one, or undo the merge.")
    if record.state == Patient.State.DELETED:
        raise UserError("This record is deleted. Restore it first.")


def delete_patient(gate: Gate, patient_id: int) -> None:
    """Take the patient out of lists and analyses. Nothing is lost."""
    _set_deleted(gate, patient_id, Entry(DELETED), "patient.deleted")


def restore_patient(gate: Gate, patient_id: int) -> None:
    _set_deleted(gate, patient_id, Entry(DELETED).removal(), "patient.restored")


def _set_deleted(gate: Gate, patient_id: int, entry: Entry, action: str) -> None:
    patient, record = open_record(gate, patient_id)
    if record.state == Patient.State.MERGED:
        require_active(record)
    with batches.locked(patient.hospital_id):
        if save_record(gate, patient, [entry]):
            audit(gate, action, patient.hospital_id, patient_id=patient.pk)


def why_not_revertible(step: Step) -> str:
    """Empty if it can be reverted."""
    if step.creates_record:
        return "This step created the record. Delete the record instead."
    if step.batch.undoes and step.batch.undoes.kind == Batch.Kind.MERGE:
        return "This step undid a merge. Merge the records again instead."
    return ""


def revert(gate: Gate, patient_id: int, version: int) -> Batch:
    """Put back what one step replaced, except where it has been changed since."""
    patient, record = open_record(gate, patient_id)
    step = next((step for step in history(patient) if step.batch.number == version), None)
    if step is None:
        raise NotFound
    if reason := why_not_revertible(step):
        raise UserError(reason)
    if step.batch.kind == Batch.Kind.MERGE:
        return _undo_merge(gate, step.batch)
    if record.state == Patient.State.MERGED:
        require_active(record)
    return undo_for_patients(gate, step.batch, [] if step.batch.kind == Batch.Kind.EDIT else [patient.pk])


def _undo_merge(gate: Gate, merge: Batch) -> Batch:
    with batches.locked(merge.hospital_id):
        if merge.undone_by.exists():
            raise UserError("This merge is already undone.")
        records = map(read_record, merge.changes.values_list("patient_id", flat=True))
        if all(record.field(MERGED_INTO) for record in records):
            raise UserError("The record that was kept has since been merged again. Undo that merge first.")
        return undo_for_patients(gate, merge)
