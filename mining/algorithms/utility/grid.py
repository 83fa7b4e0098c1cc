"""Searches a level of few items as a grid: its rows spread out, so that eight items are added at once.

Item `n` of the first keeps lane `n - 1` at every depth, and a set of items is a mask of lanes.
A grid lies in an array of 32-bit cells, in this order:

    each lane's bound, then each lane's utility
    each row's mask, in two cells
    each row's utility of the prefix ("held")
    for each row, its lanes' own utilities, then their reach: the held plus all own up to that lane
"""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Array, Pointer, Record, count_bits, inlined, pointer, record, step
from mining.algorithms.runner import Buffer, Tasks, must_pause
from mining.algorithms.utility import simd
from mining.algorithms.utility.goal import Goal, pop, push, report, threshold_of
from mining.algorithms.utility.levels import END, Levels, RowTable, clear_table, first_cell, int64
from mining.algorithms.utility.simd import LANES, load, spread, store

MOST_LANES = 56
LARGEST_CELL = 2**31 - 1
BOUNDS, UTILITIES, MASKS = 0, MOST_LANES, 2 * MOST_LANES
LANE_BITS = (np.uint32(1) << np.arange(32, dtype=np.uint32)).view(np.int32)
# `width` is a multiple of LANES. `waiting` is the mask of the lanes still to be visited.
GRID = record("start rows width kept waiting label")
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
def _padded(count: int) -> int:
    return (count + LANES - 1) & -LANES


@inlined
def _parts_of(grid: Record) -> tuple[int, int, int, int]:
    """Where the grid's masks, prefix utilities and rows start, and where it ends."""
    masks, rows = grid.start + MASKS, _padded(grid.rows)
    return masks, masks + 2 * rows, masks + 3 * rows, masks + 3 * rows + 2 * grid.width * grid.rows


@inlined
def _present(cells: Pointer, mask_at: int, first_lane: int) -> Pointer:
    """All ones in those of eight lanes that a stored mask holds."""
    bits = load(pointer(LANE_BITS), first_lane & 31)
    return simd.equal(spread(cells[mask_at + (first_lane >> 5)]) & bits, bits)


@inlined
def _read_mask(cells: Pointer, at: int) -> int:
    return int64(np.uint32(cells[at])) | int64(cells[at + 1]) << 32


@inlined
def _write_mask(cells: Pointer, at: int, mask: int) -> None:
    cells[at], cells[at + 1] = mask, mask >> 32


@inlined
def _width_of(mask: int) -> int:
    return _padded(simd.bit_length(mask))


@inlined
def _reaching(sums: Pointer, first_lane: int, threshold: int) -> int:
    """The mask of the lanes whose sum is at least the threshold."""
    return (
        int64(simd.to_bits(simd.above(sums, spread(np.int32(min(threshold - 1, LARGEST_CELL))))))
        << first_lane
    )


@inlined
def _promising(
    cells: Pointer, grid: Record, lane: int, followers: int, chosen: Pointer, count: int, threshold: int
) -> int:
    """The followers worth keeping, by the same two bounds as `levels.tally`."""
    masks, _, rows, _ = _parts_of(grid)
    width, can_come_next, can_come = grid.width, 0, 0
    for first in range(0, _width_of(followers), LANES):
        subtree = local = spread(0)
        for index in range(count):
            row = int64(chosen[index])
            own, present = rows + 2 * width * row, _present(cells, masks + 2 * row, first)
            subtree += (load(cells, own + width + first) + spread(cells[own + lane])) & present
            local += spread(cells[own + width + lane]) & present
        can_come_next |= _reaching(subtree, first, threshold) & followers
        can_come |= _reaching(local, first, threshold) & followers
    # An item above the last one that can come next can come nowhere.
    return can_come & ((1 << simd.bit_length(can_come_next)) - 1)


@inlined
def _sum_last_items(
    cells: Pointer, grid: Record, lane: int, chosen: Pointer, count: int, child: Record, threshold: int
) -> None:
    """A child whose items nothing can follow needs their utilities, and no rows."""
    masks, held, rows, _ = _parts_of(grid)
    width, waiting = grid.width, 0
    for first in range(0, child.width, LANES):
        utilities = spread(0)
        for index in range(count):
            row = int64(chosen[index])
            own, present = rows + 2 * width * row, _present(cells, masks + 2 * row, first)
            utilities += (load(cells, own + first) + spread(cells[own + lane] + cells[held + row])) & present
        store(cells, child.start + UTILITIES + first, utilities)
        waiting |= _reaching(utilities, first, threshold)
    child.waiting, child.kept = waiting & child.kept, 0


