"""Splits a utility search over the workers once it turns out to be long."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from io import BytesIO

import numpy as np
from django.conf import settings

from core.errors import Cancelled
from jobs.run import Run
from jobs.shards import SHARDS_PER_WORKER, can_share, share_out
from mining.algorithms.control import Control, Shard
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.result import (
    RESERVE,
    UtilityResult,
    merge_shards,
    mine_utility,
    reached_by_top,
)
from mining.algorithms.utility.transactions import Transactions
from mining.analyses import phrases


def mine_on_workers(
    run: Run, transactions: Transactions, query: UtilityQuery, control: Control
) -> tuple[UtilityResult, str]:
    """The result, and a sentence on how it was shared, if it was."""
    deadline = time.monotonic() + settings.SHARE_SEARCH_AFTER_SECONDS
    is_long = (lambda: time.monotonic() >= deadline) if can_share(run) else None
    try:
        return mine_utility(transactions, query, replace(control, stop=is_long), reserve=RESERVE), ""
    except Cancelled:
        run.check()
    payload, reached = BytesIO(), reached_by_top(transactions, query, control)
    np.savez(payload, json.dumps([asdict(query), control.limit, reached]), *vars(transactions).values())
    results = share_out(run, mine_shard, payload.getvalue(), control.check)
    merged = merge_shards([UtilityResult.from_bytes(result) for result in results], control)
    return merged, phrases.SHARED_OUT(workers=len(results) // SHARDS_PER_WORKER)


def mine_shard(payload: bytes, number: int, total: int, progress: Callable[[float], object]) -> bytes:
    facts, *arrays = np.load(BytesIO(payload)).values()
    query, limit, reached = json.loads(str(facts))
    control = Control(settings.MINING_THREADS, limit, progress, shard=Shard(number, total))
    return mine_utility(
        Transactions(*arrays), UtilityQuery(**query), control, reserve=RESERVE, reached=reached
    ).to_bytes()
