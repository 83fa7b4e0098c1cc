"""Suspends and restores people and hospitals. Their records always stay."""

from django.db import transaction

from accounts.mail import send_mail
from accounts.models import Notice, User
from accounts.notices import notify, take_back
from accounts.sessions import end_access, end_sign_ins
from core.errors import UserError
from hospitals.audit import audit, audit_account
from hospitals.gate import Gate
from hospitals.models import Hospital, Invitation, Role
from jobs.models import Job


@transaction.atomic
def suspend_person(gate: Gate, person: User) -> None:
    gate.require_site_admin()
    _withdraw_authority(person, "The site admin has suspended your account.", is_active=False)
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
    _withdraw_authority(person, "You are no longer a site admin.", is_site_admin=False)
    audit(gate, "role.removed", account=person.email, role="Site admin")


def _withdraw_authority(person: User, news: str, **change: bool) -> None:
    # Locked, so that two site admins cannot remove each other at the same moment.
    site_admins = User.objects.select_for_update().filter(is_site_admin=True, is_active=True).order_by("pk")
    if list(site_admins) == [person]:
        raise UserError("This is the only site admin. Invite another one first.")
    account = User.objects.filter(pk=person.pk)
    account.update(**change)
    end_access(account, news)
    Job.objects.filter(owner=person).cancel()
    # They may have kept a copy of these links.
    Invitation.objects.filter(invited_by=person).void()


@transaction.atomic
def sign_out_everywhere(gate: Gate, person: User) -> None:
    gate.require_site_admin()
    end_sign_ins(User.objects.filter(pk=person.pk), "The site admin ended your sign-ins.")
    audit_account(gate, "sign_in.ended", person)


@transaction.atomic
def suspend_hospital(gate: Gate, hospital: Hospital) -> None:
    """Its staff can sign in again, for their other hospitals or to ask for help."""
    shut_out_hospital(gate, hospital)
    for person in User.objects.filter(memberships__hospital=hospital, is_active=True).distinct():
        send_mail(person.email, "hospital_suspended", hospital=hospital)


def shut_out_hospital(gate: Gate, hospital: Hospital) -> None:
    """A suspension, without sending any email. Call it inside a transaction."""
    gate.require_site_admin()
    Hospital.objects.filter(pk=hospital.pk).update(is_active=False)
    staff = User.objects.filter(memberships__hospital=hospital).distinct()
    news = f"The site admin has suspended {hospital}. Its records are kept, but nobody can open them."
    end_access(staff.exclude(pk=gate.user.pk) if gate.user else staff, news)
    take_back(_suspension_of(hospital))
    notify(staff, f"{news} You can write to the site admin under Help.", about=_suspension_of(hospital))
    Job.objects.filter(hospital_id=hospital.pk).cancel()
    Invitation.objects.filter(hospital=hospital).void()
    audit(gate, "hospital.suspended", hospital.pk)


@transaction.atomic
def restore_hospital(gate: Gate, hospital: Hospital) -> None:
    gate.require_site_admin()
    if Hospital.objects.filter(pk=hospital.pk, is_active=False).update(is_active=True):
        take_back(_suspension_of(hospital))
        if hospital.invitations.unanswered().exists():
            admins = User.objects.filter(memberships__hospital=hospital, memberships__role=Role.ADMIN)
            notify(
                admins,
                f"{hospital} is restored. Its open invitations have expired: send them again, under Staff.",
            )
        audit(gate, "hospital.restored", hospital.pk)


def _suspension_of(hospital: Hospital) -> str:
    return f"{Notice.LOST_ACCESS}:{hospital.pk}"
