"""Top-k, moved thresholds and updates against our own fresh search, on transactions in memory."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.suite import Bench, Table
from mining.algorithms.control import LIMIT_IN_MEMORY, TooManyPatterns
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.result import (
    RESERVE,
    UtilityResult,
    mine_utility,
    move_threshold,
    update_utility,
)
from mining.algorithms.utility.transactions import Transactions

TOP = 1000


def tables(bench: Bench, workloads: list[tuple[str, Path, int]]) -> Iterator[Table]:
    top = Table(
        "Top-k against a search at the threshold that it ends on",
        ["workload", "k", "top-k", "threshold", "slower by", "same"],
        "Target: at most 2x.",
    )
    reuse = Table(
        "Reusing an earlier result, against a fresh search",
        ["workload", "query", "fresh", "with reserve", "1% changed", "raised 10%", "lowered 3%", "same"],
        "Targets: 5x for an update, 20x for a raised threshold. The earlier result has a reserve "
        f"of {RESERVE:.0%}; the fresh search has none. "
        f"Results of over {LIMIT_IN_MEMORY:,} patterns are not kept in memory.",
    )
    files_seen = set()
    for name, file, threshold in workloads:
        transactions = Transactions.read(file)
        queries = [UtilityQuery(min_utility=threshold)] + [UtilityQuery(top=TOP)] * (file not in files_seen)
        files_seen.add(file)
        for query in queries:
            try:
                _top(bench, top, name, transactions, query)
            except TooManyPatterns:
                continue
            _reuse(bench, reuse, name, transactions, query)
    yield top
    yield reuse


def _top(bench: Bench, table: Table, name: str, transactions: Transactions, query: UtilityQuery) -> None:
    count = query.top or len(mine_utility(transactions, query).patterns)
    best, best_seconds = _timed(partial(mine_utility, transactions, UtilityQuery(top=count)))
    fixed, fixed_seconds = _timed(
        partial(mine_utility, transactions, UtilityQuery(min_utility=best.threshold))
    )
    ratio, same = f"{best_seconds / fixed_seconds:.2f}x", bench.agree(f"top of {name}", _same(best, fixed))
    table.add(name, count, f"{best_seconds:.3g} s", f"{fixed_seconds:.3g} s", ratio, same)


def _reuse(bench: Bench, table: Table, name: str, transactions: Transactions, query: UtilityQuery) -> None:
    """One row in a hundred is held back, and then takes the place of another."""
    shuffled, changed = (
        np.random.default_rng(bench.seed).permutation(len(transactions)),
        len(transactions) // 100,
    )
    before, after, removed, added = (
        transactions.take(np.sort(rows))
        for rows in (shuffled[:-changed], shuffled[changed:], shuffled[:changed], shuffled[-changed:])
    )
    earlier, reserve_seconds = _timed(partial(mine_utility, before, query, reserve=RESERVE))
    fresh, fresh_seconds = _timed(partial(mine_utility, after, query))
    updated, update_seconds = _timed(partial(update_utility, earlier, after, removed=removed, added=added))
    gains, same = [fresh_seconds / update_seconds], _same(fresh, updated)
    for percent in (110, 97):
        threshold = earlier.threshold * percent // 100
        moved, move_seconds = _timed(partial(move_threshold, earlier, before, min_utility=threshold))
        searched, search_seconds = _timed(partial(mine_utility, before, UtilityQuery(min_utility=threshold)))
        gains.append(search_seconds / move_seconds)
        same &= _same(moved, searched)
    table.add(
        *(
            name,
            f"top {query.top:,}" if query.top else "threshold",
            f"{fresh_seconds:.3g} s",
            f"{reserve_seconds:.3g} s",
        ),
        *(f"{gain:,.{int(gain < 100)}f}x" for gain in gains),
        bench.agree(f"reuse on {name}", same),
    )


def _timed(work: Callable[[], UtilityResult]) -> tuple[UtilityResult, float]:
    """The best of three runs, or of as many as fit in a second."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return result, min(times)


def _same(one: UtilityResult, other: UtilityResult) -> bool:
    return all(map(np.array_equal, vars(one.patterns).values(), vars(other.patterns).values()))
