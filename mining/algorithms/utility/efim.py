"""The default high-utility search: project the database on each prefix, and merge the rows that become equal.

After EFIM (Zida et al. 2015), with the items renumbered and the bounds tightened at every level.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Array, Pointer, inlined, kernel, lowest_bit, pointer, record, step
from mining.algorithms.runner import NO_TASK, Buffer, Resume, Tasks, claim, must_pause, with_room
from mining.algorithms.utility.first_level import Root
from mining.algorithms.utility.goal import Goal, new_prefix, pop, push, report, threshold_of
from mining.algorithms.utility.grid_search import (
    CELLS_NEEDED,
    Grids,
    is_open,
    lacks_room,
    new_grids,
    open_grid,
    search_grids,
)
from mining.algorithms.utility.levels import (
    END,
    Levels,
    RowTable,
    clear_table,
    index_level,
    int64,
    look_ahead,
    new_levels,
    new_row_table,
    pointers,
    row_with_key,
    tally,
    usual_length,
)

# A level on the stack. Its items are visited from the last, which leads to the longest itemsets, so that
# a search for the top ones meets high utilities early.
FRAME = record("first_slot item_count items_left entries_end label")
# Cells of `Workspace.state`.
DEPTH, ENTRIES_NEEDED, SLOTS_NEEDED = range(3)
# With no more items than this, a row's key is its exact set of items.
KEY_BITS = 63


class Workspace(NamedTuple):
    """One thread's place in the search, and its scratch tables."""

    state: np.ndarray
    frames: np.ndarray
    prefix: np.ndarray
    tallies: np.ndarray
    renumbered: np.ndarray
    seen_bits: np.ndarray
    seen_items: np.ndarray
    table: RowTable


