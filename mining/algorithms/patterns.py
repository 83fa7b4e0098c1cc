"""Lists of varying length in flat arrays; patterns held so, and the sink that keeps them in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

# Up to here a table with a cell for every item number is cheaper than sorting.
SMALL_ITEM_NUMBERS = 1 << 22


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each of several runs starts when they are laid end to end, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def select_runs(offsets: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The new offsets of the chosen runs (a mask or indices), and the old positions of their elements."""
    starts = offsets[:-1][chosen]
    lengths = offsets[1:][chosen] - starts
    selected = offsets_of(lengths)
    return selected, np.repeat(starts - selected[:-1], lengths) + np.arange(selected[-1])


def join_arrays(parts: Iterable[np.ndarray], dtype: type = np.int64) -> np.ndarray:
    """Like `np.concatenate`, but there may be no parts."""
    return np.concatenate([np.empty(0, dtype), *parts])


def join_offsets(parts: Iterable[np.ndarray]) -> np.ndarray:
    return offsets_of(join_arrays(map(np.diff, parts)))


def distinct_items(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The item numbers that occur, ascending, and each value's place among them."""
    highest = int(values.max(initial=0))
    if highest >= SMALL_ITEM_NUMBERS:
        items, places = np.unique(values, return_inverse=True)
        return items, places.astype(np.int32)
    is_used = np.zeros(highest + 1, np.bool_)
    is_used[values] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[values]


def commonest_first(counts: np.ndarray, at_least: int = 1) -> np.ndarray:
    """The positions of the counts that are high enough, from the highest down. Ties keep their order."""
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= at_least)]


class Ragged:
    """Lists laid end to end: list `i` runs from `offsets[i]` to just before `offsets[i + 1]`."""

    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)


@dataclass(frozen=True, eq=False)
class Patterns(Ragged):
    """Pattern `i` is `tokens[offsets[i]:offsets[i + 1]]`, and `measures[i]` holds its figures.

    Each miner says what its tokens (int32) and measures (int64, one column each) stand for.
    """

    tokens: np.ndarray
    offsets: np.ndarray
    measures: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Patterns"], measures: int = 1) -> "Patterns":
        """All the parts as one, such as the results of a search's shards."""
        return cls(
            join_arrays((part.tokens for part in parts), np.int32),
            join_offsets([part.offsets for part in parts]),
            np.concatenate([part.measures for part in parts] or [np.empty((0, measures), np.int64)]),
        )

    def __iter__(self) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
        """Each pattern's tokens and measures, as plain integers."""
        tokens = self.tokens.tolist()
        for (start, end), measures in zip(
            pairwise(self.offsets.tolist()), self.measures.tolist(), strict=True
        ):
            yield tuple(tokens[start:end]), tuple(measures)

    def copy(self) -> "Patterns":
        return Patterns(self.tokens.copy(), self.offsets.copy(), self.measures.copy())

    def head(self, count: int) -> "Patterns":
        """The first patterns, without copying."""
        return Patterns(self.tokens[: self.offsets[count]], self.offsets[: count + 1], self.measures[:count])

    def take(self, chosen: np.ndarray) -> "Patterns":
        """The patterns that a mask or an array of indices picks."""
        offsets, positions = select_runs(self.offsets, chosen)
        return Patterns(self.tokens[positions], offsets, self.measures[chosen])


# Called from several threads at once, with a batch whose arrays are reused after the call.
Sink = Callable[[Patterns], object]


class Collector:
    """A sink that keeps everything. The order of its patterns depends on the threads' timing."""

    def __init__(self, measures: int = 1) -> None:
        self._measures = measures
        self._batches: list[Patterns] = []

    def __call__(self, batch: Patterns) -> None:
        self._batches.append(batch.copy())

    def patterns(self) -> Patterns:
        return Patterns.join(self._batches, self._measures)
