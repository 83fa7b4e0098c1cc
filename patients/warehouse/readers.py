"""Tracks who has a snapshot open, in any process, so that no file is deleted under a query.

A reader holds a lock on a file whose name says what it reads and when it began. The system frees the lock
when the process dies.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from django.conf import settings
from filelock import FileLock, Timeout

_ALL = "all"
# A file that nobody has locked may be a reader's that is only just starting.
_ABANDONED_AFTER_NS = 60 * 10**9


@contextmanager
def reading(hospital_id: int | None) -> Iterator[None]:
    """Enter it before reading a manifest. None stands for every hospital."""
    path = _folder() / f"{hospital_id or _ALL}-{time.time_ns()}-{uuid4().hex}"
    with ExitStack() as stack:
        with suppress(OSError):  # On a full disk, read all the same.
            stack.callback(path.unlink, missing_ok=True)
            stack.enter_context(FileLock(path))
        yield


def earliest_reader(hospital_id: int) -> float:
    """When the oldest reader of this hospital's files began, in nanoseconds. Infinity if there is none."""
    earliest = float("inf")
    for path in _folder().glob("*-*-*"):
        whose, began, _ = path.name.split("-")
        if whose not in (_ALL, str(hospital_id)):
            continue
        if time.time_ns() - int(began) < _ABANDONED_AFTER_NS or _is_locked(path):
            earliest = min(earliest, int(began))
        else:
            path.unlink(missing_ok=True)
    return earliest


def _is_locked(path: Path) -> bool:
    with suppress(Timeout), FileLock(path, timeout=0):
        return False
    return True


def _folder() -> Path:
    return settings.SNAPSHOT_ROOT / "readers"
