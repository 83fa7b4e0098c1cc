"""Folders in the private data folder, in which work keeps patients' values for a while.

Each process has its own, and holds a lock on it. The system frees the lock when the process dies, so
what a killed one left is known at once, even from another container.
"""

import os
import secrets
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from filelock import BaseFileLock, FileLock, Timeout


def spill_folder() -> Path:
    """This process's folder."""
    return _claim(settings.HOME, os.getpid())[0]


def scratch_folder() -> "TemporaryDirectory[str]":
    return TemporaryDirectory(dir=spill_folder())


def remove_abandoned_scratch() -> None:
    """Removes the folders of processes that have ended."""
    for folder in {path.with_suffix("") for path in settings.HOME.glob("spill-*")}:
        with suppress(Timeout), _lock_of(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.with_suffix(".lock").unlink(missing_ok=True)


@cache
def _claim(home: Path, pid: int) -> tuple[Path, BaseFileLock]:
    folder = home / f"spill-{pid}-{secrets.token_hex(4)}"
    lock = _lock_of(folder)
    lock.acquire(timeout=10)
    folder.mkdir(mode=0o700)
    return folder, lock


def _lock_of(folder: Path) -> BaseFileLock:
    return FileLock(folder.with_suffix(".lock"), timeout=0, thread_local=False)
