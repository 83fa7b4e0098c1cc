"""What keeps jobs from being lost or stuck. The scheduler and every worker do it: twice is harmless."""

from django.conf import settings
from django.utils import timezone

from jobs import broker
from jobs.kinds import RESEND_AFTER, kind_named
from jobs.models import Job

MOST_INTERRUPTIONS = 3
SWEEP_SECONDS = 2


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
