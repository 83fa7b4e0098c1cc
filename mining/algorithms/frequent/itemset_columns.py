"""One step down the itemset search: the columns of the pattern that is one item longer.

Items are ranked, the commonest first. A level of the search has a list of rows, and for each item
that is still frequent a column of bits over that list. The level below gets its columns in the
cheaper of two ways: by intersecting these (Eclat), or by scanning its own rows afresh, which suits
sparse data and shortens the columns (LCM's occurrence deliver).

Items ranked before the newest one are candidates to extend the pattern. Those ranked after it have
had their turn, and are kept only to tell whether a pattern is closed or maximal.
"""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Pointer, Record, count_bits, inlined, lowest_bit, pointer, record, step
from mining.algorithms.runner import has_room

ALL, CLOSED, MAXIMAL = range(3)
# What support counts: rows, the distinct owners of rows, or the marked rows.
ROWS, OWNERS, MARKED = range(3)
BUILT, PRUNED, NO_ROOM = range(3)
BITS_ARENA, ROWS_ARENA, COLUMNS_ARENA = range(3)
ONE = np.uint64(1)

COLUMN = record("item bits_at row_count support")
# A level's columns run from `first` to `end`; the candidates still to try lie before the cursor.
LEVEL = record(
    "item support row_count first cursor end rows_at rows_end words mask_at bits_end free_end must_scan"
)
PLACE = record("depth size picked is_reporting")


class Database(NamedTuple):
    """A row is a few parts, and a part is a list of items, so that rows can share a dimension's row."""

    parts: np.ndarray
    part_offsets: np.ndarray
    part_items: np.ndarray
    holder_offsets: np.ndarray
    holders: np.ndarray  # of each item: its parts
    user_offsets: np.ndarray
    users: np.ndarray  # of each part: its rows
    relative_offsets: np.ndarray
    relatives: np.ndarray  # of each item: those that may not share a pattern with it
    labels: np.ndarray  # of each row: its owner, or whether it is marked
    tokens: np.ndarray
    counting: int
    kind: int
    min_support: int
    max_size: int
    row_length: int


class Workspace(NamedTuple):
    bits: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    wanted: np.ndarray
    levels: np.ndarray
    place: np.ndarray
    pattern: np.ndarray
    free: np.ndarray  # items in every row of the pattern, which need no branch
    picked: np.ndarray
    blocked: np.ndarray
    counts: np.ndarray
    seen: np.ndarray
    slots: np.ndarray


@inlined
def intersect(bits: Pointer, target: int, one: int, other: int, words: int) -> int:
    count = 0
    for word in range(words):
        both = bits[one + word] & bits[other + word]
        bits[target + word] = both
        count += count_bits(both)
    return count


@inlined
def masked_support(bits: Pointer, column: int, level: Record, counting: int) -> int:
    """The level's mask holds the marked rows, or the last row of each owner.

    For owners, adding ones at all other rows carries any bit of the column up to its owner's last row.
    """
    support, carry = 0, np.uint64(0)
    for word in range(level.words):
        rows, mask = bits[column + word], bits[level.mask_at + word]
        if counting == OWNERS:
            total = (rows & ~mask) + ~mask
            carried = total + carry
            carry = np.uint64((total < ~mask) | (carried < total))
            rows |= carried
        support += count_bits(rows & mask)
    return support


@inlined
def by_intersecting(
    data: Database, work: Workspace, parent: Record, child: Record, chosen: Record, end: int
) -> int:
    """Intersect the chosen column with the parent's other columns, up to `end`."""
    bits, words = pointer(work.bits), parent.words
    for number in range(parent.cursor, end):
        other, word = work.columns[number].bits_at, 0
        while word < words and not bits[chosen.bits_at + word] & ~bits[other + word]:
            word += 1
        if word == words and work.columns[number].item > chosen.item:
            return PRUNED
    if not has_room(work.bits, child.bits_end + (end - parent.first) * words, work.wanted, BITS_ARENA):
        return NO_ROOM
    for number in range(parent.first, end):
        item = work.columns[number].item
        if item == chosen.item:
            if data.kind == CLOSED and child.end == child.first:
                break
            continue
        count = intersect(bits, child.bits_end, chosen.bits_at, work.columns[number].bits_at, words)
        column = work.columns[child.end]
        column.item, column.bits_at, column.row_count = item, child.bits_end, count
        is_frequent = count >= data.min_support
        child.end += is_frequent
        child.bits_end += is_frequent * words
    return BUILT


