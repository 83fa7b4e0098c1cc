"""Records become a snapshot's rows in this process or, when they are many, in a process per core."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

import django
from django.conf import settings
from django.db import connection

from patients.warehouse.waiting import is_in_request

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
FEWEST_PATIENTS = 30_000  # Fewer are done before other processes would have paid for their start.
# A web process shares one interpreter lock among all pages, and SQLite queues for it again at every row.
FEWEST_IN_A_REQUEST = 5_000
MOST_PROCESSES = 8  # Each takes a database connection.


@contextmanager
def builders(patients: int) -> Iterator[Mapper]:
    """Gives a `map`. Other processes would not see an open transaction's rows."""
    fewest = FEWEST_IN_A_REQUEST if is_in_request() else FEWEST_PATIENTS
    if patients < fewest or settings.MINING_THREADS == 1 or connection.in_atomic_block:
        yield map
        return
    pool = ProcessPoolExecutor(
        min(settings.MINING_THREADS, MOST_PROCESSES),
        multiprocessing.get_context("spawn"),
        _start,
        (connection.settings_dict,),
    )
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def _start(database: dict[str, Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.set_threshold(100_000)  # Records hold no cycles, and looking for them takes a fifth of the time.
    settings.DATABASES["default"].update(database)
    django.setup()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
