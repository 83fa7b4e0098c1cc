"""Rows wait on disk until all files are read, then come back patient by patient. Memory stays flat."""

import marshal
import sqlite3
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter

from jobs.errors import UserError
from patients.exchange import limits
from patients.exchange.readers.sheets import Row

PatientRows = tuple[str, list[tuple[int, list[Row]]]]  # A record number, and its rows by sheet.


class Stage:
    def __init__(self) -> None:
        self.row_count = 0
        self._store = sqlite3.connect("")  # A private file, which vanishes with the process.
        self._store.execute("PRAGMA journal_mode = OFF")
        self._store.execute("CREATE TABLE runs (record_number TEXT, sheet INTEGER, rows BLOB)")

    def add(self, sheet: int, rows: list[Row], record_number_of: Callable[[Row], str]) -> None:
        self.row_count += len(rows)
        runs = ((number, sheet, marshal.dumps(list(run))) for number, run in groupby(rows, record_number_of))
        self._store.executemany("INSERT INTO runs VALUES (?, ?, ?)", runs)

    def by_patient(self) -> Iterator[PatientRows]:
        """Rows without a record number come a few at a time, under a blank one."""
        runs = self._store.execute("SELECT * FROM runs ORDER BY record_number, rowid")
        for number, own in groupby(runs, itemgetter(0)):
            gathered, count = [], 0
            for _, sheet, packed in own:
                rows = marshal.loads(packed)
                if not number:
                    yield number, [(sheet, rows)]
                    continue
                gathered.append((sheet, rows))
                if (count := count + len(rows)) > limits.ROWS_PER_PATIENT:
                    raise UserError(
                        f"A record number has over {limits.ROWS_PER_PATIENT:,} rows. Is it the right column?"
                    )
            if gathered:
                yield number, gathered

    def close(self) -> None:
        self._store.close()
