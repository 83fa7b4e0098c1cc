"""One attempt at a job, as its work sees it: report progress, and learn when to stop."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import psutil
from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection
from django.utils import timezone

from core.errors import Cancelled
from jobs.models import Job, JobQuerySet

HEARTBEAT_SECONDS = 0.5
ADVICE = "Choose fewer patients, or raise the threshold."


class AlreadyStored(Exception):
    """An earlier attempt stored the result, and died before it could say so."""


class Run:
    def __init__(self, job: Job, watch: "Callable[[Run], None] | None" = None) -> None:
        self.job = job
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
        now = timezone.now()
        if advice := self._passed_limit():  # Written from here, because the work may be stuck.
            failure = {"state": Job.State.FAILED, "error": advice, "finished_at": now}
            self.row.filter(has_stored_result=False).update(**failure, is_system_fault=True)
        if not self.row.update(heartbeat_at=now, progress=self.fraction, stage=self.stage[:200]):
            self._is_stopped = True

    def _passed_limit(self) -> str | None:
        if time.monotonic() - self._started > self._time_limit.total_seconds():
            return f"The job reached its limit of {self._time_limit.total_seconds() / 60:g} minutes. {ADVICE}"
        if psutil.Process().memory_info().rss > settings.JOB_MEMORY_LIMIT_MB * 2**20:
            return f"The job reached its limit of {settings.JOB_MEMORY_LIMIT_MB:,} MB of memory. {ADVICE}"
        return None
