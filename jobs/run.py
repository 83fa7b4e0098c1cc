"""One attempt at a job, as its work sees it: report progress, and learn when to stop."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection
from django.utils import timezone

from core.errors import Cancelled
from core.memory import holds_more_than
from jobs.models import Job, JobQuerySet

HEARTBEAT_SECONDS = 0.5
ADVICE = "Choose fewer patients, or raise the threshold."


class AlreadyStored(Exception):
    """An earlier attempt stored the result, and died before it could say so."""


def memory_limit_reached(pid: int) -> str | None:
    """What to tell the owner of the job in this process, if it holds too much."""
    if holds_more_than(settings.JOB_MEMORY_LIMIT_MB, pid):
        return f"The job reached its limit of {settings.JOB_MEMORY_LIMIT_MB:,} MB of memory. {ADVICE}"
    return None


class Run:
    def __init__(
        self, job: Job, watch: "Callable[[Run], None] | None" = None, worker_id: UUID | None = None
    ) -> None:
        self.job = job
        self.worker_id = worker_id
        self.fraction = 0.0
        self.stage = ""
        self._started = time.monotonic()
        self._time_limit = timedelta.max
        self._watch = watch
        self._is_stopped = False

    @property
    def row(self) -> JobQuerySet:
        """The job's row while this attempt holds it: empty once cancelled, or given to another worker."""
        return Job.objects.filter(pk=self.job.pk, state=Job.State.RUNNING, attempts=self.job.attempts)

    def limit_to(self, time_limit: timedelta) -> None:
        self._time_limit = time_limit

    def progress(self, fraction: float, stage: str | None = None) -> None:
        """Cheap enough for any loop. Raises when the job has to stop."""
        self.fraction = fraction
        self.stage = stage or self.stage
        if self._watch:
            self._watch(self)
        self.check()

    def check(self) -> None:
        if self._is_stopped:
            raise Cancelled

    def hold(self) -> None:
        """Call in the transaction that stores the result, so that a stopped attempt stores nothing."""
        if self.job.has_stored_result:
            raise AlreadyStored
        if not self.row.update(heartbeat_at=timezone.now(), has_stored_result=True):
            raise Cancelled

    def fail(self, advice: str) -> None:
        """Ends the job at a limit, unless its result is stored."""
        failure = {"state": Job.State.FAILED, "error": advice, "finished_at": timezone.now()}
        self.row.filter(has_stored_result=False).update(**failure, is_system_fault=True)

    @contextmanager
    def heartbeat(self) -> Iterator[None]:
        if connection.in_atomic_block:  # No other connection can see the row yet.
            yield
            return
        finished = threading.Event()
        thread = threading.Thread(target=self._beat_until, args=[finished], daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()

    def _beat_until(self, finished: threading.Event) -> None:
        while not finished.wait(HEARTBEAT_SECONDS):
            with suppress(DatabaseError, InterfaceError):  # A database that is restarting gets the next beat.
                connection.close_if_unusable_or_obsolete()
                self._beat()
        connection.close()

    def _beat(self) -> None:
        if advice := self._passed_limit():  # Written from here, because the work may be stuck.
            self.fail(advice)
        if not self.row.update(heartbeat_at=timezone.now(), progress=self.fraction, stage=self.stage[:200]):
            self._is_stopped = True

    def _passed_limit(self) -> str | None:
        if time.monotonic() - self._started > self._time_limit.total_seconds():
            return f"The job reached its limit of {self._time_limit.total_seconds() / 60:g} minutes. {ADVICE}"
        # A worker watches its long jobs' memory from outside, and its short ones share a process.
        return memory_limit_reached(os.getpid()) if self.job.queue == Job.Queue.COMMAND else None
