"""The hash table that finds equal rows while a level is built."""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import inlined, pointer
from mining.algorithms.utility.levels import int64

GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class RowTable(NamedTuple):
    """Open addressing. A key is odd, so that 0 marks a free cell."""

    keys: np.ndarray
    rows: np.ndarray


def new_row_table(most_rows: int) -> RowTable:
    cells = 8 * most_rows + 16
    return RowTable(np.empty(cells, np.uint64), np.zeros(cells, np.uint32))


@inlined
def clear_table(table: RowTable, row_count: int, item_count: int) -> int:
    """Free enough cells for so many rows of so many items. Returns the bits of a cell's number."""
    most_rows, bits, keys = min(row_count, 1 << min(item_count, 32)), 3, pointer(table.keys)
    while 1 << bits < 4 * most_rows:
        bits += 1
    for cell in range(1 << bits):
        keys[cell] = 0
    return bits


@inlined
def first_cell(key: np.uint64, bits: int) -> int:
    return int64(key * GOLDEN_RATIO >> np.uint64(64 - bits))
