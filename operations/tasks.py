"""Deletes what is no longer needed: hourly for the registry, and each minute on every machine."""

from datetime import timedelta

from django.utils import timezone

from jobs.broker import forget_delivered
from jobs.kinds import job_kind
from jobs.models import Job, SharedSearch
from jobs.run import Run
from jobs.scheduler import repeat
from jobs.scratch import remove_abandoned_scratch
from operations.disk import keep_reserve
from operations.idempotency import forget_answers
from patients.warehouse.erase import finish_erasures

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


def start_local_cleanup() -> None:
    # It loads DuckDB, which a worker for short jobs never needs.
    from patients.warehouse.files import forget_erased_patients

    for task in (forget_erased_patients, finish_erasures, forget_delivered, remove_abandoned_scratch):
        repeat(task, 60)
    repeat(keep_reserve, 5)
