"""Puts itemsets in order of utility, and keeps the best of a stream of them."""

from threading import Lock

import numpy as np

from mining.algorithms.compiled import Array, Pointer, copy_16_bytes, inlined, kernel, pointer
from mining.algorithms.control import TooManyPatterns
from mining.algorithms.patterns import Patterns, join_arrays, offsets_of
from mining.algorithms.reading import LARGEST_INTEGER
from mining.algorithms.utility.goal import THRESHOLD, Goal


def ranked(patterns: Patterns) -> Patterns:
    """By falling utility, then by rising size, then by items: the same whatever order they came in."""
    order = np.argsort(-patterns.measures[:, 0])
    _order_ties(patterns.tokens, patterns.offsets, patterns.measures[order, 0], order, np.empty_like(order))
    return take(patterns, order)


def not_among(patterns: Patterns, others: Patterns) -> Patterns:
    if not len(patterns):
        return patterns
    both, is_found = Patterns.join([patterns, others]), np.zeros(len(patterns), np.bool_)
    _find_among(
        both.tokens, both.offsets, len(patterns), np.full(4 << len(patterns).bit_length(), -1), is_found
    )
    return take(patterns, np.flatnonzero(~is_found))


def last_of_top(utilities: np.ndarray, top: int) -> int:
    """The least utility among the top ones, or 1 where there are fewer."""
    return max(1, int(np.partition(utilities, -top)[-top])) if top <= len(utilities) else 1


def take(patterns: Patterns, rows: np.ndarray) -> Patterns:
    """`patterns.take(rows)`, compiled."""
    offsets = offsets_of(patterns.sizes[rows])
    tokens = np.empty(offsets[-1], np.int32)
    _copy_rows(patterns.tokens, patterns.offsets, rows, tokens)
    return Patterns(tokens, offsets, patterns.measures[rows])


def at_least(patterns: Patterns, utility: int) -> Patterns:
    return take(patterns, np.flatnonzero(patterns.measures[:, 0] >= utility))


class Best:
    """A sink for a search whose threshold rises. It drops what falls below, so its memory is bounded."""

    def __init__(self, goal: Goal, limit: int) -> None:
        self._goal, self._limit = goal, limit
        self._batches: list[Patterns] = []
        self._count, self._prune_at = 0, max(1 << 16, min(4 * goal.top, 2 * limit))
        self._lock = Lock()
        self._too_many_at = 0
        # Every itemset with at least this utility is kept.
        self.floor = 1

    def __call__(self, batch: Patterns) -> None:
        batch = batch.copy()
        with self._lock:
            self._batches.append(batch)
            self._count += len(batch)
            if self._count > self._prune_at:
                self._prune()

    def batches(self) -> list[Patterns]:
        if self._prune() <= self._too_many_at:
            raise TooManyPatterns(self._limit)
        return self._batches

    def _prune(self) -> int:
        """Returns the utility of the last of the top."""
        utilities = join_arrays(batch.measures[:, 0] for batch in self._batches)
        last, shared = last_of_top(utilities, self._goal.top), self._goal.shared
        self.floor = max(self.floor, last - int(last * self._goal.reserve), int(shared[THRESHOLD]))
        if np.count_nonzero(utilities >= self.floor) > self._limit:
            # Too many are tied. That is no failure yet, as better ones may push them all out of the top.
            self._too_many_at = last_of_top(utilities, self._limit + 1)
            self.floor = self._too_many_at + 1
            if self.floor > LARGEST_INTEGER:
                raise TooManyPatterns(self._limit)
        shared[THRESHOLD] = self.floor
        self._batches = [kept for batch in self._batches if len(kept := at_least(batch, self.floor))]
        self._count = sum(map(len, self._batches))
        self._prune_at = max(self._prune_at, 2 * self._count)
        return last