@inlined
def _project(
    cells: Pointer,
    grid: Record,
    lane: int,
    chosen: Pointer,
    count: int,
    targets: Pointer,
    table: RowTable,
    child: Record,
) -> None:
    """Add the chosen rows into the child's, of which there is one for each distinct mask."""
    masks, held, rows, _ = _parts_of(grid)
    keys, row_of, kept, new_masks = pointer(table.keys), pointer(table.rows), child.kept, child.start + MASKS
    table_bits, row_count = clear_table(table, count, count_bits(np.uint64(kept))), 0
    for index in range(count):
        mask = _read_mask(cells, masks + 2 * chosen[index]) & kept
        key = np.uint64(2 * mask + 1)
        cell = first_cell(key, table_bits)
        while (keys[cell] != 0) & (keys[cell] != key):
            cell = (cell + 1) & ((1 << table_bits) - 1)
        is_new = int64(keys[cell] == 0)
        target = (row_count & -is_new) | (row_of[cell] & (is_new - 1))
        keys[cell], row_of[cell], targets[index] = key, target, target
        _write_mask(cells, new_masks + 2 * target, mask)
        row_count += is_new

    child.rows = row_count
    _, new_held, new_rows, _ = _parts_of(child)
    width, new_width = grid.width, child.width
    for row in range(0, row_count, LANES):
        store(cells, new_held + row, spread(0))
    for first in range(0, new_width, LANES):
        for row in range(row_count):
            store(cells, new_rows + 2 * new_width * row + first, spread(0))
        bits = load(pointer(LANE_BITS), 0)
        is_kept = simd.equal(spread(kept >> first & 0xFF) & bits, bits)
        for index in range(count):
            row, target = int64(chosen[index]), int64(targets[index])
            own, new_own = rows + 2 * width * row, new_rows + 2 * new_width * target + first
            store(cells, new_own, load(cells, new_own) + (load(cells, own + first) & is_kept))
            if first == 0:
                cells[new_held + target] += cells[held + row] + cells[own + lane]


@step
def _finish(cells: Pointer, grid: Record, room: int, threshold: int) -> None:
    """Work out each row's reach, and each lane's utility and bound, as `levels.index_level` does."""
    masks, held, rows, _ = _parts_of(grid)
    width, waiting = grid.width, 0
    for first in range(0, width, LANES):
        utilities = bounds = spread(0)
        for row in range(grid.rows):
            at = rows + 2 * width * row + first
            own, of_prefix = load(cells, at), spread(cells[held + row])
            present = _present(cells, masks + 2 * row, first)
            reach = simd.running_sum(own) + (spread(cells[at + width - 1]) if first else of_prefix)
            store(cells, at + width, reach)
            if room:
                largest = simd.largest_before(own)
                for earlier in range(at - first, at, LANES):
                    others = load(cells, earlier)
                    largest = simd.larger(
                        largest, simd.spread_last(simd.larger(others, simd.largest_before(others)))
                    )
                reach = simd.smaller(reach, of_prefix + own + spread(np.int32(room - 1)) * largest)
            utilities += (of_prefix + own) & present
            bounds += reach & present
        store(cells, grid.start + UTILITIES + first, utilities)
        store(cells, grid.start + BOUNDS + first, bounds)
        waiting |= _reaching(bounds, first, threshold)
    grid.waiting = waiting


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
    grid.rows, grid.width, grid.kept = row_count, _padded(item_count), (1 << item_count) - 1
    masks, held, rows, grid_end = _parts_of(grid)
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
        _write_mask(cells, masks + 2 * row, mask)
        cells[held + row] = levels.rest[position]
        position += 1
    state = grids.state
    state[DEPTH], state[PREFIX_SIZE], state[ROOM] = 1, goal.required_count + depth, goal.room - depth
    state[TIGHT_ROOM] = min(goal.tight_room, LARGEST_CELL // max(1, total))
    _finish(cells, grid, state[ROOM] * (state[ROOM] <= state[TIGHT_ROOM]), threshold_of(goal))
    return True


@step
def search_grids(
    grids: Grids, table: RowTable, prefix: Array, goal: Goal, tasks: Tasks, buffer: Buffer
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
        lane = simd.bit_length(grid.waiting) - 1
        grid.waiting ^= 1 << lane
        threshold, room, label = threshold_of(goal), state[ROOM] - depth, grids.labels[np.uint64(lane)]
        if cells[grid.start + UTILITIES + lane] >= threshold:
            report(goal, buffer, prefix, size, label, int64(cells[grid.start + UTILITIES + lane]))
        followers = grid.kept & ((1 << lane) - 1)
        if followers == 0 or room == 0 or cells[grid.start + BOUNDS + lane] < threshold:
            continue

        masks, _, _, grid_end = _parts_of(grid)
        count = 0
        for row in range(grid.rows):
            chosen[count] = row
            count += cells[masks + 2 * row + (lane >> 5)] >> (lane & 31) & 1
        if room > 1 and followers & (followers - 1):
            followers = _promising(cells, grid, lane, followers, chosen, count, threshold)
        if followers == 0:
            continue

        child = grids.frames[np.uint64(depth)]
        child.start, child.width, child.kept, child.label = grid_end, _width_of(followers), followers, label
        if room > 1 and followers & (followers - 1):
            _project(cells, grid, lane, chosen, count, pointer(grids.targets), table, child)
            _finish(cells, child, room * (room <= state[TIGHT_ROOM]), threshold)
            # No child is larger than its parent.
            state[CELLS_NEEDED] = 2 * _parts_of(child)[3] - child.start
        else:
            _sum_last_items(cells, grid, lane, chosen, count, child, threshold)
        if child.waiting:
            push(prefix, size, label)
            depth += 1
    state[DEPTH] = depth
