"""Turns transactions and a query into the first level, which both strategies start from."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mining.algorithms import simd
from mining.algorithms.compiled import Array, count_bits, kernel, pointer
from mining.algorithms.control import Control
from mining.algorithms.patterns import offsets_of
from mining.algorithms.reading import LARGEST_INTEGER
from mining.algorithms.runner import in_parts
from mining.algorithms.simd import LANES, load, spread, store
from mining.algorithms.utility.levels import (
    END,
    Levels,
    int64,
    new_levels,
    place_entries,
    pointers,
    sum_entries,
)
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.transactions import Transactions

FREE, REQUIRED, EXCLUDED = range(3)
# Rows up to this length are sorted by counting, which is quadratic but has no branches.
SHORT_ROW = 256
# With more room than this, a bound from the largest size is no tighter than the plain one.
USEFUL_ROOM = 16
ENTRIES_PER_PART = 1 << 16
# The transactions' items as dense codes, their utilities, and the rows' offsets.
Rows = tuple[Array, Array, Array]


@dataclass(frozen=True, eq=False)
class Root:
    """The level whose prefix is the required items. Label `t` stands for the item `vocabulary[t]`."""

    level: Levels
    vocabulary: np.ndarray
    required_labels: np.ndarray
    required_utility: int
    # How many items an itemset can take beyond the required ones.
    room: int
    # The most room at which bounds make use of it.
    tight_room: int
    longest_row: int
    # No itemset below this is wanted.
    threshold: int

    @property
    def item_count(self) -> int:
        return len(self.level.labels) - 1

    @property
    def supports(self) -> np.ndarray:
        return np.diff(self.level.ends)

    def largest_child(self, end_marks: int) -> int:
        """The most entries that a level just below this one can have, with so many marks to end each row."""
        followers = np.arange(self.item_count) + end_marks
        return int((self.supports * np.minimum(followers, self.longest_row)).max(initial=0))


def dense_items(items: np.ndarray, control: Control) -> tuple[np.ndarray, np.ndarray]:
    """Ascending item numbers, and each entry's index among them, so that tables by item stay small."""
    largest = int(items.max(initial=-1))
    if largest < 1024 + len(items) // 4:
        return np.arange(largest + 1, dtype=np.int32), items
    if largest < 8 * len(items):
        is_used = np.zeros(largest + 1, np.bool_)
        is_used[items] = True
        return np.flatnonzero(is_used).astype(np.int32), (np.cumsum(is_used, dtype=np.int32) - 1).take(items)
    parts = len(items) >> 20
    in_each = in_parts(lambda first, last: np.unique(items[first:last]), len(items), parts, control)
    numbers = np.unique(np.concatenate(in_each))

    def look_up(first: int, last: int) -> np.ndarray:
        return np.searchsorted(numbers, items[first:last]).astype(np.int32)

    return numbers, np.concatenate(in_parts(look_up, len(items), parts, control))


def build_root(
    transactions: Transactions, query: UtilityQuery, at_least: int, reserve: float, control: Control
) -> Root:
    safe_room = LARGEST_INTEGER // max(1, transactions.total_utility())
    tight_room = min(USEFUL_ROOM, safe_room) if query.max_size else 0
    numbers, codes = dense_items(transactions.items, control)
    rows = codes, transactions.utilities, transactions.offsets
    roles = np.full(len(numbers), FREE, np.int8)
    roles[np.isin(numbers, list(query.required))] = REQUIRED
    roles[np.isin(numbers, list(query.excluded))] = EXCLUDED
    longest_row = int(transactions.sizes.max(initial=0))
    room = max(0, min(int(query.max_size or longest_row), longest_row) - len(query.required))
    parts = _parts(len(codes), len(numbers))

    of_required = np.empty(len(transactions), np.int64)

    def weigh(first: int, last: int) -> np.ndarray:
        sums = np.zeros((len(numbers), 2), np.int64)
        _weigh(rows, first, last, roles, len(query.required), room * (room <= tight_room), of_required, sums)
        return sums

    weighted, alone = np.transpose(sum(in_parts(weigh, len(transactions), parts, control)))
    threshold = at_least
    if query.top and room and query.top <= len(alone):
        last_of_top = int(np.partition(alone, -int(query.top))[-int(query.top)])
        threshold = max(threshold, last_of_top - int(last_of_top * reserve))

    kept = np.flatnonzero((weighted >= threshold) & (room > 0))
    kept = kept[np.argsort(-weighted[kept], kind="stable")]
    renumbered = np.zeros(len(numbers), np.int32)
    renumbered[kept] = np.arange(1, len(kept) + 1)
    level = _arrange(rows, renumbered, of_required, room * (room <= tight_room), control)

    required = np.flatnonzero(roles == REQUIRED)
    in_patterns = np.sort(np.r_[kept, required])
    level.labels[1:] = np.searchsorted(in_patterns, kept)
    return Root(
        level,
        numbers[in_patterns],
        np.searchsorted(in_patterns, required).astype(np.int32),
        int(of_required.sum(where=of_required > 0)),
        room,
        tight_room,
        longest_row,
        threshold,
    )


