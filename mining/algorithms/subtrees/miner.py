"""Mining subtrees from Python, into memory or into a file."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jobs.errors import UserError
from mining.algorithms.control import LIMIT_IN_MEMORY, Control, Shard
from mining.algorithms.patterns import Collector, Patterns, Sink
from mining.algorithms.runner import Buffer, Resume, Tasks, run
from mining.algorithms.subtrees.closure import closed_mask
from mining.algorithms.subtrees.forest import Forest
from mining.algorithms.subtrees.matching import Matching
from mining.algorithms.subtrees.nodes import COUNTLESS, Nodes, prepare
from mining.algorithms.subtrees.search import UP, fingerprint_prefixes, resume
from mining.algorithms.subtrees.workspace import (
    DISTANCES,
    OUT_OF_ROOM,
    TOO_MANY_TO_COUNT,
    Rules,
    new_workspace,
)
from mining.algorithms.thresholds import Support
from mining.algorithms.writing import Field, TextFormat, text_file

# The heaviest root labels are each shared among all threads.
SHARED_ROOTS = 32
FAULTS = {
    OUT_OF_ROOM: "A subtree has too many occurrences to keep in memory, because labels repeat so often. "
    "Set a smaller largest size, mine ordered or induced subtrees, or split large documents into records.",
    TOO_MANY_TO_COUNT: "A subtree occurs too often to count in 64 bits. Set a smaller largest size.",
}


class Node(NamedTuple):
    """One node of a pattern. Its distance from the root, in the trees, is None unless that is mined."""

    level: int
    label: Any
    distance: int | None = None


@dataclass(frozen=True, eq=False)
class Subtrees:
    patterns: Patterns
    names: Sequence[Any]
    matching: Matching

    def __len__(self) -> int:
        return len(self.patterns)

    def __iter__(self) -> Iterator[tuple[list[Node], int]]:
        """Each subtree's nodes in pre-order, and its support."""
        for tokens, measures in self.patterns:
            nodes: list[Node] = []
            level = 0
            for token in tokens:
                if token == UP:
                    level -= 1
                elif token > len(self.names):
                    nodes[-1] = nodes[-1]._replace(distance=token - len(self.names) - 1)
                else:
                    nodes.append(Node(level, self.names[token - 1]))
                    level += 1
            yield nodes, measures[0]

    @property
    def supports(self) -> np.ndarray:
        return self.patterns.measures[:, 0]

    @property
    def sizes(self) -> np.ndarray:
        tokens = self.patterns.tokens
        labels_before = np.r_[0, np.cumsum((tokens != UP) & (tokens <= len(self.names)))]
        return np.diff(labels_before[self.patterns.offsets])

    def take(self, chosen: np.ndarray) -> "Subtrees":
        return replace(self, patterns=self.patterns.take(chosen))

    def closed_mask(self, control: Control | None = None) -> np.ndarray:
        """Which are closed. These must be the whole result of a search."""
        return closed_mask(self.patterns, len(self.names) + 1, self.matching, control or Control())

    def supports_in(self, forest: Forest, control: Control | None = None) -> np.ndarray:
        """The support of each subtree in other trees, however low."""
        supports = np.zeros(len(self), np.int64)
        if not len(self):
            return supports
        # Labels that these subtrees cannot have all become one more, which is then left out.
        numbers = {name: number for number, name in enumerate(self.names)}
        renamed = np.array([numbers.get(name, len(numbers)) for name in forest.names], np.int32)
        wanted = np.append(
            np.bincount(self.patterns.tokens, minlength=len(numbers) + 1)[1 : len(numbers) + 1], 0
        )
        prefixes, collector = _prefix_fingerprints(self.patterns), Collector()
        _search(
            replace(forest, labels=renamed[forest.labels], names=self.names),
            self.matching,
            1,
            int(self.sizes.max()),
            collector,
            replace(control or Control(), shard=Shard(), limit=len(prefixes)),
            wanted > 0,
            np.sort(prefixes),
        )
        found = collector.patterns()
        _, here, there = np.intersect1d(
            prefixes[self.patterns.offsets[1:] - 1],
            _prefix_fingerprints(found)[found.offsets[1:] - 1],
            return_indices=True,
        )
        supports[here] = found.measures[there, 0]
        return supports


