"""A hospital or an independent doctor applies, and the site admin decides."""

from collections.abc import Sequence
from typing import Any

from django.core.files import File
from django.db import IntegrityError, transaction

from accounts.mail import Handover
from accounts.rate_limits import count_against_limit
from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.invitations import send_invitation
from hospitals.models import Application, Hospital, Invitation, Role, Ticket
from hospitals.models.hospital import HospitalDetails
from hospitals.tickets import add_message, attach, move, tell_author, tell_site_admins


@transaction.atomic
def apply(gate: Gate, *, documents: Sequence["File[Any]"] = (), **fields: Any) -> Application:
    """`fields` are those of Application. Somebody who is signed in applies under their own address."""
    application = Application(**fields, user=gate.user, email_confirmed=bool(gate.user))
    application.email = gate.user.email if gate.user else application.email.lower()
    count_against_limit("apply", application.email)
    if not application.licence_number.strip():
        raise UserError("Give the licence number, so that the site admin can check it.")
    if application.kind == Ticket.Kind.DOCTOR:
        application.subject = application.subject or f"Practice of {application.name}"[:200]
        if not documents:
            raise UserError("Add a copy of your medical licence, so that the site admin can check it.")
    application.is_waiting = not application.awaits_confirmation
    application.save()
    attach(application, documents)
    audit(gate, "application.submitted", application=application.pk)
    if application.is_waiting:
        tell_site_admins(application)
    else:
        tell_author(application, "confirm")
    return application


def send_confirmation_again(application: Ticket) -> None:
    count_against_limit("ask_for_link", application.email)
    if application.awaits_confirmation:
        tell_author(application, "confirm")


@transaction.atomic
def confirm_address(application: Ticket) -> None:
    if application.awaits_confirmation:
        move(application, email_confirmed=True, is_waiting=True)
        tell_site_admins(application)


@transaction.atomic
def approve(gate: Gate, application: Application, name: str = "") -> list[Handover]:
    """Register the hospital, under `name` if one is given, and invite the applicant into it."""
    gate.require_site_admin()
    if application.awaits_confirmation:
        raise UserError("The applicant has not confirmed their email address yet.")
    _decide(application, Ticket.Outcome.APPROVED)
    is_practice = application.kind == Ticket.Kind.DOCTOR
    name = name.strip() or application.subject
    details = {field.name: getattr(application, field.name) for field in HospitalDetails._meta.fields}
    try:
        application.hospital = Hospital.objects.create(name=name, is_practice=is_practice, **details)
    except IntegrityError:
        raise UserError(
            f'"{name}" is already registered. Reject this application or, if it is another hospital, '
            "approve it under a name that tells the two apart."
        ) from None
    application.save(update_fields=["hospital"])
    audit(gate, "application.approved", application.hospital.pk, application=application.pk)
    invitation = Invitation(
        hospital=application.hospital,
        role=Role.DOCTOR if is_practice else Role.ADMIN,
        email=application.email,
        name=application.name,
        invited_by=gate.user,
    )
    return send_invitation(gate, invitation, "approved")


@transaction.atomic
def reject(gate: Gate, application: Application, reason: str) -> None:
    gate.require_site_admin()
    add_message(application, reason, is_from_admin=True)
    _decide(application, Ticket.Outcome.REJECTED)
    tell_author(application, "rejected", text=reason)
    audit(gate, "application.rejected", application=application.pk)


@transaction.atomic
def ask_for_more(gate: Gate, application: Application, question: str) -> None:
    gate.require_site_admin()
    add_message(application, question, is_from_admin=True)
    _decide(application, "")
    tell_author(application, "asked_for_more", text=question)
    audit(gate, "application.queried", application=application.pk)


def _decide(application: Application, outcome: str) -> None:
    """A conditional UPDATE, so that of two site admins only one decides."""
    if not Ticket.objects.filter(pk=application.pk, outcome="").update(outcome=outcome):
        raise UserError("This application has already been decided.")
    move(application, is_waiting=False)
