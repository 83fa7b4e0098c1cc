"""The search below a level of few items, on a stack of grids."""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import inlined, pointer, step
from mining.algorithms.runner import Buffer, Tasks, must_pause
from mining.algorithms.utility.goal import Goal, pop, push, report, threshold_of
from mining.algorithms.utility.grid import (
    BOUNDS,
    GRID,
    LARGEST_CELL,
    MOST_LANES,
    UTILITIES,
    finish,
    padded,
    parts_of,
    project,
    promising,
    sum_last_items,
    width_of,
    write_mask,
)
from mining.algorithms.utility.lanes import (
    LANES,
    bit_length,
    spread,
    store,
)
from mining.algorithms.utility.levels import END, Levels, int64
from mining.algorithms.utility.row_table import RowTable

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
    # The rows that hold the item in hand, and the row of the next grid into which each merges.
    chosen: np.ndarray
    targets: np.ndarray


def new_grids(most_rows: int) -> Grids:
    cells = np.empty((most_rows + LANES) * 5 * MOST_LANES, np.int32)
    frames, labels = np.zeros(MOST_LANES + 1, GRID), np.zeros(MOST_LANES, np.int32)
    return Grids(cells, np.zeros(16, np.int64), frames, labels, *np.empty((2, most_rows + 16), np.int32))


@inlined
def is_open(grids: Grids) -> bool:
    return grids.state[DEPTH] > 0


@inlined
def lacks_room(grids: Grids) -> bool:
    return grids.state[CELLS_NEEDED] > len(grids.cells)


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
    """Take over a level whose `rest` still holds own utilities, if it fits in lanes and in the cells."""
    if item_count > MOST_LANES or item_count * row_count > MOST_LANES_PER_ENTRY * (end - start):
        return False
    total = 0
    for position in range(start, end):
        total += levels.rest[position]
    if total > LARGEST_CELL:
        return False
    cells, grid = pointer(grids.cells), grids.frames[0]
    grid.rows, grid.width, grid.kept = row_count, padded(item_count), (1 << item_count) - 1
    masks, held, rows, grid_end = parts_of(grid)
    grids.state[CELLS_NEEDED] = 2 * grid_end
    if lacks_room(grids):
        return False

    for lane in range(item_count):
        grids.labels[lane] = levels.labels[first_slot + lane + 1]
    position = start
    for row in range(row_count):
        own, mask = rows + 2 * grid.width * row, 0
        for lane in range(0, grid.width, LANES):
            store(cells, own + lane, spread(0))
        while levels.items[position] != END:
            cells[own + levels.items[position] - 1] = levels.rest[position]
            mask |= 1 << (levels.items[position] - 1)
            position += 1
        write_mask(cells, masks + 2 * row, mask)
        cells[held + row] = levels.rest[position]
        position += 1
    state = grids.state
    state[DEPTH], state[PREFIX_SIZE], state[ROOM] = 1, goal.required_count + depth, goal.room - depth
    state[TIGHT_ROOM] = min(goal.tight_room, LARGEST_CELL // max(1, total))
    finish(cells, grid, state[ROOM] * (state[ROOM] <= state[TIGHT_ROOM]), threshold_of(goal))
    return True


@step
def search_grids(
    grids: Grids, table: RowTable, prefix: np.ndarray, goal: Goal, tasks: Tasks, buffer: Buffer
) -> None:
    """Go on until the first grid is done, or a pause is due. The prefix is then without that grid's label."""
    cells, chosen, state = pointer(grids.cells), pointer(grids.chosen), grids.state
    depth = state[DEPTH]
    while depth > 0 and not must_pause(tasks, buffer) and not lacks_room(grids):
        grid, size = grids.frames[np.uint64(depth - 1)], state[PREFIX_SIZE] + depth - 1
        if grid.waiting == 0:
            pop(prefix, size - 1, grid.label)
            depth -= 1
            continue
        lane = bit_length(grid.waiting) - 1
        grid.waiting ^= 1 << lane
        threshold, room, label = threshold_of(goal), state[ROOM] - depth, grids.labels[np.uint64(lane)]
        if cells[grid.start + UTILITIES + lane] >= threshold:
            report(goal, buffer, prefix, size, label, int64(cells[grid.start + UTILITIES + lane]))
        followers = grid.kept & ((1 << lane) - 1)
        if followers == 0 or room == 0 or cells[grid.start + BOUNDS + lane] < threshold:
            continue

        masks, _, _, grid_end = parts_of(grid)
        count = 0
        for row in range(grid.rows):
            chosen[count] = row
            count += cells[masks + 2 * row + (lane >> 5)] >> (lane & 31) & 1
        if room > 1 and followers & (followers - 1):
            followers = promising(cells, grid, lane, followers, chosen, count, threshold)
        if followers == 0:
            continue

        child = grids.frames[np.uint64(depth)]
        child.start, child.width, child.kept, child.label = grid_end, width_of(followers), followers, label
        if room > 1 and followers & (followers - 1):
            project(cells, grid, lane, chosen, count, pointer(grids.targets), table, child)
            finish(cells, child, room * (room <= state[TIGHT_ROOM]), threshold)
            # No child is larger than its parent.
            state[CELLS_NEEDED] = 2 * parts_of(child)[3] - child.start
        else:
            sum_last_items(cells, grid, lane, chosen, count, child, threshold)
        if child.waiting:
            push(prefix, size, label)
            depth += 1
    state[DEPTH] = depth
