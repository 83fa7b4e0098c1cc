"""A job's life cycle: claim it, run it, and record how it ended."""

import logging
import traceback
from collections.abc import Callable
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import F
from django.http import Http404
from django.utils import timezone
from django.utils.module_loading import import_string

from jobs.errors import Cancelled, UserError
from jobs.kinds import JobKind
from jobs.models import Job
from jobs.run import Run

logger = logging.getLogger(__name__)

FIRST_RETRY_AFTER = timedelta(seconds=5)


def execute(job_id: UUID | str, watch: Callable[[Run], None] | None = None) -> None:
    """Run a queued job. The claim is a conditional UPDATE, so a second delivery does nothing."""
    now = timezone.now()
    queued = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
    if not queued.update(
        state=Job.State.RUNNING, attempts=F("attempts") + 1, started_at=now, heartbeat_at=now
    ):
        return
    job = Job.objects.get(pk=job_id)
    kind: JobKind = import_string(job.kind)
    run = Run(job, kind.time_limit, watch)
    try:
        with run.heartbeat():
            ending = _attempt(kind, run)
    except KeyboardInterrupt:
        run.row.cancel()
        raise
    finished_at = None if ending["state"] == Job.State.QUEUED else timezone.now()
    run.row.update(**ending, finished_at=finished_at)


def _attempt(kind: JobKind, run: Run) -> dict[str, Any]:
    job = run.job
    try:
        result = kind.work(run, **job.parameters)
    except Cancelled:
        return {"state": Job.State.CANCELLED}
    except UserError as refusal:
        return _failed(str(refusal))
    except Http404:
        return _failed("What this job works on is gone, or you no longer have access to it.")
    except kind.retry_on as fault:
        if job.attempts >= kind.most_attempts:
            return _failed(f"The job was tried {job.attempts} times, and ended with {type(fault).__name__}.")
        return {
            "state": Job.State.QUEUED,
            "send_at": timezone.now() + FIRST_RETRY_AFTER * 3 ** (job.attempts - 1),
        }
    except Exception as crash:
        # The exception's text may quote a patient's data, so only its type and place are logged.
        place = "".join(traceback.format_tb(crash.__traceback__))
        logger.error("Job %s ended with %s\n%s", job.pk, type(crash).__name__, place)
        return _failed(
            f"The job met an unexpected fault ({type(crash).__name__}). Please tell the site admin."
        )
    return {"state": Job.State.DONE, "progress": 1, "result": result or {}}


def _failed(reason: str) -> dict[str, Any]:
    return {"state": Job.State.FAILED, "error": reason}
