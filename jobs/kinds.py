"""Declare a kind of job, and start one.

A Job row stores its kind's name, which is the function's own unless `job_kind(name=...)` gives another.
So a function may move to any module that the setting JOB_MODULES lists. To rename it, keep the old name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.utils import timezone

from core.errors import UserError
from jobs.models import Job
from jobs.run import Run
from jobs.runner import KINDS, execute

Work = Callable[..., dict[str, Any] | None]

RESEND_AFTER = settings.JOB_SILENCE / 2
MOST_WAITING_PER_HOSPITAL = 20


@dataclass(frozen=True)
class JobKind:
    """`work(run, **parameters)` must be safe to run twice. It returns the job's result.

    A result's "url" is where the progress page leads when the job is done.
    """

    name: str
    work: Work
    queue: Job.Queue
    time_limit: timedelta
    retry_on: tuple[type[Exception], ...]
    most_attempts: int
    settings_url: Callable[[Job], str] | None  # The form that started a job, filled in as it was sent.

    def submit_once(self, title: str, *, owner: Any, hospital_id: int | None, **parameters: Any) -> Job:
        """As `submit`, but a double click gets the job that the first click started."""
        with transaction.atomic():
            if owner:  # The second request waits here for the first.
                get_user_model().objects.select_for_update(no_key=True).get(pk=owner.pk)
            own = Job.objects.unfinished().filter(kind=self.name, owner=owner, hospital_id=hospital_id)
            twin = next((job for job in own.filter(queue=self.queue) if job.parameters == parameters), None)
            return twin or self.submit(title, owner=owner, hospital_id=hospital_id, **parameters)

    def submit(
        self, title: str, *, owner: Any = None, hospital_id: int | None = None, **parameters: Any
    ) -> Job:
        """Queue the job for a worker. It is sent once the current transaction commits."""
        waiting = Job.objects.unfinished().filter(queue=Job.Queue.LONG, hospital_id=hospital_id)
        if self.queue == Job.Queue.LONG and waiting.count() >= MOST_WAITING_PER_HOSPITAL:
            raise UserError(
                f"{MOST_WAITING_PER_HOSPITAL} jobs are already waiting. Let some finish, or cancel them."
            )
        job = self._create(self.queue, title, owner, hospital_id, parameters)
        send_after_commit(job)
        return job

    def run_here(
        self,
        title: str,
        *,
        owner: Any = None,
        hospital_id: int | None = None,
        watch: Callable[[Run], None] | None = None,
        **parameters: Any,
    ) -> Job:
        """Run the job in this process, as commands do. Raises UserError unless it ends done."""
        job = self._create(Job.Queue.COMMAND, title, owner, hospital_id, parameters)
        execute(job.pk, watch)
        job.refresh_from_db()
        if job.state != Job.State.DONE:
            raise UserError(job.error or "The job was cancelled.")
        return job

    def _create(
        self, queue: str, title: str, owner: Any, hospital_id: int | None, parameters: dict[str, Any]
    ) -> Job:
        return Job.objects.create(
            kind=self.name,
            title=title[:200],
            owner=owner,
            hospital_id=hospital_id,
            parameters=parameters,
            queue=queue,
            send_at=timezone.now() + RESEND_AFTER,
        )


def job_kind(
    queue: Job.Queue = Job.Queue.LONG,
    *,
    name: str = "",
    time_limit: timedelta = timedelta(hours=1),
    retry_on: tuple[type[Exception], ...] = (),
    most_attempts: int = 3,
    settings_url: Callable[[Job], str] | None = None,
) -> Callable[[Work], JobKind]:
    """Decorate a module-level function. `retry_on` names passing faults, which are tried again later."""

    def declare(work: Work) -> JobKind:
        # No worker would find the name of a kind outside JOB_MODULES, such as a test's.
        is_listed = work.__module__ in settings.JOB_MODULES
        stored = (name or work.__name__) if is_listed else f"{work.__module__}.{work.__name__}"
        if stored in KINDS:
            raise ImproperlyConfigured(f'Two kinds of job are called "{stored}".')
        KINDS[stored] = JobKind(stored, work, queue, time_limit, retry_on, most_attempts, settings_url)
        return KINDS[stored]

    return declare


def send_after_commit(job: Job) -> None:
    def send() -> None:
        from jobs import broker  # Celery loads only in processes that send.

        broker.send(broker.RUN_TASK, str(job.pk), job.queue)

    transaction.on_commit(send, robust=True)


def retry(job: Job) -> None:
    """Queue a failed or cancelled job again."""
    stopped = Job.objects.filter(pk=job.pk, state__in=[Job.State.FAILED, Job.State.CANCELLED])
    fresh = {
        "state": Job.State.QUEUED,
        "error": "",
        "is_system_fault": False,
        "progress": 0,
        "stage": "",
        "finished_at": None,
    }
    if not stopped.exclude(queue=Job.Queue.COMMAND).update(**fresh, send_at=timezone.now() + RESEND_AFTER):
        raise UserError("Only a failed or cancelled background job can be tried again.")
    send_after_commit(job)
