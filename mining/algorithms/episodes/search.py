"""The episode search: it appends events depth first, and finds each rule's best time window.

An episode is kept as all of its ends, each with the latest start that reaches it. Later ends never have
earlier starts, so the best end to go on from is always the last one before the next event, and an
occurrence is minimal exactly when its start differs from that of the end before it.
"""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Array, inlined, kernel, product_at_least, record, step
from mining.algorithms.episodes.histories import LATEST_TIME, Histories
from mining.algorithms.runner import NO_TASK, Buffer, Tasks, claim, emit, fail, must_pause
from mining.algorithms.writing import millionths

# Both are positions in the histories.
END = record("start end", np.int32)
# The measures of a rule.
WINDOW, SUPPORT, ANTECEDENTS, CONFIDENCE = range(4)
MEASURES = 4
SHORTEST_RULE = 3
SPARE_ENDS = 1 << 25
OUT_OF_ROOM = 0
FAULTS = ["The episodes are too long to keep in memory. Set a smaller largest size."]
NO_WINDOW = -1
DIGIT_BITS = 6  # Of the radix sort.
DIGITS = 1 << DIGIT_BITS
# A frequent episode that waits its turn: its last event, its length, and the range of its ends.
BRANCH = record("event size first stop")
# What one scan has learnt about an event as the next of an episode.
TALLY = record("ends minimal last_start cursor")
PROGRESS = record("waiting sorted_prefix prefixes")


class Timeline(NamedTuple):
    """The events that may follow the one at `p` are those from `later[p]` to just before `too_late[p]`."""

    times: np.ndarray
    events: np.ndarray
    later: np.ndarray
    too_late: np.ndarray


class Rules(NamedTuple):
    min_support: int
    max_size: int
    min_confidence: tuple[int, int]
    fallen_share: tuple[int, int]
    must_fall: bool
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


def timeline_of(histories: Histories, max_gap: int) -> Timeline:
    later, too_late = np.empty((2, len(histories)), np.int32)
    _first_beyond(histories.patients, histories.times, 0, later)
    _first_beyond(histories.patients, histories.times, min(max_gap, 2 * LATEST_TIME), too_late)
    return Timeline(histories.times, histories.events, later, too_late)


@kernel
def _first_beyond(patients: Array, times: Array, gap: int, beyond: Array) -> None:
    ahead = 0
    for position in range(len(times)):
        while (
            ahead < len(times)
            and patients[ahead] == patients[position]
            and times[ahead] - times[position] <= gap
        ):
            ahead += 1
        beyond[position] = ahead


@inlined
def followers(timeline: Timeline, ends: Array, entry: int, stop: int) -> tuple[int, int]:
    """The range of events for which this is the last end before them. The episode's ends run up to `stop`."""
    last = timeline.too_late[ends[entry].end]
    if entry + 1 < stop:
        last = min(last, timeline.later[ends[entry + 1].end])
    return timeline.later[ends[entry].end], last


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
    by_event: Array,
    plan: Array,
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
        work.episode[size - 1] = branch.event
        work.trail[size].first, work.trail[size].stop = branch.first, branch.stop
        if progress.sorted_prefix >= size:
            progress.sorted_prefix = 0
        if size >= SHORTEST_RULE and rules.consequents[branch.event]:
            _report(timeline, rules, work, size, buffer)
        if size < rules.max_size and not _branch(timeline, rules, work, size):
            return fail(tasks, OUT_OF_ROOM)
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
    window, support, antecedents = _first_local_maximum(rules, work, wholes, progress.prefixes)
    if window != NO_WINDOW:
        row = emit(buffer, work.episode, size, window)
        buffer.measures[row, SUPPORT], buffer.measures[row, ANTECEDENTS] = support, antecedents
        buffer.measures[row, CONFIDENCE] = millionths(support, antecedents)


@step
def _sorted_widths(timeline: Timeline, work: Workspace, size: int, widths: Array) -> int:
    """The widths of the minimal occurrences of the first `size` events. Returns how many there are."""
    count, last_start = 0, -1
    for entry in range(work.trail[size].first, work.trail[size].stop):
        occurrence = work.ends[entry]
        if occurrence.start != last_start:
            widths[count] = timeline.times[occurrence.end] - timeline.times[occurrence.start]
            count, last_start = count + 1, occurrence.start
    _radix_sort(widths, count, work.spare_widths, work.places)
    return count


@step
def _radix_sort(widths: Array, count: int, spare: Array, places: Array) -> None:
    """A radix sort of `widths[:count]`, which keeps the search linear in the number of events."""
    widest = shift = 0
    for number in range(count):
        widest = max(widest, widths[number])
    while shift < 64 and widest >> shift:
        for digit in range(DIGITS + 1):
            places[digit] = 0
        for number in range(count):
            spare[number] = widths[number]
            places[(widths[number] >> shift & DIGITS - 1) + 1] += 1
        for digit in range(DIGITS):
            places[digit + 1] += places[digit]
        for number in range(count):
            digit = spare[number] >> shift & DIGITS - 1
            widths[places[digit]] = spare[number]
            places[digit] += 1
        shift += DIGIT_BITS


@inlined
def _first_local_maximum(rules: Rules, work: Workspace, wholes: int, prefixes: int) -> tuple[int, int, int]:
    """The window, and the occurrences of the episode and of its prefix within it; or NO_WINDOW.

    Confidence changes only at the sorted widths of those occurrences. A fall counts once it leaves at
    most `fallen_share` of the best confidence. Ratios are (numerator, denominator).
    """
    whole, prefix = work.whole_widths, work.prefix_widths
    min_support, fallen_share = rules.min_support, rules.fallen_share
    best_width, best_support, best_antecedents = NO_WINDOW, 0, 1
    support = antecedents = 0
    while antecedents < prefixes:
        width = min(prefix[antecedents], whole[support]) if support < wholes else prefix[antecedents]
        while support < wholes and whole[support] == width:
            support += 1
        while antecedents < prefixes and prefix[antecedents] == width:
            antecedents += 1
        if support < min_support:
            continue
        now, best = support * best_antecedents, best_support * antecedents
        if now > best:
            best_width, best_support, best_antecedents = width, support, antecedents
        elif product_at_least(best, fallen_share[0], now, fallen_share[1]) and _is_confident(
            rules, best_support, best_antecedents
        ):
            return best_width, best_support, best_antecedents
    # Past the widest prefix, confidence only rises.
    if wholes * best_antecedents > best_support * prefixes and support < wholes:
        best_width, best_support, best_antecedents = whole[wholes - 1], wholes, prefixes
    if rules.must_fall or not _is_confident(rules, best_support, best_antecedents):
        return NO_WINDOW, 0, 0
    return best_width, best_support, best_antecedents


@inlined
def _is_confident(rules: Rules, support: int, antecedents: int) -> bool:
    return product_at_least(support, rules.min_confidence[1], antecedents, rules.min_confidence[0])
