"""HUI-Miner (Liu and Qu 2012): each itemset has a utility list, made by joining the lists of two subsets.

A list has an entry for each transaction that holds the itemset: the transaction's number, the itemset's
utility in it (iutil), and that of the items that may still follow (rutil).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Array, Record, inlined, kernel, pointer, record, step
from mining.algorithms.runner import NO_TASK, Buffer, Resume, Tasks, claim, is_stopped, must_pause, with_room
from mining.algorithms.utility.first_level import Root
from mining.algorithms.utility.goal import Goal, new_prefix, pop, push, report, threshold_of
from mining.algorithms.utility.levels import END, Levels, int64, pointers, tally

# A list's entries are START up to STOP. BOUND is the sum of their iutil and rutil.
HEAD = record("start stop label utility bound")
# `last` is the last item's part of the iutil. With it, a join has no third list to look up and subtract.
ENTRY = "iutil last rutil"
# The lists of one prefix's extensions are `first` up to `stop`, and are visited from the last.
FRAME = record("first stop next label")
# Cells of `Workspace.state`.
DEPTH, ENTRIES_NEEDED, HEADS_NEEDED = range(3)
ABSENT = -1


class Lists(NamedTuple):
    heads: np.ndarray
    # The entries' transactions lie apart, because most joins read nothing else.
    transactions: np.ndarray
    entries: np.ndarray


class Workspace(NamedTuple):
    """One thread's place in the search, and its scratch tables."""

    state: np.ndarray
    frames: np.ndarray
    prefix: np.ndarray
    tallies: np.ndarray
    # By transaction, for the list that is being joined with its siblings: its iutil plus its rutil,
    # and its iutil beside the utility of the siblings that have been joined so far.
    wholes: np.ndarray
    marks: np.ndarray
    matches: np.ndarray


def hui_miner_search(root: Root, goal: Goal) -> Callable[[], Resume]:
    # An entry's figures are those of one transaction. In half the bytes, twice the lists stay in the cache.
    kind = np.int32 if root.level.rest.max(initial=0) < 2**31 else np.int64
    singles, transactions = _single_item_lists(root.level, kind), root.level.ends[0]
    entries = min(root.largest_child(end_marks=0), len(singles.entries))

    def new_search() -> Resume:
        lists = _new_lists(root.item_count, entries, kind)
        work = Workspace(
            np.zeros(16, np.int64),
            np.zeros(root.room + 2, FRAME),
            new_prefix(root),
            np.zeros(2 * root.item_count + 16, np.int64),
            np.full(transactions, ABSENT, kind),
            np.empty(transactions, record("iutil rutil", kind)),
            np.empty(transactions + 1, np.uint32),
        )

        def resume(tasks: Tasks, buffer: Buffer) -> bool:
            nonlocal lists
            lists = Lists(*map(with_room, lists, work.state[[HEADS_NEEDED, ENTRIES_NEEDED, ENTRIES_NEEDED]]))
            return _resume(root.level, singles, lists, work, goal, tasks, buffer)

        return resume

    return new_search


def _new_lists(heads: int, entries: int, kind: type) -> Lists:
    return Lists(np.empty(heads, HEAD), np.empty(entries, np.uint32), np.empty(entries, record(ENTRY, kind)))


def _single_item_lists(level: Levels, kind: type) -> Lists:
    row_count = level.ends[0]
    lists = _new_lists(len(level.ends) - 1, level.ends[-1] - row_count, kind)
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
            lists.transactions[head.stop], entry.last = transaction, level.rest[position] - behind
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
        _mark(lists, head, work)
        # A sibling above the last one that can come next can come nowhere.
        last = index - 1
        while depth and last >= frame.first and _bound_if_next(lists, lists.heads[last], work) < threshold:
            last -= 1
        for sibling in range(frame.first, last + 1):
            if depth == 0 and not _pair_is_promising(work.tallies, sibling + 1, threshold):
                continue
            if is_stopped(tasks):
                return False
            count, bound = _match(lists, lists.heads[sibling], work)
            if bound >= threshold:
                _join(lists, count, work, own, end, own.heads[stop])
                own.heads[stop].label = lists.heads[sibling].label
                end, stop = end + count, stop + 1
        for position in range(head.start, head.stop):
            work.wholes[lists.transactions[position]] = ABSENT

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
def _mark(lists: Lists, head: Record, work: Workspace) -> None:
    transactions, wholes = pointer(lists.transactions), pointer(work.wholes)
    for position in range(head.start, head.stop):
        entry, mark = lists.entries[np.uint64(position)], work.marks[transactions[position]]
        wholes[transactions[position]], mark.iutil, mark.rutil = entry.iutil + entry.rutil, entry.iutil, 0


@inlined
def _bound_if_next(lists: Lists, sibling: Record, work: Workspace) -> int:
    """A bound on the itemsets that take the sibling's item right after those of the marked list."""
    transactions, wholes, bound = pointer(lists.transactions), pointer(work.wholes), 0
    for position in range(sibling.start, sibling.stop):
        entry, transaction = lists.entries[np.uint64(position)], transactions[position]
        is_marked = -int64(wholes[transaction] != ABSENT)
        bound += (work.marks[transaction].iutil & is_marked) + ((entry.last + entry.rutil) & is_marked)
    return bound


@inlined
def _match(lists: Lists, sibling: Record, work: Workspace) -> tuple[int, int]:
    """List the sibling's marked entries. Returns their count, and a bound on itemsets with both lists."""
    transactions, wholes, matches = pointer(lists.transactions), pointer(work.wholes), pointer(work.matches)
    count = weighted = 0
    for position in range(sibling.start, sibling.stop):
        whole, matches[count] = wholes[transactions[position]], position
        count += whole != ABSENT
        weighted += whole
    return count, weighted - ABSENT * (sibling.stop - sibling.start - count)


@step
def _join(lists: Lists, count: int, work: Workspace, into: Lists, start: int, joined: Record) -> None:
    """Make a list of the matches. Its rutil counts only the siblings that were joined before it."""
    transactions, new_transactions = pointer(lists.transactions), pointer(into.transactions)
    matches, utility, bound = pointer(work.matches), 0, 0
    for index in range(count):
        transaction, last = transactions[matches[index]], lists.entries[matches[index]].last
        mark, new = work.marks[transaction], into.entries[np.uint64(start + index)]
        iutil, rutil = mark.iutil + last, mark.rutil
        new_transactions[start + index], new.iutil, new.last, new.rutil = transaction, iutil, last, rutil
        mark.rutil = rutil + last
        utility += iutil
        bound += iutil + rutil
    joined.start, joined.stop, joined.utility, joined.bound = (
        start,
        start + count,
        utility,
        bound,
    )
