"""The threshold that a search's threads share and raise, and the reporting of itemsets that reach it."""

from typing import NamedTuple

import numpy as np

from mining.algorithms import simd
from mining.algorithms.compiled import (
    Array,
    Pointer,
    atomic_max,
    atomic_read,
    inlined,
    pointer,
    release,
    step,
    try_to_acquire,
)
from mining.algorithms.runner import Buffer, commit, next_token
from mining.algorithms.simd import LANES, load, spread, store
from mining.algorithms.utility.first_level import Root

# Cells of `Goal.shared`. Every step reads the first, so it has a cache line to itself.
THRESHOLD, LOCK, LOWEST_BUCKET, COUNTED = 0, 16, 17, 18
BUCKETS_PER_OCTAVE = 1024
ABOVE_ALL = 2**31 - 1


class Goal(NamedTuple):
    """Shared by all the threads of a search."""

    shared: np.ndarray
    # How many of the best itemsets are wanted, or 0 for a fixed threshold.
    top: int
    # A histogram of the utilities found so far. Unlike a heap, it costs the same for any `top`.
    counts: np.ndarray
    # The threshold stays this share below the last of the top.
    reserve: float
    required_count: int
    room: int
    tight_room: int


def new_goal(root: Root, top: int, reserve: float) -> Goal:
    shared = np.zeros(2 * LOCK, np.int64)
    shared[THRESHOLD] = root.threshold
    counts = np.zeros(64 * BUCKETS_PER_OCTAVE if top else 0, np.int64)
    return Goal(shared, top, counts, float(reserve), len(root.required_labels), root.room, root.tight_room)


def new_prefix(root: Root) -> np.ndarray:
    """The labels of the itemset in hand, ascending, between a mark below all labels and marks above."""
    return np.r_[-1, root.required_labels, np.full(root.room + 2 * LANES, ABOVE_ALL)].astype(np.int32)


@inlined
def threshold_of(goal: Goal) -> int:
    return atomic_read(goal.shared, THRESHOLD)


@inlined
def report(goal: Goal, buffer: Buffer, prefix: Array, size: int, label: int, utility: int) -> None:
    """Emit the first `size` labels of the prefix with one more."""
    tokens, start = pointer(buffer.tokens), next_token(buffer)
    for position in range(0, size + 1, LANES):
        store(tokens, start + position, _with_label(pointer(prefix), position, label))
    accept(goal, buffer, size + 1, utility)


@inlined
def accept(goal: Goal, buffer: Buffer, size: int, utility: int) -> None:
    """Commit the itemset that has been written to the buffer."""
    commit(buffer, size, utility)
    if goal.top:
        _count(goal, utility)


@inlined
def push(prefix: Array, size: int, label: int) -> None:
    for position in range(size & -LANES, -1, -LANES):
        store(pointer(prefix), position + 1, _with_label(pointer(prefix), position, label))


@inlined
def pop(prefix: Array, size: int, label: int) -> None:
    """Take the label out of a prefix that will then have `size` labels."""
    labels = pointer(prefix)
    for position in range(1, size + 2, LANES):
        these, following = load(labels, position), load(labels, position + 1)
        store(labels, position, simd.larger(these, following & simd.above(these, spread(label - 1))))


@inlined
def _with_label(prefix: Pointer, position: int, label: int) -> Pointer:
    """Eight labels, from a position on, of the prefix as it would be with one more in its place."""
    return simd.larger(load(prefix, position), simd.smaller(load(prefix, position + 1), spread(label)))


@step
def _count(goal: Goal, utility: int) -> None:
    """Count the utility in its bucket, and raise the threshold if the top fill the higher buckets."""
    shared, counts = goal.shared, pointer(goal.counts)
    # A lost count only leaves the threshold a little low, so a thread never waits for the lock.
    if not try_to_acquire(shared, LOCK):
        return
    shift = 0
    while utility >> shift >= 2 * BUCKETS_PER_OCTAVE:
        shift += 1
    bucket, lowest = shift * BUCKETS_PER_OCTAVE + (utility >> shift), shared[LOWEST_BUCKET]
    if bucket >= lowest:
        counts[bucket] += 1
        shared[COUNTED] += 1
        while shared[COUNTED] - counts[lowest] >= goal.top:
            shared[COUNTED] -= counts[lowest]
            lowest += 1
    if lowest > shared[LOWEST_BUCKET]:
        shared[LOWEST_BUCKET] = lowest
        shift = max(0, lowest // BUCKETS_PER_OCTAVE - 1)
        least = (lowest - shift * BUCKETS_PER_OCTAVE) << shift
        atomic_max(shared, THRESHOLD, least - np.int64(least * goal.reserve))
    release(shared, LOCK)
