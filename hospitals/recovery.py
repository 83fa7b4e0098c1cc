"""Helps people who lack a password or have lost their second factor, by email or through the site admin."""

from datetime import timedelta

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.db import transaction

from accounts.mail import Handover, send_mail
from accounts.models import User
from accounts.notices import notify
from accounts.passwords import send_password_link
from accounts.rate_limits import count_against_limit, forget_wrong_codes
from accounts.sessions import end_sign_ins
from core.errors import UserError
from hospitals.audit import audit, audit_account
from hospitals.gate import Gate
from hospitals.models import LinkedIdentity, Role, Ticket
from hospitals.tickets import tell_site_admins

# Somebody who has taken an account over must not be able to dismiss the notice of it.
NOTICE_PINNED_FOR = timedelta(days=14)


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
        if not settings.SENDS_MAIL:
            _announce(gate, user, "was shown a link that sets the password of")
    else:
        audit(gate, "password_link.given", account=email)
    Ticket.objects.filter(kind=Ticket.Kind.LINK, email=email, expired_invitation=None).update(
        is_waiting=False
    )
    return send_password_link(email, gate.user)


@transaction.atomic
def ask_for_reset(user: User) -> None:
    """`user` has given their password, but can give no code."""
    count_against_limit("write_to_admin", user.email)
    request = {"kind": Ticket.Kind.RECOVERY, "email": user.email, "user": user}
    if not Ticket.objects.filter(**request, is_waiting=True).exists():
        subject = "Lost phone and recovery codes"
        tell_site_admins(Ticket.objects.create(**request, name=str(user)[:200], subject=subject))
        audit_account(Gate(user), "second_factor.reset_asked", user)


@transaction.atomic
def reset_second_factor(gate: Gate, person: User) -> None:
    """For somebody who has lost both their phone and their recovery codes. A password link stays good."""
    gate.require_site_admin()
    if person == gate.user:
        raise UserError("Change your own second factor under Your account.")
    Authenticator.objects.filter(user_id=person.pk).delete()
    person.api_tokens.all().delete()
    because = (
        "The site admin reset your second factor. If you did not ask for that, tell your hospital's admin."
    )
    end_sign_ins(User.objects.filter(pk=person.pk), because)
    forget_wrong_codes(person)
    Ticket.objects.filter(kind=Ticket.Kind.RECOVERY, user=person).update(is_waiting=False)
    send_mail(person.email, "second_factor_reset")
    _announce(gate, person, "reset the second factor of")
    audit_account(gate, "second_factor.reset", person)


@transaction.atomic
def recover_account(gate: Gate, person: User) -> list[Handover]:
    """For somebody who has lost their password as well. Whoever has it may have linked a hospital sign-in."""
    reset_second_factor(gate, person)
    LinkedIdentity.objects.filter(user=person).delete()
    return give_link(gate, person.email)


def _announce(gate: Gate, person: User, deed: str) -> None:
    """Tell the account's owner, and the admins of the hospitals where they work."""
    who = f"The site admin {gate.user}" if gate.user else "A command on the server"
    advice = "If you did not ask for that, tell your hospital's admin at once."
    notify([person], f"{who} {deed} your account. {advice}", pinned_for=NOTICE_PINNED_FOR)
    admins = User.objects.filter(
        memberships__role=Role.ADMIN, memberships__hospital__in=person.memberships.values("hospital")
    )
    news = f"{who} {deed} the account {person.email}. Check with {person} that they asked for that."
    notify(admins.exclude(pk=person.pk).distinct(), news)
