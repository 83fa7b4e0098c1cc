"""Transactions in flat arrays, and the file format that holds them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from core.errors import UserError
from mining.algorithms.compiled import Array, kernel, pointer
from mining.algorithms.control import Control
from mining.algorithms.patterns import Ragged, join_arrays, join_offsets, offsets_of, select_runs
from mining.algorithms.reading import COLON, LARGEST_INTEGER, LARGEST_ITEM, IntegerLines, each_block
from mining.algorithms.runner import with_room

MOST_ENTRIES_AHEAD = 1 << 26
TOO_MUCH_UTILITY = (
    f"the utilities add up to more than {LARGEST_INTEGER:,}, the most that 64 bits hold. Scale them down."
)
FINE, BAD_SHAPE, UNEQUAL_LISTS, BAD_ITEM, NEGATIVE, OVERFLOW, WRONG_TOTAL = range(7)
PROBLEMS = {
    BAD_SHAPE: "expected `items:transaction utility:item utilities`, such as `1 2 3:8:5 2 1`.",
    UNEQUAL_LISTS: "the items and the utilities differ in number. Give one utility for each item.",
    BAD_ITEM: f"{{}} is not an item. Items are whole numbers from 0 to {LARGEST_ITEM}.",
    NEGATIVE: "the utility {} is negative. Utilities are whole numbers from 0 up.",
    OVERFLOW: TOO_MUCH_UTILITY,
    WRONG_TOTAL: "the transaction utility is not the sum of the item utilities, which is {}.",
}


@dataclass(frozen=True, eq=False)
class Transactions(Ragged):
    """Row `i` has `items[offsets[i]:offsets[i + 1]]`, in any order, and the utility of each.

    Make one with `from_arrays`, `from_rows` or `read`, which check what the kernels rely on.
    """

    items: np.ndarray
    utilities: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_arrays(cls, items: np.ndarray, utilities: np.ndarray, offsets: np.ndarray) -> "Transactions":
        items = _whole_numbers(items, LARGEST_ITEM, "Items").astype(np.int32)
        utilities = _whole_numbers(utilities, LARGEST_INTEGER, "Utilities").astype(np.int64)
        offsets = _whole_numbers(offsets, LARGEST_INTEGER, "Offsets").astype(np.int64)
        spans_all = len(offsets) > 0 and offsets[0] == 0 and offsets[-1] == len(items) == len(utilities)
        if not spans_all or (np.diff(offsets) < 0).any():
            raise ValueError(
                "The offsets must rise from 0 to the number of items, which is that of utilities."
            )
        transactions = cls(items, utilities, offsets)
        if repeat := transactions.first_repeat():
            raise UserError(f"Transaction {repeat[0] + 1} holds item {repeat[1]} twice.")
        return transactions

    @classmethod
    def from_rows(cls, rows: Iterable[Mapping[int, int]]) -> "Transactions":
        """Each row maps its items to their utilities."""
        rows = list(rows)
        return cls.from_arrays(
            np.array([item for row in rows for item in row]),
            np.array([utility for row in rows for utility in row.values()]),
            offsets_of(np.array([len(row) for row in rows], np.int64)),
        )

    @classmethod
    def read(cls, path: Path, control: Control | None = None) -> "Transactions":
        """A file of lines `items:transaction utility:item utilities`."""
        # An entry takes four bytes or more, and memory costs nothing until it is used.
        room = min(path.stat().st_size // 4, MOST_ENTRIES_AHEAD)
        items, utilities, offsets = (
            np.empty(room, np.int32),
            np.empty(room, np.int64),
            [np.zeros(1, np.int64)],
        )
        total = end = 0
        for block, block_total, line_numbers in each_block(path, _parse, control or Control(), colons=True):
            if total + block_total > LARGEST_INTEGER:
                running = np.cumsum(block.utilities.astype(object))
                position = np.argmax(running > LARGEST_INTEGER - total)
                row = np.searchsorted(block.offsets, position, "right") - 1
                raise UserError(f"{path}, line {line_numbers[row]}: {TOO_MUCH_UTILITY}")
            start, end, total = end, end + len(block.items), total + block_total
            items, utilities = with_room(items, end), with_room(utilities, end)
            items[start:end], utilities[start:end] = block.items, block.utilities
            offsets.append(start + block.offsets[1:])
        return cls(items[:end], utilities[:end], np.concatenate(offsets))

    @classmethod
    def join(cls, parts: Sequence["Transactions"]) -> "Transactions":
        return cls(
            join_arrays((part.items for part in parts), np.int32),
            join_arrays(part.utilities for part in parts),
            join_offsets([part.offsets for part in parts]),
        )

    def take(self, chosen: np.ndarray) -> "Transactions":
        """The rows that a mask or an array of indices picks."""
        offsets, positions = select_runs(self.offsets, chosen)
        return Transactions(self.items[positions], self.utilities[positions], offsets)

    def total_utility(self) -> int:
        """No sum that a miner forms is larger, so refusing this one rules out overflow."""
        if (total := _total(self.utilities)) < 0:
            raise UserError(TOO_MUCH_UTILITY.capitalize())
        return total

    def first_repeat(self) -> tuple[int, int] | None:
        """The first row that holds an item twice, and that item."""
        if _all_ascending(self.items, self.offsets):
            return None
        pairs = np.sort(np.repeat(np.arange(len(self)) << 32, self.sizes) | self.items)
        repeats = pairs[1:][pairs[1:] == pairs[:-1]]
        return divmod(int(repeats[0]), 1 << 32) if len(repeats) else None


def _whole_numbers(values: np.ndarray, largest: int, name: str) -> np.ndarray:
    values = np.asarray(values)
    if len(values) and (values.dtype.kind not in "iu" or values.min() < 0 or values.max() > largest):
        raise UserError(f"{name} must be whole numbers from 0 to {largest:,}.")
    return values


def _parse(lines: IntegerLines) -> tuple[Transactions, int, np.ndarray]:
    room = len(lines.values) // 2
    items, utilities = np.empty(room, np.int32), np.empty(room, np.int64)
    offsets = np.zeros_like(lines.offsets)
    fault, rows, value = _split(lines.values, lines.offsets, items, utilities, offsets)
    # The rows before a fault are sound, and a repeat among them is the earlier error.
    size = offsets[rows]
    block = Transactions(items[:size], utilities[:size], offsets[: rows + 1])
    if repeat := block.first_repeat():
        raise lines.bad_row(repeat[0], f"item {repeat[1]} is repeated. Give it once, with its whole utility.")
    if fault != FINE:
        colons = np.flatnonzero(lines.values[lines.offsets[rows] : lines.offsets[rows + 1]] == COLON)
        has_shape = np.diff(colons).tolist() == [2]
        raise lines.bad_row(rows, PROBLEMS[fault if has_shape else BAD_SHAPE].format(value))
    return block, value, lines.line_numbers


@kernel
def _split(
    values: Array, line_offsets: Array, items: Array, utilities: Array, offsets: Array
) -> tuple[int, int, int]:
    """Returns the fault, the number of rows before it, and the value at fault (or the total utility)."""
    value_at, item_at, utility_at = pointer(values), pointer(items), pointer(utilities)
    total = 0
    for row in range(len(offsets) - 1):
        start, end = line_offsets[row], line_offsets[row + 1]
        colon = start + (end - start - 3) // 2
        if (
            colon < start
            or (end - start) % 2 == 0
            or value_at[colon] != COLON
            or value_at[colon + 2] != COLON
        ):
            return UNEQUAL_LISTS, row, 0
        before, first = total, offsets[row]
        for index in range(colon - start):
            item, utility = value_at[start + index], value_at[colon + 3 + index]
            if not 0 <= item <= LARGEST_ITEM:
                return BAD_ITEM, row, item
            if not 0 <= utility <= LARGEST_INTEGER - total:
                return (NEGATIVE if utility < 0 else OVERFLOW), row, utility
            item_at[first + index], utility_at[first + index] = item, utility
            total += utility
        if total - before != value_at[colon + 1]:
            return WRONG_TOTAL, row, total - before
        offsets[row + 1] = first + colon - start
    return FINE, len(offsets) - 1, total


@kernel
def _all_ascending(items: Array, offsets: Array) -> bool:
    item_at, descents = pointer(items), 0
    for position in range(1, len(items)):
        descents += item_at[position] <= item_at[position - 1]
    for row in range(1, len(offsets) - 1):
        if 0 < offsets[row] < offsets[row + 1]:
            descents -= item_at[offsets[row]] <= item_at[offsets[row] - 1]
    return descents == 0


@kernel
def _total(utilities: Array) -> int:
    """The sum, or -1 if it does not fit. The two halves of each value are added apart."""
    high = low = 0
    for utility in utilities:
        high += utility >> 32
        low += utility & 0xFFFFFFFF
    high += low >> 32
    return -1 if high >> 31 else high << 32 | low & 0xFFFFFFFF
