"""The supporting documents of an application."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from django.core.files import File

from core.errors import UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import Document, Ticket

LARGEST_MB = 10
MOST_DOCUMENTS = 10
FIRST_BYTES = {
    ".pdf": b"%PDF-",
    ".png": b"\x89PNG\r\n\x1a\n",
    ".jpg": b"\xff\xd8\xff",
    ".jpeg": b"\xff\xd8\xff",
}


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
        ticket.documents.create(name=name.stem[:190] + suffix, size=len(content), content=content)


def open_document(gate: Gate, document_id: int) -> Document:
    gate.require_site_admin()
    document = get_or_not_found(Document.objects.all(), pk=document_id)
    audit(gate, "document.downloaded", application=document.ticket_id, document=document.pk)
    return document
