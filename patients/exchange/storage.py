"""Uploads, refused rows and exports, kept in the database for a short while."""

import zlib
from collections.abc import Iterator
from datetime import timedelta
from typing import IO

from django.db import transaction
from django.utils import timezone

from core.errors import UserError
from patients.models import Chunk, StoredFile, Transfer

KEPT_FOR = timedelta(hours=48)
CHUNK_BYTES = 2**20
GONE = "The files are gone: they are kept for 48 hours, and removed when a patient is erased. Start again."


def store(transfer: Transfer, role: str, name: str, content: IO[bytes]) -> StoredFile:
    """A chunk to a transaction, so that nobody waits for the database."""
    printable = "".join(filter(str.isprintable, name))
    file = StoredFile.objects.create(transfer=transfer, role=role, name=printable[-255:])
    size = 0
    while block := content.read(CHUNK_BYTES):
        size += len(block)
        packed = zlib.compress(block, 1)
        with transaction.atomic():
            require_contents(transfer)
            Chunk.objects.create(file=file, packed=packed)
    file.size = size
    StoredFile.objects.filter(pk=file.pk).update(size=size)
    return file


def require_contents(transfer: Transfer) -> None:
    """In a transaction, this also keeps an erasure waiting until that ends."""
    if not Transfer.objects.filter(pk=transfer.pk, has_contents=True).update(has_contents=True):
        raise UserError(GONE)


def blocks_of(file: StoredFile) -> Iterator[bytes]:
    size = 0
    for chunk_id in list(file.chunks.order_by("pk").values_list("pk", flat=True)):
        for packed in Chunk.objects.filter(pk=chunk_id).values_list("packed", flat=True):
            block = zlib.decompress(packed)
            size += len(block)
            yield block
    if size != file.size:
        raise UserError(GONE)


def drop_expired() -> None:
    expired = Transfer.objects.filter(has_contents=True, created_at__lt=timezone.now() - KEPT_FOR)
    for transfer_id in list(expired.values_list("pk", flat=True)):
        Transfer.objects.filter(pk=transfer_id).drop_contents()
