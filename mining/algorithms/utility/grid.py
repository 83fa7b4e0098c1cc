"""A level as a grid: its rows spread out, so that eight items are added at once.

An item keeps its lane of the first grid at every depth, and a set of items is a mask of lanes.
A grid lies in an array of 32-bit cells, in this order:

    each lane's bound, then each lane's utility
    the tallies of the group of eight lanes in hand
    each row's utility of the prefix ("held")
    for each 32 lanes, that word of each row's mask
    for each group, the rows' own utilities, then their reach

A lane's reach is the held plus all own up to that lane, or ABSENT where the row lacks the item.
A group's rows lie together, so a pass over a large grid streams through memory and reads no other group.
"""

from typing import NamedTuple

import numpy as np

from mining.algorithms import simd
from mining.algorithms.compiled import Pointer, Record, count_bits, inlined, pointer, prefetch, record, step
from mining.algorithms.simd import LANES, bit_length, load, spread, store
from mining.algorithms.utility.levels import END, Levels, RowTable, clear_table, int64, row_with_key

LARGEST_CELL = 2**31 - 1
ABSENT = -1
# So many rows stay in the cache while a group's lanes are tallied over them.
BLOCK_ROWS = 512
LANE_BITS = (np.uint32(1) << np.arange(32, dtype=np.uint32)).view(np.int32)
# For each byte, the positions of its set bits come first.
SET_BITS = (
    np.argsort(~np.arange(256)[:, None] >> np.arange(LANES) & 1, kind="stable").astype(np.int32).ravel()
)
# `width` is a multiple of LANES. `kept` masks those of the first 64 lanes that are in use.
# `group` is the first lane of the group in hand, and `waiting` masks its lanes that are still to be visited.
GRID = record("start rows width kept group waiting label")


class Scratch(NamedTuple):
    # The words of the mask of lanes that the next grid keeps.
    kept: Pointer
    # The rows that hold the item in hand. Of those that equal an earlier one, the row that each joins.
    chosen: Pointer
    targets: Pointer
    # What each row carries from one group to the next.
    reach: Pointer
    largest: Pointer


@inlined
def padded(count: int) -> int:
    return (count + LANES - 1) & -LANES


@inlined
def bound_at(grid: Record, lane: int) -> int:
    return grid.start + lane


@inlined
def utility_at(grid: Record, lane: int) -> int:
    return grid.start + grid.width + lane


@inlined
def _tallies(grid: Record, place_in_group: int) -> int:
    return grid.start + 2 * (1 + place_in_group) * grid.width


@inlined
def _held(grid: Record) -> int:
    return _tallies(grid, int64(LANES))


@inlined
def _masks(grid: Record, lane: int) -> int:
    """Where the words that have this lane start."""
    return _held(grid) + (1 + (lane >> 5)) * padded(grid.rows)


@inlined
def _own(grid: Record, lane: int) -> int:
    """Where the lane's cell of the first row is. That of each next row is LANES further on."""
    return _masks(grid, grid.width + 31) + 2 * grid.rows * (lane & -LANES) + (lane & (LANES - 1))


@inlined
def _reach(grid: Record, lane: int) -> int:
    return _own(grid, lane) + LANES * grid.rows


@inlined
def end_of(grid: Record) -> int:
    return _own(grid, grid.width)


@inlined
def _in_mask(word: int, group: int) -> Pointer:
    """All ones in those of a group's lanes that the word of a mask holds."""
    bits = load(pointer(LANE_BITS), group & 31)
    return simd.equal(spread(word) & bits, bits)


@inlined
def reaching(sums: Pointer, threshold: int) -> int:
    """The mask of those of eight sums that are at least the threshold."""
    return int64(simd.to_bits(simd.above(sums, spread(np.int32(min(threshold - 1, LARGEST_CELL))))))


@inlined
def fill(cells: Pointer, grid: Record, levels: Levels, position: int, lane_of: Pointer) -> None:
    """Spread out the rows of a level whose `rest` still holds own utilities."""
    held, first, stride = _held(grid), _own(grid, int64(0)), 2 * grid.rows
    for row in range(grid.rows):
        own = first + LANES * row
        for group in range(0, grid.width, LANES):
            store(cells, own + stride * group, spread(ABSENT))
        while levels.items[position] != END:
            lane = lane_of[levels.items[position]]
            cells[own + stride * (lane & -LANES) + (lane & (LANES - 1))] = levels.rest[position]
            position += 1
        cells[held + row] = levels.rest[position]
        position += 1
        mask = 0
        for group in range(0, grid.width, LANES):
            utilities = load(cells, own + stride * group)
            store(cells, own + stride * group, simd.larger(utilities, spread(0)))
            mask = (mask if group & 31 else 0) | (int64(simd.to_bits(utilities)) ^ 0xFF) << (group & 31)
            cells[_masks(grid, group) + row] = mask