@step
def by_scanning(
    data: Database, work: Workspace, parent: Record, child: Record, chosen: Record, bound: int
) -> int:
    """List the chosen column's rows, and make new columns for their items that rank before `bound`."""
    child.rows_at, child.rows_end = parent.rows_end, parent.rows_end + chosen.row_count
    child.words = (chosen.row_count + 63) // 64
    if not has_room(work.rows, child.rows_end, work.wanted, ROWS_ARENA):
        return NO_ROOM
    bits, rows, filled = pointer(work.bits), pointer(work.rows), child.rows_at
    for word in range(parent.words):
        left = bits[chosen.bits_at + word]
        while left:
            rows[filled] = rows[parent.rows_at + 64 * word + lowest_bit(left)]
            filled += 1
            left &= left - ONE

    frequent = candidates = 0
    seen, is_covered = _count_items(data, work, child, bound), False
    for position in range(seen):
        item = work.seen[position]
        count, work.counts[item] = work.counts[item], 0
        # Items without a column of their own write their bits to a spare one, which saves a test.
        work.slots[item] = child.bits_end
        if count >= data.min_support and item != chosen.item and not work.blocked[item]:
            is_covered |= item > chosen.item and count == chosen.row_count
            work.seen[frequent] = np.int64(item) << 32 | count
            frequent += 1
            candidates += item < chosen.item
    if is_covered:
        return PRUNED
    # Columns for all the rarer items of sparse data would outweigh the rows themselves.
    child.must_scan = frequent > candidates + 64 * data.row_length
    with_bits = candidates if child.must_scan else frequent
    spare, child.mask_at = child.bits_end, child.bits_end + child.words
    child.bits_end += (with_bits + 2) * child.words
    if not has_room(work.bits, child.bits_end, work.wanted, BITS_ARENA):
        return NO_ROOM
    for word in range(spare, child.bits_end):
        bits[word] = 0
    _sort(pointer(work.seen), frequent)
    for position in range(frequent):
        column = work.columns[child.first + position]
        column.item, column.row_count = work.seen[position] >> 32, work.seen[position] & 0xFFFFFFFF
        column.bits_at = spare + (position + 2) * child.words if position < with_bits else spare
        work.slots[column.item] = column.bits_at
    child.end += frequent
    if with_bits:
        _set_bits(data, work, child, bound)
    if data.counting != ROWS:
        child.support = _set_mask(data, work, child)
    return BUILT if child.support >= data.min_support else PRUNED


@inlined
def _count_items(data: Database, work: Workspace, level: Record, bound: int) -> int:
    """Count the items of the level's rows, and list them in `seen`. Returns how many there are."""
    offsets, items = pointer(data.part_offsets), pointer(data.part_items)
    counts, seen, seen_count = pointer(work.counts), pointer(work.seen), 0
    for position in range(level.rows_at, level.rows_end):
        for side in range(data.parts.shape[1]):
            part = data.parts[work.rows[position], side]
            at, end = offsets[part], offsets[part + 1]
            while at < end and items[at] < bound:
                item = items[at]
                seen[seen_count] = item
                seen_count += counts[item] == 0
                counts[item] += 1
                at += 1
    return seen_count


@inlined
def _set_bits(data: Database, work: Workspace, level: Record, bound: int) -> None:
    offsets, items = pointer(data.part_offsets), pointer(data.part_items)
    bits, slots = pointer(work.bits), pointer(work.slots)
    for position in range(level.row_count):
        word, bit = position >> 6, ONE << np.uint64(position & 63)
        for side in range(data.parts.shape[1]):
            part = data.parts[work.rows[level.rows_at + position], side]
            at, end = offsets[part], offsets[part + 1]
            while at < end and items[at] < bound:
                bits[slots[items[at]] + word] |= bit
                at += 1


@inlined
def _set_mask(data: Database, work: Workspace, level: Record) -> int:
    """Returns the support of all the level's rows together."""
    bits, rows, labels = pointer(work.bits), pointer(work.rows), pointer(data.labels)
    support = 0
    for position in range(level.row_count):
        at = level.rows_at + position
        if data.counting == MARKED:
            counts = labels[rows[at]] != 0
        else:
            counts = at + 1 == level.rows_end or labels[rows[at]] != labels[rows[at + 1]]
        bits[level.mask_at + (position >> 6)] |= np.uint64(counts) << np.uint64(position & 63)
        support += counts
    return support


@inlined
def _sort(values: Pointer, count: int) -> None:
    """Shell's sort: Numba's own sorts allocate."""
    stride = 1
    while 3 * stride < count:
        stride = 3 * stride + 1
    while stride:
        for position in range(stride, count):
            value, hole = values[position], position
            while hole >= stride and values[hole - stride] > value:
                values[hole] = values[hole - stride]
                hole -= stride
            values[hole] = value
        stride //= 3
