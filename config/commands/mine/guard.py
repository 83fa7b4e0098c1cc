"""Stops a search, with advice, before it fills the output's disk or the machine's memory."""

import shutil
import time
from pathlib import Path

from core.errors import UserError

CHECK_SECONDS = 0.1
MOST_KEPT_FREE = 2**30
LESS_MEMORY = "Raise the threshold, or use fewer threads."


class Guard:
    """Leaves 1 GB of the disk free, or half of what was free at the start if that is less."""

    def __init__(self, output: Path, most_megabytes: int | None) -> None:
        self._output, self._most_megabytes = output, most_megabytes
        self._folder = output.resolve().parent
        self._is_on_disk = self._folder.is_dir() and (output.is_file() or not output.exists())
        self._kept_free = min(MOST_KEPT_FREE, self._free() // 2)
        self._next_check = time.monotonic() + CHECK_SECONDS

    def check(self) -> bool:
        """A control's `stop`. It never returns true, but raises with the reason."""
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + CHECK_SECONDS
            if reason := self._disk_refusal() or self._memory_refusal():
                raise UserError(f"The search stopped, and nothing was kept, because {reason}")
        return False

    def _free(self) -> int:
        return shutil.disk_usage(self._folder).free if self._is_on_disk else 0

    def _disk_refusal(self) -> str:
        if (free := self._free()) >= self._kept_free:
            return ""
        return (
            f"the disk of {self._output} had only {free >> 20:,} MB left. "
            "Raise the threshold, set a smaller largest pattern size, or write to another disk."
        )

    def _memory_refusal(self) -> str:
        from core import memory  # A short search ends without loading psutil.

        held = memory.held_by_this_process()
        if self._most_megabytes and held > self._most_megabytes * memory.MB:
            return f"it reached its limit of {self._most_megabytes:,} MB of memory. {LESS_MEMORY}"
        if held > memory.MOST_KEPT_FREE and memory.is_running_out():
            return f"it held {held >> 20:,} MB, and the machine had little memory left. {LESS_MEMORY}"
        return ""
