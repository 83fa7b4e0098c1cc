"""A level is the database as one prefix sees it: the rows that hold it, cut to the items that may follow.

Its items are numbered from 1, by falling transaction-weighted utility, and an itemset grows only by
lower numbers. A row lists its items from the highest number down, so all that can follow an item lies
behind it, up to the END mark.
"""

from typing import Any, NamedTuple

import numpy as np

from mining.algorithms.compiled import Pointer, inlined, pointer, prefetch, step
from mining.algorithms.simd import bit_length

# NumPy's cast, which in compiled code gives a plain integer.
int64: Any = np.int64

END = 0
FREE = 2**32 - 1
# Equal rows are looked for among so many at a time. Beyond the cache, finding them costs more than it saves.
REMEMBERED_ROWS = 1 << 13
TABLE_BITS = 15
# How many rows ahead to ask for memory.
LOOKAHEAD = 12
SAMPLED_ROWS = 8
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Levels(NamedTuple):
    """Levels laid end to end. The first three arrays have a cell for each entry of each row.

    The others have a slot for each item, at the level's first slot plus the item's number.
    """

    items: Pointer
    # The utility of the prefix in this row, plus that of the entries from this one on.
    rest: Pointer
    # The entries' positions, grouped by item.
    places: Pointer
    # The token that stands for the item in a pattern.
    labels: Pointer
    # The utility of the prefix with this item.
    utilities: Pointer
    # No itemset that starts with the prefix and this item has more utility.
    bounds: Pointer
    # Where the item's group ends in `places`.
    ends: Pointer


def new_levels(entries: int, slots: int) -> Levels:
    if entries >= 2**32:
        raise MemoryError
    # `places` is zeroed, and a little longer, so that looking ahead reads no stray values.
    places = np.zeros(entries + LOOKAHEAD, np.uint32)
    items, rest, labels = np.empty(entries, np.int32), np.empty(entries, np.int64), np.empty(slots, np.int32)
    return Levels(items, rest, places, labels, *np.empty((3, slots), np.int64))


@inlined
def pointers(levels: Levels) -> Levels:
    return Levels(
        pointer(levels.items),
        pointer(levels.rest),
        pointer(levels.places),
        pointer(levels.labels),
        pointer(levels.utilities),
        pointer(levels.bounds),
        pointer(levels.ends),
    )


@step
def index_level(levels: Levels, start: int, end: int, first_slot: int, item_count: int, room: int) -> None:
    """Finish a level whose `rest` still holds each entry's own utility, and the prefix's at each END.

    With `room` above 0, an itemset can take only so many more items, which tightens the bounds.
    """
    sum_entries(levels, start, end, first_slot, item_count, room)
    ends, filled = levels.ends, start
    for slot in range(first_slot, first_slot + item_count + 1):
        ends[slot], filled = filled, filled + ends[slot]
    place_entries(levels, start, end, first_slot)


@inlined
def sum_entries(levels: Levels, start: int, end: int, first_slot: int, item_count: int, room: int) -> None:
    """Turn own utilities into `rest`, and find each item's utility, its bound and, in `ends`, its rows."""
    items, rest, _, _, utilities, bounds, ends = levels
    for slot in range(first_slot, first_slot + item_count + 1):
        utilities[slot] = bounds[slot] = ends[slot] = 0
    of_prefix = running = largest = 0
    for position in range(end - 1, start - 1, -1):
        own, slot = rest[position], first_slot + items[position]
        # All ones inside a row and zero at its end: a branch here would be mispredicted once a row.
        inside = -int64(items[position] != END)
        of_prefix = (of_prefix & inside) | (own & ~inside)
        running = (running & inside) + own
        rest[position] = running
        utilities[slot] += of_prefix + own
        ends[slot] += 1
        if room:
            bounds[slot] += min(running, of_prefix + own + (room - 1) * largest)
            largest = max(largest, own) & inside
        else:
            bounds[slot] += running


@inlined
def place_entries(levels: Levels, start: int, end: int, first_slot: int) -> None:
    """Group the entries by item. `ends` first holds where each group starts."""
    items, places, ends = levels.items, levels.places, levels.ends
    for position in range(start, end):
        slot = first_slot + items[position]
        places[ends[slot]] = position
        ends[slot] += 1


