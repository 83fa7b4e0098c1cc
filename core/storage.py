"""Files kept in the database, in compressed chunks that are written and read one at a time.

A worker may share no disk with the web server, and a backup holds the files with everything else.

    class Document(models.Model):
        content = DatabaseFileField()

    document = Document.objects.create(content=upload)  # A File, or bytes. Do it in a transaction.
    bytes(document.content)  # All of it.
    core.downloads.download(document.content, "licence.pdf")  # A chunk at a time.
    document.delete()  # Deletes the file too, as do cascades and a queryset's delete().
"""

import io
import zlib
from collections.abc import Callable
from typing import IO, Any
from uuid import uuid4

from django.core.files.base import ContentFile, File
from django.core.files.storage import Storage
from django.db import models, transaction
from django.db.models.fields.files import FieldFile, FileDescriptor
from django.db.models.signals import pre_delete

from core.models import Chunk

CHUNK_BYTES = 2**20


def new_name() -> str:
    """A file's name in the storage. The user's name for it may name a patient, so its owner keeps that."""
    return uuid4().hex


def write(name: str, content: "IO[bytes] | File[bytes]", check: Callable[[], object] = lambda: None) -> int:
    """Store a file and return its size.

    Each chunk has a transaction of its own, so that nobody waits for the database. `check` runs first in
    each, and may raise to stop the writing.
    """
    size = 0
    while (block := content.read(CHUNK_BYTES)) or not size:
        size += len(block)
        packed = zlib.compress(block, 1)
        with transaction.atomic():
            check()
            Chunk.objects.create(file=name, end=size, packed=packed)
        if not block:  # An empty file is one empty chunk.
            break
    return size


class DatabaseStorage(Storage):
    """The default storage. Its files have no address: a view hands them out, through the gate."""

    def _save(self, name: str, content: "File[bytes]") -> str:
        content.seek(0)
        write(name, content)
        return name

    def _open(self, name: str, mode: str = "rb") -> "File[bytes]":
        return File(io.BufferedReader(_ChunkReader(name, self.size(name))), name)

    def exists(self, name: str) -> bool:
        return Chunk.objects.filter(file=name).exists()

    def size(self, name: str) -> int:
        size = Chunk.objects.filter(file=name).aggregate(size=models.Max("end"))["size"]
        if size is None:
            raise FileNotFoundError(name)
        return size

    def delete(self, name: str) -> None:
        Chunk.objects.filter(file=name).delete()


class _ChunkReader(io.RawIOBase):
    """Holds one chunk in memory. Raises FileNotFoundError if the file is deleted while it is being read."""

    def __init__(self, name: str, size: int) -> None:
        self._name, self._size = name, size
        self._position, self._start, self._block = 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not self._start <= self._position < self._start + len(self._block):
            chunk = Chunk.objects.filter(file=self._name, end__gt=self._position).order_by("end").first()
            if chunk is None:
                raise FileNotFoundError(self._name)
            self._block = zlib.decompress(chunk.packed)
            self._start = chunk.end - len(self._block)
        piece = memoryview(self._block)[self._position - self._start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


class _FieldFile(FieldFile):
    def __bytes__(self) -> bytes:
        with self.storage.open(str(self.name)) as file:
            return file.read()


class _FileOrBytes(FileDescriptor):
    def __set__(self, instance: models.Model, value: Any) -> None:
        super().__set__(instance, ContentFile(value, "bytes") if isinstance(value, bytes) else value)


class DatabaseFileField(models.FileField):
    """A file that is written once, and is deleted in the same transaction as its row."""

    attr_class = _FieldFile
    descriptor_class = _FileOrBytes

    def generate_filename(self, instance: models.Model | None, filename: Any) -> str:
        return new_name()

    def contribute_to_class(self, cls: type[models.Model], name: str, *args: Any, **kwargs: Any) -> None:
        super().contribute_to_class(cls, name, *args, **kwargs)
        pre_delete.connect(self._delete_file, sender=cls)

    def _delete_file(self, instance: models.Model, **signal: Any) -> None:
        self.storage.delete(getattr(instance, self.attname).name)
