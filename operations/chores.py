"""Tidying: once an hour for the whole registry, and once a minute on every machine."""

import shutil
from datetime import timedelta

import psutil
from django.conf import settings
from django.utils import timezone

from jobs.kinds import job_kind
from jobs.models import Job, SharedSearch
from jobs.repeating import repeat
from jobs.run import Run
from operations.idempotency import forget_answers

REFUSALS_KEPT_FOR = timedelta(days=90)


@job_kind(Job.Queue.SHORT)
def forget_old_work(run: Run) -> None:
    now = timezone.now()
    forget_answers()
    SharedSearch.objects.exclude(job__state=Job.State.RUNNING).delete()
    Job.objects.filter(once_key__isnull=False, finished_at__lt=now - timedelta(days=2)).delete()
    # A refusal can quote a cell of a file.
    old = Job.objects.filter(finished_at__lt=now - REFUSALS_KEPT_FOR, is_system_fault=False)
    old.exclude(error="").update(error="")


def start_machine_chores() -> None:
    from jobs.broker import forget_delivered
    from patients.warehouse.files import forget_erased_patients

    for chore in (forget_erased_patients, forget_delivered, remove_abandoned_spills):
        repeat(chore, 60)


def remove_abandoned_spills() -> None:
    """A process that is killed during a large query leaves patients' values on the disk."""
    a_day_ago = (timezone.now() - timedelta(days=1)).timestamp()  # Another container may share the folder.
    for folder in settings.HOME.glob("spill-*"):
        pid = folder.name.split("-")[1]
        if folder.stat().st_mtime < a_day_ago and not (pid.isdecimal() and psutil.pid_exists(int(pid))):
            shutil.rmtree(folder, ignore_errors=True)
