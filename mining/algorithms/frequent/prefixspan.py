"""PrefixSpan (Pei et al. 2001) on a database that shrinks at every level, with an optional largest gap.

A sequence is a run of entries, each an item and the time of its visit, closed by an entry at
END_OF_TIME. A pattern's occurrences are the entries at which a match of it ends: all of them, because
with a gap, or to grow the last visit, a later match may serve where the first does not.

Where items are few, the same search counts and projects on `visit_masks`.
"""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Pointer, Record, inlined, kernel, pointer, product_at_least, record
from mining.algorithms.frequent.visit_masks import LANES, Masks, count_block, join
from mining.algorithms.runner import NO_TASK, Buffer, Tasks, claim, commit, has_room, must_pause, next_token
from mining.algorithms.writing import millionths

END_OF_TIME = 2**31 - 1
NO_GAP = END_OF_TIME
# Where an item stands to a match: in a later visit within the gap, in the same visit, or anywhere later.
AFTER, BESIDE, LATER = range(3)
# An occurrence is its sequence in the high half of a word, and its entry in the low half.
# A tally counts sequences and occurrences in the same way.
ONE_SEQUENCE = 1 << 32
LOW_HALF = ONE_SEQUENCE - 1
# The first occurrence of the arena is a bin for those of items that extend nothing.
UNWANTED = 0
ITEMS_ARENA, TIMES_ARENA, OCCURRENCES_ARENA, EXTENSIONS_ARENA, ALIVE_ARENA = range(5)

EXTENSION = record("item standing support start end")
# `last_visit` is where the last visit starts in the pattern. The extensions to try start at the cursor.
LEVEL = record(
    "support prefix_support length last_visit cursor end alive_at alive_end entries_end occurrences_end"
)
PLACE = record("depth stamp")
# The items, times and occurrences that a level reads: the top level shares those of the database.
Source = tuple[Pointer, Pointer, Pointer]


class Database(NamedTuple):
    items: np.ndarray
    times: np.ndarray
    masks: Masks
    occurrences: np.ndarray
    firsts: np.ndarray  # the extensions of the empty pattern, which are the tasks
    relative_offsets: np.ndarray
    relatives: np.ndarray
    min_support: int
    max_size: int
    max_gap: int
    wants_rules: bool
    confidence: tuple[int, int]


class Workspace(NamedTuple):
    items: np.ndarray
    times: np.ndarray
    occurrences: np.ndarray
    extensions: np.ndarray
    alive: np.ndarray  # for each level, the items that can still join its pattern
    wanted: np.ndarray
    levels: np.ndarray
    place: np.ndarray
    pattern: np.ndarray
    block_counts: np.ndarray
    tallies: np.ndarray  # these three have a cell for each item and standing
    stamps: np.ndarray
    slots: np.ndarray


def new_workspace(data: Database, item_count: int) -> Workspace:
    levels = np.zeros(data.max_size + 2, LEVEL)
    levels["end"][0] = levels["cursor"][0] = 1
    levels["alive_end"][0], levels["occurrences_end"][0] = len(data.firsts), UNWANTED + 1
    return Workspace(
        items=np.empty(0, np.int32),
        times=np.empty(0, np.int32),
        occurrences=np.empty(0, np.int64),
        extensions=np.empty(1, EXTENSION),
        alive=data.firsts["item"].astype(np.int32),
        wanted=np.zeros(5, np.int64),
        levels=levels,
        place=np.zeros(1, PLACE),
        pattern=np.empty(2 * data.max_size + 2, np.int32),
        block_counts=np.zeros(2 * LANES, np.int32),
        tallies=np.zeros(3 * item_count, np.int64),
        stamps=np.zeros(3 * item_count, np.int64),
        slots=np.zeros(3 * item_count, np.int64),
    )


@kernel
def resume(data: Database, work: Workspace, tasks: Tasks, buffer: Buffer) -> bool:
    place = work.place[0]
    while not must_pause(tasks, buffer):
        parent, child = work.levels[place.depth], work.levels[place.depth + 1]
        if parent.cursor < parent.end:
            extension = work.extensions[parent.cursor]
            _lengthen(data, work, parent, child, extension)
            if place.depth + 1 < data.max_size and not _project(data, work, parent, child, extension):
                return False
            _report(data, work, child, buffer)
            parent.cursor += 1
            place.depth += child.cursor < child.end
        elif place.depth:
            place.depth -= 1
        else:
            task = claim(tasks)
            if task == NO_TASK:
                return True
            work.extensions[0] = data.firsts[task]
            parent.cursor = 0
    return False


@inlined
def _lengthen(data: Database, work: Workspace, parent: Record, child: Record, extension: Record) -> None:
    """The pattern is written without the mark that closes its last visit."""
    child.length, child.last_visit = parent.length, parent.last_visit
    child.prefix_support = parent.prefix_support
    if extension.standing == AFTER and parent.length:
        work.pattern[child.length] = _end_of_visit(data)
        child.length += 1
        child.last_visit, child.prefix_support = child.length, parent.support
    work.pattern[child.length] = extension.item
    child.length += 1
    child.support, child.cursor, child.end = extension.support, parent.end, parent.end


