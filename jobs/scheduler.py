"""Periodic work: the sweep, which resends lost jobs and adds hourly ones, and the loop that repeats it.

The scheduler and every worker sweep, since twice is harmless.
"""

import logging
import threading
import time
from collections.abc import Callable

from django.conf import settings
from django.db import close_old_connections
from django.utils import timezone

from jobs import broker
from jobs.kinds import RESEND_AFTER
from jobs.models import Job
from jobs.runner import kind_named

MOST_INTERRUPTIONS = 3
SWEEP_SECONDS = 2
logger = logging.getLogger(__name__)


def sweep() -> None:
    _take_back_silent_jobs()
    _add_hourly_jobs()
    _send_waiting_jobs()


def _take_back_silent_jobs() -> None:
    now = timezone.now()
    silent = Job.objects.filter(state=Job.State.RUNNING, heartbeat_at__lt=now - settings.JOB_SILENCE)
    if not silent.exists():
        return
    resumable = silent.exclude(queue=Job.Queue.COMMAND).filter(attempts__lt=MOST_INTERRUPTIONS)
    resumable.update(state=Job.State.QUEUED, send_at=now)
    silent.filter(has_stored_result=True).update(state=Job.State.DONE, progress=1, finished_at=now)
    silent.update(
        state=Job.State.FAILED,
        finished_at=now,
        is_system_fault=True,
        error="The process running this job stopped.",
    )


def _add_hourly_jobs() -> None:
    hour = timezone.now().strftime("%Y-%m-%dT%H")
    for name in settings.HOURLY_JOBS:
        job = {"kind": name, "title": "Scheduled work", "queue": kind_named(name).queue}
        Job.objects.get_or_create(once_key=f"{name}@{hour}", defaults=job)


def _send_waiting_jobs() -> None:
    now = timezone.now()
    due = Job.objects.filter(state=Job.State.QUEUED, send_at__lte=now).exclude(queue=Job.Queue.COMMAND)
    for job in due.order_by("created_at"):
        if not broker.send(broker.RUN_TASK, str(job.pk), job.queue):
            return
        due.filter(pk=job.pk).update(send_at=now + RESEND_AFTER)


def repeat(task: Callable[[], object], seconds: float) -> None:
    """Do it now and every so often, beside the process's main work. A fault does not end it."""

    def for_ever() -> None:
        was_well = True
        while True:
            try:
                close_old_connections()
                task()
                was_well = True
            except Exception:
                if was_well:  # Once for an outage, however long.
                    logger.exception("A repeating task failed, and will be tried again")
                was_well = False
            time.sleep(seconds)

    threading.Thread(target=for_ever, daemon=True).start()
