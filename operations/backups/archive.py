"""A backup is an encrypted ZIP file: a manifest, the secret key, and each table as lines of JSON arrays.

It is the same on both databases, and names its migrations, so that later releases can open it.
"""

import base64
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypedDict

from django.db import connection
from django.db.models import Field, Model

from core.errors import UserError
from operations.backups.encryption import Key, decrypted

FORMAT = 1
MANIFEST, SECRET_KEY = "manifest.json", "secret.key"
# What `zipfile` and `json` raise, by which byte is wrong.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError)


class Table(TypedDict):
    columns: list[str]
    rows: int
    last_id: int | None


@dataclass(frozen=True)
class Manifest:
    format: int
    program_version: str
    taken_at: str
    is_demo: bool
    migrations: list[list[str]]
    tables: dict[str, Table]  # By model.


def member_of(model_label: str) -> str:
    return f"tables/{model_label}.jsonl"


def to_json(value: Any) -> str:
    """For what JSON lacks. Times keep their microseconds."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def is_plain(field: "Field[Any, Any]") -> bool:
    """Whether JSON holds the field's value just as the database takes it."""
    kind = (field.target_field if field.is_relation else field).get_internal_type()  # type: ignore[attr-defined]
    return kind.endswith(
        ("IntegerField", "AutoField", "CharField", "TextField", "FloatField", "BooleanField")
    )


@contextmanager
def checked_archive(path: Path, keys: Sequence[Key] = ()) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Opens it only if every member is there and matches its checksum. `keys` replace the stored ones."""
    with decrypted(path, keys) as file:
        archive, manifest = _check(file, path)
        with archive:
            yield archive, manifest


def _check(file: IO[bytes], path: Path) -> tuple[zipfile.ZipFile, Manifest]:
    try:
        archive = zipfile.ZipFile(file)
        facts = json.loads(archive.read(MANIFEST))
        if facts["format"] > FORMAT:
            raise UserError(
                f"A later version of CardioMine ({facts['program_version']}) made {path}. Install it."
            )
        manifest = Manifest(**facts)
        missing = {SECRET_KEY, *map(member_of, manifest.tables)} - set(archive.namelist())
        damaged = min(missing, default=None) or archive.testzip()
    except _UNREADABLE as error:
        raise UserError(f"{path} is damaged, or is not a CardioMine backup. Nothing was changed.") from error
    if damaged:
        raise UserError(f"{path} is damaged: {damaged} is missing or altered. Nothing was changed.")
    return archive, manifest


def last_id(model: type[Model]) -> int | None:
    if not (column := model._meta.auto_field):
        return None
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            sequence = [model._meta.db_table, column.column]
            cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", sequence)
        else:
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
        return cursor.fetchone()[0]


def continue_after(model: type[Model], used: int) -> None:
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            sequence = [table, model._meta.pk.column]
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [*sequence, used])
        else:
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, used])
