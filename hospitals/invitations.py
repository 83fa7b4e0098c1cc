"""Inviting people into a role, and taking one up."""

import re
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.mail import Handover, send_link
from accounts.models import User
from accounts.notices import take_back
from accounts.passwords import create_account
from accounts.rate_limits import count_against_limit
from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital, Invitation, Membership, Role, Ticket
from hospitals.models.invitation import SITE_ADMIN
from hospitals.staff import lost_role

LIFETIME = timedelta(days=7)
MOST_AT_ONCE = 200
_ADDRESS = re.compile(r"(?:mailto:)?([^\s<>(),;\"]*@[^\s<>(),;\"]*)")
_AROUND_A_NAME = " \t<>(),;\"'"


def invitations(gate: Gate) -> QuerySet[Invitation]:
    """Those that nobody has taken up or withdrawn, expired ones included."""
    gate.require(Use.MANAGING)
    return gate.narrow(Invitation.objects.unanswered().select_related("hospital"), Use.MANAGING)


def read_people(pasted: str) -> dict[str, str]:
    """Address to name, from a list as mail programs and spreadsheets copy it."""
    people: dict[str, str] = {}
    for number, line in enumerate(pasted.splitlines(), 1):
        *parts, rest = _ADDRESS.split(line.strip("\ufeff"))
        if not parts and rest.strip(_AROUND_A_NAME):
            raise UserError(
                f'Line {number}, "{rest.strip()[:60]}", has no email address. Add one, or delete it.'
            )
        for before, address in zip(parts[::2], parts[1::2], strict=True):
            address = address.strip("'.").lower()
            try:
                validate_email(address if len(address) <= 254 else "")
            except ValidationError:
                raise UserError(f'Line {number}: "{address[:60]}" is not an email address.') from None
            name = before.strip(_AROUND_A_NAME) or (rest.strip(_AROUND_A_NAME) if len(parts) == 2 else "")
            people.setdefault(address, " ".join(name.split())[:200])
    if not 0 < len(people) <= MOST_AT_ONCE:
        raise UserError(f"Give between 1 and {MOST_AT_ONCE} email addresses.")
    return people


@transaction.atomic
def invite(
    gate: Gate, hospital: Hospital | None, role: str, pasted: str
) -> tuple[list[Invitation], list[Handover]]:
    """Invite everybody in the list who lacks the role. No hospital means the role of site admin."""
    if hospital:
        _check_open_to_newcomers(gate.hospital(hospital.pk, Use.MANAGING))
        holders = User.objects.filter(memberships__hospital=hospital, memberships__role=role)
    else:
        gate.require_site_admin()
        holders = User.objects.filter(is_site_admin=True)
    if role not in (Role.values if hospital else [SITE_ADMIN]):
        raise UserError(f"A hospital's roles are: {', '.join(Role.values)}.")
    if hospital and hospital.is_practice and role != Role.DOCTOR:
        raise UserError("A practice has one doctor, and no other staff.")
    count_against_limit("invite", gate.user and gate.user.pk)
    people = read_people(pasted)
    for email in holders.values_list("email", flat=True):
        people.pop(email, None)
    if not people:
        raise UserError("Everybody in the list already has this role.")
    Invitation.objects.filter(hospital=hospital, role=role, email__in=people).withdraw()
    sent = [
        Invitation(hospital=hospital, role=role, email=email, name=name, invited_by=gate.user)
        for email, name in people.items()
    ]
    return sent, [handover for invitation in sent for handover in send_invitation(gate, invitation)]


def _check_open_to_newcomers(hospital: Hospital) -> None:
    if not hospital.is_active:
        raise UserError(f"{hospital} is suspended, until the site admin restores it.")
    if hospital.is_full:
        raise UserError("A practice has one doctor. Colleagues apply themselves, or together as a hospital.")


def send_invitation(gate: Gate, invitation: Invitation, template: str = "invitation") -> list[Handover]:
    """One to the sender's own address needs no link, and is taken up at once."""
    if gate.user and gate.user.email == invitation.email:
        invitation.issue(LIFETIME)
        accept(invitation, gate.user)
        return []
    handovers = send_link(invitation, LIFETIME, template, gate.user)
    _audit(gate, "invitation.sent", invitation)
    return handovers


@transaction.atomic
def send_again(gate: Gate, invitation: Invitation) -> list[Handover]:
    """The earlier link stops working. The sender answers for the new one, which goes if they do."""
    if not invitations(gate).filter(pk=invitation.pk).update(invited_by=gate.user):
        raise UserError("This invitation has been taken up or withdrawn.")
    invitation.invited_by = gate.user
    if invitation.hospital:
        _check_open_to_newcomers(invitation.hospital)
    count_against_limit("invite", gate.user and gate.user.pk)
    Ticket.objects.filter(expired_invitation=invitation).update(is_waiting=False)
    return send_invitation(gate, invitation)


@transaction.atomic
def withdraw(gate: Gate, invitation: Invitation) -> None:
    if invitations(gate).filter(pk=invitation.pk).update(withdrawn_at=timezone.now()):
        _audit(gate, "invitation.withdrawn", invitation)


@transaction.atomic
def ask_to_renew(invitation: Invitation) -> None:
    """The new link goes to the invited address, never to whoever holds the old one."""
    count_against_limit("ask_for_link", invitation.email)
    if invitation.state != "expired":
        raise UserError("Only an expired invitation can be renewed.")
    if settings.SENDS_MAIL:
        send_invitation(Gate(None), invitation)
    elif not Ticket.objects.filter(expired_invitation=invitation, is_waiting=True).exists():
        Ticket.objects.create(
            kind=Ticket.Kind.LINK,
            subject=f"New invitation as {invitation.post}"[:200],
            name=invitation.name,
            email=invitation.email,
            expired_invitation=invitation,
        )


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """`user` is signed in, or new. A link never opens an existing account: an admin may have seen it."""
    if user.email != invitation.email or not user.is_active:
        raise UserError(f"This invitation is for {invitation.email}. Sign in with that address.")
    invitation.use()
    if hospital := invitation.hospital:
        _check_open_to_newcomers(hospital)
        for role in [Role.DOCTOR, Role.ADMIN] if hospital.is_practice else [invitation.role]:
            Membership.objects.get_or_create(user=user, hospital=hospital, role=role)
            take_back(lost_role(hospital, user, role))
    else:
        user.is_site_admin = True
        user.save(update_fields=["is_site_admin"])
    _audit(Gate(user), "invitation.accepted", invitation)


@transaction.atomic
def accept_as_newcomer(invitation: Invitation, name: str, password: str | None) -> User:
    user = create_account(invitation.email, name, password)
    accept(invitation, user)
    return user


def _audit(gate: Gate, action: str, invitation: Invitation) -> None:
    audit(gate, action, invitation.hospital_id, account=invitation.email, role=invitation.get_role_display())
