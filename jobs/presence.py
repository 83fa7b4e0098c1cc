"""Which worker processes are alive."""

import os
import socket
from datetime import timedelta
from uuid import UUID, uuid4

from django.utils import timezone

from jobs.models import Job, Worker

THIS_PROCESS = uuid4()


def announce(queue: str) -> None:
    now = timezone.now()
    here = {"host": socket.gethostname(), "pid": os.getpid(), "queue": queue, "seen_at": now}
    Worker.objects.update_or_create(here, id=THIS_PROCESS)
    Worker.objects.filter(seen_at__lt=now - timedelta(days=1)).delete()


def own_queue(worker_id: object) -> str:
    """The queue that only this worker reads."""
    return f"worker-{worker_id}"


def other_long_workers(own_id: UUID | None) -> list[Worker]:
    return [worker for worker in Worker.objects.filter(queue=Job.Queue.LONG).alive() if worker.pk != own_id]
