"""Bulk writes at the database's own speed, which is about ten times `bulk_create`'s."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from django.db import DatabaseError, connection
from django.db.backends.utils import CursorWrapper
from django.db.models import Field, Model

_ROWS_AT_ONCE = 2_000

# Without these, the driver searches in vain for an adapter at every flag and null.
sqlite3.register_adapter(bool, int)
sqlite3.register_adapter(type(None), dict[None, None]().get)


def insert_rows(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table, names = model._meta.db_table, [*map(connection.ops.quote_name, columns)]
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {table} ({', '.join(names)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            for chunk in in_chunks(rows, _ROWS_AT_ONCE):
                _insert_into_sqlite(cursor, table, dict(zip(names, zip(*chunk, strict=True), strict=True)))


def _insert_into_sqlite(cursor: CursorWrapper, table: str, columns: dict[str, tuple[Any, ...]]) -> None:
    """Its cost is per statement and per bound value: so many rows to each, and what they share bound once."""
    shared = {
        name: cells[0]
        for name, cells in list(columns.items())[1:]
        if cells[0] == cells[-1] and cells.count(cells[0]) == len(cells)
    }
    own = [name for name in columns if name not in shared]
    values = list(chain.from_iterable(zip(*(columns[name] for name in own), strict=True)))
    start = f"INSERT INTO {table} ({', '.join([*shared, *own])}) SELECT {'?, ' * len(shared)}* FROM"
    row, step = f"({', '.join('?' * len(own))})", 999 // len(columns) * len(own)  # Older ones bind 999.
    for first in range(0, len(values), step):
        some = values[first : first + step]
        rows = ", ".join([row] * (len(some) // len(own)))
        cursor.connection.execute(f"{start} (VALUES {rows})", [*shared.values(), *some])


def update_rows(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Each row ends with its id."""
    assignments = ", ".join(f"{connection.ops.quote_name(column)} = %s" for column in columns)
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {model._meta.db_table} SET {assignments} WHERE id = %s", list(rows))


def insert_one(row: Model) -> None:
    """Saves a new row and gives it its id, in a third of the time of `save`. It sends no signal."""
    fields = [field for field in row._meta.concrete_fields if not field.primary_key]
    names = ", ".join(f'"{field.column}"' for field in fields)
    statement = f"INSERT INTO {row._meta.db_table} ({names}) VALUES ({', '.join(['%s'] * len(fields))})"
    with connection.cursor() as cursor:
        is_postgres = cursor.db.vendor == "postgresql"
        cursor.execute(statement + " RETURNING id" * is_postgres, _values(row, fields, cursor))
        row.pk = cursor.fetchone()[0] if is_postgres else cursor.lastrowid
        row._state.adding, row._state.db = False, cursor.db.alias


def update_one(row: Model, *names: str) -> None:
    """Saves these fields, as quickly as `insert_one`."""
    fields = [field for field in row._meta.concrete_fields if field.name in names]
    assignments = ", ".join(f'"{field.column}" = %s' for field in fields)
    statement = f"UPDATE {row._meta.db_table} SET {assignments} WHERE {row._meta.pk.column} = %s"
    with connection.cursor() as cursor:
        cursor.execute(statement, [*_values(row, fields, cursor), row.pk])
        if not cursor.rowcount:
            raise DatabaseError(f"There is no such row in {row._meta.db_table}.")


def _values(row: Model, fields: Sequence["Field[Any, Any]"], cursor: CursorWrapper) -> list[Any]:
    return [field.get_db_prep_save(getattr(row, field.attname), cursor.db) for field in fields]


def in_chunks(ids: Iterable[Any], size: int = 500) -> Iterator[list[Any]]:
    remaining = iter(ids)
    while chunk := list(islice(remaining, size)):
        yield chunk
