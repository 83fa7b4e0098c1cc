"""Hierarchies of items (Srikant and Agrawal 1995)."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

import numpy as np

from core.errors import UserError
from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.patterns import select_runs
from mining.algorithms.reading import LARGEST_ITEM, BadLine, csv_rows

MOST_ANCESTRIES = 5_000_000


class Cycle(UserError):
    """Each of `items` is a child of the next, and the last is the first again."""

    def __init__(self, items: Sequence[int]) -> None:
        self.items = items
        shown = " > ".join(map(str, items if len(items) < 12 else [*items[:10], "...", items[-1]]))
        super().__init__(f"item {items[0]} is its own ancestor ({shown}). Remove one of these pairs.")


@dataclass(frozen=True)
class Taxonomy:
    ancestors: Mapping[int, frozenset[int]]

    @classmethod
    def of(cls, pairs: Iterable[tuple[int, int]]) -> "Taxonomy":
        """From (child, parent) pairs. An item may have several parents."""
        parents = defaultdict(set)
        for child, parent in pairs:
            parents[child].add(parent)
        try:
            top_down = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            raise Cycle(error.args[1][::-1]) from None
        ancestors: dict[int, frozenset[int]] = {}
        total = 0
        for item in top_down:
            ancestors[item] = frozenset(parents[item]).union(*(ancestors[parent] for parent in parents[item]))
            if (total := total + len(ancestors[item])) > MOST_ANCESTRIES:
                raise UserError(
                    f"The taxonomy is too deep: its items have over {MOST_ANCESTRIES:,} ancestors in all. "
                    "Remove the levels that you do not need."
                )
        return cls(ancestors)

    def extend(self, baskets: Baskets) -> Baskets:
        """Each basket with all the ancestors of its items."""
        lines = Baskets.of((item, *self.ancestors.get(item, ())) for item in baskets.items.tolist())
        offsets, positions = select_runs(lines.offsets, baskets.tokens)
        return Baskets(lines.tokens[positions], offsets[baskets.offsets], lines.items)

    def relatives(self, items: np.ndarray) -> Baskets:
        """For each of the items, its ancestors and descendants among them."""
        token_of = {item: token for token, item in enumerate(items.tolist())}
        related: list[list[int]] = [[] for _ in token_of]
        for item, token in token_of.items():
            for ancestor in self.ancestors.get(item, frozenset()) & token_of.keys():
                related[token].append(token_of[ancestor])
                related[token_of[ancestor]].append(token)
        return Baskets.join(related, items)


def read_taxonomy(path: Path) -> Taxonomy:
    """A file with one `child,parent` pair on each line."""
    lines = {}
    for line, cells in csv_rows(path):
        pair = [cell.strip() for cell in cells]
        if not any(pair):
            continue
        if len(pair) != 2 or not all(map(_is_item, pair)):
            raise BadLine(
                path,
                line,
                f"{','.join(cells)[:40]!r} is not a pair of items. Write child,parent with no header, "
                f"each a whole number from 0 to {LARGEST_ITEM}.",
            )
        lines[int(pair[0]), int(pair[1])] = line
    try:
        return Taxonomy.of(lines)
    except Cycle as cycle:
        raise BadLine(path, max(lines[pair] for pair in pairwise(cycle.items)), str(cycle)) from None


def _is_item(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 10 and int(text) <= LARGEST_ITEM
