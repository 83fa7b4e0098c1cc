"""Columns whose rows are integer codes into their values, so that NumPy can group and sort any type."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NONE = -1  # In place of a row's number.


class Coded(NamedTuple):
    """A column as some values, and each row's place among them."""

    values: pa.Array
    codes: np.ndarray

    @classmethod
    def of(cls, cells: pa.Array | np.ndarray) -> "Coded":
        encoded = pc.dictionary_encode(cells, null_encoding="encode")
        return cls(encoded.dictionary, encoded.indices.to_numpy())

    @classmethod
    def counting(cls, numbers: np.ndarray) -> "Coded":
        """Small whole numbers from 0, or flags, which are their own codes."""
        return cls(pa.array(np.arange(int(numbers.max(initial=0)) + 1)), numbers.astype(np.int32, copy=False))

    def at(self, rows: np.ndarray) -> "Coded":
        return Coded(self.values, self.codes[rows])

    def is_in(self, *wanted: Any) -> np.ndarray:
        is_wanted = pc.is_in(self.values, pa.array(wanted, self.values.type))
        return is_wanted.to_numpy(zero_copy_only=False)[self.codes]

    def ranks(self) -> np.ndarray:
        """Numbers that sort as the rows do, with nulls first."""
        ranks = pc.rank(self.values, [("", "ascending", "at_start")], tiebreaker="dense")
        return ranks.to_numpy().astype(int)[self.codes]

    def where(self, is_kept: np.ndarray, other: "Coded") -> "Coded":
        """Its own rows where they are kept, and otherwise the other's. Equal values may get two codes."""
        values = pa.concat_arrays([self.values, other.values.cast(self.values.type)])
        return Coded(values, np.where(is_kept, self.codes, other.codes + len(self.values)))

    def followed_by(self, other: "Coded") -> "Coded":
        values, codes = Coded.of(pa.concat_arrays([self.values, other.values]))
        return Coded(values, np.append(codes[self.codes], codes[len(self.values) :][other.codes]))

    def to_array(self) -> pa.Array:
        return self.values.take(self.codes)

    def to_list(self) -> list[Any]:
        if len(self.values) == 1:
            return self.values.to_pylist() * len(self.codes)
        if len(self.codes) <= len(self.values):
            return self.to_array().to_pylist()
        return np.array(self.values.to_pylist(), object)[self.codes].tolist()


def columns_of_struct(rows: pa.StructArray, codes: np.ndarray) -> dict[str, Coded]:
    return {field.name: Coded(cells, codes) for field, cells in zip(rows.type, rows.flatten(), strict=True)}


def combined(*columns: Coded) -> np.ndarray:
    """Numbers the distinct combinations of values from 0, in the order in which they first come."""

    def join(so_far: np.ndarray, column: Coded) -> np.ndarray:
        if so_far.max(initial=0) >= 2**31:  # The product could overflow.
            so_far = Coded.of(so_far).codes.astype(np.int64)
        return so_far * len(column.values) + column.codes

    return Coded.of(reduce(join, columns[1:], columns[0].codes.astype(np.int64))).codes


def last_of_each(groups: np.ndarray, is_wanted: np.ndarray | None = None) -> np.ndarray:
    """For each group by its number, its last wanted row, or NONE."""
    rows = np.arange(len(groups)) if is_wanted is None else np.flatnonzero(is_wanted)
    last = np.full(groups.max(initial=NONE) + 1, NONE)
    np.maximum.at(last, groups[rows], rows)
    return last
