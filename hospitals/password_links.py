"""Requests for a link to sign up or reset a password. With no mail server, they join the admin's queue."""

from django.conf import settings
from django.db import transaction

from accounts.mail import Handover
from accounts.models import User
from accounts.passwords import send_password_link
from accounts.rate_limits import count_against_limit
from core.errors import UserError
from hospitals.audit import audit, audit_account
from hospitals.gate import Gate
from hospitals.models import Ticket


@transaction.atomic
def ask_for_link(email: str) -> None:
    """Mail a link or, with no mail server, ask the site admin for one."""
    email = email.lower()
    count_against_limit("ask_for_link", email)
    if settings.SENDS_MAIL:
        send_password_link(email)
        return
    request = {"kind": Ticket.Kind.LINK, "email": email, "subject": "Link to choose a password"}
    if not Ticket.objects.filter(**request, is_waiting=True).exists():
        Ticket.objects.create(**request)


@transaction.atomic
def give_link(gate: Gate, email: str) -> list[Handover]:
    gate.require_site_admin()
    user = User.objects.filter(email=email).first()
    if user and not user.is_active:
        raise UserError(f"{user} is suspended. Restore the account first.")
    if user:
        audit_account(gate, "password_link.given", user)
    else:
        audit(gate, "password_link.given", account=email)
    Ticket.objects.filter(kind=Ticket.Kind.LINK, email=email, expired_invitation=None).update(
        is_waiting=False
    )
    return send_password_link(email)
