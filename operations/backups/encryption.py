"""Encrypts backups in the age format, and tracks whether the operator keeps a copy of the key.

The file `backup.key` is an age identity file. Its first key encrypts, and any of its keys may decrypt.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TypeAlias

import pyrage
from django.conf import settings
from filelock import FileLock
from pyrage import x25519

from core.errors import UserError
from operations.backups.durable import replacing
from operations.models import BackupTaken, KeptBackupKey

KEY_FILE = "backup.key"
KEEP_THE_KEY = (
    "If this machine is lost, its backups open only with a copy of the backup key, and none has been "
    "checked. Run `cardiomine backup-key`, and follow what it says."
)
_AGE_HEADER = b"age-encryption.org/v1\n"

Key: TypeAlias = x25519.Identity


def read_keys(text: str, source: str) -> list[Key]:
    lines = [line.strip() for line in text.splitlines()]
    try:
        keys = [Key.from_str(line) for line in lines if line and not line.startswith("#")]
    except pyrage.IdentityError:
        keys = []
    if not keys:
        raise UserError(f"{source} is damaged, or is not a backup key. A key begins with AGE-SECRET-KEY-1.")
    return keys


def stored_keys() -> list[Key]:
    path = settings.HOME / KEY_FILE
    return read_keys(path.read_text(errors="replace"), str(path)) if path.exists() else []


def add_keys(keys: Sequence[Key] = ()) -> list[Key]:
    """Gives all of this installation's keys, and makes the first if there is none. No key is ever dropped."""
    with FileLock(settings.HOME / "backup-key.lock"):
        before = list(map(str, stored_keys()))
        after = list(dict.fromkeys([*before, *map(str, keys)])) or [str(Key.generate())]
        if after != before:
            with replacing(settings.HOME / KEY_FILE) as file:
                file.write("".join(f"{key}\n" for key in after).encode())
    return stored_keys()


def current_key() -> Key:
    return add_keys()[0]


def check_copy(copy: Sequence[Key]) -> None:
    """Records that the operator has read the key back from wherever they keep it."""
    if str(current_key()) not in map(str, copy):
        raise UserError("That is not the key of this installation's backups. Run `cardiomine backup-key`.")
    for key in copy:
        KeptBackupKey.objects.get_or_create(public_key=str(key.to_public()))


def is_key_unkept() -> bool:
    """Whether the latest backup needs a key of which no copy has been checked."""
    latest = BackupTaken.objects.order_by("at").last()
    if latest is None or not latest.public_key:
        return False
    return not KeptBackupKey.objects.filter(public_key=latest.public_key).exists()


def is_encrypted(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_AGE_HEADER)) == _AGE_HEADER


class _Watched:
    """Keeps the fault of a write, because pyrage drops that of its last one."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.fault: OSError | None = None

    def write(self, data: bytes) -> int:
        try:
            return self._file.write(data)
        except OSError as fault:
            self.fault = fault
            raise

    def flush(self) -> None:
        self._file.flush()


@contextmanager
def encrypting(file: IO[bytes], key: Key) -> Iterator[IO[bytes]]:
    """Gives a stream whose bytes reach the file only encrypted. Afterwards, proves that the key opens it."""
    source, sink = os.pipe()
    written = _Watched(file)

    def encrypt() -> None:
        with os.fdopen(source, "rb") as plain:
            try:
                pyrage.encrypt_io(plain, written, [key.to_public()])
            except pyrage.EncryptError as error:
                raise OSError(f"The backup could not be written: {error}") from None
        if written.fault:
            raise written.fault

    with ThreadPoolExecutor(1) as pool:
        encryption = pool.submit(encrypt)
        try:
            with os.fdopen(sink, "wb") as plain:
                yield plain
        finally:
            encryption.result()  # Its fault is the cause of a broken pipe.
    file.seek(0)
    with Path(os.devnull).open("wb") as nowhere:
        pyrage.decrypt_io(file, nowhere, [key])


@contextmanager
def decrypted(path: Path, given: Sequence[Key] = ()) -> Iterator[IO[bytes]]:
    """Gives a backup's ZIP. A decrypted one has no name on the disk, so not even a kill leaves it behind."""
    if not is_encrypted(path):
        with path.open("rb") as file:
            yield file
        return
    with path.open("rb") as file, TemporaryFile(dir=settings.HOME) as plain:
        try:
            pyrage.decrypt_io(file, plain, list(given or stored_keys()))
        except (pyrage.DecryptError, OSError) as error:
            if getattr(error, "errno", None):  # The disk's fault. A failed checksum has no number.
                raise
            if "No matching keys" in str(error):
                advice = "The key given does not open it" if given else "Name its backup key with --key FILE"
                raise UserError(f"{path} is encrypted. {advice}. Nothing was changed.") from None
            raise UserError(f"{path} is damaged. Nothing was changed.") from None
        yield plain
