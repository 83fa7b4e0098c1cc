"""The confidence of any episode over the width of its window."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.errors import UserError
from mining.algorithms.compiled import Array, kernel
from mining.algorithms.episodes.histories import Histories
from mining.algorithms.episodes.search import END, Timeline, followers, timeline_of


@dataclass(frozen=True, eq=False)
class Occurrences:
    """Minimal occurrences: whose each is, and when it starts and ends."""

    patients: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @property
    def widths(self) -> np.ndarray:
        return self.ends - self.starts

    def count_within(self, windows: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.sort(self.widths), windows, "right")

    def patients_within(self, window: int) -> int:
        return len(np.unique(self.patients[self.widths <= window]))


@dataclass(frozen=True, eq=False)
class Curve:
    """The occurrences of a whole episode, and those of its left side."""

    whole: Occurrences
    prefix: Occurrences

    def points(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each width at which a count changes, with the support and the left side's count up to it."""
        windows = np.union1d(self.whole.widths, self.prefix.widths)
        return windows, self.whole.count_within(windows), self.prefix.count_within(windows)


class Curves:
    """Gives the curve of any episode in these histories, whether or not it has a local maximum."""

    def __init__(self, histories: Histories, max_gap: int) -> None:
        self._histories, self._timeline = histories, timeline_of(histories, max_gap)

    def of(self, episode: Sequence[str]) -> Curve:
        if len(episode) < 2:
            raise UserError("An episode needs at least two events: what comes first, and what follows.")
        first, *rest = self._histories.numbers_of(episode)
        positions = np.flatnonzero(self._histories.events == first)
        ends = np.empty(len(positions), END)
        ends["start"] = ends["end"] = positions
        for event in rest:
            shorter, room = ends, np.empty(len(self._histories), END)
            ends = room[: _append_event(self._timeline, shorter, event, room)]
        return Curve(self._minimal(ends), self._minimal(shorter))

    def _minimal(self, ends: np.ndarray) -> Occurrences:
        minimal, times = ends[np.diff(ends["start"], prepend=-1) > 0], self._histories.times
        return Occurrences(
            self._histories.patients[minimal["end"]], times[minimal["start"]], times[minimal["end"]]
        )


@kernel
def _append_event(timeline: Timeline, ends: Array, event: int, longer: Array) -> int:
    """Fill `longer` with the ends of the episode that has this event added. Returns how many there are."""
    count = 0
    for entry in range(len(ends)):
        first, last = followers(timeline, ends, entry, len(ends))
        for position in range(first, last):
            if timeline.events[position] == event:
                longer[count].start, longer[count].end = ends[entry].start, position
                count += 1
    return count
