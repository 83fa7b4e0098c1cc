"""A site admin adds a hospital that has not applied."""

from typing import Any

from django.db import IntegrityError, transaction

from accounts.mail import Handover
from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.invitations import invite
from hospitals.models import Hospital, Role


@transaction.atomic
def add_hospital(
    gate: Gate, admin_email: str, *, admin_is_doctor: bool = False, **details: Any
) -> tuple[Hospital, list[Handover]]:
    """Its admin is invited, and may be the site admin. `details` are fields of Hospital."""
    gate.require_site_admin()
    try:
        hospital = Hospital.objects.create(**details)
    except IntegrityError:
        raise UserError("A hospital with this name is already registered.") from None
    audit(gate, "hospital.created", hospital.pk)
    roles = [Role.ADMIN, Role.DOCTOR] if admin_is_doctor else [Role.ADMIN]
    return hospital, [link for role in roles for link in invite(gate, hospital, role, admin_email)[1]]
