"""Reads a table as the lines of a backup: a JSON array for each row."""

import json
import selectors
from collections.abc import Generator, Iterator

from django.db import connection
from django.db.models import BooleanField, CharField, Model, TextField
from psycopg import errors, pq

from core.bulk_sql import in_chunks
from operations.backups.archive import is_plain, to_json

_ROWS_AT_ONCE, _BYTES_AT_ONCE = 2000, 2**17
_FEWER_ROWS = {"BinaryField": 5, "JSONField": 50}  # One value may be a whole document or result.
_ESCAPES = {bytes([code]): b"\\u%04x" % code for code in range(1, 32)}


def lines_of(model: type[Model]) -> Generator[bytes]:
    """Gives many whole lines at a time. The tables with millions of rows hold only plain values."""
    if not all(map(is_plain, model._meta.local_concrete_fields)):
        return _through_django(model)
    return _from_postgresql(model) if connection.vendor == "postgresql" else _from_sqlite(model)


def _through_django(model: type[Model]) -> Generator[bytes]:
    fields = model._meta.local_concrete_fields
    at_once = min(_FEWER_ROWS.get(field.get_internal_type(), _ROWS_AT_ONCE) for field in fields)
    rows = model._base_manager.order_by().values_list(*(field.attname for field in fields))
    encode = json.JSONEncoder(default=to_json, separators=(",", ":")).encode
    for chunk in in_chunks(rows.iterator(at_once), at_once):
        yield "".join(f"{encode(row)}\n" for row in chunk).encode()


def _from_sqlite(model: type[Model]) -> Generator[bytes]:
    columns = ", ".join(f'"{field.column}"' for field in model._meta.local_concrete_fields)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {columns} FROM {model._meta.db_table}")
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            # Encoded in one call, with a separator that JSON leaves in no string.
            text = json.dumps(rows, separators=("\0", ":"), check_circular=False)[1:-1]
            yield text.replace("]\0[", "]\n[").replace("\0", ",").encode() + b"\n"


def _from_postgresql(model: type[Model]) -> Generator[bytes]:
    """With these options, COPY spells values as JSON does, except that it leaves control characters."""
    fields = model._meta.local_concrete_fields
    columns = ", ".join(f'"{f.column}"' + ("::text" if isinstance(f, BooleanField) else "") for f in fields)
    options = "FORMAT csv, NULL 'null', ESCAPE E'\\\\'"
    kinds = {field.column: field.target_field if field.is_relation else field for field in fields}  # type: ignore[attr-defined]
    if texts := [f'"{column}"' for column, kind in kinds.items() if isinstance(kind, CharField | TextField)]:
        options += f", FORCE_QUOTE ({', '.join(texts)})"
    for rows in _copied(f"COPY (SELECT {columns} FROM {model._meta.db_table}) TO STDOUT ({options})"):
        for character, escape in _ESCAPES.items():
            rows = rows.replace(character, escape) if character in rows else rows
        yield b"[%s]\n" % rows[:-1].replace(b"\0", b"]\n[")


def _copied(statement: str) -> Iterator[bytearray]:
    """Rows that each end in a null, which no text in PostgreSQL holds.

    They come straight from libpq, since the driver's work for each would double the time.
    """
    with (
        connection.wrap_database_errors,
        connection.cursor() as cursor,
        cursor.copy(statement),
        selectors.DefaultSelector() as selector,
    ):
        server, rows = connection.connection.pgconn, bytearray()
        selector.register(server.socket, selectors.EVENT_READ)
        while True:
            size, row = server.get_copy_data(1)
            if size > 0:
                rows += row
                rows[-1] = 0
            elif size == 0:
                selector.select()
                server.consume_input()
            if rows and (size < 0 or len(rows) > _BYTES_AT_ONCE):
                yield rows
                rows = bytearray()
            if size < 0:
                break
        for result in list(iter(server.get_result, None)):
            if result.status != pq.ExecStatus.COMMAND_OK:
                raise errors.error_from_result(result)
