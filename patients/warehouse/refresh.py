"""Decides where a snapshot is refreshed: in this process, in a process per core, or in the background."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context

from django.db import connection

from core.processes import Mapper, process_map

FEWEST_PATIENTS = 30_000  # Fewer are done before other processes would have paid for their start.
# Interactive callers share one interpreter lock, and SQLite queues for it again at every row.
FEWEST_WHEN_INTERACTIVE = 5_000


def parallel_map(patients: int) -> AbstractContextManager[Mapper]:
    return process_map(patients >= (FEWEST_WHEN_INTERACTIVE if _is_interactive.get() else FEWEST_PATIENTS))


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


def may_work_in_background() -> bool:
    """Only a server outlives its caller, and another thread would not see an open transaction's rows."""
    return _is_interactive.get() and not connection.in_atomic_block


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