@inlined
def _end_of_visit(data: Database) -> int:
    """The token after the items' own is the arrow, and the one after that closes a visit."""
    return len(data.relative_offsets)


@inlined
def _report(data: Database, work: Workspace, level: Record, buffer: Buffer) -> None:
    if data.wants_rules and not (
        level.last_visit
        and product_at_least(level.support, data.confidence[1], data.confidence[0], level.prefix_support)
    ):
        return
    tokens, pattern, start = pointer(buffer.tokens), pointer(work.pattern), next_token(buffer)
    arrow_at = level.last_visit if data.wants_rules else level.length
    tokens[start + arrow_at] = _end_of_visit(data) - 1
    for position in range(level.length):
        tokens[start + position + (position >= arrow_at)] = pattern[position]
    length = level.length + data.wants_rules
    tokens[start + length] = _end_of_visit(data)
    row = commit(buffer, length + 1, level.support)
    if data.wants_rules:
        buffer.measures[row, 1] = millionths(level.support, level.prefix_support)
        buffer.measures[row, 2] = level.prefix_support


@inlined
def _project(data: Database, work: Workspace, parent: Record, child: Record, extension: Record) -> bool:
    """Find the child's extensions, and give them a database. False if an arena must grow first."""
    alive_count = parent.alive_end - parent.alive_at
    if not (
        has_room(work.extensions, parent.end + 2 * alive_count, work.wanted, EXTENSIONS_ARENA)
        and has_room(work.alive, parent.alive_end + alive_count + 1, work.wanted, ALIVE_ARENA)
    ):
        return False
    source = (pointer(work.items), pointer(work.times), pointer(work.occurrences))
    if work.place[0].depth == 0:
        source = (pointer(data.items), pointer(data.times), pointer(data.occurrences))
    has_masks, entry_count = data.masks.row_count > 0, 0
    if has_masks:
        _tally_masks(data, work, source[2], parent, extension)
    else:
        entry_count = _tally(data, work, source, extension)
    first, last = parent.alive_at, parent.alive_end
    if 0 < entry_count < alive_count:
        first, last = last, _list_items(work, source, extension, last)
    _choose_extensions(data, work, parent, child, first, last)
    if child.end == child.cursor or work.place[0].depth + 2 == data.max_size:
        return True
    if not (
        has_room(work.items, parent.entries_end + entry_count, work.wanted, ITEMS_ARENA)
        and has_room(work.times, parent.entries_end + entry_count, work.wanted, TIMES_ARENA)
        and has_room(work.occurrences, child.occurrences_end + 1, work.wanted, OCCURRENCES_ARENA)
    ):
        return False
    if has_masks:
        for number in range(child.cursor, child.end):
            longer = work.extensions[number]
            join(
                data.masks, source[2], extension, longer, longer.standing == AFTER, pointer(work.occurrences)
            )
        return True
    child.entries_end = _deliver(data, work, source, extension, parent.entries_end)
    for number in range(child.cursor, child.end):
        following = work.extensions[number]
        following.end = work.slots[3 * following.item + following.standing]
    return True


@inlined
def _count(tallies: Pointer, stamps: Pointer, cell: int, stamp: int) -> None:
    tallies[cell] += 1 + ONE_SEQUENCE * (stamps[cell] != stamp)
    stamps[cell] = stamp


@inlined
def _tally(data: Database, work: Workspace, source: Source, extension: Record) -> int:
    """Count what follows the occurrences. Returns the most entries that their copy can need."""
    items, times, occurrences = source
    tallies, stamps, stamp = pointer(work.tallies), pointer(work.stamps), work.place[0].stamp
    number, end, entry_count = extension.start, extension.end, 0
    while number < end:
        sequence, first = occurrences[number] >> 32, occurrences[number] & LOW_HALF
        stamp += 1
        reached = first
        while number < end and occurrences[number] >> 32 == sequence:
            at = (occurrences[number] & LOW_HALF) + 1
            time = times[at - 1]
            while times[at] == time:
                _count(tallies, stamps, 3 * items[at] + BESIDE, stamp)
                at += 1
            at, horizon = max(at, reached), min(time + data.max_gap, END_OF_TIME - 1)
            while times[at] <= horizon:
                _count(tallies, stamps, 3 * items[at] + AFTER, stamp)
                at += 1
            reached = at
            number += 1
        if data.max_gap != NO_GAP:
            reached = first + 1
            while times[reached] != END_OF_TIME:
                _count(tallies, stamps, 3 * items[reached] + LATER, stamp)
                reached += 1
        entry_count += reached - first
    work.place[0].stamp = stamp
    return entry_count


