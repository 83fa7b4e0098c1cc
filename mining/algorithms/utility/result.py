"""Finds high-utility itemsets (`mine_utility`), and updates a result for new rows or another threshold.

A moved or updated result always equals a fresh search. An update gains most where the search was long and its
result short. It then holds the added rows, so treat what `to_bytes` gives as patient data.
"""

import json
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from io import BytesIO

import numpy as np

from core.errors import UserError
from mining.algorithms.control import Control, Shard, TooManyPatterns
from mining.algorithms.patterns import Patterns
from mining.algorithms.reading import LARGEST_INTEGER
from mining.algorithms.utility.measuring import measure
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.ranking import not_among, ranked
from mining.algorithms.utility.search import find_itemsets
from mining.algorithms.utility.transactions import TOO_MUCH_UTILITY, Transactions

FORMAT_VERSION = 1
# A reserve that absorbs the addition of a few percent of the records.
RESERVE = 0.05
# Checking so many new candidates, and an eighth as many as are known, still beats a fresh search.
FEW_CANDIDATES = 8192
SAMPLE_ONE_IN, SAMPLED_ROWS = 32, 2000


@dataclass(frozen=True, eq=False)
class UtilityResult:
    """The answer to a query, with what is needed to answer the next one cheaply.

    `known` is ranked, and has the true utility of each of its itemsets. Any other itemset had less than
    `floor` at the last full search, so it can only have gained what it has in the rows `added` since.
    """

    query: UtilityQuery
    known: Patterns
    floor: int
    added: Transactions
    # Every itemset with at least this utility is known.
    complete_from: int
    reserve: float

    @property
    def threshold(self) -> int:
        """The least utility that the query admits: for the top patterns, that of the last."""
        if not self.query.top:
            return int(self.query.min_utility or 1)
        top = int(self.query.top)
        return max(1, int(self.known.measures[top - 1, 0])) if top <= len(self.known) else 1

    @property
    def patterns(self) -> Patterns:
        """The answer, best first. Tokens are the items, ascending, and the one measure is the utility."""
        utilities, threshold = self.known.measures[:, 0], self.threshold
        return self.known.head(bisect_left(utilities, True, key=lambda utility: utility < threshold))

    def to_bytes(self) -> bytes:
        facts = [FORMAT_VERSION, asdict(self.query), self.floor, self.complete_from, self.reserve]
        file = BytesIO()
        np.savez(file, json.dumps(facts, default=int), *vars(self.known).values(), *vars(self.added).values())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "UtilityResult":
        facts, *arrays = np.load(BytesIO(stored)).values()
        version, *fields = json.loads(str(facts))
        if version != FORMAT_VERSION:
            raise UserError(
                "This result was stored by another version of CardioMine. Run the analysis again."
            )
        query, floor, complete_from, reserve = fields
        known, added = Patterns(*arrays[:3]), Transactions(*arrays[3:])
        return cls(UtilityQuery(**query), known, floor, added, complete_from, reserve)


def mine_utility(
    transactions: Transactions,
    query: UtilityQuery,
    control: Control | None = None,
    *,
    reserve: float = 0.0,
    reached: int = 1,
) -> UtilityResult:
    """Find the itemsets whose utility, summed over the transactions that hold them, is high.

    query: the threshold or the number of top patterns, and any limits on their items.
    control: threads, the limit on patterns, progress and cancelling.
    reserve: also keep the itemsets up to this share (such as RESERVE) below the threshold. That takes
        longer now, and lets `update_utility` and `move_threshold` often do without a search.
    reached: a utility that the top patterns are known to reach, from which to start.

    >>> transactions = Transactions.from_rows([{1: 5, 2: 2, 3: 1}, {1: 10, 3: 6}, {2: 4, 3: 3}])
    >>> list(mine_utility(transactions, UtilityQuery(top=2)).patterns)
    [((1, 3), (22,)), ((1,), (15,))]
    """
    if not 0 <= reserve < 1:
        raise ValueError("The reserve is a share from 0 to below 1.")
    control = control or Control()
    try:
        found, floor = find_itemsets(transactions, query, control, reserve, reached)
    except TooManyPatterns:
        if not reserve or query.top:
            raise
        found, floor = find_itemsets(transactions, query, control)
    return UtilityResult(query, ranked(found), floor, Transactions.join([]), floor, reserve)


