"""Signing up and resetting a password. Both go by a link, and neither tells whether an account exists."""

from datetime import timedelta

from django.conf import settings
from django.db import IntegrityError, transaction

from accounts.mail import Handover, send_link, send_mail
from accounts.models import PasswordLink, User
from accounts.rate_limits import count_against_limit
from accounts.sign_ins import end_access
from core.errors import UserError
from hospitals.audit import audit, audit_account
from hospitals.gate import Gate
from hospitals.models import Ticket

MAILED_LIFETIME = timedelta(hours=1)
HANDED_OVER_LIFETIME = timedelta(days=1)


@transaction.atomic
def ask_for_link(email: str) -> None:
    """Mail a link or, with no mail server, ask the site admin for one."""
    email = email.lower()
    count_against_limit("ask_for_link", email)
    if settings.SENDS_MAIL:
        _send_link(email)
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
    return _send_link(email)


def _send_link(email: str) -> list[Handover]:
    user = User.objects.filter(email=email).first()
    if user and not user.is_active:
        send_mail(email, "suspended")
        return []
    PasswordLink.objects.filter(email=email).withdraw()
    lifetime = MAILED_LIFETIME if settings.SENDS_MAIL else HANDED_OVER_LIFETIME
    return send_link(PasswordLink(email=email, user=user), lifetime, "reset" if user else "sign_up")


@transaction.atomic
def choose_password(link: PasswordLink, password: str, name: str = "") -> User:
    """The second factor stays: a mailbox alone does not open an account that has one."""
    link.use()
    if not link.user:
        return create_account(link.email, name, password)
    set_password(Gate(link.user), link.user, password)
    send_mail(link.email, "password_changed")
    return link.user


def set_password(gate: Gate, user: User, password: str) -> None:
    user.set_password(password)
    user.save(update_fields=["password"])
    end_access(User.objects.filter(pk=user.pk))
    user.refresh_from_db()
    audit_account(gate, "password.reset", user)


@transaction.atomic
def create_account(email: str, name: str, password: str) -> User:
    try:
        user = User.objects.create_user(email, password, name=name)
    except IntegrityError:
        raise UserError("This address has had an account since the link was sent. Sign in instead.") from None
    audit_account(Gate(user), "account.created", user)
    return user