@inlined
def choose(cells: Pointer, grid: Record, lane: int, first_row: int, last_row: int, chosen: Pointer) -> int:
    """List the rows that hold the lane, and return how many do."""
    masks, wanted, count = _masks(grid, lane), spread(1 << (lane & 31)), 0
    for row in range(first_row, last_row, LANES):
        holders = int64(simd.to_bits(simd.equal(load(cells, masks + row) & wanted, wanted)))
        store(chosen, count, load(pointer(SET_BITS), LANES * holders) + spread(row))
        count += count_bits(holders & ((1 << min(last_row - row, LANES)) - 1))
    return count


@inlined
def tally(cells: Pointer, grid: Record, lanes: int, chosen: Pointer) -> None:
    """For some lanes of the group in hand, add up the same two bounds on each follower as `levels.tally`."""
    for block in range(0, grid.rows, BLOCK_ROWS):
        left = lanes
        while left:
            place = bit_length(left) - 1
            lane, left = grid.group + place, left ^ 1 << place
            count = choose(cells, grid, lane, block, min(block + BLOCK_ROWS, grid.rows), chosen)
            gains, wholes = _own(grid, lane), _reach(grid, lane)
            for group in range(0, lane, LANES):
                reaches, sums = _reach(grid, group), _tallies(grid, place) + 2 * group
                subtree = load(cells, sums) if block else spread(0)
                local = load(cells, sums + LANES) if block else spread(0)
                for index in range(count):
                    row = LANES * int64(chosen[index])
                    prefetch(cells, reaches + row + LANES * BLOCK_ROWS)
                    reach = load(cells, reaches + row)
                    present = simd.above(reach, spread(ABSENT))
                    subtree += (reach + spread(cells[gains + row])) & present
                    local += spread(cells[wholes + row]) & present
                store(cells, sums, subtree)
                store(cells, sums + LANES, local)


@inlined
def keep_promising(
    cells: Pointer, grid: Record, lane: int, kept: Pointer, child: Record, threshold: int
) -> int:
    """Give the child those of a tallied lane's followers that are worth keeping. Returns how many are."""
    sums, group, can_come_next = _tallies(grid, lane & (LANES - 1)), padded(lane), 0
    while group and not can_come_next:
        group -= LANES
        can_come_next = (
            reaching(load(cells, sums + 2 * group), threshold) & (1 << min(lane - group, LANES)) - 1
        )
    if not can_come_next:
        return 0
    # An item above the last one that can come next can come nowhere.
    stop, count, word, child.width = group + bit_length(can_come_next), 0, 0, group + LANES
    for group in range(0, stop, LANES):
        can_come = (
            reaching(load(cells, sums + 2 * group + LANES), threshold) & (1 << min(stop - group, LANES)) - 1
        )
        word = (word if group & 63 else 0) | can_come << (group & 63)
        kept[group >> 5] = word >> (group & 32)
        count += count_bits(can_come)
        if group < 64:
            child.kept = word
    return count


@inlined
def sum_last_items(
    cells: Pointer, grid: Record, lane: int, chosen: Pointer, count: int, child: Record, threshold: int
) -> bool:
    """A child whose items nothing can follow needs their utilities, and no rows. Says if any is enough."""
    gains, held, enough = _own(grid, lane), _held(grid), 0
    for group in range(0, child.width, LANES):
        own, masks, utilities = _own(grid, group), _masks(grid, group), spread(0)
        for index in range(count):
            row = int64(chosen[index])
            of_prefix = spread(cells[gains + LANES * row] + cells[held + row])
            utilities += (load(cells, own + LANES * row) + of_prefix) & _in_mask(cells[masks + row], group)
        utilities = utilities & _in_mask((1 << min(lane - group, LANES)) - 1, int64(0))
        store(cells, bound_at(child, group), utilities)
        store(cells, utility_at(child, group), utilities)
        enough |= reaching(utilities, threshold)
    child.rows = 0
    return enough != 0


@inlined
def is_single_row(grid: Record) -> bool:
    return grid.rows == 1 and grid.width <= 64


