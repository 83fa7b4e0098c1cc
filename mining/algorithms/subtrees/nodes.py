"""Prepares a forest for the search: drops the nodes that no frequent subtree can hold, and hashes shapes."""

import math
from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Array, inlined, kernel
from mining.algorithms.patterns import offsets_of
from mining.algorithms.subtrees.forest import Forest
from mining.algorithms.subtrees.matching import Matching

NONE = -1
# Counts stop here, so that the sum of two never overflows.
COUNTLESS = 2**62 - 1


class Nodes(NamedTuple):
    """The descendants of node `n` are those from `n + 1` to just before `ends[n]`.

    Depths are those of the whole trees. `twins[n]` is the last earlier sibling with an identical subtree.
    `worth[t]` is the most support that tree `t` can give to any one pattern.
    """

    labels: np.ndarray
    depths: np.ndarray
    ends: np.ndarray
    parents: np.ndarray
    twins: np.ndarray
    trees: np.ndarray
    worth: np.ndarray
    by_label: np.ndarray
    label_starts: np.ndarray
    labels_repeat: bool


def prepare(
    forest: Forest, matching: Matching, min_support: int, max_size: int, wanted: np.ndarray, closed: bool
) -> Nodes:
    """`wanted` marks the labels that patterns may have."""
    trees = np.repeat(np.arange(len(forest), dtype=np.int32), forest.sizes)
    worth = _worth(forest, trees, len(wanted), matching.needed_per_tree, max_size)
    potentials, last_trees = np.zeros(len(wanted), np.int64), np.full(len(wanted), NONE)
    ends = np.full(len(trees), len(trees), np.int32)
    labels, depths, is_repeated = forest.labels, forest.depths, np.zeros(len(wanted), np.bool_)
    _find_ends(labels, depths, trees, worth, potentials, last_trees, is_repeated, ends, np.empty_like(ends))

    is_frequent = wanted & (potentials >= min_support)
    if not (is_frequent.all() and worth.all()):
        is_kept = is_frequent.take(labels) & np.repeat(worth > 0, forest.sizes)
        kept = np.flatnonzero(is_kept)
        labels, depths, trees = labels[kept], depths[kept], trees[kept]
        ends = offsets_of(is_kept).take(ends[kept]).astype(np.int32)
    # NumPy sorts 16-bit keys by radix, in linear time.
    by_label = np.argsort(labels.astype(np.min_scalar_type(len(wanted))), kind="stable").astype(np.int32)
    label_starts = offsets_of(np.bincount(labels, minlength=len(wanted)))
    repeats = bool((is_repeated & is_frequent).any())
    parents = twins = np.empty(0, np.int32)
    if closed or (repeats and matching.unordered and matching.needed_per_tree == 1):
        parents, twins = _relatives(labels, depths, ends)
    return Nodes(labels, depths, ends, parents, twins, trees, worth, by_label, label_starts, repeats)


@inlined
def capped_sum(first: int, second: int) -> int:
    return min(first + second, COUNTLESS)


def _relatives(labels: np.ndarray, depths: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's parent and twin. Where no node has a twin, the twins are an empty array."""
    (parents, twins), shapes = np.full((2, len(labels)), NONE, np.int32), np.zeros(len(labels), np.int64)
    _link(labels, depths, ends, parents, shapes)
    children = np.flatnonzero(parents != NONE)
    order = children[np.argsort(shapes[children], kind="stable")]
    earlier, later = order[:-1], order[1:]
    alike = shapes[earlier] == shapes[later]
    twins[later[alike]] = earlier[alike]
    return parents, twins if alike.any() else twins[:0]


def _worth(forest: Forest, trees: np.ndarray, labels: int, needed_per_tree: int, max_size: int) -> np.ndarray:
    """An occurrence picks k of the n nodes with each label, so there are at most Π C(n, k) in a tree."""
    if needed_per_tree == 1 or not len(trees):
        return np.ones(len(forest), np.int64)
    pairs, repeats = np.unique(trees.astype(np.int64) * labels + forest.labels, return_counts=True)
    sizes, size_of = np.unique(repeats, return_inverse=True)
    log_ways = np.array([math.log(math.comb(n, min(n // 2, max_size, 64))) for n in sizes.tolist()])
    log_most = np.bincount(pairs // labels, log_ways[size_of], len(forest))
    most = np.minimum(np.exp(np.minimum(log_most + 1e-9, 43)).astype(np.int64), COUNTLESS)
    return (most >= min(needed_per_tree, COUNTLESS)).astype(np.int64) if needed_per_tree else most


@kernel
def _find_ends(
    labels: Array,
    depths: Array,
    trees: Array,
    worth: Array,
    potentials: Array,
    last_trees: Array,
    is_repeated: Array,
    ends: Array,
    open_nodes: Array,
) -> None:
    """Find where each subtree ends, and for each label its most support and whether a tree repeats it."""
    height = 0
    for node, label in enumerate(labels):
        while height > depths[node]:
            height -= 1
            ends[open_nodes[height]] = node
        open_nodes[height] = node
        height += 1
        is_repeated[label] |= last_trees[label] == trees[node]
        if last_trees[label] != trees[node]:
            last_trees[label] = trees[node]
            potentials[label] = capped_sum(potentials[label], worth[trees[node]])


@kernel
def _link(labels: Array, depths: Array, ends: Array, parents: Array, shapes: Array) -> None:
    """Find each node's parent, and a fingerprint that only identical subtrees of one parent share."""
    for node in range(len(labels) - 1, -1, -1):
        below, child = 0, node + 1
        while child < ends[node]:
            below += shapes[child]
            parents[child], shapes[child] = node, mix(shapes[child], node)
            child = ends[child]
        shapes[node] = mix(mix(below, labels[node]), depths[node])


@inlined
def mix(fingerprint: int, value: int) -> int:
    """Fold a value into a fingerprint, with the finalizer of SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = np.uint64(fingerprint) * np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(value) + np.uint64(0x632BE59BD9B4E019)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def position_of(ascending: Array, fingerprint: int) -> int:
    """Where the fingerprint is, or -1."""
    place = int(np.searchsorted(ascending, fingerprint))
    return place if place < len(ascending) and ascending[place] == fingerprint else -1
