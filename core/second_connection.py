"""Lets PostgreSQL write on a second core, while the caller goes on with its own connection."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from django.db import connection, connections

Submit = Callable[[Callable[[], None]], None]
_MOST_WAITING = 2


@contextmanager
def second_connection(is_worthwhile: bool = True) -> Iterator[Submit | None]:
    """Gives a function that takes work, which is done in order. None where only one connection can write.

    No work goes on after the block. A fault in it is raised at a later call, or at the block's end.
    """
    if not is_worthwhile or connection.vendor != "postgresql" or connection.in_atomic_block:
        yield None
        return
    waiting: deque[Future[None]] = deque()

    def submit(work: Callable[[], None]) -> None:
        waiting.append(thread.submit(work))
        if len(waiting) > _MOST_WAITING:
            waiting.popleft().result()

    with ThreadPoolExecutor(1) as thread:
        try:
            yield submit
            for future in waiting:
                future.result()
        finally:
            thread.submit(connections.close_all)
