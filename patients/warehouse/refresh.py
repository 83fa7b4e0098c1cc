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
# Pages that queued behind one refresh would take every thread of the server, and doctors would wait too.
MOST_AWAITED_BY_A_PAGE, PAGE_WAIT_SECONDS = 1_000, 2

_is_interactive = ContextVar("is_interactive", default=False)
_is_page = ContextVar("is_page", default=False)
_refreshes: dict[object, threading.Thread] = {}
_faults: dict[object, Exception] = {}
_starting = threading.Lock()


class SnapshotNotReady(Exception):
    def __init__(self, share: float) -> None:
        self.percent = int(100 * share)


@contextmanager
def interactive(*, is_page: bool) -> Iterator[None]:
    """Marks work that somebody is waiting for. Inside it, a long refresh raises `SnapshotNotReady`.

    A page asks again by itself and loses nothing, so it gives up sooner than a form or a program.
    """
    tokens = _is_interactive.set(True), _is_page.set(is_page)
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)


def is_left_to_background(key: object, refresh: Callable[[], object], patients: int) -> bool:
    """True if the refresh goes on without the caller, who would wait too long. Otherwise it may be done."""
    if _is_interactive.get() and patients > MOST_PATIENTS_AWAITED:
        refresh_in_background(key, refresh)
        return True
    if not (_is_page.get() and patients > MOST_AWAITED_BY_A_PAGE and may_work_in_background()):
        return False
    if started := refresh_in_background(key, refresh):
        started.join(PAGE_WAIT_SECONDS)
    return not started or started.is_alive() or key in _faults


def may_work_in_background() -> bool:
    """Only a server outlives its caller, and another thread would not see an open transaction's rows."""
    return _is_interactive.get() and not connection.in_atomic_block


def refresh_in_background(key: object, refresh: Callable[[], object]) -> threading.Thread | None:
    """On this machine, since no worker need share its disk. A fault is raised at the next call.

    Returns the thread, unless one was at work already.
    """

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
        if key in _refreshes and _refreshes[key].is_alive():
            return None
        _refreshes[key] = threading.Thread(target=copy_context().run, args=[work], daemon=True)
        _refreshes[key].start()
        return _refreshes[key]
