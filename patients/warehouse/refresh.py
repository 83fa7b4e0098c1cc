"""Decides where a snapshot is refreshed: in this process, in a process per core, or in the background.

New processes import this module before Django is set up, so it must import no model.
"""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any

import django
from django.conf import settings
from django.db import connection

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
FEWEST_PATIENTS = 30_000  # Fewer are done before other processes would have paid for their start.
# Interactive callers share one interpreter lock, and SQLite queues for it again at every row.
FEWEST_WHEN_INTERACTIVE = 5_000
MOST_PROCESSES = 8  # Each takes a database connection.


@contextmanager
def parallel_map(patients: int) -> Iterator[Mapper]:
    """Gives a `map`. Other processes would not see an open transaction's rows."""
    fewest = FEWEST_WHEN_INTERACTIVE if _is_interactive.get() else FEWEST_PATIENTS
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


MOST_PATIENTS_AWAITED = 20_000

_is_interactive = ContextVar("is_interactive", default=False)
_refreshes: dict[object, threading.Thread] = {}
_faults: dict[object, Exception] = {}
_starting = threading.Lock()


class SnapshotNotReady(Exception):
    def __init__(self, share: float) -> None:
        self.percent = int(100 * share)


@contextmanager
def interactive() -> Iterator[None]:
    """Marks work that a person is waiting for. Inside it, a long refresh raises `SnapshotNotReady`."""
    token = _is_interactive.set(True)
    try:
        yield
    finally:
        _is_interactive.reset(token)


def is_too_long_a_wait(patients: int) -> bool:
    return _is_interactive.get() and patients > MOST_PATIENTS_AWAITED


def refresh_in_background(key: object, refresh: Callable[[], object]) -> None:
    """On this machine, since no worker need share its disk. A fault is raised at the next call."""

    def work() -> None:
        try:
            refresh()
        except Exception as fault:
            _faults[key] = fault
        finally:
            connection.close()

    with _starting:
        if key in _faults:
            raise _faults.pop(key)
        if key not in _refreshes or not _refreshes[key].is_alive():
            _refreshes[key] = threading.Thread(target=copy_context().run, args=[work], daemon=True)
            _refreshes[key].start()
