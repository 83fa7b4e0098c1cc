"""Wall time, CPU time and peak memory of everything that a suite has started."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

SAMPLE_SECONDS = 0.05


@dataclass
class Usage:
    seconds: float = 0.0
    cpu_seconds: float = 0.0  # Of the product and its database together.
    megabytes: float = 0.0  # Of the product's largest process.


@contextmanager
def metered(database_pid: int | None) -> Iterator[Usage]:
    """The figures are there once the block ends."""
    usage, finished = Usage(), threading.Event()

    def processes() -> list[psutil.Process]:
        own = psutil.Process().children(recursive=True)
        if database_pid is None:
            return own
        database = psutil.Process(database_pid)
        return [*own, database, *database.children()]

    def cpu_seconds() -> float:
        total = os.times().children_user + os.times().children_system
        for process in processes():
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total

    def watch_memory() -> None:
        while not finished.is_set():
            watched = psutil.Process().children(recursive=True)
            for _ in range(10):
                for process in watched:
                    with suppress(psutil.Error):
                        usage.megabytes = max(usage.megabytes, process.memory_info().rss / 2**20)
                finished.wait(SAMPLE_SECONDS)

    watcher = threading.Timer(0.01, watch_memory)
    cpu_before, started = cpu_seconds(), time.perf_counter()
    watcher.start()
    try:
        yield usage
    finally:
        usage.seconds, usage.cpu_seconds = time.perf_counter() - started, cpu_seconds() - cpu_before
        finished.set()
        watcher.join()


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.{1 if seconds < 100 else 0}f} s"


def conditions() -> str:
    return f"Ended at {time.strftime('%H:%M')}, with a load average of {os.getloadavg()[0]:.1f}."