@inlined
def extend_single_row(cells: Pointer, grid: Record, lane: int, child: Record, threshold: int) -> bool:
    """In one row, an item adds the same to every figure, so the child has only those and its held.

    Says if any of its bounds is enough.
    """
    of_prefix, enough = cells[utility_at(grid, lane)], 0
    gain, child.rows = spread(of_prefix - cells[_held(grid)]), 1
    for group in range(0, child.width, LANES):
        is_kept = _in_mask(child.kept >> group, int64(0))
        bounds = (load(cells, bound_at(grid, group)) + gain) & is_kept
        store(cells, bound_at(child, group), bounds)
        store(cells, utility_at(child, group), (load(cells, utility_at(grid, group)) + gain) & is_kept)
        enough |= reaching(bounds, threshold)
    cells[_held(child)] = of_prefix
    return enough != 0


@inlined
def _merge(
    cells: Pointer, grid: Record, count: int, scratch: Scratch, table: RowTable, child: Record
) -> None:
    """Give the child a row for each distinct mask, which starts as `table.starts`. The others stay chosen."""
    chosen, targets, sources, kept = scratch.chosen, scratch.targets, pointer(table.starts), child.kept
    # Rows of more lanes than a key has bits are seldom equal.
    if child.width > 64:
        for index in range(count):
            sources[index] = chosen[index]
        child.rows = count
        return
    low, high = _masks(grid, int64(0)), _masks(grid, int64(32))
    hashing, row_count = clear_table(table, count, bit_length(kept)), int64(0)
    for index in range(count):
        row = int64(chosen[index])
        mask = int64(np.uint32(cells[low + row])) | (int64(cells[high + row]) << 32 if kept >> 32 else 0)
        target = row_with_key(table, hashing, mask & kept, row_count)
        sources[row_count], chosen[index - row_count], targets[index - row_count] = row, row, target
        row_count += target == row_count
    child.rows = row_count


@inlined
def project(
    cells: Pointer, grid: Record, lane: int, count: int, scratch: Scratch, table: RowTable, child: Record
) -> None:
    """Add the chosen rows into the child's, with the lane's item as part of the prefix."""
    _merge(cells, grid, count, scratch, table, child)
    chosen, targets, sources = scratch.chosen, scratch.targets, pointer(table.starts)
    held, new_held, gains = _held(grid), _held(child), _own(grid, lane)
    for group in range(0, child.width, LANES):
        masks, new_masks, kept = _masks(grid, group), _masks(child, group), scratch.kept[group >> 5]
        own, new_own, is_kept = _own(grid, group), _own(child, group), _in_mask(kept, group)
        for target in range(child.rows):
            row = sources[target]
            store(cells, new_own + LANES * target, load(cells, own + LANES * row) & is_kept)
            if group & 31 == 0:
                cells[new_masks + target] = cells[masks + row] & kept
            if group == 0:
                cells[new_held + target] = cells[held + row] + cells[gains + LANES * row]
        for index in range(count - child.rows):
            row, target = int64(chosen[index]), int64(targets[index])
            at = new_own + LANES * target
            store(cells, at, load(cells, at) + (load(cells, own + LANES * row) & is_kept))
            if group == 0:
                cells[new_held + target] += cells[held + row] + cells[gains + LANES * row]


@step
def finish(cells: Pointer, grid: Record, scratch: Scratch, room: int) -> None:
    """Work out each row's reach, and each lane's utility and bound, as `levels.index_level` does."""
    held = _held(grid)
    for group in range(0, grid.width, LANES):
        owns, reaches, masks = _own(grid, group), _reach(grid, group), _masks(grid, group)
        utilities = bounds = spread(0)
        for row in range(grid.rows):
            prefetch(cells, owns + LANES * (row + 64))
            prefetch(cells, reaches + LANES * (row + 64))
            own, of_prefix = load(cells, owns + LANES * row), spread(cells[held + row])
            present = _in_mask(cells[masks + row], group)
            reach = simd.running_sum(own) + (spread(scratch.reach[row]) if group else of_prefix)
            scratch.reach[row] = simd.last(reach)
            store(cells, reaches + LANES * row, reach | simd.equal(present, spread(0)))
            if room:
                largest = simd.larger(simd.largest_before(own), spread(scratch.largest[row] if group else 0))
                scratch.largest[row] = simd.last(simd.larger(largest, own))
                reach = simd.smaller(reach, of_prefix + own + spread(np.int32(room - 1)) * largest)
            utilities += (of_prefix + own) & present
            bounds += reach & present
        store(cells, utility_at(grid, group), utilities)
        store(cells, bound_at(grid, group), bounds)
