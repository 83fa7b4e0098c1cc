"""Runs a function over chunks of work on every core, and gives the results in order.

    with process_map(len(ids) >= 30_000) as each:
        for table in each(partial(read_table, version), in_chunks(ids, 2_000)):
            ...

The function, the chunks and the results must pickle. The function may query the database. A fault in it is
raised where its result is taken. New processes import this module before Django is set up, so it must import
no model.
"""

import gc
import logging
import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import django
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection, connections

from core.errors import UserError
from core.priority import give_way

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
MOST_PROCESSES = 8  # Each may take a database connection.
MOST_THREADS = 4  # More would only wait for the interpreter.
_AHEAD_PER_PROCESS = 2
_KILLED = (
    "A process that shared this work was killed, most likely because the server ran out of memory. "
    "Try again. If it recurs, ask the site admin to add memory or to lower CARDIOMINE_THREADS."
)
logger = logging.getLogger(__name__)


@contextmanager
def process_map(is_worthwhile: bool = True) -> Iterator[Mapper]:
    """Gives a `map` that takes only a few chunks ahead of its reader, so that memory stays flat.

    Processes start at the first chunk, which takes about a second. The work stays in this process if it is
    not worth that, and inside a transaction, whose rows no other process would see.
    """
    processes = min(settings.MINING_THREADS, MOST_PROCESSES)
    if not is_worthwhile or processes == 1 or connection.in_atomic_block:
        yield map
        return
    ignore_current_folder()
    # Workers and the web server have threads, whose locks a forked process would inherit.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(processes, context, _start, (connection.settings_dict,))
    try:
        ahead = processes * _AHEAD_PER_PROCESS
        yield lambda function, chunks: _in_order(pool, ahead, partial(_call, pickle.dumps(function)), chunks)
    except BrokenProcessPool:
        logger.error("A helper process was killed")
        raise UserError(_KILLED) from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def thread_map() -> Iterator[Mapper]:
    """The same for work that is mostly PostgreSQL's, NumPy's or Arrow's. Threads start at once."""
    if settings.MINING_THREADS == 1 or connection.in_atomic_block:
        yield map
        return
    threads, opened = min(settings.MINING_THREADS + 1, MOST_THREADS), []

    def start() -> None:
        opened.append(connections[DEFAULT_DB_ALIAS])
        connection.inc_thread_sharing()  # So that it can be closed below.

    pool = ThreadPoolExecutor(threads, initializer=start)
    try:
        yield partial(_in_order, pool, threads + 1)
    finally:
        pool.shutdown(cancel_futures=True)
        for each in opened:
            each.close()


def ignore_current_folder() -> None:
    """For the processes that this one starts: a user's `random.py` must not take the place of Python's."""
    os.environ["PYTHONSAFEPATH"] = "1"


@contextmanager
def _deferring_ctrl_c() -> Iterator[None]:
    """A process that starts inside the block never hears it, not even while Python loads."""
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def _in_order(
    pool: Executor, ahead: int, function: Callable[[Any], Any], chunks: Iterable[Any]
) -> Iterator[Any]:
    waiting: deque[Future[Any]] = deque()
    for chunk in chunks:
        with _deferring_ctrl_c():
            waiting.append(pool.submit(function, chunk))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


# A process unpickles the function once, so what it was given keeps its caches from chunk to chunk.
_unpickled = lru_cache(maxsize=1)(pickle.loads)


def _call(function: bytes, chunk: Any) -> Any:
    return _unpickled(function)(chunk)


def _start(database: dict[str, Any]) -> None:
    give_way()  # Behind the parent, which may hold a lock that doctors wait for.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.set_threshold(100_000)  # Records hold no cycles, and looking for them takes a fifth of the time.
    settings.DATABASES["default"].update(database)
    django.setup()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
