"""Bulk writes at the database's own speed, which is about ten times `bulk_create`'s."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, TypeAlias

from django.db import DatabaseError, connection
from django.db.backends.utils import CursorWrapper
from django.db.models import Field, Model

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ROWS_AT_ONCE = 2_000
_COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
Columns = dict[str, Sequence[Any]]
Rows: TypeAlias = "Sequence[Sequence[Any]] | NDArray[Any]"

# Without these, the driver searches in vain for an adapter at every flag and null.
sqlite3.register_adapter(bool, int)
sqlite3.register_adapter(type(None), dict[None, None]().get)


def insert_rows(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(_copy_statement(model, columns)) as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            for chunk in in_chunks(rows, _ROWS_AT_ONCE):
                _insert_into_sqlite(cursor, model, *_by_column(columns, [chunk]))


def insert_numbered(model: type[Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[int]:
    """Inserts the rows, and returns their ids. Call it in a transaction."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(
                "SELECT array_agg(nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass)))"
                " FROM generate_series(1, %s)",
                [model._meta.db_table, len(rows)],
            )
            ids = cursor.fetchone()[0] or []
            insert_rows(model, ["id", *columns], ((pk, *row) for pk, row in zip(ids, rows, strict=True)))
            return ids
        insert_rows(model, columns, rows)
        (last,) = cursor.execute("SELECT last_insert_rowid()").fetchone()
        return list(range(last - len(rows) + 1, last + 1))


class PackedRows:
    """The rows of several owners, made ready in any process, before a lock is taken or an owner has an id.

    Cells are text, numbers, flags or None.
    """

    def __init__(self, columns: Sequence[str], rows_by_owner: Sequence[Rows]) -> None:
        self._counts = list(map(len, rows_by_owner))
        self._shared, self._own = _by_column(columns, rows_by_owner)
        if connection.vendor == "postgresql":
            lines = map("\t".join, zip(*map(_copy_cells, self._own.values()), strict=True))
            self._lines = ["\n".join(islice(lines, count)) for count in self._counts]
            self._own = dict.fromkeys(self._own, ())

    def insert(self, model: type[Model], owner: str, ids: Sequence[int], **shared: Any) -> None:
        """`owner` is the column that takes the `ids`."""
        if not self._own:
            return
        shared |= self._shared
        with connection.cursor() as cursor, connection.wrap_database_errors:
            if connection.vendor != "postgresql":
                owners = list(chain.from_iterable(map(repeat, ids, self._counts)))
                _insert_into_sqlite(cursor, model, shared, {owner: owners} | self._own)
                return
            same = "".join(f"{_copy_cell(cell)}\t" for cell in shared.values())
            starts = (f"\n{same}{pk}\t" for pk in ids)
            text = "".join(
                start + lines.replace("\n", start)
                for start, lines, count in zip(starts, self._lines, self._counts, strict=True)
                if count
            )
            with cursor.copy(_copy_statement(model, [*shared, owner, *self._own])) as copy:
                copy.write(f"{text[1:]}\n")


def _transposed(parts: Sequence[Rows]) -> list[Sequence[Any]]:
    if any(isinstance(rows, Sequence) for rows in parts) or not parts:
        lists = (rows if isinstance(rows, Sequence) else rows.tolist() for rows in parts)
        return list(zip(*chain.from_iterable(lists), strict=True))
    import numpy as np  # Slow to load, and only an import has arrays.

    return np.concatenate(parts).T.tolist()


def _by_column(columns: Sequence[str], parts: Sequence[Rows]) -> tuple[dict[str, Any], Columns]:
    """What all the rows share, and the other columns, which always include the first."""
    own: Columns = dict(zip(columns, table, strict=True)) if (table := _transposed(parts)) else {}
    shared = {
        name: cells[0]
        for name, cells in list(own.items())[1:]
        if cells[0] == cells[-1] and cells.count(cells[0]) == len(cells)
    }
    return shared, {name: cells for name, cells in own.items() if name not in shared}


def _names(columns: Iterable[str]) -> str:
    return ", ".join(map(connection.ops.quote_name, columns))


def _copy_statement(model: type[Model], columns: Sequence[str]) -> str:
    return f"COPY {model._meta.db_table} ({_names(columns)}) FROM STDIN"


def _copy_cell(cell: object) -> str:
    if isinstance(cell, str):
        return cell if cell.isprintable() and "\\" not in cell else cell.translate(_COPY_ESCAPES)
    return "\\N" if cell is None else str(cell)


def _copy_cells(cells: Sequence[Any]) -> Iterator[str]:
    """Spells each distinct cell once, which takes half the driver's time."""
    return map({cell: _copy_cell(cell) for cell in set(cells)}.__getitem__, cells)


def _insert_into_sqlite(
    cursor: CursorWrapper, model: type[Model], shared: dict[str, Any], own: Columns
) -> None:
    """Its cost is per statement and per bound value: so many rows to each, and what they share bound once."""
    values: list[Any] = [None] * sum(map(len, own.values()))
    for place, cells in enumerate(own.values()):
        values[place :: len(own)] = cells
    start = (
        f"INSERT INTO {model._meta.db_table} ({_names([*shared, *own])}) SELECT {'?, ' * len(shared)}* FROM"
    )
    row = f"({', '.join('?' * len(own))})"
    step = 999 // (len(shared) + len(own)) * len(own)  # Older ones bind 999.
    for first in range(0, len(values), step):
        some = values[first : first + step]
        rows = ", ".join([row] * (len(some) // len(own)))
        cursor.connection.execute(f"{start} (VALUES {rows})", [*shared.values(), *some])


def update_rows(model: type[Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Each row ends with its id. Cells are text, numbers, flags or None."""
    table, names = model._meta.db_table, [*map(connection.ops.quote_name, columns)]
    with connection.cursor() as cursor:
        if connection.vendor != "postgresql":
            cursor.executemany(f"UPDATE {table} SET {' = %s, '.join(names)} = %s WHERE id = %s", rows)
            return
        cursor.execute(
            f"UPDATE {table} stored SET {', '.join(f'{name} = sent.{name}' for name in names)}"
            f" FROM json_populate_recordset(NULL::{table}, %s) sent"
            " WHERE stored.id = sent.id AND stored.id = ANY(%s)",
            [
                json.dumps(
                    [dict(zip([*columns, "id"], row, strict=True)) for row in rows], ensure_ascii=False
                ),
                [row[-1] for row in rows],
            ],
        )


def insert_one(row: Model) -> None:
    """Saves a new row and gives it its id, in a third of the time of `save`. It sends no signal."""
    fields = [field for field in row._meta.concrete_fields if not field.primary_key]
    names = ", ".join(f'"{field.column}"' for field in fields)
    statement = f"INSERT INTO {row._meta.db_table} ({names}) VALUES ({', '.join(['%s'] * len(fields))})"
    with connection.cursor() as cursor:
        is_postgres = cursor.db.vendor == "postgresql"
        cursor.execute(
            f"{statement} RETURNING id" if is_postgres else statement, _values(row, fields, cursor)
        )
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
