"""Who works where: the directory, a hospital's staff and its details."""

from typing import Any

from django.db import transaction
from django.db.models import Count, Prefetch, Q, QuerySet

from accounts.models import Notice, User
from accounts.notices import notify
from accounts.sessions import end_access, end_sign_ins
from core.errors import UserError
from core.lists import search
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital, LinkedIdentity, Membership, Role
from jobs.models import Job

DIRECTORY_SEARCH = ["name", "registration_id", "city", "country"]
# What the site admin checked before approving.
APPROVED_DETAILS = ["name", "licence_number"]
OWN_DETAILS = ["address", "city", "country", "phone", "contact_email", "time_zone"]


def directory(gate: Gate) -> QuerySet[Hospital]:
    """Approved hospitals, each with its `doctors`. Only site admins see suspended ones."""
    doctors = Membership.objects.filter(role=Role.DOCTOR, user__is_active=True).select_related("user")
    hospitals = Hospital.objects.all() if gate.is_site_admin else Hospital.objects.filter(is_active=True)
    is_doctor = Q(memberships__role=Role.DOCTOR, memberships__user__is_active=True)
    return (
        hospitals.annotate(doctor_count=Count("memberships", filter=is_doctor))
        .prefetch_related(Prefetch("memberships", doctors.order_by("user__name"), to_attr="doctors"))
        .order_by("name")
    )


def search_directory(gate: Gate, text: str) -> QuerySet[Hospital]:
    """By a hospital's name, ID or place, or by the name of one of its doctors."""
    doctors = search(Membership.objects.filter(role=Role.DOCTOR, user__is_active=True), text, "user__name")
    hospitals = search(Hospital.objects.all(), text, *DIRECTORY_SEARCH)
    return directory(gate).filter(Q(pk__in=hospitals) | Q(pk__in=doctors.values("hospital")))


def everybody(gate: Gate) -> QuerySet[User]:
    gate.require_site_admin()
    return User.objects.prefetch_related("memberships__hospital").order_by("name", "email")


def staff(gate: Gate) -> QuerySet[Membership]:
    gate.require(Use.MANAGING)
    members = Membership.objects.select_related("user", "hospital").order_by("user__name", "role", "pk")
    return gate.narrow(members, Use.MANAGING)


@transaction.atomic
def remove(gate: Gate, membership: Membership) -> None:
    """Take a role away. What the person entered stays with the hospital."""
    hospital, person = gate.hospital(membership.hospital_id, Use.MANAGING), membership.user
    admins = hospital.memberships.select_for_update().filter(role=Role.ADMIN, user__is_active=True)
    if not gate.is_site_admin and (hospital.is_practice or list(admins) == [membership]):
        raise UserError(
            "Only the site admin can close a practice. Ask under Help."
            if hospital.is_practice
            else "This is the hospital's only admin. Invite another one first."
        )
    Membership.objects.filter(pk=membership.pk).delete()
    Job.objects.filter(owner=person, hospital_id=hospital.pk).cancel()
    left = set(person.memberships.filter(hospital=hospital).values_list("role", flat=True))
    if not left:
        LinkedIdentity.objects.filter(user=person, provider__hospital=hospital).delete()
    if Role.ADMIN not in left:
        hospital.invitations.filter(email=person.email).withdraw()
        if not person.is_site_admin:  # They may have kept a copy of these links.
            hospital.invitations.filter(invited_by=person).void()
    news = f"You are no longer a {membership.get_role_display().lower()} at {hospital}."
    account = User.objects.filter(pk=person.pk)
    end_access(account.filter(memberships=None, is_site_admin=False), news)
    if person != gate.user:
        end_sign_ins(account, news)  # So that their open pages stop showing its patients.
        notify([person], news, about=lost_role(hospital, person, membership.role))
    audit(gate, "role.removed", hospital.pk, account=person.email, role=membership.get_role_display())


def lost_role(hospital: Hospital, person: User, role: str) -> str:
    """What the notice of a removal is about."""
    return f"{Notice.LOST_ACCESS}:{hospital.pk}:{person.pk}:{role}"


def editable_details(gate: Gate) -> list[str]:
    return APPROVED_DETAILS + OWN_DETAILS if gate.is_site_admin else OWN_DETAILS


@transaction.atomic
def change_details(gate: Gate, hospital_id: int, details: dict[str, Any]) -> None:
    hospital = Hospital.objects.get(pk=gate.hospital(hospital_id, Use.MANAGING).pk)
    changed = {name: value for name, value in details.items() if value != getattr(hospital, name)}
    if set(changed) - set(editable_details(gate)):
        raise UserError("Only the site admin can change the name or the licence number. Ask under Help.")
    if Hospital.objects.exclude(pk=hospital.pk).filter(name__iexact=changed.get("name", "")).exists():
        raise UserError("A hospital with this name is already registered.")
    if changed:
        Hospital.objects.filter(pk=hospital.pk).update(**changed)
        audit(gate, "hospital.changed", hospital.pk, **changed)