def _arrange(
    rows: Rows, renumbered: np.ndarray, of_required: np.ndarray, room: int, control: Control
) -> Levels:
    """The rows that hold the required items, each cut to the kept items and sorted."""
    slots = int(renumbered.max(initial=0)) + 1
    parts = _parts(len(rows[0]), slots)
    lengths = np.zeros(len(of_required), np.int64)
    measure_rows = partial(_measure_rows, rows, renumbered, of_required, lengths)
    in_parts(measure_rows, len(lengths), parts, control)
    starts = offsets_of(lengths)
    level = new_levels(int(starts[-1]), slots)

    def fill(first: int, last: int) -> tuple[Levels, int, int]:
        scratch = np.zeros(SHORT_ROW + 16, np.int32), np.empty(SHORT_ROW + 16, np.int64)
        _fill_rows(rows, first, last, renumbered, of_required, starts, level, scratch)
        for row in first + np.flatnonzero(lengths[first:last] > SHORT_ROW):
            entries = slice(starts[row], starts[row + 1])
            order = np.argsort(-level.items[entries])
            level.items[entries] = level.items[entries][order]
            level.rest[entries] = level.rest[entries][order]
        # A part shares the level's entries, and has sums of its own.
        utilities, bounds, ends = np.empty((3, slots), np.int64)
        part = level._replace(utilities=utilities, bounds=bounds, ends=ends)
        _sum(part, starts[first], starts[last], room)
        return part, starts[first], starts[last]

    filled = in_parts(fill, len(lengths), parts, control)
    sums = [(part.utilities, part.bounds, part.ends) for part, _, _ in filled]
    level.utilities[:], level.bounds[:], counts = np.sum(sums, axis=0)
    level.ends[:] = offsets_of(counts)[:-1]
    # Within an item's group, each part places its entries after those of the parts before.
    for part, _, _ in filled:
        part.ends[:], level.ends[:] = level.ends.copy(), level.ends + part.ends
    in_parts(lambda first, last: [_place(*each) for each in filled[first:last]], len(filled), parts, control)
    return level


def _parts(entries: int, slots: int) -> int:
    """Each part of the rows has tables by item, which must stay small beside it."""
    return entries // max(ENTRIES_PER_PART, 8 * slots)


@kernel
def _weigh(
    rows: Rows,
    first: int,
    last: int,
    roles: Array,
    required_count: int,
    room: int,
    of_required: Array,
    sums: Array,
) -> None:
    """Sum each free item's transaction-weighted utility, and its utility with the required items.

    `of_required` gets the required items' utility in each row, or -1 if the row lacks one.
    """
    codes, utilities, offsets = rows
    code_at, utility_at, role_of, sum_at = pointer(codes), pointer(utilities), pointer(roles), pointer(sums)
    for row in range(first, last):
        held = fixed = free = largest = 0
        for position in range(offsets[row], offsets[row + 1]):
            if role_of[code_at[position]] == FREE:
                free += utility_at[position]
                largest = max(largest, utility_at[position])
            elif role_of[code_at[position]] == REQUIRED:
                held += 1
                fixed += utility_at[position]
        of_required[row] = fixed if held == required_count else -1
        if held == required_count:
            whole = fixed + (min(free, room * largest) if room else free)
            for position in range(offsets[row], offsets[row + 1]):
                code = code_at[position]
                if role_of[code] == FREE:
                    sum_at[2 * code] += whole
                    sum_at[2 * code + 1] += fixed + utility_at[position]


@kernel
def _measure_rows(
    rows: Rows, renumbered: Array, of_required: Array, lengths: Array, first: int, last: int
) -> None:
    codes, _, offsets = rows
    code_at, number_of = pointer(codes), pointer(renumbered)
    for row in range(first, last):
        kept = 0
        for position in range(offsets[row], offsets[row + 1]):
            kept += number_of[code_at[position]] != 0
        lengths[row] = kept + 1 if kept and of_required[row] >= 0 else 0


@kernel
def _fill_rows(
    rows: Rows,
    first: int,
    last: int,
    renumbered: Array,
    of_required: Array,
    starts: Array,
    level: Levels,
    scratch: Any,
) -> None:
    """Copy each row's kept items. Short rows come out sorted."""
    codes, utilities, offsets = rows
    row_items, row_utilities = scratch
    code_at, utility_at, number_of = pointer(codes), pointer(utilities), pointer(renumbered)
    item_at, rest_at = pointer(level.items), pointer(level.rest)
    for row in range(first, last):
        start, length = starts[row], starts[row + 1] - starts[row]
        if length == 0:
            continue
        is_short = length <= SHORT_ROW
        to_items, to_utilities = (
            (pointer(row_items), pointer(row_utilities)) if is_short else (item_at, rest_at)
        )
        filled = 0 if is_short else start
        for position in range(offsets[row], offsets[row + 1]):
            to_items[filled], to_utilities[filled] = number_of[code_at[position]], utility_at[position]
            filled += number_of[code_at[position]] != 0
        if is_short:
            store(to_items, filled, spread(END))
            for index in range(filled):
                higher = 0
                for group in range(0, filled, LANES):
                    higher += count_bits(
                        simd.to_bits(simd.above(load(to_items, group), spread(to_items[index])))
                    )
                item_at[start + higher], rest_at[start + higher] = to_items[index], to_utilities[index]
        item_at[start + length - 1], rest_at[start + length - 1] = END, of_required[row]


@kernel
def _sum(part: Levels, start: int, end: int, room: int) -> None:
    sum_entries(pointers(part), start, end, int64(0), len(part.labels) - 1, room)


@kernel
def _place(part: Levels, start: int, end: int) -> None:
    place_entries(pointers(part), start, end, int64(0))