def mine_subtrees(
    forest: Forest,
    min_support: int | str | Support,
    matching: Matching | None = None,
    *,
    max_size: int | None = None,
    control: Control | None = None,
) -> Subtrees:
    """Every subtree whose support reaches `min_support`, a count or a share of the trees such as "5%"."""
    matching, collector = matching or Matching(), Collector()
    _search(forest, matching, min_support, max_size, collector, control or Control())
    return Subtrees(collector.patterns(), forest.names, matching)


def write_subtrees(
    forest: Forest,
    output: Path,
    min_support: int | str | Support,
    matching: Matching,
    *,
    max_size: int | None = None,
    closed: bool = False,
    test_on: Forest | None = None,
    control: Control,
) -> int:
    """Returns how many were written. They stream to the file, unless `closed` or `test_on` needs them all."""
    words = [
        "-1",
        *(
            json.dumps(name, ensure_ascii=False) if isinstance(name, str) else str(name)
            for name in forest.names
        ),
    ]
    fields = [Field(" #SUP: ")] if test_on is None else [Field(" #SUP: "), Field(" #TEST: ")]
    with text_file(
        output, TextFormat(fields, words, [f":{distance}" for distance in range(DISTANCES)])
    ) as sink:
        if not closed and test_on is None:
            return _search(forest, matching, min_support, max_size, sink, control)
        if closed and control.shard.total > 1:
            raise UserError(
                "--closed compares all the subtrees with each other, so it cannot go with --shard."
            )
        in_memory = replace(control, limit=min(control.limit, LIMIT_IN_MEMORY))
        found = mine_subtrees(forest, min_support, matching, max_size=max_size, control=in_memory)
        found = found.take(found.closed_mask(control)) if closed else found
        columns = (
            [found.supports] if test_on is None else [found.supports, found.supports_in(test_on, control)]
        )
        sink(replace(found.patterns, measures=np.column_stack(columns)))
        return len(found)


def _search(
    forest: Forest,
    matching: Matching,
    min_support: int | str | Support,
    max_size: int | None,
    sink: Sink,
    control: Control,
    wanted: np.ndarray | None = None,
    guide: np.ndarray | None = None,
) -> int:
    if forest.depths.max(initial=0) >= DISTANCES:
        raise UserError(f"A tree is more than {DISTANCES - 1:,} levels deep.")
    largest_tree = int(np.diff(forest.offsets).max(initial=1))
    rules = Rules(
        min(Support.parse(min_support).count(len(forest)), COUNTLESS),
        min(max_size or largest_tree, largest_tree),
        min(matching.max_embedding or DISTANCES, DISTANCES),
        min(matching.needed_per_tree, COUNTLESS),
        matching.unordered,
        matching.distance,
        len(forest.names) + 1,
    )
    wanted = np.ones(len(forest.names), np.bool_) if wanted is None else wanted
    guide = np.empty(0, np.int64) if guide is None else guide
    nodes = prepare(forest, matching, rules.min_support, rules.max_size, wanted)
    # Shards must agree on the tasks, whatever the number of threads on each machine.
    plan, costs = _plan(nodes, control.shard.total if control.shard.total > 1 else control.threads)

    def new_search() -> Resume:
        work = new_workspace(len(nodes.labels), len(wanted), largest_tree, rules.max_size)

        def search_on(tasks: Tasks, buffer: Buffer) -> bool:
            finished = resume(nodes, rules, plan, guide, work, tasks, buffer)
            if fault := work.progress["fault"][0]:
                raise UserError(FAULTS[fault])
            return finished

        return search_on

    return run(new_search, len(plan), sink, control, longest=3 * rules.max_size + 1, costs=costs)


def _plan(nodes: Nodes, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """The tasks as (root label, part, parts), the heaviest first, and a guess at the work in each."""
    below = np.bincount(nodes.labels, nodes.ends - np.arange(len(nodes.ends)))
    roots = np.argsort(-below, kind="stable")[: np.count_nonzero(below)]
    splits = np.where(np.arange(len(roots)) < SHARED_ROOTS, min(parts, 256), 1)
    labels, totals = np.repeat(roots, splits), np.repeat(splits, splits)
    return np.column_stack([labels, np.arange(len(labels)) % totals, totals]), below[labels] / totals


def _prefix_fingerprints(patterns: Patterns) -> np.ndarray:
    fingerprints = np.empty(len(patterns.tokens), np.int64)
    fingerprint_prefixes(patterns.tokens, patterns.offsets, fingerprints)
    return fingerprints
