"""Works out the utility and support of given itemsets in any transactions."""

from collections.abc import Callable
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import Array, kernel, lowest_bit, pointer
from mining.algorithms.control import Control
from mining.algorithms.patterns import Patterns, offsets_of
from mining.algorithms.runner import in_parts
from mining.algorithms.utility.first_level import dense_items
from mining.algorithms.utility.transactions import Transactions

# Up to this many items, rows are taken in blocks, with a bit set and a row of utilities for each item.
FEW_ITEMS = 1024
BLOCK_WORDS = 16
BLOCK_ROWS = 64 * BLOCK_WORDS
# Pairs of an itemset and a row in one piece of work: at most some tenths of a second.
PAIRS_PER_PART = 1 << 25
SAMPLED_ENTRIES = 1 << 17
ABSENT = -1


class Measured(NamedTuple):
    utilities: np.ndarray
    supports: np.ndarray


# Adds to the sums what a span of rows contributes. Items are given as columns: see `_in_columns`.
Adder = Callable[[np.ndarray, Measured], None]


def measure(itemsets: Patterns, transactions: Transactions, control: Control | None = None) -> Measured:
    control = control or Control()
    transactions.total_utility()  # Refuses what would overflow.
    sums, adding = np.zeros((2, len(itemsets)), np.int64), Lock()
    if not len(itemsets) or not len(transactions):
        return Measured(*sums)
    columns, itemsets, transactions = _in_columns(itemsets, transactions, control)
    add = (_by_blocks if columns <= FEW_ITEMS else _by_rarest_item)(columns, itemsets, transactions)

    def add_rows(first: int, last: int) -> None:
        part = np.zeros_like(sums)
        add(transactions.offsets[first : last + 1], Measured(*part))
        with adding:
            sums[:] += part

    parts = max(len(itemsets) * len(transactions) // PAIRS_PER_PART, len(transactions.items) >> 18)
    in_parts(add_rows, len(transactions), parts, control)
    return Measured(*sums)


def _in_columns(
    itemsets: Patterns, transactions: Transactions, control: Control
) -> tuple[int, Patterns, Transactions]:
    """Both with their items renumbered from 0, and the number of columns. The last is for other items."""
    numbers, codes = dense_items(itemsets.tokens, control)
    if numbers[-1] == len(numbers) - 1:
        of_entries = np.minimum(transactions.items, len(numbers))
    else:
        nearest = np.searchsorted(numbers, transactions.items).astype(np.int32)
        of_entries = np.where(numbers.take(nearest, mode="clip") == transactions.items, nearest, len(numbers))
    return len(numbers) + 1, replace(itemsets, tokens=codes), replace(transactions, items=of_entries)


def _by_blocks(columns: int, itemsets: Patterns, transactions: Transactions) -> Adder:
    def add(offsets: np.ndarray, sums: Measured) -> None:
        bits = np.empty((columns + 1, BLOCK_WORDS), np.uint64)
        table = np.empty((columns, BLOCK_ROWS), np.int64)
        for first in range(0, len(offsets) - 1, BLOCK_ROWS):
            block = offsets[first : first + BLOCK_ROWS + 1]
            bits.fill(0)
            _spread(transactions.items, transactions.utilities, block, bits, table)
            _add_block(itemsets.tokens, itemsets.offsets, (len(block) + 62) // 64, bits, table, sums)

    return add


def _by_rarest_item(columns: int, itemsets: Patterns, transactions: Transactions) -> Adder:
    """Each itemset is looked for only in the rows that hold its rarest item."""
    counts = np.bincount(transactions.items[:SAMPLED_ENTRIES], minlength=columns)
    by_rarity = (counts * columns + np.arange(columns))[itemsets.tokens]
    rarest = np.minimum.reduceat(by_rarity, itemsets.offsets[:-1]) % columns
    groups = np.argsort(rarest), offsets_of(np.bincount(rarest, minlength=columns))

    def add(offsets: np.ndarray, sums: Measured) -> None:
        rows = transactions.items, transactions.utilities, offsets
        _add_rows(itemsets.tokens, itemsets.offsets, *groups, *rows, np.full(columns, ABSENT), sums)

    return add


@kernel
def _spread(columns: Array, utilities: Array, offsets: Array, bits: Array, table: Array) -> None:
    column_at, utility_at = pointer(columns), pointer(utilities)
    bits_at, table_at = pointer(bits), pointer(table)
    for row in range(len(offsets) - 1):
        for position in range(offsets[row], offsets[row + 1]):
            bits_at[column_at[position] * BLOCK_WORDS + (row >> 6)] |= np.uint64(1) << np.uint64(row & 63)
            table_at[column_at[position] * BLOCK_ROWS + row] = utility_at[position]


@kernel
def _add_block(columns: Array, offsets: Array, words: int, bits: Array, table: Array, sums: Measured) -> None:
    """The last row of `bits` is scratch, for the rows that hold the whole itemset."""
    column_at, bits_at, table_at, holders = pointer(columns), pointer(bits), pointer(table), pointer(bits[-1])
    for itemset in range(len(offsets) - 1):
        start, end = offsets[itemset], offsets[itemset + 1]
        for word in range(words):
            holders[word] = bits_at[column_at[start] * BLOCK_WORDS + word]
        for position in range(start + 1, end):
            for word in range(words):
                holders[word] &= bits_at[column_at[position] * BLOCK_WORDS + word]
        utility = support = 0
        for word in range(words):
            rows = holders[word]
            while rows:
                row = 64 * word + lowest_bit(rows)
                for position in range(start, end):
                    utility += table_at[column_at[position] * BLOCK_ROWS + row]
                support += 1
                rows &= rows - np.uint64(1)
        sums.utilities[itemset] += utility
        sums.supports[itemset] += support


@kernel
def _add_rows(
    tokens: Array,
    token_offsets: Array,
    grouped: Array,
    group_offsets: Array,
    columns: Array,
    utilities: Array,
    row_offsets: Array,
    in_row: Array,
    sums: Measured,
) -> None:
    token_at, start_of, itemset_at = pointer(tokens), pointer(token_offsets), pointer(grouped)
    column_at, group_of, utility_of = pointer(columns), pointer(group_offsets), pointer(in_row)
    for row in range(len(row_offsets) - 1):
        entries = range(row_offsets[row], row_offsets[row + 1])
        for entry in entries:
            utility_of[column_at[entry]] = utilities[entry]
        for entry in entries:
            for member in range(group_of[column_at[entry]], group_of[column_at[entry] + 1]):
                itemset, utility = itemset_at[member], 0
                for position in range(start_of[itemset], start_of[itemset + 1]):
                    if utility_of[token_at[position]] == ABSENT:
                        break
                    utility += utility_of[token_at[position]]
                else:
                    sums.utilities[itemset] += utility
                    sums.supports[itemset] += 1
        for entry in entries:
            utility_of[column_at[entry]] = ABSENT
