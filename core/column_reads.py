"""Reads many rows as one list for each column.

PostgreSQL joins each column into one text, which costs it and Python much less than rows do.
"""

import json
from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

from django.db import connection

SEPARATOR = "\x1f"
# For each type that a column may mostly leave blank: that blank, and the SQL for any other value.
_BLANKS: dict[Any, tuple[Any, str]] = {
    str: ("", "octet_length({}) > 0"),
    bool: (False, "{}"),
    int | None: (None, "{} IS NOT NULL"),
}


class Column(NamedTuple):
    sql: str
    type: Any  # One of str, bool, int, float, int | None and float | None.
    is_sparse: bool = False  # Most rows leave it blank, so only the others are sent.

    @property
    def blank(self) -> Any:
        return _BLANKS[self.type][0]


class Joined(NamedTuple):
    """Texts are joined by SEPARATOR, and other values as JSON by commas."""

    rows: int
    values: str
    keys: str = ""  # Of a sparse column: the rows that have these values.


def select_columns(columns: Sequence[Column], rest: str, parameters: Sequence[Any]) -> list[Sequence[Any]]:
    """Runs `SELECT <columns> <rest>`, in any order of rows. The first column must be a unique number."""
    if not (joined := select_joined(columns, rest, parameters)):
        return select_by_rows(columns, rest, parameters)
    lists: list[Sequence[Any]] = []
    for column, (count, values, keys) in zip(columns, joined, strict=True):
        if not column.is_sparse:
            lists.append(_split(values, column.type))
        elif count:
            by_key = dict(zip(_split(keys, int), _split(values, column.type), strict=True))
            lists.append(list(map(by_key.get, lists[0], repeat(column.blank))))
        else:
            lists.append([column.blank] * len(lists[0]))
    return lists


def select_joined(columns: Sequence[Column], rest: str, parameters: Sequence[Any]) -> list[Joined] | None:
    """None on SQLite, without rows, and where a text holds the separator. Then use `select_by_rows`."""
    if connection.vendor != "postgresql":
        return None
    aggregates = ["count(*)"]
    for column in columns:
        only = f" FILTER (WHERE {_BLANKS[column.type][1].format(column.sql)})" if column.is_sparse else ""
        aggregates += [_joining(column) + only, _joining(columns[0]) + only if only else "NULL"]
    with connection.cursor() as cursor:
        # On a large table PostgreSQL would compile each query, for up to ten times as long as it runs.
        cursor.execute(f"SET LOCAL jit = off; SELECT {', '.join(aggregates)} {rest}", parameters)
        cursor.nextset()
        rows, *texts = cursor.fetchone()
    joined = []
    for column, values, keys in zip(columns, texts[::2], texts[1::2], strict=True):
        count = (keys.count(",") + 1 if keys else 0) if column.is_sparse else rows
        if count and column.type is str and values.count(SEPARATOR) >= count:
            return None
        joined.append(Joined(count, values or "", keys or ""))
    return joined if rows else None


def select_by_rows(columns: Sequence[Column], rest: str, parameters: Sequence[Any]) -> list[Sequence[Any]]:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {', '.join(column.sql for column in columns)} {rest}", parameters)
        return list(zip(*cursor.fetchall(), strict=True)) or [()] * len(columns)


def _joining(column: Column) -> str:
    if column.type is str:
        return f"string_agg({column.sql}, '{SEPARATOR}')"
    return f"string_agg(coalesce(({column.sql})::text, 'null'), ',')"


def _split(values: str, kind: Any) -> list[Any]:
    if kind is str:
        return values.split(SEPARATOR)
    return json.loads(f"[{values}]", parse_int=float if issubclass(float, kind) else int)
