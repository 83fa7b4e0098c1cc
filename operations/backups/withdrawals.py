"""Repeats, after a restore, the erasures and withdrawals of access that followed the backup."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Min, Q

from accounts.models import User
from core.errors import NotFound
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import AuditEvent, Hospital, Invitation
from hospitals.suspension import shut_out_hospital
from patients.models import Batch, Change
from patients.warehouse.erase import erase_patient

_ENDS_ACCESS = ("account.suspended", "role.removed", "token.revoked")


class Access(NamedTuple):
    is_active: bool
    is_site_admin: bool
    roles: set[tuple[str, str]]  # A hospital's registration ID, and the role there.
    tokens: list[str]


class Withdrawals(NamedTuple):
    # An earlier restore may have given an id out again, so a patient is also known by their first save.
    patients: dict[int, datetime]
    hospitals: list[str]
    access: dict[str, Access]  # What is left of it, by email address.


def withdrawn_since(moment: datetime) -> Withdrawals:
    events = AuditEvent.objects.filter(at__gte=moment)
    about = events.filter(action__in=_ENDS_ACCESS).values_list("details__account", "actor__email")
    people = User.objects.filter(email__in={account or actor for account, actor in about})
    suspended = events.filter(action="hospital.suspended", hospital__is_active=False)
    erasures = Change.objects.filter(batch__kind=Batch.Kind.ERASURE, batch__written_at__gte=moment)
    return Withdrawals(
        _first_saves(list(erasures.values_list("patient_id", flat=True))),
        list(suspended.values_list("hospital__registration_id", flat=True)),
        {person.email: _access_of(person) for person in people},
    )


@transaction.atomic
def withdraw_again(withdrawals: Withdrawals) -> None:
    gate = Gate.operator()
    for patient_id, _ in _first_saves(list(withdrawals.patients)).items() & withdrawals.patients.items():
        with suppress(NotFound):  # Erased along with a record that was merged with it.
            erase_patient(gate, patient_id)
    for hospital in Hospital.objects.filter(registration_id__in=withdrawals.hospitals, is_active=True):
        shut_out_hospital(gate, hospital)
    for person in User.objects.filter(email__in=withdrawals.access):
        _reduce_to(person, withdrawals.access[person.email])
        audit(gate, "account.limited_after_restore", account=person.email)


def _first_saves(patient_ids: list[int]) -> dict[int, datetime]:
    changes = Change.objects.filter(patient_id__in=patient_ids, batch__number__isnull=False)
    return dict(changes.values_list("patient_id").annotate(first=Min("batch__written_at")))


def _access_of(person: User) -> Access:
    roles = set(person.memberships.values_list("hospital__registration_id", "role"))
    tokens = list(person.api_tokens.values_list("key_hash", flat=True))
    return Access(person.is_active, person.is_site_admin, roles, tokens)


def _reduce_to(person: User, left: Access) -> None:
    person.is_active &= left.is_active
    person.is_site_admin &= left.is_site_admin
    person.save()
    for registration_id, role in _access_of(person).roles - left.roles:
        person.memberships.filter(hospital__registration_id=registration_id, role=role).delete()
    person.api_tokens.exclude(key_hash__in=left.tokens).delete()
    Invitation.objects.filter(Q(email=person.email) | Q(invited_by=person)).withdraw()
