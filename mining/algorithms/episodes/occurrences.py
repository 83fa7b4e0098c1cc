"""Where an episode ends, and how appending an event moves its ends.

An episode is kept as all of its ends, each with the latest start that reaches it. Later ends never have
earlier starts, so the best end to go on from is always the last one before the next event, and an
occurrence is minimal exactly when its start differs from that of the end before it.
"""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import inlined, kernel
from mining.algorithms.episodes.histories import LATEST_TIME, Histories
from mining.algorithms.records import record

# Both are positions in the histories.
END = record("start end", np.int32)


class Timeline(NamedTuple):
    """The events that may follow the one at `p` are those from `later[p]` to just before `too_late[p]`."""

    times: np.ndarray
    events: np.ndarray
    later: np.ndarray
    too_late: np.ndarray


def timeline_of(histories: Histories, max_gap: int) -> Timeline:
    later, too_late = np.empty((2, len(histories)), np.int32)
    _first_beyond(histories.patients, histories.times, 0, later)
    _first_beyond(histories.patients, histories.times, min(max_gap, 2 * LATEST_TIME), too_late)
    return Timeline(histories.times, histories.events, later, too_late)


def single_events(positions: np.ndarray) -> np.ndarray:
    ends = np.empty(len(positions), END)
    ends["start"] = ends["end"] = positions
    return ends


@kernel
def _first_beyond(patients: np.ndarray, times: np.ndarray, gap: int, beyond: np.ndarray) -> None:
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
def followers(timeline: Timeline, ends: np.ndarray, entry: int, stop: int) -> tuple[int, int]:
    """The range of events for which this is the last end before them. The episode's ends run up to `stop`."""
    last = timeline.too_late[ends[entry].end]
    if entry + 1 < stop:
        last = min(last, timeline.later[ends[entry + 1].end])
    return timeline.later[ends[entry].end], last


@kernel
def append_event(timeline: Timeline, ends: np.ndarray, event: int, longer: np.ndarray) -> int:
    """Fill `longer` with the ends of the episode that has this event added. Returns how many there are."""
    count = 0
    for entry in range(len(ends)):
        first, last = followers(timeline, ends, entry, len(ends))
        for position in range(first, last):
            if timeline.events[position] == event:
                longer[count].start, longer[count].end = ends[entry].start, position
                count += 1
    return count
