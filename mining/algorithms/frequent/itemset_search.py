"""The depth-first walk over itemsets. A task is one item, with the commoner items that extend it."""

import numpy as np

from mining.algorithms.compiled import Record, inlined, kernel, pointer
from mining.algorithms.frequent.itemset_columns import (
    ALL,
    BITS_ARENA,
    BUILT,
    COLUMN,
    COLUMNS_ARENA,
    LEVEL,
    MAXIMAL,
    NO_ROOM,
    ONE,
    PLACE,
    ROWS,
    Database,
    Workspace,
    by_intersecting,
    by_scanning,
    intersect,
    masked_support,
)
from mining.algorithms.runner import NO_TASK, Buffer, Tasks, claim, emit, has_room, must_pause

# Costs in words intersected: of starting on a column, and of scanning one item of one row.
COLUMN_COST = 6
SCAN_COST = 6


def new_workspace(data: Database, longest: int) -> Workspace:
    row_count, item_count = len(data.parts), len(data.tokens)
    levels = np.zeros(longest + 2, LEVEL)
    levels["words"][0] = levels["bits_end"][0] = words = (row_count + 63) // 64
    levels["rows_end"][0], levels["end"][0], levels["must_scan"][0] = row_count, 1, True
    return Workspace(
        bits=np.empty(words, np.uint64),
        rows=np.arange(row_count, dtype=np.int32),
        columns=np.empty(1, COLUMN),
        wanted=np.zeros(3, np.int64),
        levels=levels,
        place=np.zeros(1, PLACE),
        pattern=np.empty(longest + 1, np.int32),
        free=np.empty(longest + 1, np.int32),
        picked=np.empty(longest + 1, np.int32),
        blocked=np.zeros(item_count, np.int32),
        counts=np.zeros(item_count, np.int32),
        seen=np.empty(item_count + 1, np.int64),
        slots=np.empty(item_count, np.int64),
    )


@kernel
def resume(data: Database, work: Workspace, tasks: Tasks, buffer: Buffer) -> bool:
    place = work.place[0]
    while not must_pause(tasks, buffer):
        level = work.levels[place.depth]
        if place.is_reporting:
            row = emit(buffer, work.pattern, place.size, level.support)
            buffer.measures[row, 1] = level.row_count
            place.is_reporting = data.kind == ALL and _pick_next_subset(data, work, level.free_end)
        elif level.cursor > level.first:
            if not _branch(data, work, level, work.levels[place.depth + 1]):
                return False
        elif place.depth:
            _leave(data, work, work.levels[place.depth - 1], level)
        else:
            item = claim(tasks)
            if item == NO_TASK:
                return True
            _start(data, work, item)
    return False


@inlined
def _start(data: Database, work: Workspace, item: int) -> None:
    """Give the top level, whose list is every row, the item's column as its only one."""
    bits, top, column = pointer(work.bits), work.levels[0], work.columns[0]
    for word in range(top.words):
        bits[word] = 0
    count = 0
    for holder in range(data.holder_offsets[item], data.holder_offsets[item + 1]):
        part = data.holders[holder]
        for user in range(data.user_offsets[part], data.user_offsets[part + 1]):
            bits[data.users[user] >> 6] |= ONE << np.uint64(data.users[user] & 63)
            count += 1
    column.item, column.bits_at, column.row_count, column.support = item, 0, count, count
    top.cursor = 1


@inlined
def _branch(data: Database, work: Workspace, parent: Record, child: Record) -> bool:
    """Extend the pattern by the parent's next candidate. False if an arena must grow first."""
    if not has_room(work.columns, parent.end + len(data.tokens) + 1, work.wanted, COLUMNS_ARENA):
        return False
    chosen, next_cursor = work.columns[parent.cursor - 1], parent.cursor - 1
    child.first = child.end = parent.end
    child.rows_at, child.rows_end, child.words = parent.rows_at, parent.rows_end, parent.words
    child.mask_at, child.bits_end, child.must_scan = parent.mask_at, parent.bits_end, False
    if data.kind == MAXIMAL and next_cursor > parent.first:
        if not has_room(work.bits, parent.bits_end + parent.words, work.wanted, BITS_ARENA):
            return False
        if _take_all_candidates(data, work, parent, chosen):
            next_cursor = parent.first
    child.item, child.support, child.row_count = chosen.item, chosen.support, chosen.row_count

    end, bound = parent.end, len(data.tokens)
    if data.kind == ALL:
        is_last = work.place[0].size + 1 == data.max_size
        end, bound = (parent.first, 0) if is_last else (parent.cursor - 1, chosen.item)
    intersecting_cost = (end - parent.first) * (parent.words + COLUMN_COST)
    if parent.must_scan or intersecting_cost > SCAN_COST * chosen.row_count * data.row_length + parent.words:
        outcome = by_scanning(data, work, parent, child, chosen, bound)
    else:
        outcome = by_intersecting(data, work, parent, child, chosen, end)
    if outcome == NO_ROOM:
        return False
    parent.cursor = next_cursor
    if outcome == BUILT:
        _enter(data, work, parent, child)
    return True


