"""How much memory a piece of work holds, and whether the machine can spare more. It needs no Django."""

from contextlib import suppress
from pathlib import Path

import psutil

MB = 2**20
MOST_KEPT_FREE = 512 * MB
_CONTAINER = Path("/sys/fs/cgroup")


def held_by(pid: int, *, exactly: bool = False) -> int:
    """The bytes of a process and all that it started.

    A page that they share counts for each of them. Counting `exactly` divides it, and is much slower.
    """
    held = 0
    with suppress(psutil.NoSuchProcess):
        for process in [first := psutil.Process(pid), *first.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                memory = process.memory_full_info() if exactly else process.memory_info()
                held += getattr(memory, "pss", memory.rss)
    return held


def held_by_this_process() -> int:
    return psutil.Process().memory_info().rss


def holds_more_than(megabytes: int, pid: int) -> bool:
    return held_by(pid) > megabytes * MB and held_by(pid, exactly=True) > megabytes * MB


def is_running_out() -> bool:
    """Whether the machine, or the container, is so full that the system will soon kill something."""
    total, available = (memory := psutil.virtual_memory()).total, memory.available
    with suppress(OSError, ValueError):  # There is no container, or its limit is "max".
        limit = int((_CONTAINER / "memory.max").read_text())
        used = dict(line.split() for line in (_CONTAINER / "memory.stat").read_text().splitlines())
        total, available = min(total, limit), min(available, limit - int(used["anon"]) - int(used["shmem"]))
    return available < min(MOST_KEPT_FREE, total // 10)
