"""The site admin's queue, and the conversation and documents on each of its tickets."""

import logging
import subprocess
from collections.abc import Sequence
from datetime import timedelta
from pathlib import PurePath
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.signing import BadSignature, Signer
from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from accounts.addresses import full_url, link_path
from accounts.mail import send_mail
from accounts.models import User
from accounts.rate_limits import count_against_limit
from core.errors import NotFound, UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import Document, Ticket

LONGEST_MESSAGE = 5000
LARGEST_MB = 10
log = logging.getLogger(__name__)

MOST_DOCUMENTS = 10
FIRST_BYTES = {
    ".pdf": b"%PDF-",
    ".png": b"\x89PNG\r\n\x1a\n",
    ".jpg": b"\xff\xd8\xff",
    ".jpeg": b"\xff\xd8\xff",
}
FOLLOWED_FOR = timedelta(days=30)  # After a decided application was last touched.
# An application whose author has neither confirmed their address nor written.
NEVER_QUEUED = Q(
    application__isnull=False, outcome="", email_confirmed=False, is_waiting=False, messages=None
)


def queue(gate: Gate) -> QuerySet[Ticket]:
    gate.require_site_admin()
    return Ticket.objects.select_related("application").exclude(NEVER_QUEUED)


def own_tickets(gate: Gate) -> QuerySet[Ticket]:
    return Ticket.objects.filter(user=gate.user) if gate.user else Ticket.objects.none()


def follow_path(ticket: Ticket, *, mailed: bool = False) -> str:
    """Where its author follows a ticket. Only the key that went by mail can confirm an address."""
    if ticket.user_id:
        return reverse("own-ticket", args=[ticket.pk])
    return link_path("follow", Signer(salt="follow").sign_object([ticket.pk, mailed]))


def followed(key: str) -> tuple[Ticket | None, bool]:
    """The ticket that a key opens, if it still does, and whether the key went by mail."""
    try:
        ticket_id, mailed = Signer(salt="follow").unsign_object(key)
    except BadSignature:
        return None, False
    tickets = Ticket.objects.filter(pk=ticket_id)
    lapsed = tickets.exclude(outcome="").filter(updated_at__lt=timezone.now() - FOLLOWED_FOR)
    return None if lapsed.exists() else tickets.first(), mailed


@transaction.atomic
def report_problem(gate: Gate, subject: str, text: str, form_digest: str | None = None) -> Ticket:
    if not gate.user:
        raise NotFound
    count_against_limit("write_to_admin", gate.user.email)
    ticket = Ticket.objects.create(
        kind=Ticket.Kind.PROBLEM,
        subject=subject,
        name=str(gate.user),
        email=gate.user.email,
        email_confirmed=True,
        user=gate.user,
        form_digest=form_digest,
    )
    add_message(ticket, text, is_from_admin=False)
    tell_site_admins(ticket)
    return ticket


@transaction.atomic
def write_to_admin(ticket: Ticket, text: str, documents: Sequence["File[Any]"] = ()) -> None:
    """The author's reply, or an applicant's problem. It puts the ticket back in the queue."""
    count_against_limit("write_to_admin", ticket.email)
    if documents and not ticket.is_undecided:
        raise UserError("Documents can be added only to an application that is not yet decided.")
    last = Ticket.objects.select_for_update().get(pk=ticket.pk).messages.last()
    if last and not last.is_from_admin and last.text == text.strip() and _has_all(ticket, documents):
        return  # A double tap.
    attach(ticket, documents)
    add_message(ticket, text, is_from_admin=False)
    if not ticket.is_waiting:
        tell_site_admins(ticket)
    move(ticket, is_waiting=True)


def _has_all(ticket: Ticket, uploads: Sequence["File[Any]"]) -> bool:
    return ticket.is_waiting and all(
        ticket.documents.filter(name__iexact=upload.name, size=upload.size).exists() for upload in uploads
    )


@transaction.atomic
def answer(gate: Gate, ticket: Ticket, text: str) -> None:
    """An application stays in the queue until it is decided. Anything else leaves it."""
    gate.require_site_admin()
    add_message(ticket, text, is_from_admin=True)
    move(ticket, is_waiting=ticket.is_waiting and ticket.is_undecided and not ticket.awaits_confirmation)
    # Words about a problem may mention a patient, so the email only points to them.
    tell_author(ticket, "answered")
    audit(gate, "request.answered", request=ticket.pk)


@transaction.atomic
def dismiss(gate: Gate, ticket: Ticket) -> None:
    gate.require_site_admin()
    if ticket.is_undecided:
        raise UserError("An application needs a decision: approve it, reject it or ask for more.")
    move(ticket, is_waiting=False)
    audit(gate, "request.closed", request=ticket.pk)


def add_message(ticket: Ticket, text: str, *, is_from_admin: bool) -> None:
    if not 0 < len(text.strip()) <= LONGEST_MESSAGE:
        raise UserError(f"Write a message, of at most {LONGEST_MESSAGE:,} characters.")
    ticket.messages.create(text=text.strip(), is_from_admin=is_from_admin)


def move(ticket: Ticket, **changes: Any) -> None:
    Ticket.objects.filter(pk=ticket.pk).update(**changes, updated_at=timezone.now())
    ticket.refresh_from_db()


def tell_author(ticket: Ticket, template: str, **context: Any) -> None:
    url = full_url(follow_path(ticket, mailed=True))
    send_mail(ticket.email, template, ticket=ticket, url=url, **context)


def tell_site_admins(ticket: Ticket) -> None:
    for admin in User.objects.filter(is_site_admin=True, is_active=True):
        send_mail(admin.email, "waiting", ticket=ticket, url=full_url(ticket.get_absolute_url()))


def attach(ticket: Ticket, uploads: Sequence["File[Any]"]) -> None:
    """Call in a transaction: one refused file refuses them all."""
    if ticket.documents.count() + len(uploads) > MOST_DOCUMENTS:
        raise UserError(f"An application takes at most {MOST_DOCUMENTS} documents. Join some into one PDF.")
    for upload in uploads:
        name = PurePath(upload.name or "")
        if upload.size > LARGEST_MB * 2**20:
            raise UserError(f'"{name}" is larger than {LARGEST_MB} MB. Scan it at a lower resolution.')
        content = upload.read()
        suffix = name.suffix.lower()
        if suffix not in FIRST_BYTES or not content.startswith(FIRST_BYTES[suffix]):
            raise UserError(f'"{name}" is not a PDF, PNG or JPEG file. Save it as one of those.')
        if settings.VIRUS_SCANNER:
            _scan(name, content)
        ticket.documents.create(name=name.stem[:190] + suffix, size=len(content), content=content)


def _scan(name: PurePath, content: bytes) -> None:
    try:
        subprocess.run(settings.VIRUS_SCANNER, input=content, capture_output=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError) as fault:
        log.warning("The virus scanner did not pass a document", exc_info=True)
        if getattr(fault, "returncode", None) == 1:
            raise UserError(f'The virus scanner refused "{name}". Make a new copy of it.') from None
        raise UserError(f'"{name}" could not be checked for viruses. Try again later.') from None


def open_document(gate: Gate, document_id: int) -> Document:
    gate.require_site_admin()
    document = get_or_not_found(Document.objects.all(), pk=document_id)
    audit(gate, "document.downloaded", application=document.ticket_id, document=document.pk)
    return document