@inlined
def usual_length(levels: Levels, slot: int) -> int:
    """A guess at how many entries follow the slot's item in a row, from a few of its rows."""
    first, last, entries = levels.ends[slot - 1], levels.ends[slot], 0
    for place in range(first, first + SAMPLED_ROWS * (last - first > 8 * SAMPLED_ROWS)):
        position = int64(levels.places[place])
        while levels.items[position] != END:
            position, entries = position + 1, entries + 1
    return 3 * entries // (2 * SAMPLED_ROWS)


@inlined
def look_ahead(levels: Levels, place: int, length: int) -> None:
    """Ask for a later row of about this length. Each cache line that is left out would be waited for."""
    position = int64(levels.places[place + LOOKAHEAD])
    for offset in range(0, length + 8, 8):
        prefetch(levels.items, position + offset)
        prefetch(levels.rest, position + offset)


@inlined
def tally(levels: Levels, slot: int, is_last: bool, tallies: Pointer) -> int:
    """For each item that follows the slot's item, add up two bounds. Returns the entries read.

    `tallies[2 * item]` bounds the itemsets that take it next (subtree utility), and the cell after it
    those that take it at all (local utility): Zida et al. 2015. For a last item, both are exact.
    """
    items, rest = levels.items, levels.rest
    entries, length = 0, usual_length(levels, slot)
    for place in range(levels.ends[slot - 1], levels.ends[slot]):
        look_ahead(levels, place, length)
        first = int64(levels.places[place])
        whole, position = rest[first], first + 1
        gain = whole - rest[position]
        if is_last:
            while items[position] != END:
                position += 1
            gain += rest[position]
            for entry in range(first + 1, position):
                utility = gain + rest[entry] - rest[entry + 1]
                tallies[2 * items[entry]] += utility
                tallies[2 * items[entry] + 1] += utility
        while items[position] != END:
            item = items[position]
            tallies[2 * item] += gain + rest[position]
            tallies[2 * item + 1] += whole
            position += 1
        entries += position - first
    return entries


class RowTable(NamedTuple):
    """The hash table that finds equal rows while a level is built."""

    # Each row's key; for each cell the number of a row, or FREE; and where each row's entries start.
    keys: np.ndarray
    rows: np.ndarray
    starts: np.ndarray


def new_row_table(most_rows: int) -> RowTable:
    keys, starts = np.empty((2, most_rows + 1), np.int64)
    return RowTable(keys, np.empty(1 << TABLE_BITS, np.uint32), starts)


@inlined
def clear_table(table: RowTable, row_count: int, key_bits: int) -> tuple[int, np.uint64]:
    """Free enough cells for so many rows. Returns the bits of a cell's number, and the hash's factor."""
    bits = max(3, min(key_bits, bit_length(4 * row_count), TABLE_BITS))
    _free_cells(table, bits)
    # Keys that are short enough have a cell each.
    return bits, np.uint64(1 << (64 - bits)) if key_bits <= bits else GOLDEN_RATIO


@inlined
def _free_cells(table: RowTable, bits: int) -> None:
    rows = pointer(table.rows)
    for cell in range(1 << bits):
        rows[cell] = FREE


@inlined
def row_with_key(table: RowTable, hashing: tuple[int, np.uint64], key: int, new_row: int) -> int:
    """A remembered row with this key, or else `new_row`, which is one more than the last."""
    keys, rows = pointer(table.keys), pointer(table.rows)
    bits, factor = hashing
    cell, keys[new_row] = int64(np.uint64(key) * factor >> np.uint64(64 - bits)), key
    # A free cell leads to the new row itself, which leaves one branch, and that easy to predict.
    while True:
        row = min(int64(rows[cell]), new_row)
        if keys[row] == key:
            break
        cell = (cell + 1) & ((1 << bits) - 1)
    rows[cell] = row
    if (~new_row & (REMEMBERED_ROWS - 1)) | (new_row - row) == 0:
        _free_cells(table, bits)
    return row
