"""Applies a record's rules to many patients by running them once for each shape of record.

Two records have the same shape if their entries agree in all that a rule looks at, and their days lie in the
same order. A rule that only compares days then picks the same entries from both.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from core.coded_columns import NONE, Coded, combined, last_of_each
from patients.records.entry_table import EntryTable


class Shapes:
    """`records` has a sample of each shape, and `codes` says which is that of each of `patients`."""

    def __init__(self, entries: EntryTable, is_read: np.ndarray, *traits: Coded) -> None:
        """The rule reads these rows, and of them only the variable, the order of days and the `traits`."""
        self._rows = rows = np.flatnonzero(is_read)
        patients, days = entries["patient"].codes[rows], entries["day"].at(rows)
        self._starts = np.flatnonzero(np.diff(patients, prepend=NONE))
        self.patients, sizes = patients[self._starts], np.diff(self._starts, append=len(rows))

        moments = np.unique(patients * np.int64(len(days.values) + 1) + days.ranks(), return_inverse=True)[1]
        earlier_days = moments - np.repeat(np.minimum.reduceat(moments, self._starts), sizes)
        order = Coded.of(np.where(days.is_in(None), NONE, earlier_days))
        kinds = combined(order, *(trait.at(rows) for trait in (entries["variable"], *traits)))
        # Each patient's kinds of entry, taken as one string of bytes.
        ends = pa.py_buffer(np.append(self._starts, len(rows)).astype(np.int64) * kinds.itemsize)
        spelled = pa.Array.from_buffers(pa.large_binary(), len(sizes), [None, ends, pa.py_buffer(kinds)])
        codes = Coded.of(spelled).codes
        samples, self.codes = np.unique(last_of_each(codes)[codes], return_inverse=True)
        is_sample = np.isin(np.arange(len(sizes)), samples)
        self.records = list(entries.records(rows[np.repeat(is_sample, sizes)]))

    def rows_at(self, places: Sequence[Sequence[int]]) -> np.ndarray:
        """Given places among each sample's entries, the rows at those places for one patient after another.

        NONE leads to NONE.
        """
        counts = np.fromiter(map(len, places), int, len(places))
        own = counts[self.codes]
        shifts = (np.cumsum(counts) - counts)[self.codes] - (np.cumsum(own) - own)
        found = np.fromiter(chain(*places), int)[np.arange(own.sum()) + np.repeat(shifts, own)]
        return np.where(found == NONE, NONE, self._rows[np.repeat(self._starts, own) + found])
