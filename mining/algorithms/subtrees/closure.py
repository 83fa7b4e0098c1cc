"""Closed subtrees: those that no subtree with one more node equals in support.

Induced closed subtrees under transaction support, with no largest size or distances, are found directly. In
every other case all the frequent subtrees are held in memory, and compared by 64-bit fingerprints.
"""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Array, inlined, kernel, record, step
from mining.algorithms.control import Control
from mining.algorithms.patterns import Patterns
from mining.algorithms.subtrees.matching import Matching
from mining.algorithms.subtrees.nodes import mix, position_of
from mining.algorithms.subtrees.search import UP

NODE = record("level label distance below")
PATTERNS_PER_STEP = 100_000


class Listing(NamedTuple):
    """The patterns, and how to read them."""

    tokens: np.ndarray
    offsets: np.ndarray
    supports: np.ndarray
    first_distance: int
    unordered: bool
    any_embedding: bool


def closed_mask(patterns: Patterns, first_distance: int, matching: Matching, control: Control) -> np.ndarray:
    """Which of all the frequent patterns are closed."""
    supports, any_embedding = patterns.measures[:, 0].copy(), matching.max_embedding is None
    listing = Listing(
        patterns.tokens, patterns.offsets, supports, first_distance, matching.unordered, any_embedding
    )
    tree = np.zeros(int(patterns.sizes.max(initial=0)) + 2, NODE)
    fingerprints, closed = np.zeros(len(patterns), np.int64), np.ones(len(patterns), np.bool_)
    _fingerprint(listing, tree, fingerprints)
    order = np.argsort(fingerprints)
    ascending = fingerprints[order]
    for first in range(0, len(patterns), PATTERNS_PER_STEP):
        control.check()
        _absorb(listing, first, min(first + PATTERNS_PER_STEP, len(patterns)), tree, ascending, order, closed)
    return closed


@kernel
def _fingerprint(listing: Listing, tree: Array, fingerprints: Array) -> None:
    """Of each pattern together with its support."""
    for pattern, support in enumerate(listing.supports):
        size = _read(listing, pattern, tree)
        fingerprints[pattern] = mix(_shape_without(tree, size, size, listing.unordered), support)


@kernel
def _absorb(
    listing: Listing, first: int, stop: int, tree: Array, ascending: Array, order: Array, closed: Array
) -> None:
    """Strike out each pattern that is one of these less a node, and has the same support."""
    for pattern in range(first, stop):
        size = _read(listing, pattern, tree)
        for left_out in range(size):
            if _can_go(tree, size, left_out, listing.any_embedding):
                shape = _shape_without(tree, size, left_out, listing.unordered)
                place = position_of(ascending, mix(shape, listing.supports[pattern]))
                if place >= 0:
                    closed[order[place]] = False


@step
def _read(listing: Listing, pattern: int, tree: Array) -> int:
    """Fill `tree` with the pattern's nodes, and return how many there are."""
    size = level = 0
    for position in range(listing.offsets[pattern], listing.offsets[pattern + 1]):
        token = listing.tokens[position]
        if token == UP:
            level -= 1
        elif token >= listing.first_distance:
            tree[size - 1].distance = token - listing.first_distance
        else:
            tree[size].level, tree[size].label, tree[size].distance = level, token, 0
            size, level = size + 1, level + 1
    return size


@inlined
def _can_go(tree: Array, size: int, node: int, any_embedding: bool) -> bool:
    """Whether every occurrence is still one without this node."""
    if node > 0:
        return any_embedding or node == size - 1 or tree[node + 1].level <= tree[node].level
    children = 0
    for other in range(1, size):
        children += tree[other].level == 1
    return children == 1


@step
def _shape_without(tree: Array, size: int, left_out: int, unordered: bool) -> int:
    """A fingerprint built bottom up. `tree[level].below` gathers the subtrees seen at that level."""
    root = 1 if left_out == 0 else 0
    moved_up_end = left_out + 1
    while moved_up_end < size and tree[moved_up_end].level > tree[left_out].level:
        moved_up_end += 1
    tree[0].below = 0
    for position in range(size - 1, root - 1, -1):
        if position != left_out:
            node = tree[position]
            level = node.level - (left_out < position < moved_up_end)
            shape = mix(mix(tree[level + 1].below, node.label), node.distance - tree[root].distance)
            tree[level + 1].below = 0
            tree[level].below = tree[level].below + shape if unordered else mix(tree[level].below, shape)
    return tree[0].below
