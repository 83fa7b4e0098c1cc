"""Keeps an import's rows in a temporary file, and reads them back by patient, to bound memory."""

import marshal
import sqlite3
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from core.errors import UserError
from patients.exchange import limits
from patients.exchange.readers.sheets import Row


class PatientRows(NamedTuple):
    record_number: str
    cell_count: int
    packed: list[tuple[int, bytes]]  # By sheet. They are unpacked last, and so are still in the cache.

    def by_sheet(self) -> Iterator[tuple[int, list[Row]]]:
        return ((sheet, marshal.loads(rows)) for sheet, rows in self.packed)


class StagingStore:
    def __init__(self) -> None:
        self.row_count = 0
        self._store = sqlite3.connect("")  # A private file, which vanishes with the process.
        self._store.execute("PRAGMA journal_mode = OFF")
        self._store.execute("CREATE TABLE runs (record_number TEXT, sheet, count, width, rows BLOB)")

    def add(self, sheet: int, rows: list[Row], record_number_of: Callable[[Row], str]) -> None:
        self.row_count += len(rows)
        runs = ((number, list(run)) for number, run in groupby(rows, record_number_of))
        self._store.executemany(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?)",
            ((number, sheet, len(run), len(run[0][1]), marshal.dumps(run)) for number, run in runs),
        )

    def by_patient(self) -> Iterator[PatientRows]:
        """Rows without a record number come a few at a time, under a blank one."""
        runs = self._store.execute("SELECT * FROM runs ORDER BY record_number, rowid")
        for number, own in groupby(runs, itemgetter(0)):
            gathered, rows, cells = [], 0, 0
            for _, sheet, count, width, packed in own:
                if not number:
                    yield PatientRows(number, count * width, [(sheet, packed)])
                    continue
                gathered.append((sheet, packed))
                rows, cells = rows + count, cells + count * width
                if rows > limits.ROWS_PER_PATIENT:
                    raise UserError(
                        f"A record number has over {limits.ROWS_PER_PATIENT:,} rows. Is it the right column?"
                    )
            if gathered:
                yield PatientRows(number, cells, gathered)

    def record_numbers(self) -> set[str]:
        return {number for (number,) in self._store.execute("SELECT record_number FROM runs")}

    def close(self) -> None:
        self._store.close()