@inlined
def _take_all_candidates(data: Database, work: Workspace, parent: Record, chosen: Record) -> bool:
    """If the candidates left are frequent together, no smaller choice among them can be maximal.

    The chosen column is then narrowed to the rows that hold them all, so that one branch takes them.
    """
    bits, source, count = pointer(work.bits), chosen.bits_at, 0
    for number in range(parent.cursor - 2, parent.first - 1, -1):
        count = intersect(bits, parent.bits_end, source, work.columns[number].bits_at, parent.words)
        if count < data.min_support:
            return False
        source = parent.bits_end
    for word in range(parent.words):
        bits[chosen.bits_at + word] = bits[source + word]
    chosen.row_count = chosen.support = count
    return True


@inlined
def _enter(data: Database, work: Workspace, parent: Record, child: Record) -> None:
    """Add the child's item to the pattern, and keep only those of its columns that need a branch."""
    place = work.place[0]
    place.depth += 1
    _insert(work, data.tokens[child.item])
    _block(data, work, child.item, 1)
    child.free_end, child.cursor, kept = parent.free_end, child.first, child.first
    for number in range(child.first, child.end):
        column = work.columns[number]
        item, support = column.item, column.row_count
        if work.blocked[item]:
            continue
        if support == child.row_count and data.relative_offsets[item] == data.relative_offsets[item + 1]:
            work.free[child.free_end] = item
            child.free_end += 1
            work.blocked[item] += 1
            if data.kind != ALL:
                _insert(work, data.tokens[item])
            continue
        if data.counting != ROWS:
            support = masked_support(pointer(work.bits), column.bits_at, child, data.counting)
        if support >= data.min_support:
            column.support = support
            work.columns[kept] = column
            kept += 1
            child.cursor += item < child.item
    child.end = kept
    place.is_reporting = place.size <= data.max_size and (data.kind != MAXIMAL or kept == child.first)
    if place.size >= data.max_size:
        child.cursor = child.first


@inlined
def _leave(data: Database, work: Workspace, parent: Record, child: Record) -> None:
    work.place[0].depth -= 1
    _remove(work, data.tokens[child.item])
    _block(data, work, child.item, -1)
    for position in range(parent.free_end, child.free_end):
        work.blocked[work.free[position]] -= 1
        if data.kind != ALL:
            _remove(work, data.tokens[work.free[position]])


@inlined
def _block(data: Database, work: Workspace, item: int, change: int) -> None:
    work.blocked[item] += change
    for position in range(data.relative_offsets[item], data.relative_offsets[item + 1]):
        work.blocked[data.relatives[position]] += change


@inlined
def _pick_next_subset(data: Database, work: Workspace, free_count: int) -> bool:
    """Put the next subset of the free items in the pattern. False, with none in it, after the last."""
    place = work.place[0]
    following = work.picked[place.picked - 1] + 1 if place.picked else 0
    while following == free_count or place.size == data.max_size:
        if not place.picked:
            return False
        place.picked -= 1
        following = work.picked[place.picked] + 1
        _remove(work, data.tokens[work.free[following - 1]])
    work.picked[place.picked] = following
    place.picked += 1
    _insert(work, data.tokens[work.free[following]])
    return True


@inlined
def _insert(work: Workspace, token: int) -> None:
    """The pattern stays in ascending order, ready to be written."""
    pattern, size = pointer(work.pattern), work.place[0].size
    for position in range(size):
        pattern[position], token = min(pattern[position], token), max(pattern[position], token)
    pattern[size] = token
    work.place[0].size = size + 1


@inlined
def _remove(work: Workspace, token: int) -> None:
    pattern, kept = pointer(work.pattern), 0
    for position in range(work.place[0].size):
        pattern[kept] = pattern[position]
        kept += pattern[position] != token
    work.place[0].size = kept
