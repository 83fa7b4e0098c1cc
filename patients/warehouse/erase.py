"""Erases a patient for good: from the database, from stored files and from the snapshots."""

from core.errors import UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate
from patients.catalogue.current import current_catalogue
from patients.models import Batch, Change, Patient, Transfer
from patients.records import batches


def erase_after_confirmation(gate: Gate, patient_id: int, record_number: str) -> None:
    """Pages and the API ask for the record number, so that nobody erases by a slip."""
    patient = get_or_not_found(Patient.objects.known_to(gate), pk=patient_id)
    if record_number.strip() != patient.record_number:
        raise UserError("That is not this patient's record number. Nothing was erased.")
    erase_patient(gate, patient_id)


def erase_patient(gate: Gate, patient_id: int) -> None:
    """Remove the patient, and the records merged with theirs. Later apps' rows go by cascade."""
    from patients.warehouse.files import forget_patients  # Its libraries are slow to load.

    patient = get_or_not_found(Patient.objects.known_to(gate), pk=patient_id)
    with batches.locked(patient.hospital_id) as ledger:
        ids = _same_person(patient.pk)
        Patient.objects.filter(pk__in=ids).delete()
        Transfer.objects.filter(hospital_id=patient.hospital_id).drop_contents()
        batches.touch(gate, ledger, Batch.Kind.ERASURE, ids)
        for erased in ids:
            audit(gate, "patient.erased", patient.hospital_id, patient_id=erased)
    forget_patients(patient.hospital_id, current_catalogue())


def _same_person(patient_id: int) -> list[int]:
    standing_merges = Change.objects.filter(batch__kind=Batch.Kind.MERGE, batch__undone_by=None)
    ids: set[int] = set()
    found = {patient_id}
    while found - ids:
        ids |= found
        merges = standing_merges.filter(patient_id__in=ids).values("batch_id")
        found = set(Change.objects.filter(batch_id__in=merges).values_list("patient_id", flat=True))
    return sorted(ids)
