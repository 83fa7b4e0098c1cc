"""Finds the patients who have a given itemset or sequence, so that it can be measured on anyone."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, reduce

import numpy as np

NO_GAP = 2**31


class Matcher:
    """Rows are visits or facts, ordered by owner and then by `times`, which start from 0 for each owner.

    `rows_with` gives the rows that hold an item. It is asked once for each.
    """

    def __init__(
        self,
        rows_with: Callable[[str], np.ndarray],
        owners: np.ndarray,
        times: np.ndarray | int = 0,
        max_gap: int | None = None,
    ) -> None:
        def bits_of(item: str) -> np.ndarray:
            holds = np.zeros(len(owners), np.bool_)
            holds[rows_with(item)] = True
            return np.packbits(holds)

        self.owners, self._bits_of = owners, cache(bits_of)
        self._times = np.broadcast_to(times, len(owners))
        self._max_gap = min(max_gap or NO_GAP, NO_GAP)

    @cached_property
    def _moments(self) -> np.ndarray:
        """The rows on one line of time, with owners further apart than any gap."""
        return self.owners.astype(np.int64) * 4 * NO_GAP + self._times

    def rows(self, items: Sequence[str]) -> np.ndarray:
        """The rows that hold all the items: every row, if there are none."""
        if not items:
            return np.arange(len(self.owners))
        bits = reduce(np.bitwise_and, map(self._bits_of, items))
        return np.flatnonzero(np.unpackbits(bits, count=len(self.owners)).view(np.bool_))

    def ends(self, *steps: Sequence[str]) -> np.ndarray:
        """The rows that end a run of a row for each step in turn, each later one within the gap."""
        matched = self.rows(steps[0])
        for step in steps[1:]:
            rows = self.rows(step)
            earlier = np.concatenate([[-4 * NO_GAP], self._moments[matched]])
            latest = earlier[np.searchsorted(earlier, self._moments[rows]) - 1]
            matched = rows[self._moments[rows] - latest <= self._max_gap]
        return matched

    def holders(self, *steps: Sequence[str]) -> np.ndarray:
        """The owners, ascending, who have the steps."""
        return self._owners_of(self.ends(*steps))

    def holders_before(self, times: np.ndarray, *steps: Sequence[str]) -> np.ndarray:
        """The owners who have the steps before their own time in `times`, and within the gap of it."""
        ends = self.ends(*steps)
        ahead = times[self.owners[ends]] - self.times(ends)
        return self._owners_of(ends[(ahead > 0) & (ahead <= self._max_gap)])

    def usual_share(self, item: str, among: np.ndarray, followed: np.ndarray) -> Callable[..., float]:
        """Gives, for some steps, the share of their holders in whom `item` would follow if they told nothing.

        Each time that an owner ends the steps, they get the chance of everybody who is `followed` until then.
        Only the owners that `among` marks are counted.
        """
        rows = self.rows([item])
        rows = rows[among[self.owners[rows]]]
        # An occurrence is the next one for this long before its time.
        stops = self.times(rows)
        starts, stops = np.sort(stops - self._since_last(rows)), np.sort(stops)
        last = np.nan_to_num(followed)
        np.maximum.at(last, self.owners, self._times)
        # Far fewer times than rows, and this is kept for every item.
        times = np.unique(self._times)
        remaining = among.sum() - np.searchsorted(np.sort(last[among]), times)
        coming = np.searchsorted(starts, times, "right") - np.searchsorted(stops, times, "right")
        spared = 1 - coming / remaining.clip(1)

        def share(*steps: Sequence[str]) -> float:
            ends = self.ends(*steps)
            ends = ends[among[self.owners[ends]]]
            if not len(ends):
                return np.nan
            # A repeat adds only the part of its gap that the one before does not cover.
            fresh = self._since_last(ends) / self._max_gap
            chances = spared[np.searchsorted(times, self.times(ends))]
            chances **= fresh if self._max_gap < NO_GAP else fresh == 1
            firsts = np.flatnonzero(np.diff(self.owners[ends], prepend=-1))
            return float(1 - np.multiply.reduceat(chances, firsts).mean())

        return share

    def _since_last(self, rows: np.ndarray) -> np.ndarray:
        """The time since the owner's previous one of these rows, up to the gap."""
        return np.diff(self._moments[rows], prepend=-4 * NO_GAP).clip(max=self._max_gap)

    def times(self, rows: np.ndarray) -> np.ndarray:
        return self._times[rows].astype(np.int64)

    def _owners_of(self, rows: np.ndarray) -> np.ndarray:
        owners = self.owners[rows]
        return np.concatenate([owners[:1], owners[1:][owners[1:] != owners[:-1]]])
