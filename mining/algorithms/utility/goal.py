"""What both strategies do with an itemset once they know its utility."""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import (
    atomic_max,
    atomic_read,
    inlined,
    pointer,
    release,
    step,
    try_to_acquire,
)
from mining.algorithms.runner import Buffer, commit, next_token
from mining.algorithms.utility.root import Root

# Cells of `Goal.shared`, a cache line apart.
THRESHOLD, HEAP_LOCK = 0, 16


class Goal(NamedTuple):
    """Shared by all the threads of a search."""

    shared: np.ndarray
    # The best utilities so far, least first; empty unless the top patterns are wanted.
    heap: np.ndarray
    # The threshold stays this share below the least of the heap.
    reserve: float
    required_count: int
    room: int
    tight_room: int


def new_goal(root: Root, top: int, reserve: float) -> Goal:
    shared = np.zeros(2 * HEAP_LOCK, np.int64)
    shared[THRESHOLD] = root.threshold
    return Goal(
        shared, np.zeros(top, np.int64), float(reserve), len(root.required_labels), root.room, root.tight_room
    )


def new_prefix(root: Root) -> np.ndarray:
    """The labels of the itemset in hand, kept in ascending order."""
    return np.r_[root.required_labels, np.zeros(root.room + 16, np.int32)]


@inlined
def threshold_of(goal: Goal) -> int:
    return atomic_read(goal.shared, THRESHOLD)


@inlined
def report(goal: Goal, buffer: Buffer, prefix: np.ndarray, size: int, label: int, utility: int) -> None:
    """Emit the first `size` labels of the prefix with one more."""
    labels, tokens, start = pointer(prefix), pointer(buffer.tokens), next_token(buffer)
    lower = 0
    for position in range(size):
        is_lower = labels[position] < label
        tokens[start + position + 1 - is_lower] = labels[position]
        lower += is_lower
    tokens[start + lower] = label
    commit(buffer, size + 1, utility)
    if len(goal.heap) and utility > goal.heap[0]:
        _offer(goal.shared, goal.heap, goal.reserve, utility)


@inlined
def push(prefix: np.ndarray, size: int, label: int) -> None:
    labels = pointer(prefix)
    while size > 0 and labels[size - 1] > label:
        labels[size] = labels[size - 1]
        size -= 1
    labels[size] = label


@inlined
def pop(prefix: np.ndarray, size: int, label: int) -> None:
    """Take the label out of a prefix that will then have `size` labels."""
    labels = pointer(prefix)
    for position in range(size):
        labels[position] = labels[position + (labels[position] >= label)]


@step
def _offer(shared: np.ndarray, heap: np.ndarray, reserve: float, utility: int) -> None:
    # A lost offer only leaves the threshold a little low, so a thread never waits for the lock.
    if not try_to_acquire(shared, HEAP_LOCK):
        return
    best = pointer(heap)
    if utility > best[0]:
        parent = 0
        while 2 * parent + 1 < len(heap):
            child = 2 * parent + 1
            if child + 1 < len(heap) and best[child + 1] < best[child]:
                child += 1
            if best[child] >= utility:
                break
            best[parent], parent = best[child], child
        best[parent] = utility
        atomic_max(shared, THRESHOLD, best[0] - np.int64(best[0] * reserve))
    release(shared, HEAP_LOCK)
