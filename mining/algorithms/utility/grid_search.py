"""Searches a branch whose rows are full enough, on a stack of grids."""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Array, Record, inlined, pointer, step
from mining.algorithms.runner import Buffer, Tasks, must_pause
from mining.algorithms.simd import LANES, bit_length, load
from mining.algorithms.utility.goal import Goal, pop, push, report, threshold_of
from mining.algorithms.utility.grid import (
    GRID,
    LARGEST_CELL,
    Scratch,
    bound_at,
    choose,
    end_of,
    extend_single_row,
    fill,
    finish,
    is_single_row,
    keep_promising,
    padded,
    project,
    reaching,
    sum_last_items,
    tally,
    utility_at,
)
from mining.algorithms.utility.levels import Levels, RowTable, int64

MOST_LANES = 256
# A grid costs the same for an absent item as for a present one, so rows must not be too bare.
MOST_LANES_PER_ENTRY = 12
# Cells of `Grids.state`. PREFIX_SIZE, ROOM and TIGHT_ROOM are those of the first grid.
DEPTH, CELLS_NEEDED, PREFIX_SIZE, ROOM, TIGHT_ROOM = range(5)


class Grids(NamedTuple):
    """One thread's stack of grids."""

    cells: np.ndarray
    state: np.ndarray
    frames: np.ndarray
    labels: np.ndarray
    scratch: np.ndarray


def new_grids(most_rows: int) -> Grids:
    # Memory costs nothing until it is used. Most searches then never pause for more.
    cells = np.empty((most_rows + 8 * LANES) * MOST_LANES, np.int32)
    frames, labels = np.zeros(MOST_LANES + 1, GRID), np.zeros(MOST_LANES, np.int32)
    scratch = np.empty((len(Scratch._fields), max(most_rows, MOST_LANES) + 2 * LANES), np.int32)
    return Grids(cells, np.zeros(16, np.int64), frames, labels, scratch)


@inlined
def _scratch(grids: Grids) -> Scratch:
    rows = grids.scratch
    return Scratch(pointer(rows[0]), pointer(rows[1]), pointer(rows[2]), pointer(rows[3]), pointer(rows[4]))


@inlined
def is_open(grids: Grids) -> bool:
    return grids.state[DEPTH] > 0


@inlined
def lacks_room(grids: Grids) -> bool:
    return grids.state[CELLS_NEEDED] > len(grids.cells)


@inlined
def _lanes_below(lane: int) -> int:
    """Among the first 64."""
    return (1 << lane) - 1 if lane < 64 else -1


@step
def open_grid(
    grids: Grids,
    levels: Levels,
    start: int,
    end: int,
    first_slot: int,
    item_count: int,
    row_count: int,
    goal: Goal,
    depth: int,
) -> bool:
    """Take over a level, if it fits in lanes and in the cells.

    Its `rest` still holds own utilities, and its `bounds` the items' local utilities.
    """
    if item_count > MOST_LANES or item_count * row_count > MOST_LANES_PER_ENTRY * (end - start):
        return False
    total = 0
    for position in range(start, end):
        total += levels.rest[position]
    if total > LARGEST_CELL:
        return False
    cells, grid, state = pointer(grids.cells), grids.frames[0], grids.state
    # No row's eight lanes then straddle two cache lines.
    grid.start = -(int64(grids.cells.ctypes.data) >> 2) & (LANES - 1)
    grid.rows, grid.width, grid.kept = row_count, padded(item_count), _lanes_below(item_count)
    grid.group, grid.waiting, state[CELLS_NEEDED] = grid.width, 0, 2 * end_of(grid)
    if lacks_room(grids):
        return False

    # Ordered afresh for this prefix, the items that will soon be dropped come last, and grids narrow sooner.
    lane_of, weights = _scratch(grids).chosen, levels.bounds
    for item in range(1, item_count + 1):
        lane, weight = 0, weights[first_slot + item]
        for other in range(1, item_count + 1):
            lane += weights[first_slot + other] > weight - (other < item)
        lane_of[item], grids.labels[lane] = lane, levels.labels[first_slot + item]
    fill(cells, grid, levels, start, lane_of)
    state[DEPTH], state[PREFIX_SIZE], state[ROOM] = 1, goal.required_count + depth, goal.room - depth
    state[TIGHT_ROOM] = min(goal.tight_room, LARGEST_CELL // max(1, total))
    finish(cells, grid, _scratch(grids), state[ROOM] * (state[ROOM] <= state[TIGHT_ROOM]))
    return True


@inlined
def _to_tally(grid: Record, room: int) -> int:
    """The group's lanes that have a choice of followers, and room for more than one."""
    if room <= 1 or grid.rows == 0 or is_single_row(grid):
        return 0
    from_second = grid.kept & (grid.kept - 1)
    return (from_second & (from_second - 1)) >> grid.group & 0xFF if grid.group < 64 else 0xFF


@step
def search_grids(
    grids: Grids, table: RowTable, prefix: Array, goal: Goal, tasks: Tasks, buffer: Buffer
) -> None:
    """Go on until the first grid is done, or a pause is due. The prefix is then without that grid's label."""
    cells, scratch, state = pointer(grids.cells), _scratch(grids), grids.state
    depth = state[DEPTH]
    while depth > 0 and not must_pause(tasks, buffer) and not lacks_room(grids):
        grid, child = grids.frames[np.uint64(depth - 1)], grids.frames[np.uint64(depth)]
        size, room, threshold = state[PREFIX_SIZE] + depth - 1, state[ROOM] - depth, threshold_of(goal)
        is_new = grid.waiting == 0
        while grid.group and not grid.waiting:
            grid.group -= LANES
            grid.waiting = reaching(load(cells, bound_at(grid, grid.group)), threshold)
        if grid.waiting == 0:
            pop(prefix, size - 1, grid.label)
            depth -= 1
            continue

        tallied = _to_tally(grid, room)
        if is_new and grid.waiting & tallied:
            tally(cells, grid, grid.waiting & tallied, scratch.chosen)
        place = bit_length(grid.waiting) - 1
        grid.waiting ^= 1 << place
        lane = grid.group + place
        label, utility = grids.labels[np.uint64(lane)], int64(cells[utility_at(grid, lane)])
        if utility >= threshold:
            report(goal, buffer, prefix, size, label, utility)
        if grid.rows == 0 or room == 0 or cells[bound_at(grid, lane)] < threshold:
            continue
        if tallied >> place & 1:
            followers = keep_promising(cells, grid, lane, scratch.kept, child, threshold)
        else:
            child.kept = grid.kept & _lanes_below(lane)
            child.width = padded(bit_length(child.kept) if lane < 64 else lane)
            followers = min(child.width, 1)
        if followers == 0:
            continue

        child.start, child.group, child.waiting, child.label = end_of(grid), child.width, 0, label
        if is_single_row(grid):
            goes_on = extend_single_row(cells, grid, lane, child, threshold)
        else:
            count = choose(cells, grid, lane, int64(0), grid.rows, scratch.chosen)
            if followers > 1:
                project(cells, grid, lane, count, scratch, table, child)
                finish(cells, child, scratch, room * (room <= state[TIGHT_ROOM]))
            goes_on = followers > 1 or sum_last_items(
                cells, grid, lane, scratch.chosen, count, child, threshold
            )
        if goes_on:
            # No child is larger than its parent.
            state[CELLS_NEEDED] = 2 * end_of(child) - child.start
            push(prefix, size, label)
            depth += 1
    state[DEPTH] = depth
