from typing import Any

from hospitals.gate import Gate
from hospitals.models import AuditEvent


def audit(
    gate: Gate, action: str, hospital_id: int | None = None, *, patient_id: int | None = None, **details: Any
) -> None:
    """Add to the audit trail. Actions read "noun.verbed", such as "patient.viewed"."""
    AuditEvent.objects.create(
        actor=gate.user, action=action, hospital_id=hospital_id, patient_id=patient_id, details=details
    )
