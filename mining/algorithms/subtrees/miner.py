"""Finds frequent subtrees, and measures them in other trees. `mine_subtrees` is the way in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from core.errors import UserError
from mining.algorithms.control import Control, Shard
from mining.algorithms.patterns import Collector, Patterns, Sink, commonest_first, offsets_of
from mining.algorithms.runner import Resume, run
from mining.algorithms.subtrees.closure import closed_mask
from mining.algorithms.subtrees.forest import Forest, depths_of
from mining.algorithms.subtrees.matching import Matching
from mining.algorithms.subtrees.nodes import COUNTLESS, Nodes, prepare
from mining.algorithms.subtrees.search import UP, fingerprint_prefixes, resume
from mining.algorithms.subtrees.workspace import DISTANCES, FAULTS, Rules, new_workspace
from mining.algorithms.thresholds import Support

# The heaviest root labels are each shared among all threads.
SHARED_ROOTS = 32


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

    def as_forest(self) -> Forest:
        """Each subtree as a tree, without its distances."""
        tokens = self.patterns.tokens
        is_node = (tokens != UP) & (tokens <= len(self.names))
        depths = depths_of(is_node.astype(np.int8) - (tokens == UP), self.patterns.offsets)
        return Forest(tokens[is_node] - np.int32(1), depths[is_node], offsets_of(self.sizes), self.names)

    def fingerprints(self) -> np.ndarray:
        """A number for each subtree that does not depend on the order in which they were found."""
        return _prefix_fingerprints(self.patterns)[self.patterns.offsets[1:] - 1]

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
        run_search(
            replace(forest, labels=renamed[forest.labels], names=self.names),
            self.matching,
            1,
            int(self.sizes.max()),
            collector,
            replace(control or Control(), shard=Shard(), limit=len(prefixes)),
            wanted=wanted > 0,
            guide=np.sort(prefixes),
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
    closed: bool = False,
    control: Control | None = None,
) -> Subtrees:
    """Find every subtree that is frequent in a forest.

    forest: the trees, each given to `Forest.of` as the (depth, label) of its nodes in pre-order.
    min_support: a count, or a share of the trees such as "5%".
    matching: what counts as an occurrence. By default subtrees are ordered and embedded.
    max_size: the most nodes in a subtree.
    closed: leave out the subtrees that a larger one equals in support.
    control: threads, the limit on patterns, progress and cancelling.

    >>> forest = Forest.of([[(0, "a"), (1, "b"), (1, "c")], [(0, "a"), (1, "c"), (1, "b")]])
    >>> found = mine_subtrees(forest, "100%", Matching(unordered=True), closed=True)
    >>> [([node.label for node in nodes], support) for nodes, support in found]
    [(['a', 'b', 'c'], 2)]
    """
    matching, control, collector = matching or Matching(), control or Control(), Collector()
    if closed and control.shard.total > 1:
        raise UserError("--closed compares the subtrees with each other, so it cannot go with --shard.")
    directly = closed and max_size is None and matching.closes_directly
    run_search(forest, matching, min_support, max_size, collector, control, closed=directly)
    found = Subtrees(collector.patterns(), forest.names, matching)
    if directly:
        return found.take(_held_by_no_other(found, control))
    return found.take(found.closed_mask(control)) if closed else found


def _held_by_no_other(found: Subtrees, control: Control) -> np.ndarray:
    """Which lie in no other subtree of equal support. Labels of its own keep each support apart."""
    tokens = found.patterns.tokens.copy()
    is_node, group = tokens != UP, np.unique(found.supports, return_inverse=True)[1]
    names, labels = np.unique(
        np.repeat(group, found.sizes) * (len(found.names) + 1) + tokens[is_node], return_inverse=True
    )
    tokens[is_node] = labels + 1
    apart = Subtrees(replace(found.patterns, tokens=tokens), names.tolist(), found.matching)
    return apart.supports_in(apart.as_forest(), control) == 1


def _prefix_fingerprints(patterns: Patterns) -> np.ndarray:
    fingerprints = np.empty(len(patterns.tokens), np.int64)
    fingerprint_prefixes(patterns.tokens, patterns.offsets, fingerprints)
    return fingerprints


def run_search(
    forest: Forest,
    matching: Matching,
    min_support: int | str | Support,
    max_size: int | None,
    sink: Sink,
    control: Control,
    *,
    closed: bool = False,
    wanted: np.ndarray | None = None,
    guide: np.ndarray | None = None,
) -> int:
    """With `closed`, the sink gets all the closed subtrees and few others. See `resume` for the `guide`."""
    if forest.depths.max(initial=0) >= DISTANCES:
        raise UserError(f"A tree is more than {DISTANCES - 1:,} levels deep.")
    largest_tree = int(forest.sizes.max(initial=1))
    rules = Rules(
        min(Support.parse(min_support).count(len(forest)), COUNTLESS),
        min(max_size or largest_tree + 1, largest_tree + 1),
        min(matching.max_embedding or DISTANCES, DISTANCES),
        min(matching.needed_per_tree, COUNTLESS),
        matching.unordered,
        matching.distance,
        closed,
        len(forest.names) + 1,
    )
    wanted = np.ones(len(forest.names), np.bool_) if wanted is None else wanted
    guide = np.empty(0, np.int64) if guide is None else guide
    nodes = prepare(forest, matching, rules.min_support, rules.max_size, wanted, closed)
    # Shards must agree on the tasks, whatever the number of threads on each machine.
    plan, costs = _plan(nodes, control.shard.total if control.shard.total > 1 else control.threads)

    def new_search() -> Resume:
        work = new_workspace(len(nodes.labels), len(wanted), largest_tree, rules.max_size)
        return partial(resume, nodes, rules, plan, guide, work)

    return run(
        new_search, len(plan), sink, control, longest=3 * rules.max_size + 1, costs=costs, faults=FAULTS
    )


def _plan(nodes: Nodes, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """The tasks as (root label, part, parts), the heaviest first, and a guess at the work in each."""
    below = np.bincount(nodes.labels, nodes.ends - np.arange(len(nodes.ends)))
    roots = commonest_first(below)
    splits = np.where(np.arange(len(roots)) < SHARED_ROOTS, min(parts, 256), 1)
    labels, totals = np.repeat(roots, splits), np.repeat(splits, splits)
    return np.column_stack([labels, np.arange(len(labels)) % totals, totals]), below[labels] / totals
