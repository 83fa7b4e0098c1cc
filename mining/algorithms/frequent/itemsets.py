"""Frequent itemsets: all of them, the closed ones or the maximal ones."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mining.algorithms.control import LIMIT_IN_MEMORY, Control, Shard
from mining.algorithms.frequent import itemset_search
from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.frequent.itemset_columns import ALL, CLOSED, MARKED, MAXIMAL, OWNERS, ROWS, Database
from mining.algorithms.patterns import Collector, Patterns, Sink, commonest_first
from mining.algorithms.runner import growing, run
from mining.algorithms.thresholds import Support
from mining.algorithms.writing import Field, TextFormat

Kind = Literal["all", "closed", "maximal"]
KINDS = {"all": ALL, "closed": CLOSED, "maximal": MAXIMAL}
# The measures of an itemset. They differ where support counts owners or marked rows.
SUPPORT, ROW_COUNT = range(2)
SUPPORT_FIELD = Field(" #SUP: ")


@dataclass(frozen=True, eq=False)
class Rows:
    """What to mine. Row `r` holds the items of the baskets `parts[r]`, which have no item in common.

    Without `parts`, each basket is a row. Support counts rows; or else their distinct `owners`, whose
    rows must lie together; or else the `marked` rows. No pattern holds an item of `left_out`, nor an
    item together with one of its `relatives`. Closed and maximal sets are for plain rows only.
    """

    baskets: Baskets
    parts: np.ndarray | None = None
    owners: np.ndarray | None = None
    marked: np.ndarray | None = None
    left_out: np.ndarray | None = None
    relatives: Baskets | None = None

    @property
    def count(self) -> int:
        return len(self.baskets if self.parts is None else self.parts)

    def take(self, chosen: np.ndarray) -> "Rows":
        """The rows with these numbers."""
        return replace(
            self,
            parts=chosen[:, None] if self.parts is None else self.parts[chosen],
            owners=None if self.owners is None else self.owners[chosen],
            marked=None if self.marked is None else self.marked[chosen],
        )


def mine_itemsets(
    baskets: Baskets,
    min_support: str | int | Support,
    sink: Sink,
    control: Control | None = None,
    *,
    kind: Kind = "all",
    max_size: int | None = None,
) -> int:
    """Send each frequent itemset to the sink, as ascending tokens of `baskets`. Returns how many there are.

    min_support: a count, or a share of the baskets such as "5%".
    sink: takes batches of patterns, as `Collector` and `writing.text_file` do.
    control: threads, the limit on patterns, progress and cancelling.
    kind: all itemsets, those with no superset of equal support (closed), or with no frequent one (maximal).
    max_size: the most items in an itemset.

    >>> baskets, found = Baskets.of([[5, 7, 8], [5, 7], [5, 9]]), Collector()
    >>> mine_itemsets(baskets, 2, found, kind="closed")
    2
    >>> sorted((baskets.items.take(tokens).tolist(), support) for tokens, (support, _) in found.patterns())
    [([5], 3), ([5, 7], 2)]
    """
    least = Support.parse(min_support).count(len(baskets))
    return search(Rows(baskets), least, sink, control or Control(), kind, max_size)


def itemset_format(baskets: Baskets) -> TextFormat:
    return TextFormat([SUPPORT_FIELD], baskets.words)


def collect(rows: Rows, min_support: int, control: Control, max_size: int | None) -> Patterns:
    """Every frequent itemset, in memory, as the first stage of another miner: so never one shard."""
    found = Collector(measures=2)
    limit = max(LIMIT_IN_MEMORY, control.limit // 2)
    search(rows, min_support, found, replace(control, limit=limit, shard=Shard()), "all", max_size)
    return found.patterns()


def search(
    rows: Rows, min_support: int, sink: Sink, control: Control, kind: Kind, max_size: int | None
) -> int:
    baskets = rows.baskets
    parts = np.arange(len(baskets), dtype=np.int32)[:, None] if rows.parts is None else rows.parts
    parts = np.ascontiguousarray(parts, np.int32)
    min_support = min(min_support, len(parts) + 1)
    row_offsets = np.arange(len(parts) + 1) * parts.shape[1]
    users = Baskets(parts.ravel(), row_offsets, np.arange(len(baskets))).holders()

    # An upper bound of each item's support is enough to order the items and to drop the rare ones.
    occurrences = baskets.occurrences(users.sizes)
    if rows.left_out is not None:
        occurrences[rows.left_out] = 0
    tokens = commonest_first(occurrences, min_support)
    ranks = np.full(len(occurrences), -1)
    ranks[tokens] = np.arange(len(tokens))
    holders = baskets.holders(ranks)
    control.check()
    ranked = holders.holders()
    row_lengths = sum((ranked.sizes[side] for side in parts.T), np.zeros(len(parts), np.int64))
    longest = int(row_lengths.max(initial=0))

    relatives = rows.relatives or Baskets.unrelated(baskets.items)
    # Being related is mutual, so the list of each token's holders is that of its relatives.
    relatives = relatives.take(tokens).holders(ranks)
    counting, labels = ROWS, np.empty(0)
    if rows.owners is not None:
        counting, labels = OWNERS, rows.owners
    elif rows.marked is not None:
        counting, labels = MARKED, rows.marked
    data = Database(
        parts,
        *(ranked.offsets, ranked.tokens, holders.offsets, holders.tokens),
        *(users.offsets, users.tokens, relatives.offsets, relatives.tokens),
        labels=labels.astype(np.int32),
        tokens=tokens.astype(np.int32),
        counting=counting,
        kind=KINDS[kind],
        min_support=min_support,
        max_size=longest if max_size is None else min(max_size, longest),
        # A long row turns up in more scans than a short one.
        row_length=int(row_lengths @ row_lengths) // max(1, int(row_lengths.sum())) + parts.shape[1],
    )
    return run(
        lambda: growing(itemset_search.resume, data, itemset_search.new_workspace(data, longest)),
        len(tokens),
        sink,
        control,
        longest=longest,
        measures=2,
    )