@inlined
def _tally_masks(
    data: Database, work: Workspace, occurrences: Pointer, parent: Record, extension: Record
) -> None:
    tallies, counts, counted_block = pointer(work.tallies), pointer(work.block_counts), -1
    each = ONE_SEQUENCE + data.masks.most_rows
    for position in range(parent.alive_at, parent.alive_end):
        item = work.alive[position]
        block, lane = divmod(data.masks.columns[item], LANES)
        if block != counted_block:
            count_block(data.masks, block, occurrences, extension, counts)
            counted_block = block
        tallies[3 * item + AFTER] = counts[lane] * each
        # A visit's items ascend, so that each set is reached once.
        tallies[3 * item + BESIDE] = counts[LANES + lane] * each * (item > extension.item)


@inlined
def _list_items(work: Workspace, source: Source, extension: Record, filled: int) -> int:
    """Put the items that follow the occurrences into `alive`, for a rare pattern among many living items."""
    items, times, occurrences = source
    alive, stamps, stamp = pointer(work.alive), pointer(work.stamps), work.place[0].stamp + 1
    for number in range(extension.start, extension.end):
        at = (occurrences[number] & LOW_HALF) + 1
        while times[at] != END_OF_TIME:
            alive[filled] = items[at]
            filled += stamps[3 * items[at] + LATER] != stamp
            stamps[3 * items[at] + LATER] = stamp
            at += 1
    work.place[0].stamp = stamp
    return filled


@inlined
def _choose_extensions(
    data: Database, work: Workspace, parent: Record, child: Record, first: int, last: int
) -> None:
    """Turn the tallies of `alive[first:last]` into extensions and living items, and clear them."""
    tallies, slots, least = pointer(work.tallies), pointer(work.slots), data.min_support * ONE_SEQUENCE
    child.alive_at = child.alive_end = parent.alive_end
    child.occurrences_end = parent.occurrences_end
    for position in range(first, last):
        item = work.alive[position]
        cell = 3 * item
        is_alive = max(tallies[cell + AFTER], tallies[cell + BESIDE], tallies[cell + LATER]) >= least
        slots[cell + AFTER], slots[cell + BESIDE], slots[cell + LATER] = UNWANTED, UNWANTED, is_alive
        if is_alive:
            work.alive[child.alive_end] = item
            child.alive_end += 1
            for standing in range(2):
                tally = tallies[cell + standing]
                if tally >= least and not (standing == BESIDE and _has_relative(data, work, child, item)):
                    extension = work.extensions[child.end]
                    extension.item, extension.standing, extension.support = item, standing, tally >> 32
                    extension.start = slots[cell + standing] = child.occurrences_end
                    child.occurrences_end += tally & LOW_HALF
                    child.end += 1
        tallies[cell + AFTER] = tallies[cell + BESIDE] = tallies[cell + LATER] = 0


@inlined
def _has_relative(data: Database, work: Workspace, level: Record, item: int) -> bool:
    """Whether the pattern's last visit holds an ancestor or a descendant of the item."""
    for relative in range(data.relative_offsets[item], data.relative_offsets[item + 1]):
        for position in range(level.last_visit, level.length):
            if work.pattern[position] == data.relatives[relative]:
                return True
    return False


@inlined
def _deliver(data: Database, work: Workspace, source: Source, extension: Record, filled: int) -> int:
    """Copy the living items that follow the occurrences, and list the new occurrences of each extension.

    Everything is written, and then kept or not by advancing its cursor: a test would be a coin toss.
    """
    items, times, occurrences = source
    new_items, new_times = pointer(work.items), pointer(work.times)
    delivered, slots = pointer(work.occurrences), pointer(work.slots)
    stamps, stamp = pointer(work.stamps), work.place[0].stamp
    number, end, has_gap = extension.start, extension.end, data.max_gap != NO_GAP
    while number < end:
        sequence, at = occurrences[number] & ~LOW_HALF, (occurrences[number] & LOW_HALF) + 1
        # The times of the latest match, and of the latest one in an earlier visit.
        matched, earlier = np.int64(times[at - 1]), np.int64(-2 * END_OF_TIME)
        number += 1
        stamp += 1
        next_match = occurrences[number] & LOW_HALF if number < end else 0
        while times[at] != END_OF_TIME:
            cell, time = 3 * items[at], np.int64(times[at])
            new_items[filled], new_times[filled] = items[at], time
            if time == matched:
                delivered[slots[cell + BESIDE]] = sequence | filled
                slots[cell + BESIDE] += slots[cell + BESIDE] != UNWANTED
            else:
                earlier = matched
            if time - earlier <= data.max_gap:
                # With no gap, a second occurrence is of use only to grow its own visit.
                is_useful = has_gap | (stamps[cell] != stamp) | (times[at + 1] == time)
                stamps[cell], slot = stamp, slots[cell + AFTER]
                delivered[slot] = sequence | filled
                slots[cell + AFTER] = slot + (is_useful & (slot != UNWANTED))
            filled += slots[cell + LATER]
            if at == next_match:
                matched = time
                number += 1
                next_match = occurrences[number] & LOW_HALF if number < end else 0
            at += 1
        new_times[filled] = END_OF_TIME
        filled += 1
    work.place[0].stamp = stamp
    return filled
