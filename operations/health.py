"""Reports whether the disk, the database, the broker and the workers are well, and which jobs failed."""

from typing import Any

from django.db import DatabaseError, InterfaceError
from django.db.models import Count, Min

from jobs.models import Job, Worker
from operations import disk
from operations.backups.encryption import is_key_unkept
from operations.models import BackupTaken

FAILURES_SHOWN = 20
PRIVATE_REASON = "Refused for a reason that only its owner sees."


def health() -> dict[str, bool]:
    from jobs import broker

    try:
        queues, has_database = {worker.queue for worker in Worker.objects.alive()}, True
    except (DatabaseError, InterfaceError):
        queues, has_database = set(), False
    has_workers = queues >= {Job.Queue.SHORT, Job.Queue.LONG}
    return {
        "disk": disk.has_room(),
        "database": has_database,
        "broker": broker.is_reachable(),
        "worker": has_workers,
    }


def status() -> dict[str, Any]:
    """For site admins. A job's title and refusal may quote a patient, so neither is here."""
    unfinished = Job.objects.unfinished().values("queue", "state").order_by("queue", "state")
    backup = BackupTaken.objects.order_by("at").last()
    return {
        "health": health(),
        "free_bytes": disk.space().free,
        "is_backup_key_unkept": is_key_unkept(),
        "workers": list(map(_described, Worker.objects.order_by("queue", "host").alive())),
        "queue": list(unfinished.annotate(jobs=Count("pk"), oldest=Min("created_at"))),
        "failures": [
            {
                "id": job.pk,
                "kind": job.kind.rpartition(".")[2].replace("_", " ").capitalize(),
                "at": job.finished_at,
                "reason": job.error if job.is_system_fault else PRIVATE_REASON,
            }
            for job in Job.objects.filter(state=Job.State.FAILED).order_by("-finished_at")[:FAILURES_SHOWN]
        ],
        "last_backup": {"at": backup.at, "size": backup.size} if backup else None,
    }


def _described(worker: Worker) -> dict[str, Any]:
    return {"name": str(worker), "queue": worker.queue, "seen_at": worker.seen_at}
