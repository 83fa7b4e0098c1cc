"""Sets of items in flat arrays: transactions, visits, or the rows of a dimension."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mining.algorithms.compiled import Array, kernel, pointer
from mining.algorithms.control import Control
from mining.algorithms.patterns import (
    Ragged,
    distinct_items,
    join_arrays,
    join_offsets,
    offsets_of,
    select_runs,
)
from mining.algorithms.reading import IntegerLines, read_blocks


@dataclass(frozen=True, eq=False)
class Baskets(Ragged):
    """Basket `i` is `tokens[offsets[i]:offsets[i + 1]]`, in any order and perhaps with repeats.

    Token `t` stands for `items[t]`. The items ascend, so a pattern in token order is in item order.
    """

    tokens: np.ndarray
    offsets: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, baskets: Iterable[Iterable[int]]) -> "Baskets":
        lists = [list(basket) for basket in baskets]
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        return cls.numbered(np.fromiter(chain.from_iterable(lists), np.int32), offsets_of(lengths))

    @classmethod
    def numbered(cls, values: np.ndarray, offsets: np.ndarray) -> "Baskets":
        """From item numbers, which need not be dense."""
        items, tokens = distinct_items(values)
        return cls(tokens, offsets, items)

    @classmethod
    def join(cls, baskets: Sequence[Any], items: np.ndarray) -> "Baskets":
        """From the tokens of each basket, as a list or an array."""
        tokens = join_arrays((np.asarray(basket, np.int32) for basket in baskets), np.int32)
        return cls(tokens, offsets_of(np.fromiter(map(len, baskets), np.int64)), items)

    @classmethod
    def unrelated(cls, items: np.ndarray) -> "Baskets":
        """An empty basket of relatives for each item."""
        return cls(np.empty(0, np.int32), np.zeros(len(items) + 1, np.int64), items)

    @property
    def words(self) -> list[str]:
        return [str(item) for item in self.items.tolist()]

    def take(self, chosen: np.ndarray) -> "Baskets":
        """The baskets that a mask or an array of indices picks."""
        offsets, positions = select_runs(self.offsets, chosen)
        return Baskets(self.tokens[positions], offsets, self.items)

    def holders(self, places: np.ndarray | None = None) -> "Baskets":
        """The other way round: for each token, the baskets that hold it, ascending and each once.

        With `places`, token `t` gets place `places[t]` in the result, or is left out if that is -1.
        """
        places = np.arange(len(self.items), dtype=np.int32) if places is None else places.astype(np.int32)
        place_count = int(places.max(initial=-1)) + 1
        counts, nowhere = np.zeros(place_count, np.int64), np.empty(0, np.int32)
        _deal(self.tokens, self.offsets, places, np.full(place_count, -1, np.int32), counts, nowhere)
        offsets = offsets_of(counts)
        holders = np.empty(offsets[-1], np.int32)
        cursors = offsets[:-1].copy()
        _deal(self.tokens, self.offsets, places, np.full(place_count, -1, np.int32), cursors, holders)
        return Baskets(holders, offsets, np.arange(len(self), dtype=np.int32))

    def occurrences(self, weights: np.ndarray) -> np.ndarray:
        """For each token, the sum of the weights of its baskets. A repeat in a basket counts again."""
        totals = np.zeros(len(self.items), np.int64)
        _add_up(self.tokens, self.offsets, weights.astype(np.int64), totals)
        return totals


def read_baskets(path: Path, control: Control | None = None) -> Baskets:
    """A file with one transaction on each line."""

    def narrow(lines: IntegerLines) -> tuple[np.ndarray, np.ndarray]:
        lines.require_items()
        return lines.values.astype(np.int32), lines.offsets

    blocks = read_blocks(path, narrow, control or Control())
    offsets = join_offsets([offsets for _, offsets in blocks])
    values = join_arrays((values for values, _ in blocks), np.int32)
    blocks.clear()
    return Baskets.numbered(values, offsets)


@kernel
def _deal(
    tokens: Array, offsets: Array, places: Array, latest_holder: Array, cursors: Array, holders: Array
) -> None:
    """Advance a token's cursor for each basket that holds it, and note the basket if there is room."""
    token_at, place_of = pointer(tokens), pointer(places)
    latest, cursor, holder_at = pointer(latest_holder), pointer(cursors), pointer(holders)
    for basket in range(len(offsets) - 1):
        for position in range(offsets[basket], offsets[basket + 1]):
            place = place_of[token_at[position]]
            if place >= 0 and latest[place] != basket:
                latest[place] = basket
                if len(holders):
                    holder_at[cursor[place]] = basket
                cursor[place] += 1


@kernel
def _add_up(tokens: Array, offsets: Array, weights: Array, totals: Array) -> None:
    token_at, total_of = pointer(tokens), pointer(totals)
    for basket in range(len(weights)):
        for position in range(offsets[basket], offsets[basket + 1]):
            total_of[token_at[position]] += weights[basket]