def efim_search(root: Root, goal: Goal) -> Callable[[], Resume]:
    slots = root.item_count + 1
    item_keys = np.random.default_rng(0).integers(2**63, size=slots + KEY_BITS, dtype=np.uint64)
    item_keys[: KEY_BITS + 1] = [0, *(1 << bit for bit in range(KEY_BITS))]
    all_items = np.arange(1, slots + 1, dtype=np.int32)
    largest_child = root.largest_child(end_marks=1)
    most_rows = int(root.supports.max(initial=1))

    def new_search() -> Resume:
        levels = new_levels(min(largest_child, len(root.level.items)) + 1, slots)
        grids = new_grids(most_rows)
        work = Workspace(
            np.zeros(16, np.int64),
            np.zeros(root.room + 2, FRAME),
            new_prefix(root),
            np.zeros(2 * slots + 16, np.int64),
            np.zeros(slots + 16, np.int32),
            np.zeros(slots // 64 + 8, np.uint64),
            np.empty(slots + 16, np.int32),
            new_row_table(most_rows),
        )

        def resume(tasks: Tasks, buffer: Buffer) -> bool:
            nonlocal levels, grids
            entries, slots = work.state[ENTRIES_NEEDED], work.state[SLOTS_NEEDED]
            if entries > len(levels.items) or slots > len(levels.labels):
                levels = _grown(levels, entries, slots)
            grids = grids._replace(cells=with_room(grids.cells, grids.state[CELLS_NEEDED]))
            return _resume(root.level, levels, grids, work, goal, item_keys, all_items, tasks, buffer)

        return resume

    return new_search


def _grown(levels: Levels, entries: int, slots: int) -> Levels:
    larger = new_levels(max(2 * entries, len(levels.items)), max(2 * slots, len(levels.labels)))
    for old, new in zip(levels, larger, strict=True):
        new[: len(old)] = old
    return larger


@kernel
def _resume(
    root: Levels,
    own: Levels,
    grids: Grids,
    work: Workspace,
    goal: Goal,
    item_keys: Array,
    all_items: Array,
    tasks: Tasks,
    buffer: Buffer,
) -> bool:
    frames, prefix, stack = work.frames, work.prefix, pointers(own)
    tallies, renumbered = pointer(work.tallies), pointer(work.renumbered)
    depth = work.state[DEPTH]
    while not must_pause(tasks, buffer) and not lacks_room(grids):
        if is_open(grids):
            search_grids(grids, work.table, prefix, goal, tasks, buffer)
            continue
        frame, size = frames[depth], goal.required_count + depth
        if depth == 0:
            task = claim(tasks)
            if task == NO_TASK:
                return True
            level, item = pointers(root), task + 1
        elif frame.items_left:
            level, item = stack, frame.items_left
            frame.items_left -= 1
        else:
            pop(prefix, size - 1, frame.label)
            depth -= 1
            continue

        slot, threshold, room = frame.first_slot + item, threshold_of(goal), goal.room - depth - 1
        if level.utilities[slot] >= threshold:
            report(goal, buffer, prefix, size, level.labels[slot], level.utilities[slot])
        if level.bounds[slot] < threshold or room == 0 or item == 1:
            continue

        followers, follower_count = pointer(all_items), item - 1
        if 4 * tally(level, slot, room == 1, tallies) < follower_count:
            followers = pointer(work.seen_items)
            follower_count = _list_followers(level, slot, item, pointer(work.seen_bits), followers)
        first_slot = frame.first_slot + frame.item_count + (depth > 0)
        item_count = _keep_promising(
            followers, follower_count, tallies, threshold, renumbered, stack, first_slot
        )
        if item_count == 0:
            continue

        for index in range(follower_count):
            new_slot = first_slot + renumbered[followers[index]]
            stack.labels[new_slot] = level.labels[frame.first_slot + followers[index]]
        start = frame.entries_end
        end, row_count = _project(
            level, slot, renumbered, item_count, pointer(item_keys), work.table, stack, start
        )
        push(prefix, size, level.labels[slot])
        if open_grid(grids, stack, start, end, first_slot, item_count, row_count, goal, depth + 1):
            grids.frames[0].label = level.labels[slot]
            continue

        index_level(stack, start, end, first_slot, item_count, room * (room <= goal.tight_room))
        depth += 1
        frame = frames[depth]
        frame.first_slot, frame.item_count, frame.items_left = first_slot, item_count, item_count
        frame.entries_end, frame.label = end, level.labels[slot]
        # No child is larger than its parent.
        entries, slots = 2 * end - start, first_slot + 2 * item_count + 2
        if entries > len(own.items) or slots > len(own.labels):
            work.state[ENTRIES_NEEDED], work.state[SLOTS_NEEDED] = entries, slots
            break
    work.state[DEPTH] = depth
    return False


@step
def _list_followers(level: Levels, slot: int, item: int, seen_bits: Pointer, followers: Pointer) -> int:
    """List, in order, the items that do follow this one. In sparse data they are few of all that could."""
    for place in range(level.ends[slot - 1], level.ends[slot]):
        position = level.places[place] + 1
        while level.items[position] != END:
            follower = level.items[position]
            seen_bits[follower >> 6] |= np.uint64(1) << np.uint64(follower & 63)
            position += 1
    count = 0
    for word in range((item >> 6) + 1):
        while seen_bits[word]:
            bits = seen_bits[word]
            followers[count] = 64 * word + lowest_bit(bits)
            seen_bits[word] = bits & (bits - np.uint64(1))
            count += 1
    return count


@inlined
def _keep_promising(
    followers: Pointer,
    count: int,
    tallies: Pointer,
    threshold: int,
    renumbered: Pointer,
    stack: Levels,
    first_slot: int,
) -> int:
    """Number the followers worth keeping, give the others 0, and clear the tallies. Returns how many stay."""
    # An item above the last one that can come next can come nowhere.
    last = count - 1
    while last >= 0 and tallies[2 * followers[last]] < threshold:
        last -= 1
    kept = 0
    for index in range(count):
        item = followers[index]
        stays = (index <= last) & (tallies[2 * item + 1] >= threshold)
        kept += stays
        renumbered[item] = kept * stays
        stack.bounds[first_slot + kept * stays] = tallies[2 * item + 1]
        tallies[2 * item] = tallies[2 * item + 1] = 0
    return kept


@inlined
def _project(
    level: Levels,
    slot: int,
    renumbered: Pointer,
    item_count: int,
    item_keys: Pointer,
    table: RowTable,
    stack: Levels,
    end: int,
) -> tuple[int, int]:
    """Copy what follows the slot's item to the stack, from `end` on. Returns the new end and row count."""
    row_starts, length = pointer(table.starts), usual_length(level, slot)
    first_place, last_place = level.ends[slot - 1], level.ends[slot]
    hashing, row_count = clear_table(table, last_place - first_place, item_count), int64(0)
    for place in range(first_place, last_place):
        look_ahead(level, place, length)
        position = level.places[place] + 1
        start, key, rest = end, np.uint64(0), level.rest[position]
        gain = level.rest[position - 1] - rest
        while level.items[position] != END:
            number, behind = renumbered[level.items[position]], level.rest[position + 1]
            position += 1
            stack.items[end], stack.rest[end] = number, rest - behind
            key += item_keys[number]
            end += number != 0
            rest = behind
        if end == start:
            continue
        stack.items[end], stack.rest[end] = END, rest + gain
        end += 1

        row_starts[row_count] = start
        row = row_with_key(table, hashing, int64(key), row_count)
        # Longer keys are hashes. Of two rows that share one by chance, the later takes the next.
        while (
            row < row_count and item_count > KEY_BITS and not _same_items(stack.items, row_starts[row], start)
        ):
            key += np.uint64(1)
            row = row_with_key(table, hashing, int64(key), row_count)
        if row == row_count:
            row_count += 1
            continue
        for offset in range(end - start):
            stack.rest[row_starts[row] + offset] += stack.rest[start + offset]
        end = start
    return end, row_count


@inlined
def _same_items(items: Pointer, first: int, second: int) -> bool:
    while items[first] == items[second] and items[first] != END:
        first, second = first + 1, second + 1
    return items[first] == items[second]
