"""The end of a branch: with few rows and few items left, adding up every subset beats searching on."""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import count_bits, inlined, pointer, step
from mining.algorithms.runner import Buffer, is_full, next_token
from mining.algorithms.utility.goal import Goal, accept, threshold_of
from mining.algorithms.utility.levels import END, Levels

FEWEST_ITEMS, MOST_ITEMS = 3, 9
MOST_ROWS = 12
# Cells of `Subsets.state`. Subsets count down, so none is waiting when NEXT is 0.
NEXT, MEMBER_COUNT, ROOM = range(3)


class Subsets(NamedTuple):
    """A subset of a level's items is a mask, in which item 1 is the lowest bit."""

    state: np.ndarray
    utilities: np.ndarray
    # The subsets of one row, and their utilities in it.
    row_masks: np.ndarray
    row_utilities: np.ndarray
    # The labels of the prefix and the level's items, ascending, each with its bit (0 for the prefix).
    members: np.ndarray
    bits: np.ndarray


def new_subsets(longest: int) -> Subsets:
    return Subsets(
        np.zeros(16, np.int64),
        *np.zeros((3, 1 << MOST_ITEMS), np.int64),
        *np.zeros((2, longest + MOST_ITEMS + 16), np.int32),
    )


@inlined
def is_small(row_count: int, item_count: int) -> bool:
    return row_count <= MOST_ROWS and FEWEST_ITEMS <= item_count <= MOST_ITEMS


@inlined
def are_waiting(subsets: Subsets) -> bool:
    return subsets.state[NEXT] > 0


@step
def add_up(subsets: Subsets, levels: Levels, start: int, end: int) -> None:
    """Sum the utility of every subset, over rows whose `rest` holds each entry's own utility."""
    totals, masks, sums = (
        pointer(subsets.utilities),
        pointer(subsets.row_masks),
        pointer(subsets.row_utilities),
    )
    count = 1
    for position in range(end - 1, start - 1, -1):
        own = levels.rest[position]
        if levels.items[position] == END:
            count, sums[0] = 1, own
            continue
        bit = 1 << (levels.items[position] - 1)
        for index in range(count):
            mask, utility = masks[index] | bit, sums[index] + own
            masks[count + index], sums[count + index] = mask, utility
            totals[mask] += utility
        count *= 2


@step
def line_up(
    subsets: Subsets,
    prefix: np.ndarray,
    size: int,
    levels: Levels,
    first_slot: int,
    item_count: int,
    room: int,
) -> None:
    """Get ready to report the subsets of at most `room` items, each together with the prefix."""
    members, bits = pointer(subsets.members), pointer(subsets.bits)
    for position in range(size):
        members[position], bits[position] = prefix[position], 0
    for index in range(item_count):
        position, label = size + index, levels.labels[first_slot + index + 1]
        while position > 0 and members[position - 1] > label:
            members[position], bits[position] = members[position - 1], bits[position - 1]
            position -= 1
        members[position], bits[position] = label, 1 << index
    subsets.state[NEXT] = (1 << item_count) - 1
    subsets.state[MEMBER_COUNT], subsets.state[ROOM] = size + item_count, room


@inlined
def report_waiting(subsets: Subsets, goal: Goal, buffer: Buffer) -> None:
    """Report subsets, and clear their utilities, until none is left or the buffer is full."""
    totals, members, bits = pointer(subsets.utilities), pointer(subsets.members), pointer(subsets.bits)
    mask, member_count, room = subsets.state[NEXT], subsets.state[MEMBER_COUNT], subsets.state[ROOM]
    tokens, threshold = pointer(buffer.tokens), threshold_of(goal)
    while mask > 0:
        if totals[mask] >= threshold and count_bits(np.uint64(mask)) <= room:
            if is_full(buffer):
                break
            start = end = next_token(buffer)
            for position in range(member_count):
                tokens[end] = members[position]
                end += bits[position] & ~mask == 0
            accept(goal, buffer, end - start, totals[mask])
        totals[mask] = 0
        mask -= 1
    subsets.state[NEXT] = mask
