"""Trees as flat arrays in pre-order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mining.algorithms.patterns import Ragged, offsets_of, select_runs

# The (depth, label) of each node of one tree in pre-order. Only the first has depth 0.
Outline = Iterable[tuple[int, Any]]


def depths_of(steps: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The depth after each token of trees in pre-order: a label is a step of 1, and going up is -1."""
    heights = offsets_of(steps)
    return (heights[1:] - np.repeat(heights[offsets[:-1]], np.diff(offsets)) - 1).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Forest(Ragged):
    """Tree `t` is the nodes from `offsets[t]` to `offsets[t + 1]`. A label is an index into `names`.

    The names, all numbers or all texts, are in ascending order, which fixes the canonical forms.
    """

    labels: np.ndarray
    depths: np.ndarray
    offsets: np.ndarray
    names: Sequence[Any]

    @classmethod
    def of(cls, outlines: Iterable[Outline]) -> "Forest":
        numbers: dict[Any, int] = {}
        labels, depths, ends = [], [], [0]
        for outline in outlines:
            for depth, name in outline:
                depths.append(depth)
                labels.append(numbers.setdefault(name, len(numbers)))
            ends.append(len(labels))
        names = sorted(numbers)
        ranks = np.argsort([numbers[name] for name in names]).astype(np.int32)
        return cls(ranks[labels], np.array(depths, np.int32), np.array(ends), names)

    def take(self, chosen: np.ndarray) -> "Forest":
        """The trees that a mask or an array of indices picks."""
        offsets, nodes = select_runs(self.offsets, chosen)
        return Forest(self.labels[nodes], self.depths[nodes], offsets, self.names)

    def split(self, level: int) -> "Forest":
        """Each subtree that starts so many levels down, as a tree of its own."""
        kept = self.depths >= level
        depths = self.depths[kept] - np.int32(level)
        sizes = np.diff(np.r_[np.flatnonzero(depths == 0), len(depths)])
        return Forest(self.labels[kept], depths, offsets_of(sizes), self.names)

    def parents(self) -> np.ndarray:
        """Each node's parent. A root is its own."""
        parents = np.arange(len(self.depths))
        for depth in range(1, self.depths.max(initial=0) + 1):
            above, here = (np.flatnonzero(self.depths == level) for level in (depth - 1, depth))
            parents[here] = above[np.searchsorted(above, here) - 1]
        return parents

    def level_of_records(self, fewest: int) -> int | None:
        """The highest level at which so many siblings share a label, as the records of a list do."""
        _, firsts, repeats = np.unique(
            self.parents() * len(self.names) + self.labels, return_index=True, return_counts=True
        )
        return min(self.depths[firsts[repeats >= fewest]].tolist(), default=None)

    def outlines(self) -> Iterator[Outline]:
        for start, end in zip(self.offsets[:-1], self.offsets[1:], strict=True):
            names = [self.names[label] for label in self.labels[start:end]]
            yield list(zip(self.depths[start:end].tolist(), names, strict=True))
