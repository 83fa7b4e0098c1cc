"""Settings for running a search: threads, shard, limit, progress and cancelling."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from core.errors import Cancelled, UserError

LIMIT_IN_MEMORY = 5_000_000
# It holds beside any limit up to LIMIT_IN_MEMORY, since long patterns can outweigh many more short ones.
MEGABYTES_IN_MEMORY = 1000
LIMIT_IN_FILE = 50_000_000
MOST_THREADS = 256


class TooManyPatterns(UserError):
    def __init__(self, limit: int, of: str = "patterns") -> None:
        super().__init__(
            f"The search stopped at its limit of {limit:,} {of}, and nothing was kept. "
            "Raise the threshold, or set a smaller largest pattern size."
        )


class Shard(NamedTuple):
    """One of `total` parts of a search. Each pattern belongs to exactly one part."""

    number: int = 0
    total: int = 1


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_THREADS)


@dataclass(frozen=True)
class Control:
    """`progress` (given a share from 0 to 1) and `stop` are only ever called on the caller's thread.

    A search ends with `Cancelled` once `stop` returns true, or with whatever either of them raises.
    """

    threads: int = field(default_factory=available_cores)
    limit: int = LIMIT_IN_MEMORY
    progress: Callable[[float], object] | None = None
    stop: Callable[[], bool] | None = None
    shard: Shard = field(default_factory=Shard)

    def __post_init__(self) -> None:
        number, total = self.shard
        if not 0 <= number < total:
            raise UserError(f"A search in {total} shards has no shard {number}: they count from 0.")
        if not 1 <= self.threads <= MOST_THREADS:
            raise UserError(f"Use from 1 to {MOST_THREADS} threads, not {self.threads}.")

    def stage(self, start: float, end: float) -> "Control":
        """For a stage of the work, whose progress runs from `start` to `end` of the whole."""
        if (progress := self.progress) is None:
            return self
        return replace(self, progress=lambda share: progress(start + share * (end - start)))

    def check(self, share_done: float | None = None) -> None:
        """Call between long steps."""
        if self.stop is not None and self.stop():
            raise Cancelled
        if self.progress is not None and share_done is not None:
            self.progress(share_done)
