"""A grid is a level of few items, with its rows spread out so that eight items are added at once.

Item `n` of the first keeps lane `n - 1` at every depth, and a set of items is a mask of lanes.
A grid lies in an array of 32-bit cells, in this order:

    each lane's bound, then each lane's utility
    each row's mask, in two cells
    each row's utility of the prefix ("held")
    for each row, its lanes' own utilities, then their reach: the held plus all own up to that lane
"""

import numpy as np

from mining.algorithms.compiled import Pointer, count_bits, inlined, pointer, step
from mining.algorithms.records import record
from mining.algorithms.utility.lanes import (
    LANES,
    above,
    bit_length,
    equal,
    larger,
    largest_before,
    load,
    running_sum,
    smaller,
    spread,
    spread_last,
    store,
    to_bits,
)
from mining.algorithms.utility.levels import int64
from mining.algorithms.utility.row_table import RowTable, clear_table, first_cell

MOST_LANES = 56
LARGEST_CELL = 2**31 - 1
BOUNDS, UTILITIES, MASKS = 0, MOST_LANES, 2 * MOST_LANES
LANE_BITS = (np.uint32(1) << np.arange(32, dtype=np.uint32)).view(np.int32)
# `width` is a multiple of LANES. `waiting` is the mask of the lanes still to be visited.
GRID = record("start rows width kept waiting label")


@inlined
def padded(count: int) -> int:
    return (count + LANES - 1) & -LANES


@inlined
def parts_of(grid: Pointer) -> tuple[int, int, int, int]:
    """Where the grid's masks, prefix utilities and rows start, and where it ends."""
    masks, rows = grid.start + MASKS, padded(grid.rows)
    return masks, masks + 2 * rows, masks + 3 * rows, masks + 3 * rows + 2 * grid.width * grid.rows


@inlined
def _present(cells: Pointer, mask_at: int, first_lane: int) -> Pointer:
    """All ones in those of eight lanes that a stored mask holds."""
    bits = load(pointer(LANE_BITS), first_lane & 31)
    return equal(spread(cells[mask_at + (first_lane >> 5)]) & bits, bits)


@inlined
def _read_mask(cells: Pointer, at: int) -> int:
    return int64(np.uint32(cells[at])) | int64(cells[at + 1]) << 32


@inlined
def write_mask(cells: Pointer, at: int, mask: int) -> None:
    cells[at], cells[at + 1] = mask, mask >> 32


@inlined
def width_of(mask: int) -> int:
    return padded(bit_length(mask))


@inlined
def _reaching(sums: Pointer, first_lane: int, threshold: int) -> int:
    """The mask of the lanes whose sum is at least the threshold."""
    return int64(to_bits(above(sums, spread(np.int32(min(threshold - 1, LARGEST_CELL)))))) << first_lane


@inlined
def promising(
    cells: Pointer, grid: Pointer, lane: int, followers: int, chosen: Pointer, count: int, threshold: int
) -> int:
    """The followers worth keeping, by the same two bounds as `levels.tally`."""
    masks, _, rows, _ = parts_of(grid)
    width, can_come_next, can_come = grid.width, 0, 0
    for first in range(0, width_of(followers), LANES):
        subtree = local = spread(0)
        for index in range(count):
            row = int64(chosen[index])
            own, present = rows + 2 * width * row, _present(cells, masks + 2 * row, first)
            subtree += (load(cells, own + width + first) + spread(cells[own + lane])) & present
            local += spread(cells[own + width + lane]) & present
        can_come_next |= _reaching(subtree, first, threshold) & followers
        can_come |= _reaching(local, first, threshold) & followers
    # An item above the last one that can come next can come nowhere.
    return can_come & ((1 << bit_length(can_come_next)) - 1)


@inlined
def sum_last_items(
    cells: Pointer, grid: Pointer, lane: int, chosen: Pointer, count: int, child: Pointer, threshold: int
) -> None:
    """A child whose items nothing can follow needs their utilities, and no rows."""
    masks, held, rows, _ = parts_of(grid)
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
def project(
    cells: Pointer,
    grid: Pointer,
    lane: int,
    chosen: Pointer,
    count: int,
    targets: Pointer,
    table: RowTable,
    child: Pointer,
) -> None:
    """Add the chosen rows into the child's, of which there is one for each distinct mask."""
    masks, held, rows, _ = parts_of(grid)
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
        write_mask(cells, new_masks + 2 * target, mask)
        row_count += is_new

    child.rows = row_count
    _, new_held, new_rows, _ = parts_of(child)
    width, new_width = grid.width, child.width
    for row in range(0, row_count, LANES):
        store(cells, new_held + row, spread(0))
    for first in range(0, new_width, LANES):
        for row in range(row_count):
            store(cells, new_rows + 2 * new_width * row + first, spread(0))
        bits = load(pointer(LANE_BITS), 0)
        is_kept = equal(spread(kept >> first & 0xFF) & bits, bits)
        for index in range(count):
            row, target = int64(chosen[index]), int64(targets[index])
            own, new_own = rows + 2 * width * row, new_rows + 2 * new_width * target + first
            store(cells, new_own, load(cells, new_own) + (load(cells, own + first) & is_kept))
            if first == 0:
                cells[new_held + target] += cells[held + row] + cells[own + lane]


@step
def finish(cells: Pointer, grid: Pointer, room: int, threshold: int) -> None:
    """Work out each row's reach, and each lane's utility and bound, as `levels.index_level` does."""
    masks, held, rows, _ = parts_of(grid)
    width, waiting = grid.width, 0
    for first in range(0, width, LANES):
        utilities = bounds = spread(0)
        for row in range(grid.rows):
            at = rows + 2 * width * row + first
            own, of_prefix, present = (
                load(cells, at),
                spread(cells[held + row]),
                _present(cells, masks + 2 * row, first),
            )
            reach = running_sum(own) + (spread(cells[at + width - 1]) if first else of_prefix)
            store(cells, at + width, reach)
            if room:
                largest = largest_before(own)
                for earlier in range(at - first, at, LANES):
                    others = load(cells, earlier)
                    largest = larger(largest, spread_last(larger(others, largest_before(others))))
                reach = smaller(reach, of_prefix + own + spread(np.int32(room - 1)) * largest)
            utilities += (of_prefix + own) & present
            bounds += reach & present
        store(cells, grid.start + UTILITIES + first, utilities)
        store(cells, grid.start + BOUNDS + first, bounds)
        waiting |= _reaching(bounds, first, threshold)
    grid.waiting = waiting
