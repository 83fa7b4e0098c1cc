"""Writes entries into the audit trail."""

from typing import Any

from accounts.models import User
from core.bulk_sql import insert_one
from hospitals.gate import Gate
from hospitals.models import AuditEvent

# An entry of one of these can stand for many patients. It names the batch that lists them.
ACTIONS_ON_MANY = ("import.finished", "import.undone", "records.verified")


def audit(
    gate: Gate, action: str, hospital_id: int | None = None, *, patient_id: int | None = None, **details: Any
) -> None:
    """Add to the audit trail. Actions read "noun.verbed", such as "patient.viewed"."""
    if not gate.user and gate.stands_for:
        details["by"] = gate.stands_for
    insert_one(
        AuditEvent(
            actor=gate.user, action=action, hospital_id=hospital_id, patient_id=patient_id, details=details
        )
    )


def audit_account(gate: Gate, action: str, person: User, **details: Any) -> None:
    """What happens to an account goes into the trail of each hospital where its owner works."""
    if person != gate.user:
        details["account"] = person.email
    workplaces: set[int | None] = set(person.memberships.values_list("hospital_id", flat=True))
    for hospital_id in workplaces or {None}:
        audit(gate, action, hospital_id, **details)