class UtilityCounts:
    """A sink for a search whose threshold rises. It keeps only how many itemsets have each utility."""

    def __init__(self, goal: Goal) -> None:
        self._goal, self._lock = goal, Lock()
        self._parts = [np.empty((2, 0), np.int64)]  # Utilities above their counts.
        self._unmerged = 0

    def __call__(self, batch: Patterns) -> None:
        part = np.array(np.unique(batch.measures[:, 0], return_counts=True))
        with self._lock:
            self._parts.append(part)
            self._unmerged += part.shape[1]
            if self._unmerged > max(1 << 20, self._parts[0].shape[1]):
                self.last_of_top()

    def last_of_top(self) -> tuple[int, int]:
        """Its utility, and how many itemsets have as much or more. The others are forgotten."""
        listed, counts = np.concatenate(self._parts, axis=1)
        negated, places = np.unique(-listed, return_inverse=True)
        totals = np.bincount(places, counts).astype(np.int64)
        kept = np.searchsorted(totals.cumsum(), self._goal.top) + 1
        self._parts, self._unmerged = [np.array([-negated[:kept], totals[:kept]])], 0
        patterns = int(totals[:kept].sum())
        if patterns < self._goal.top:
            return 1, patterns
        last, shared = -int(negated[kept - 1]), self._goal.shared
        shared[THRESHOLD] = max(last, shared[THRESHOLD])
        return last, patterns


@kernel
def _copy_rows(tokens: Array, offsets: Array, rows: Array, copied: Array) -> None:
    source, target, end = pointer(tokens), pointer(copied), 0
    for row in rows:
        position, stop = offsets[row], offsets[row + 1]
        # Four at a time overshoots, which is harmless anywhere but at the end of an array.
        if stop + 4 <= len(tokens) and end + stop - position + 4 <= len(copied):
            for offset in range(0, stop - position, 4):
                copy_16_bytes(target, end + offset, source, position + offset)
        else:
            for offset in range(stop - position):
                target[end + offset] = source[position + offset]
        end += stop - position


@kernel
def _order_ties(tokens: Array, offsets: Array, utilities: Array, order: Array, scratch: Array) -> None:
    """Merge-sort each run of equal utilities."""
    token_at, offset_at, rows, merged = pointer(tokens), pointer(offsets), pointer(order), pointer(scratch)
    start = 0
    for end in range(1, len(order) + 1):
        if end < len(order) and utilities[end] == utilities[start]:
            continue
        width = 1
        while width < end - start:
            for first in range(start, end, 2 * width):
                middle, last = min(first + width, end), min(first + 2 * width, end)
                left, right = first, middle
                for position in range(first, last):
                    if right == last or (
                        left < middle and _precedes(token_at, offset_at, rows[left], rows[right])
                    ):
                        merged[position], left = rows[left], left + 1
                    else:
                        merged[position], right = rows[right], right + 1
            for position in range(start, end):
                rows[position] = merged[position]
            width *= 2
        start = end


@inlined
def _precedes(tokens: Pointer, offsets: Pointer, one: int, other: int) -> bool:
    size, other_size = offsets[one + 1] - offsets[one], offsets[other + 1] - offsets[other]
    if size != other_size:
        return size < other_size
    for index in range(size):
        if tokens[offsets[one] + index] != tokens[offsets[other] + index]:
            return tokens[offsets[one] + index] < tokens[offsets[other] + index]
    return True


@kernel
def _find_among(tokens: Array, offsets: Array, first_other: int, table: Array, is_found: Array) -> None:
    """Hash the patterns before `first_other`, then look up each of the rest."""
    token_at, offset_at = pointer(tokens), pointer(offsets)
    for row in range(len(offsets) - 1):
        key = np.uint64(0)
        for position in range(offset_at[row], offset_at[row + 1]):
            key = (key + np.uint64(token_at[position] + 1)) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(32)
        cell = np.int64(key & np.uint64(len(table) - 1))
        while table[cell] >= 0:
            twin = table[cell]
            if _precedes(token_at, offset_at, row, twin) and _precedes(token_at, offset_at, twin, row):
                is_found[twin] = True
            cell = (cell + 1) & (len(table) - 1)
        if row < first_other:
            table[cell] = row
