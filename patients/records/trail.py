"""What the audit trail needs to know of patients. The setting PATIENT_TRAIL leads to it."""

from collections.abc import Iterable

from patients.models import Change, Patient


def batches_of(patient_id: int) -> list[int]:
    """The committed batches that changed this patient. They outlive an erasure."""
    changes = Change.objects.filter(patient_id=patient_id, batch__number__isnull=False)
    return list(changes.values_list("batch_id", flat=True).distinct())


def ids_of(record_number: str, hospital_ids: Iterable[int]) -> list[int]:
    """Only ids come out, so whoever may read these hospitals' trails may ask."""
    patients = Patient.objects.filter(hospital_id__in=hospital_ids, record_number=record_number)
    return list(patients.values_list("pk", flat=True))
