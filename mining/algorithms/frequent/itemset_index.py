"""A hash table of itemsets. A set's hash is the sum of its items' hashes, so a subset's is a subtraction."""

from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Array, inlined, kernel, pointer
from mining.algorithms.control import Shard
from mining.algorithms.patterns import Patterns

ABSENT = -1
ONE = np.uint64(1)


class Lookup(NamedTuple):
    tokens: np.ndarray
    offsets: np.ndarray
    supports: np.ndarray
    hashes: np.ndarray
    token_hashes: np.ndarray
    slots: np.ndarray


def index(itemsets: Patterns, token_count: int) -> Lookup:
    """The itemsets must have their tokens in ascending order, and their support as first measure."""
    lookup = Lookup(
        itemsets.tokens,
        itemsets.offsets,
        np.ascontiguousarray(itemsets.measures[:, 0]),
        np.zeros(len(itemsets), np.uint64),
        np.random.default_rng(0).integers(0, 2**64, token_count, np.uint64),
        np.full(2 << len(itemsets).bit_length(), ABSENT, np.int32),
    )
    _fill(lookup)
    return lookup


def in_shard(lookup: Lookup, shard: Shard) -> np.ndarray:
    """Which itemsets are the shard's. Their hashes are the same in every process; their order is not."""
    return lookup.hashes % np.uint64(shard.total) == shard.number


def positions_in(lookup: Lookup, itemsets: Lookup) -> np.ndarray:
    """Where each of the itemsets is in `lookup`, or ABSENT."""
    positions = np.empty(len(itemsets.hashes), np.int64)
    _find_each(lookup, itemsets, positions)
    return positions


def best_superset_supports(lookup: Lookup) -> np.ndarray:
    """For each itemset, the highest support among those that have one more item; 0 if there is none."""
    best = np.zeros(len(lookup.hashes), np.int64)
    _pass_supports_down(lookup, best)
    return best


@inlined
def find(lookup: Lookup, itemsets: Lookup, itemset: int, without: np.uint64, wanted_hash: np.uint64) -> int:
    """The position of `itemset`, less the items whose bits are set in `without`, or ABSENT.

    No itemset has 64 items: its subsets, which are frequent too, would not have fitted in memory.
    """
    tokens, wanted = pointer(lookup.tokens), pointer(itemsets.tokens)
    start, last_slot = itemsets.offsets[itemset], np.uint64(len(lookup.slots) - 1)
    slot = wanted_hash & last_slot
    while lookup.slots[slot] != ABSENT:
        found = lookup.slots[slot]
        if lookup.hashes[found] == wanted_hash:
            at, end, is_same = lookup.offsets[found], lookup.offsets[found + 1], True
            for position in range(itemsets.offsets[itemset + 1] - start):
                if not without >> np.uint64(position) & ONE:
                    is_same &= at < end and tokens[at] == wanted[start + position]
                    at += 1
            if is_same and at == end:
                return found
        slot = (slot + ONE) & last_slot
    return ABSENT


@kernel
def _fill(lookup: Lookup) -> None:
    last_slot = np.uint64(len(lookup.slots) - 1)
    for itemset in range(len(lookup.hashes)):
        for position in range(lookup.offsets[itemset], lookup.offsets[itemset + 1]):
            lookup.hashes[itemset] += lookup.token_hashes[lookup.tokens[position]]
        slot = lookup.hashes[itemset] & last_slot
        while lookup.slots[slot] != ABSENT:
            slot = (slot + ONE) & last_slot
        lookup.slots[slot] = itemset


@kernel
def _find_each(lookup: Lookup, itemsets: Lookup, positions: Array) -> None:
    for itemset in range(len(positions)):
        positions[itemset] = find(lookup, itemsets, itemset, np.uint64(0), itemsets.hashes[itemset])


@kernel
def _pass_supports_down(lookup: Lookup, best: Array) -> None:
    for itemset in range(len(best)):
        start = lookup.offsets[itemset]
        for position in range(lookup.offsets[itemset + 1] - start):
            smaller_hash = lookup.hashes[itemset] - lookup.token_hashes[lookup.tokens[start + position]]
            smaller = find(lookup, lookup, itemset, ONE << np.uint64(position), smaller_hash)
            if smaller != ABSENT:
                best[smaller] = max(best[smaller], lookup.supports[itemset])
