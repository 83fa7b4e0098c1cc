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

from jobs.errors import Cancelled, UserError
from jobs.models import Job, JobQuerySet

HEARTBEAT_SECONDS = 0.5
ADVICE = "Choose fewer patients, or raise the threshold."


class Run:
    def __init__(self, job: Job, watch: "Callable[[Run], None] | None" = None) -> None:
        self.job = job
        self.fraction = 0.0
        self.stage = ""
        self._started = time.monotonic()
        self._time_limit = timedelta.max
        self._watch = watch
        self._stop: Exception | None = None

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
        if self._stop:
            raise self._stop

    def hold(self) -> None:
        """Call in the transaction that stores the result, so that a stopped attempt stores nothing."""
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
            self._stop = self._stop or self._passed_limit()
            with suppress(DatabaseError, InterfaceError):  # A database that is restarting gets the next beat.
                connection.close_if_unusable_or_obsolete()
                if not self.row.update(heartbeat_at=timezone.now(), progress=self.fraction, stage=self.stage):
                    self._stop = Cancelled()
        connection.close()

    def _passed_limit(self) -> UserError | None:
        if time.monotonic() - self._started > self._time_limit.total_seconds():
            minutes = self._time_limit.total_seconds() / 60
            return UserError(f"The job reached its limit of {minutes:g} minutes. {ADVICE}")
        if psutil.Process().memory_info().rss > settings.JOB_MEMORY_LIMIT_MB * 2**20:
            return UserError(
                f"The job reached its limit of {settings.JOB_MEMORY_LIMIT_MB:,} MB of memory. {ADVICE}"
            )
        return None
