"""Runs each piece of long work in a process of its own, so that its memory is its own and ends with it.

The processes are forked from one that has only imported `jobs.preloaded`, so they start in milliseconds
and inherit no thread, lock or connection. The worker watches from outside, where stuck work cannot stop it.
"""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from django.conf import settings
from django.db import connections

from core import memory
from core.priority import give_way
from core.processes import ignore_current_folder
from jobs.run import ADVICE, memory_limit_reached

WATCH_SECONDS = 0.2
logger = logging.getLogger(__name__)
_context = multiprocessing.get_context("forkserver")
_held: dict[int, int] = {}  # The bytes of each running process, with those that it started.


class Ending(NamedTuple):
    news: Any  # What the work last told, or None.
    refusal: str  # Why it was stopped, if it was.


def prepare() -> None:
    """Call once, as the worker starts."""
    ignore_current_folder()
    _context.set_forkserver_preload(["jobs.preloaded"])
    forkserver.ensure_running()


def in_own_process(work: Callable[..., object], *arguments: Any) -> Ending:
    """Calls `work(tell, *arguments)`, and waits for its end. What it passes to `tell` outlives it."""
    hearing, telling = _context.Pipe(duplex=False)
    process = _context.Process(target=_begin, args=[work, telling, *arguments])
    with hearing:
        with telling:
            process.start()
        pid, news, refusal = process.pid or 0, None, ""
        try:
            while not refusal and process.is_alive():
                process.join(WATCH_SECONDS)
                refusal = _refusal(pid)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(pid, signal.SIGKILL)  # With whatever it started and left behind.
            process.kill()
            process.join()
            _held.pop(pid, None)
        with suppress(EOFError):
            while hearing.poll():
                news = hearing.recv()
    return Ending(news, refusal)


def _refusal(pid: int) -> str:
    held = _held[pid] = memory.held_by(pid)
    if held > settings.JOB_MEMORY_LIMIT_MB * memory.MB and (reached := memory_limit_reached(pid)):
        return reached
    if held > memory.MOST_KEPT_FREE and held >= max(_held.copy().values()) and memory.is_running_out():
        return f"The server ran short of memory, and this job held the most. {ADVICE}"
    return ""


def _begin(work: Callable[..., object], telling: Connection, *arguments: Any) -> None:
    os.setpgid(0, 0)
    give_way()
    threading.Thread(target=_end_with_worker, daemon=True).start()
    try:
        work(telling.send, *arguments)
    except Exception:  # Or Python would print its message, which may quote a patient's values.
        logger.exception("A job's process met a fault")
    finally:
        connections.close_all()


def _end_with_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os.killpg(0, signal.SIGKILL)