def reached_by_top(transactions: Transactions, query: UtilityQuery, control: Control) -> int:
    """A utility that the top patterns all reach, as a rule just below the last of them.

    Without it each shard has to work its own way up to a threshold, and ends on a lower one.
    """
    if not query.top:
        return 1
    stride = max(SAMPLE_ONE_IN, len(transactions) // SAMPLED_ROWS)
    sample = transactions.take(np.arange(len(transactions)) % stride == 0)
    try:
        promising = mine_utility(
            sample, replace(query, top=min(4 * query.top, LARGEST_INTEGER)), control
        ).patterns
    except TooManyPatterns:  # A sample can have far more ties.
        return 1
    utilities = np.sort(measure(promising, transactions, control).utilities)
    return int(utilities[-int(query.top)]) if len(utilities) >= query.top else 1


def merge_shards(shards: Sequence[UtilityResult], control: Control | None = None) -> UtilityResult:
    """The result of a whole search, from those of all its shards."""
    floor = max(shard.floor for shard in shards)
    known = Patterns.join([shard.known for shard in shards])
    merged = replace(
        shards[0], known=ranked(known.take(known.measures[:, 0] >= floor)), floor=floor, complete_from=floor
    )
    return _within_limit(merged, control or Control())


def move_threshold(
    earlier: UtilityResult,
    transactions: Transactions | Callable[[], Transactions],
    *,
    min_utility: int | None = None,
    top: int | None = None,
    control: Control | None = None,
) -> UtilityResult:
    """The same search with another threshold. The transactions may be a function that loads them,
    which is called only if what is known does not suffice."""
    query = replace(earlier.query, min_utility=min_utility, top=top)
    return _complete(replace(earlier, query=query), transactions, control or Control())


def update_utility(
    earlier: UtilityResult,
    transactions: Transactions | Callable[[], Transactions],
    *,
    removed: Transactions,
    added: Transactions,
    control: Control | None = None,
) -> UtilityResult:
    """The same search after a change. A changed row is `removed` as it was and `added` as it is.

    `transactions` are all the rows as they are now, or a function that loads them if they are needed.
    """
    control = control or Control()
    known = earlier.known
    kept = known.measures[:, 0] - measure(known, removed, control).utilities
    gained = measure(known, added, control).utilities
    if (kept < 0).any():
        raise ValueError("The removed rows were not among those of the earlier result.")
    # An itemset that is not known has gained at most all the utility that was added.
    complete_from = earlier.complete_from + added.total_utility()
    updated = replace(
        earlier,
        known=ranked(replace(known, measures=(kept + gained)[:, None])),
        added=Transactions.join([earlier.added, added]),
        complete_from=complete_from,
    )
    if (gained > LARGEST_INTEGER - kept).any():
        raise UserError(TOO_MUCH_UTILITY.capitalize())
    return _complete(updated, transactions, control)


def _complete(
    result: UtilityResult, transactions: Transactions | Callable[[], Transactions], control: Control
) -> UtilityResult:
    """Add whatever reaches the threshold and is not known yet."""
    # For the top patterns this may be below the final threshold, since new ones can only raise it.
    threshold = result.threshold
    if threshold >= result.complete_from:
        return _within_limit(result, control)
    load = transactions if callable(transactions) else lambda: transactions
    control = replace(control, shard=Shard())
    candidates = _candidates(result, threshold, control)
    if candidates is None:
        return mine_utility(load(), result.query, control, reserve=result.reserve)
    if len(candidates):
        measured = replace(candidates, measures=measure(candidates, load(), control).utilities[:, None])
        result = replace(result, known=ranked(Patterns.join([result.known, measured])))
    return _within_limit(replace(result, complete_from=threshold), control)


def _candidates(result: UtilityResult, threshold: int, control: Control) -> Patterns | None:
    """The unknown itemsets that may reach the threshold, or None if a fresh search is the better way."""
    if threshold < result.floor:
        return None
    needed_gain = replace(result.query, min_utility=threshold - result.floor + 1, top=None)
    bounded = replace(control, limit=len(result.known) + FEW_CANDIDATES, progress=None)
    try:
        gainers, _ = find_itemsets(result.added, needed_gain, bounded)
    except TooManyPatterns:
        return None
    candidates = not_among(gainers, result.known)
    return candidates if len(candidates) <= len(result.known) // 8 + FEW_CANDIDATES else None


def _within_limit(result: UtilityResult, control: Control) -> UtilityResult:
    if len(result.patterns) > control.limit:
        raise TooManyPatterns(control.limit)
    return result
