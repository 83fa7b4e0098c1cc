"""Runs one high-utility search, to memory or to a file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mining.algorithms.control import Control, TooManyPatterns
from mining.algorithms.patterns import Collector, Patterns, Sink
from mining.algorithms.runner import NO_LIMIT, in_parts, run
from mining.algorithms.utility.efim import efim_search
from mining.algorithms.utility.first_level import Root, build_root
from mining.algorithms.utility.goal import Goal, new_goal
from mining.algorithms.utility.hui_miner import hui_miner_search
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.ranking import Best, UtilityCounts
from mining.algorithms.utility.transactions import Transactions
from mining.algorithms.writing import Field, TextFormat, text_file

SEARCHES = {"auto": efim_search, "hui-miner": hui_miner_search}
# A larger top is not held in memory: one search finds its last utility, and a second writes it.
MOST_HELD = 1_000_000


def find_itemsets(
    transactions: Transactions, query: UtilityQuery, control: Control, reserve: float = 0.0, reached: int = 1
) -> tuple[Patterns, int]:
    """Every itemset from some floor up, in no order, and that floor.

    The floor is at most the query's threshold, and as a rule the `reserve` share below it.
    """
    at_least = int(query.min_utility or reached)
    root = build_root(transactions, query, at_least - int(at_least * reserve), reserve, control)
    if query.top:
        batches, floor = _best(root, query, reserve, control)
        found = Patterns.join(batches)
    else:
        collector = Collector()
        _search(root, new_goal(root, 0, reserve), query, collector, control)
        found, floor = collector.patterns(), root.threshold
    return replace(found, tokens=root.vocabulary.take(found.tokens)), floor


def write_utility(
    transactions: Transactions,
    query: UtilityQuery,
    output: Path,
    control: Control,
    names: dict[str, str] | None = None,
) -> int:
    """Stream the itemsets to a file as `1 2 #UTIL: 16`, and return how many there were."""
    if query.top and query.top > MOST_HELD:
        query = replace(
            query, top=None, min_utility=_last_utility(transactions, query, control.stage(0, 0.5))
        )
        control = control.stage(0.5, 1)
    root = build_root(transactions, query, int(query.min_utility or 1), 0.0, control)
    text_format = TextFormat([Field(" #UTIL: ")], list(map(str, root.vocabulary.tolist())))
    with text_file(output, text_format.with_names(names or {})) as sink:
        if not query.top:
            return _search(root, new_goal(root, 0, 0.0), query, sink, control)
        batches, _ = _best(root, query, 0.0, control)
        in_parts(
            lambda first, last: list(map(sink, batches[first:last])), len(batches), len(batches), control
        )
        return sum(map(len, batches))


def _last_utility(transactions: Transactions, query: UtilityQuery, control: Control) -> int:
    """That of the last of the top. Raises TooManyPatterns if the top and its ties pass the limit."""
    root = build_root(transactions, query, 1, 0.0, control)
    goal = new_goal(root, min(int(query.top or 1), control.limit + 1), 0.0)
    counts = UtilityCounts(goal)
    _search(root, goal, query, counts, replace(control, limit=NO_LIMIT))
    last, patterns = counts.last_of_top()
    if patterns > control.limit:
        raise TooManyPatterns(control.limit)
    return last


def _best(root: Root, query: UtilityQuery, reserve: float, control: Control) -> tuple[list[Patterns], int]:
    goal = new_goal(root, int(query.top or 1), reserve)
    best = Best(goal, control.limit)
    # Patterns that are pushed out again do not count against the limit, so the sink keeps it instead.
    _search(root, goal, query, best, replace(control, limit=NO_LIMIT))
    return best.batches(), best.floor


def _search(root: Root, goal: Goal, query: UtilityQuery, sink: Sink, control: Control) -> int:
    size, found = len(root.required_labels), 0
    if root.required_utility >= root.threshold and control.shard[0] == 0:
        sink(Patterns(root.required_labels, np.array([0, size]), np.array([[root.required_utility]])))
        found = 1
    costs = root.supports * (root.level.bounds[1:] >= root.threshold)
    new_search = SEARCHES[query.strategy](root, goal)
    found += run(new_search, root.item_count, sink, control, longest=size + root.room, costs=costs)
    if found > control.limit:
        raise TooManyPatterns(control.limit)
    return found
