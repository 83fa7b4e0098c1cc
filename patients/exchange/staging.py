"""Keeps an import's rows in a temporary file, and reads them back by patient, to bound memory."""

import marshal
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter

from core.errors import UserError
from patients.exchange import limits
from patients.exchange.readers.sheets import Row
from patients.records.read import PATIENTS_PER_QUERY

_CELLS_PER_GROUP = 50_000
# Rows that stand together: their patient's number, the number as written if it differs, the sheet's place,
# the counts of rows and cells, and the rows, which are unpacked last and so are still in the cache.
Run = tuple[str, str | None, int, int, int, bytes]
Group = list[list[Run]]  # By patient.


def scratch_database() -> sqlite3.Connection:
    """A private file, which vanishes with the process."""
    store = sqlite3.connect("")
    store.executescript("PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; PRAGMA cache_size = -32000")
    return store


class StagingStore:
    def __init__(self, survivors: Mapping[str, str]) -> None:
        """Rows are gathered under one number for each patient. `survivors` leads to it from the others."""
        self.row_count = self.cell_count = self.run_count = 0
        self._survivors, self._store = survivors, scratch_database()
        self._store.execute("CREATE TABLE runs (record_number TEXT, written, sheet, count, cells, rows BLOB)")

    def add(self, sheet: int, rows: list[Row], record_number_of: Callable[[Row], str]) -> None:
        runs: list[Run] = []
        for written, own in groupby(rows, record_number_of):
            run, number = list(own), self._survivors.get(written, written)
            other = written if written != number else None
            runs.append((number, other, sheet, len(run), len(run) * len(run[0][1]), marshal.dumps(run, 2)))
        self._store.executemany("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", runs)
        self.row_count += len(rows)
        self.run_count += len(runs)
        self.cell_count += sum(map(itemgetter(4), runs))

    def groups(self) -> Iterator[Group]:
        """Hundreds of patients each. Rows without a number come a few at a time, under a blank one."""
        group: Group = []
        cells = 0
        for runs, size in self._by_patient():
            group.append(runs)
            cells += size
            if len(group) == PATIENTS_PER_QUERY or cells >= _CELLS_PER_GROUP:
                yield group
                group, cells = [], 0
        if group:
            yield group

    def _by_patient(self) -> Iterator[tuple[list[Run], int]]:
        stored = self._store.execute("SELECT * FROM runs ORDER BY record_number, rowid")
        for number, own in groupby(stored, itemgetter(0)):
            runs, rows, cells = [], 0, 0
            for run in own:
                if not number:
                    yield [run], run[4]
                    continue
                runs.append(run)
                rows, cells = rows + run[3], cells + run[4]
                if rows > limits.ROWS_PER_PATIENT:
                    raise UserError(
                        f"A record number has over {limits.ROWS_PER_PATIENT:,} rows. Is it the right column?"
                    )
            if runs:
                yield runs, cells

    def record_numbers(self) -> set[str]:
        return {number for (number,) in self._store.execute("SELECT record_number FROM runs")}

    def close(self) -> None:
        self._store.close()
