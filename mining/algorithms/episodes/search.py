"""The search: episodes grow depth first, by appending an event."""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import inlined, kernel, step
from mining.algorithms.episodes.occurrences import END, Timeline, followers
from mining.algorithms.episodes.windows import DIGITS, NO_WINDOW, first_local_maximum, sort_widths
from mining.algorithms.records import record
from mining.algorithms.runner import NO_TASK, Buffer, Tasks, claim, emit, must_pause
from mining.algorithms.writing import millionths

# The measures of a rule.
WINDOW, SUPPORT, ANTECEDENTS, CONFIDENCE = range(4)
SHORTEST_RULE = 3
SPARE_ENDS = 1 << 25


# A frequent episode that waits its turn: its last event, its length, and the range of its ends.
BRANCH = record("event size first stop")
# What one scan has learnt about an event as the next of an episode.
TALLY = record("ends minimal last_start cursor")
PROGRESS = record("waiting out_of_room sorted_prefix prefixes")


class Rules(NamedTuple):
    min_support: int
    max_size: int
    min_confidence: tuple[int, int]
    fallen_share: tuple[int, int]
    consequents: np.ndarray


class Workspace(NamedTuple):
    """`trail[s]` is the branch of the current episode's first `s` events."""

    progress: np.ndarray
    episode: np.ndarray
    trail: np.ndarray
    branches: np.ndarray
    ends: np.ndarray
    tallies: np.ndarray
    seen: np.ndarray
    whole_widths: np.ndarray
    prefix_widths: np.ndarray
    spare_widths: np.ndarray
    places: np.ndarray


def new_workspace(events: int, kinds: int, max_size: int) -> Workspace:
    """Reserved at once, and taking up memory only as it is used."""
    room = SPARE_ENDS + 16 * events
    return Workspace(
        np.zeros(1, PROGRESS),
        np.zeros(max_size, np.int32),
        np.zeros(max_size + 1, BRANCH),
        np.empty(min(max_size * kinds + 1, room), BRANCH),
        np.empty(room, END),
        np.zeros(kinds, TALLY),
        np.empty(kinds, np.int64),
        np.empty(events, np.int64),
        np.empty(events, np.int64),
        np.empty(events, np.int64),
        np.empty(DIGITS + 1, np.int64),
    )


@kernel
def resume(
    timeline: Timeline,
    by_event: np.ndarray,
    plan: np.ndarray,
    rules: Rules,
    work: Workspace,
    tasks: Tasks,
    buffer: Buffer,
) -> bool:
    """`plan` gives each task's first event, and the range of `by_event` that holds its positions."""
    progress = work.progress[0]
    while not must_pause(tasks, buffer):
        if progress.waiting == 0:
            task = claim(tasks)
            if task == NO_TASK:
                return True
            count = plan[task, 2] - plan[task, 1]
            for entry in range(count):
                work.ends[entry].start = work.ends[entry].end = by_event[plan[task, 1] + entry]
            _wait(work, plan[task, 0], 1, 0, count)
        progress.waiting -= 1
        branch = work.branches[progress.waiting]
        size = branch.size
        work.episode[size - 1], work.trail[size].first, work.trail[size].stop = (
            branch.event,
            branch.first,
            branch.stop,
        )
        if progress.sorted_prefix >= size:
            progress.sorted_prefix = 0
        if size >= SHORTEST_RULE and rules.consequents[branch.event]:
            _report(timeline, rules, work, size, buffer)
        if size < rules.max_size and not _branch(timeline, rules, work, size):
            progress.out_of_room = 1
            return True
    return False


@inlined
def _wait(work: Workspace, event: int, size: int, first: int, stop: int) -> None:
    branch = work.branches[work.progress[0].waiting]
    branch.event, branch.size, branch.first, branch.stop = event, size, first, stop
    work.progress[0].waiting += 1


@step
def _branch(timeline: Timeline, rules: Rules, work: Workspace, size: int) -> bool:
    """Put each frequent episode that is one event longer on the stack. False if there is no room."""
    first, stop, ends, tallies = work.trail[size].first, work.trail[size].stop, work.ends, work.tallies
    kinds = 0
    for entry in range(first, stop):
        start = ends[entry].start
        nearest, last = followers(timeline, ends, entry, stop)
        for position in range(nearest, last):
            tally = tallies[timeline.events[position]]
            if tally.ends == 0:
                work.seen[kinds], tally.minimal, tally.last_start = timeline.events[position], 0, -1
                kinds += 1
            tally.ends += 1
            tally.minimal += tally.last_start != start
            tally.last_start = start

    # The last branch to be stacked is the first to be taken, so all that lies above its ends is free.
    top = stop
    for number in range(kinds):
        event = work.seen[number]
        tally = tallies[event]
        tally.cursor = -1
        if tally.minimal >= rules.min_support and (size + 1 < rules.max_size or rules.consequents[event]):
            if top + tally.ends > len(ends) or work.progress[0].waiting == len(work.branches):
                return False
            _wait(work, event, size + 1, top, top + tally.ends)
            tally.cursor, top = top, top + tally.ends
        tally.ends = 0

    for entry in range(first, stop if top > stop else first):
        nearest, last = followers(timeline, ends, entry, stop)
        for position in range(nearest, last):
            tally = tallies[timeline.events[position]]
            if tally.cursor >= 0:
                ends[tally.cursor].start, ends[tally.cursor].end = ends[entry].start, position
                tally.cursor += 1
    return True


@step
def _report(timeline: Timeline, rules: Rules, work: Workspace, size: int, buffer: Buffer) -> None:
    progress = work.progress[0]
    if progress.sorted_prefix != size - 1:
        progress.prefixes = _sorted_widths(timeline, work, size - 1, work.prefix_widths)
        progress.sorted_prefix = size - 1
    wholes = _sorted_widths(timeline, work, size, work.whole_widths)
    window, support, antecedents = first_local_maximum(
        work.whole_widths,
        wholes,
        work.prefix_widths,
        progress.prefixes,
        rules.min_support,
        rules.min_confidence,
        rules.fallen_share,
    )
    if window != NO_WINDOW:
        row = emit(buffer, work.episode, size, window)
        buffer.measures[row, SUPPORT], buffer.measures[row, ANTECEDENTS] = support, antecedents
        buffer.measures[row, CONFIDENCE] = millionths(support, antecedents)


@step
def _sorted_widths(timeline: Timeline, work: Workspace, size: int, widths: np.ndarray) -> int:
    """The widths of the minimal occurrences of the first `size` events. Returns how many there are."""
    count, last_start = 0, -1
    for entry in range(work.trail[size].first, work.trail[size].stop):
        occurrence = work.ends[entry]
        if occurrence.start != last_start:
            widths[count] = timeline.times[occurrence.end] - timeline.times[occurrence.start]
            count, last_start = count + 1, occurrence.start
    sort_widths(widths, count, work.spare_widths, work.places)
    return count
