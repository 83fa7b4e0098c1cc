"""Works out the utility and support of given itemsets in any transactions."""

from threading import Lock
from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import kernel, lowest_bit, pointer
from mining.algorithms.control import Control
from mining.algorithms.patterns import Patterns
from mining.algorithms.runner import in_parts
from mining.algorithms.utility.root import dense_items
from mining.algorithms.utility.transactions import Transactions

# Rows are taken in blocks, with a table of utilities by item and row of about this many cells.
TABLE_CELLS = 1 << 20
MOST_WORDS = 16
# Pairs of an itemset and a row in one piece of work: a few hundredths of a second.
PAIRS_PER_PART = 1 << 22


class Measured(NamedTuple):
    utilities: np.ndarray
    supports: np.ndarray


def measure(itemsets: Patterns, transactions: Transactions, control: Control | None = None) -> Measured:
    transactions.total_utility()
    if not len(itemsets) or not len(transactions):
        return Measured(*np.zeros((2, len(itemsets)), np.int64))
    columns, column_of_token, column_of_entry = _columns(itemsets.tokens, transactions.items)
    words = int(np.clip(TABLE_CELLS // (64 * columns), 1, MOST_WORDS))
    sums, adding = np.zeros((2, len(itemsets)), np.int64), Lock()
    blocks = -(-len(transactions) // (64 * words))

    def add_blocks(first: int, last: int) -> None:
        part = np.zeros_like(sums)
        bits, table = np.empty((columns + 1, words), np.uint64), np.empty((columns, 64 * words), np.int64)
        for block in range(first, last):
            offsets = transactions.offsets[64 * words * block :][: 64 * words + 1]
            bits.fill(0)
            _spread(column_of_entry, transactions.utilities, offsets, bits, table)
            _add_block(column_of_token, itemsets.offsets, (len(offsets) + 62) // 64, bits, table, *part)
        with adding:
            sums[:] += part

    control = control or Control()
    parts = max(len(itemsets) * len(transactions) // PAIRS_PER_PART, len(transactions.items) >> 18)
    in_parts(add_blocks, blocks, parts, control)
    return Measured(*sums)


def _columns(tokens: np.ndarray, items: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """A column from 1 up for each item of the itemsets, and column 0 for all other items."""
    numbers, codes = dense_items(tokens)
    used = np.zeros(len(numbers), np.bool_)
    used[codes] = True
    column_of = np.r_[np.cumsum(used) * used, 0].astype(np.int32)
    if numbers[-1] == len(numbers) - 1:
        return int(used.sum()) + 1, column_of[codes], column_of.take(items, mode="clip")
    nearest = np.searchsorted(numbers, items)
    return (
        len(numbers) + 1,
        column_of[codes],
        column_of[nearest] * (numbers.take(nearest, mode="clip") == items),
    )


@kernel
def _spread(
    columns: np.ndarray, utilities: np.ndarray, offsets: np.ndarray, bits: np.ndarray, table: np.ndarray
) -> None:
    column_at, utility_at, bits_at, table_at = (
        pointer(columns),
        pointer(utilities),
        pointer(bits),
        pointer(table),
    )
    words = bits.shape[1]
    for row in range(len(offsets) - 1):
        for position in range(offsets[row], offsets[row + 1]):
            word = column_at[position] * words + (row >> 6)
            bits_at[word] |= np.uint64(1) << np.uint64(row & 63)
            table_at[64 * word + (row & 63)] = utility_at[position]


@kernel
def _add_block(
    columns: np.ndarray,
    offsets: np.ndarray,
    used_words: int,
    bits: np.ndarray,
    table: np.ndarray,
    utilities: np.ndarray,
    supports: np.ndarray,
) -> None:
    """The last row of `bits` is scratch, for the rows that hold the whole itemset."""
    column_at, bits_at, table_at, holders = pointer(columns), pointer(bits), pointer(table), pointer(bits[-1])
    words = bits.shape[1]
    for itemset in range(len(utilities)):
        start, end = offsets[itemset], offsets[itemset + 1]
        for word in range(used_words):
            holders[word] = bits_at[column_at[start] * words + word]
        for position in range(start + 1, end):
            for word in range(used_words):
                holders[word] &= bits_at[column_at[position] * words + word]
        utility = support = 0
        for word in range(used_words):
            rows = holders[word]
            while rows:
                row = 64 * word + lowest_bit(rows)
                for position in range(start, end):
                    utility += table_at[column_at[position] * 64 * words + row]
                support += 1
                rows &= rows - np.uint64(1)
        utilities[itemset] += utility
        supports[itemset] += support
