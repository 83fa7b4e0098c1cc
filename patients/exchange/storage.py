"""Uploads, refused rows and exports, kept in the database for a short while."""

from collections.abc import Iterator
from datetime import timedelta
from typing import IO

from django.utils import timezone

from core.errors import UserError
from core.storage import CHUNK_BYTES, new_name, write
from patients.models import StoredFile, Transfer

KEPT_FOR = timedelta(hours=48)
GONE = "The files are gone: they are kept for 48 hours, and removed when a patient is erased. Start again."


def store(transfer: Transfer, role: str, name: str, content: IO[bytes]) -> StoredFile:
    """The row comes first, so that an erasure finds even a file that is half written."""
    printable, key = "".join(filter(str.isprintable, name)), new_name()
    file = StoredFile.objects.create(transfer=transfer, role=role, name=printable[-255:], content=key)
    file.size = write(key, content, check=lambda: require_contents(transfer))
    StoredFile.objects.filter(pk=file.pk).update(size=file.size)
    return file


def require_contents(transfer: Transfer) -> None:
    """In a transaction, this also keeps an erasure waiting until that ends."""
    if not Transfer.objects.filter(pk=transfer.pk, has_contents=True).update(has_contents=True):
        raise UserError(GONE)


def blocks_of(file: StoredFile) -> Iterator[bytes]:
    if file.size is None:
        raise UserError(GONE)
    try:
        yield from file.content.chunks(CHUNK_BYTES)
    except FileNotFoundError:
        raise UserError(GONE) from None


def drop_expired() -> None:
    expired = Transfer.objects.filter(has_contents=True, created_at__lt=timezone.now() - KEPT_FOR)
    for transfer_id in list(expired.values_list("pk", flat=True)):
        Transfer.objects.filter(pk=transfer_id).drop_contents()
