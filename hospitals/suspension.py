"""Suspends and restores people and hospitals. Their records always stay."""

from allauth.mfa.models import Authenticator
from django.db import transaction

from accounts.mail import send_mail
from accounts.models import User
from accounts.sessions import end_access
from core.errors import UserError
from hospitals.audit import audit, audit_account
from hospitals.gate import Gate
from hospitals.models import Hospital, Invitation
from jobs.models import Job


@transaction.atomic
def suspend_person(gate: Gate, person: User) -> None:
    gate.require_site_admin()
    _withdraw_authority(person, is_active=False)
    Invitation.objects.filter(email=person.email).withdraw()
    audit_account(gate, "account.suspended", person)


@transaction.atomic
def restore_person(gate: Gate, person: User) -> None:
    gate.require_site_admin()
    if User.objects.filter(pk=person.pk, is_active=False).update(is_active=True):
        audit_account(gate, "account.restored", person)


@transaction.atomic
def remove_site_admin(gate: Gate, person: User) -> None:
    gate.require_site_admin()
    if not person.is_site_admin:
        raise UserError(f"{person} is not a site admin.")
    _withdraw_authority(person, is_site_admin=False)
    audit(gate, "role.removed", account=person.email, role="Site admin")


def _withdraw_authority(person: User, **change: bool) -> None:
    # Locked, so that two site admins cannot remove each other at the same moment.
    site_admins = User.objects.select_for_update().filter(is_site_admin=True, is_active=True).order_by("pk")
    if list(site_admins) == [person]:
        raise UserError("This is the only site admin. Invite another one first.")
    account = User.objects.filter(pk=person.pk)
    account.update(**change)
    end_access(account)
    Job.objects.filter(owner=person).cancel()
    # They may have kept a copy of these links.
    Invitation.objects.filter(invited_by=person).withdraw()


@transaction.atomic
def reset_second_factor(gate: Gate, person: User) -> None:
    """For somebody who has lost both their phone and their recovery codes."""
    gate.require_site_admin()
    if person == gate.user:
        raise UserError("Change your own second factor under Your account.")
    Authenticator.objects.filter(user_id=person.pk).delete()
    end_access(User.objects.filter(pk=person.pk))
    send_mail(person.email, "second_factor_reset")
    audit_account(gate, "second_factor.reset", person)


@transaction.atomic
def suspend_hospital(gate: Gate, hospital: Hospital) -> None:
    """Its staff can sign in again, for their other hospitals or to ask for help."""
    shut_out_hospital(gate, hospital)
    for person in User.objects.filter(memberships__hospital=hospital, is_active=True).distinct():
        send_mail(person.email, "hospital_suspended", hospital=hospital)


def shut_out_hospital(gate: Gate, hospital: Hospital) -> None:
    """A suspension, without telling anybody. Call it inside a transaction."""
    gate.require_site_admin()
    Hospital.objects.filter(pk=hospital.pk).update(is_active=False)
    staff = User.objects.filter(memberships__hospital=hospital).distinct()
    end_access(staff.exclude(pk=gate.user.pk) if gate.user else staff)
    Job.objects.filter(hospital_id=hospital.pk).cancel()
    Invitation.objects.filter(hospital=hospital).withdraw()
    audit(gate, "hospital.suspended", hospital.pk)


@transaction.atomic
def restore_hospital(gate: Gate, hospital: Hospital) -> None:
    gate.require_site_admin()
    if Hospital.objects.filter(pk=hospital.pk, is_active=False).update(is_active=True):
        audit(gate, "hospital.restored", hospital.pk)
