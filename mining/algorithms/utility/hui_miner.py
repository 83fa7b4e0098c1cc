"""HUI-Miner (Liu and Qu 2012): each itemset has a utility list, made by joining the lists of two subsets.

A list has an entry for each transaction that holds the itemset: the transaction's number, the itemset's
utility in it (iutil), and that of the items that may still follow (rutil).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Array, Record, inlined, kernel, pointer, record
from mining.algorithms.runner import NO_TASK, Buffer, Resume, Tasks, claim, is_stopped, must_pause, with_room
from mining.algorithms.utility.first_level import Root
from mining.algorithms.utility.goal import Goal, new_prefix, pop, push, report, threshold_of
from mining.algorithms.utility.levels import END, Levels, int64, pointers, tally

# A list's entries are START up to STOP. BOUND is the sum of their iutil and rutil.
HEAD = record("start stop label utility bound")
# `last` is the last item's part of the iutil. With it, a join has no third list to look up and subtract.
ENTRY = record("transaction iutil last rutil")
# The lists of one prefix's extensions are `first` up to `stop`, and are visited from the last.
FRAME = record("first stop next label")
# Cells of `Workspace.state`.
DEPTH, ENTRIES_NEEDED, HEADS_NEEDED = range(3)
ABSENT = -1


class Lists(NamedTuple):
    heads: np.ndarray
    entries: np.ndarray


class Workspace(NamedTuple):
    """One thread's place in the search, and its scratch tables."""

    state: np.ndarray
    frames: np.ndarray
    prefix: np.ndarray
    tallies: np.ndarray
    # By transaction, the iutil and rutil of the list that is being joined with its siblings.
    iutils: np.ndarray
    rutils: np.ndarray
    matches: np.ndarray


def hui_miner_search(root: Root, goal: Goal) -> Callable[[], Resume]:
    singles, transactions = _single_item_lists(root.level), root.level.ends[0]
    entries = min(root.largest_child(end_marks=0), len(singles.entries))

    def new_search() -> Resume:
        lists = Lists(np.empty(root.item_count, HEAD), np.empty(entries, ENTRY))
        work = Workspace(
            np.zeros(16, np.int64),
            np.zeros(root.room + 2, FRAME),
            new_prefix(root),
            np.zeros(2 * root.item_count + 16, np.int64),
            np.full(transactions, ABSENT),
            np.empty(transactions, np.int64),
            np.empty(transactions + 1, np.int64),
        )

        def resume(tasks: Tasks, buffer: Buffer) -> bool:
            nonlocal lists
            lists = Lists(*map(with_room, lists, work.state[[HEADS_NEEDED, ENTRIES_NEEDED]]))
            return _resume(root.level, singles, lists, work, goal, tasks, buffer)

        return resume

    return new_search


def _single_item_lists(level: Levels) -> Lists:
    row_count = level.ends[0]
    lists = Lists(np.empty(len(level.ends) - 1, HEAD), np.empty(level.ends[-1] - row_count, ENTRY))
    lists.heads["start"] = lists.heads["stop"] = level.ends[:-1] - row_count
    lists.heads["label"] = level.labels[1:]
    lists.heads["utility"], lists.heads["bound"] = level.utilities[1:], level.bounds[1:]
    _fill_single_item_lists(level, lists)
    return lists


@kernel
def _fill_single_item_lists(level: Levels, lists: Lists) -> None:
    start = 0
    for transaction in range(level.ends[END]):
        end = int64(level.places[transaction])
        of_required = level.rest[end]
        for position in range(start, end):
            head, behind = lists.heads[level.items[position] - 1], level.rest[position + 1]
            entry = lists.entries[head.stop]
            entry.transaction, entry.last = transaction, level.rest[position] - behind
            entry.iutil, entry.rutil = of_required + entry.last, behind - of_required
            head.stop += 1
        start = end + 1


@kernel
def _resume(
    root: Levels, singles: Lists, own: Lists, work: Workspace, goal: Goal, tasks: Tasks, buffer: Buffer
) -> bool:
    depth = work.state[DEPTH]
    while not must_pause(tasks, buffer):
        frame, size = work.frames[depth], goal.required_count + depth
        if depth == 0:
            index = claim(tasks)
            if index == NO_TASK:
                return True
            lists = singles
        elif frame.next > frame.first:
            frame.next -= 1
            lists, index = own, frame.next
        else:
            pop(work.prefix, size - 1, frame.label)
            depth -= 1
            continue

        head, threshold = lists.heads[index], threshold_of(goal)
        if head.utility >= threshold:
            report(goal, buffer, work.prefix, size, head.label, head.utility)
        if head.bound < threshold or depth + 1 == goal.room or index == frame.first:
            continue

        if depth == 0:
            tally(pointers(root), index + 1, False, pointer(work.tallies))
        start = end = own.heads[frame.stop - 1].stop if depth else 0
        stop = frame.stop
        _mark(lists.entries, head, work)
        for sibling in range(frame.first, index):
            if depth == 0 and not _pair_is_promising(work.tallies, sibling + 1, threshold):
                continue
            if is_stopped(tasks):
                return False
            bound = _join(lists.entries, lists.heads[sibling], work, own.entries, end, own.heads[stop])
            if bound >= threshold:
                end = own.heads[stop].stop
                stop += 1
        for position in range(head.start, head.stop):
            work.iutils[lists.entries[position].transaction] = ABSENT

        push(work.prefix, size, head.label)
        depth += 1
        child = work.frames[depth]
        child.first, child.next, child.stop, child.label = frame.stop, stop, stop, head.label
        # No child has more lists or entries than its parent.
        work.state[ENTRIES_NEEDED], work.state[HEADS_NEEDED] = 2 * end - start, 2 * stop - frame.stop
        if work.state[ENTRIES_NEEDED] > len(own.entries) or work.state[HEADS_NEEDED] > len(own.heads):
            break
    work.state[DEPTH] = depth
    return False


@inlined
def _pair_is_promising(tallies: Array, item: int, threshold: int) -> bool:
    """Pairs of too low a weighted utility need no join (Fournier-Viger et al. 2014). Clears the tally."""
    weighted = tallies[2 * item + 1]
    tallies[2 * item] = tallies[2 * item + 1] = 0
    return weighted >= threshold


@inlined
def _mark(entries: Array, head: Record, work: Workspace) -> None:
    iutils, rutils = pointer(work.iutils), pointer(work.rutils)
    for position in range(head.start, head.stop):
        entry = entries[np.uint64(position)]
        iutils[entry.transaction], rutils[entry.transaction] = entry.iutil, entry.rutil


@inlined
def _join(entries: Array, sibling: Record, work: Workspace, into: Array, start: int, joined: Record) -> int:
    """Join the marked list with a sibling's. Returns a bound on every itemset that holds both."""
    iutils, rutils, matches = pointer(work.iutils), pointer(work.rutils), pointer(work.matches)
    count = 0
    for position in range(sibling.start, sibling.stop):
        matches[count] = position
        count += iutils[entries[np.uint64(position)].transaction] != ABSENT
    utility = remaining = weighted = 0
    for index in range(count):
        entry, new = entries[np.uint64(matches[index])], into[np.uint64(start + index)]
        transaction, last, rutil = entry.transaction, entry.last, entry.rutil
        iutil = iutils[transaction]
        weighted += iutil + rutils[transaction]
        new.transaction, new.iutil, new.last, new.rutil = transaction, iutil + last, last, rutil
        utility += iutil + last
        remaining += rutil
    joined.start, joined.stop, joined.label = start, start + count, sibling.label
    joined.utility, joined.bound = utility, utility + remaining
    return weighted
