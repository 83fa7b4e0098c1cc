"""Folders in which work keeps patients' values for a while. They are in the private data folder."""

import os
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from django.conf import settings

# Another container may share the data folder, so an unknown process id is not proof enough.
ABANDONED_AFTER_SECONDS = 24 * 3600


def spill_folder() -> Path:
    return settings.HOME / f"spill-{os.getpid()}"


def scratch_folder() -> "TemporaryDirectory[str]":
    return TemporaryDirectory(prefix=f"{spill_folder().name}-", dir=settings.HOME)


def remove_abandoned_scratch() -> None:
    """What killed processes left behind."""
    for folder in settings.HOME.glob("spill-*"):
        pid = folder.name.split("-")[1]
        is_old = folder.stat().st_mtime < time.time() - ABANDONED_AFTER_SECONDS
        if is_old and not (pid.isdecimal() and psutil.pid_exists(int(pid))):
            shutil.rmtree(folder, ignore_errors=True)
