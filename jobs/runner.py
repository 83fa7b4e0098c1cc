"""A job's life cycle: claim it, run it, and record how it ended."""

import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from importlib import import_module
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.db.models import F, Q
from django.utils import timezone
from django.utils.module_loading import import_string

from core.errors import Cancelled, NotFound, UserError
from core.outages import DATABASE_FAULTS, outage_in
from jobs.models import Job
from jobs.run import AlreadyStored, Run

if TYPE_CHECKING:
    from jobs.kinds import JobKind

logger = logging.getLogger(__name__)

FIRST_RETRY_AFTER = timedelta(seconds=5)
KINDS: dict[str, "JobKind"] = {}  # `job_kind` adds to it.


def kind_named(name: str) -> "JobKind":
    """Raises LookupError if this version has no such kind."""
    if "." in name:
        with suppress(ImportError):
            import_string(name)
    else:
        for module in settings.JOB_MODULES:
            if name not in KINDS:
                import_module(module)
    return KINDS[name]


def fairest_instead_of(job_id: str) -> UUID | str:
    """A long job's message is a turn. It goes to the hospital with the fewest jobs running, oldest first."""
    long_jobs = Job.objects.filter(queue=Job.Queue.LONG)
    if not long_jobs.filter(pk=job_id).exists():
        return job_id
    running = Counter(long_jobs.filter(state=Job.State.RUNNING).values_list("hospital_id", flat=True))
    ready = long_jobs.filter(Q(attempts=0) | Q(pk=job_id), state=Job.State.QUEUED).order_by("created_at")
    return min(ready.values_list("pk", "hospital_id"), key=lambda job: running[job[1]], default=[job_id])[0]


def execute(job_id: UUID | str, watch: Callable[[Run], None] | None = None) -> bool:
    """Run a queued job. A second delivery does nothing, and is False."""
    if job := claim(job_id):
        carry_out(Run(job, watch))
    return job is not None


def claim(job_id: UUID | str) -> Job | None:
    """A conditional UPDATE, so that of those who want a queued job, one gets it."""
    now = timezone.now()
    claimed = {
        "state": Job.State.RUNNING,
        "attempts": F("attempts") + 1,
        "started_at": now,
        "heartbeat_at": now,
    }
    if not Job.objects.filter(pk=job_id, state=Job.State.QUEUED).update(**claimed):
        return None
    return Job.objects.get(pk=job_id)


def carry_out(run: Run) -> None:
    """One attempt at a claimed job, to its end."""
    job, now = run.job, timezone.now()
    try:
        with run.heartbeat():
            ending = _attempt(run)
    except KeyboardInterrupt:
        run.row.cancel()
        raise
    if not connection.in_atomic_block:
        connection.close_if_unusable_or_obsolete()
    # If this write fails too, the heartbeat has stopped, and the sweep takes the job back.
    run.row.update(**ending, finished_at=None if ending["state"] == Job.State.QUEUED else timezone.now())
    facts = {"job": str(job.pk), "kind": job.kind, "attempt": job.attempts, "state": ending["state"]}
    seconds = round((timezone.now() - now).total_seconds(), 2)
    logger.info("An attempt at a job ended", extra={"facts": facts | {"seconds": seconds}})


def _attempt(run: Run) -> dict[str, Any]:
    job = run.job
    try:
        kind = kind_named(job.kind)
    except LookupError:
        return _fault("An earlier version of CardioMine queued this job. Please start it again.")
    run.limit_to(kind.time_limit)
    try:
        result = kind.work(run, **job.parameters)
    except AlreadyStored:
        result = None
    except Cancelled:
        return {"state": Job.State.CANCELLED}
    except UserError as refusal:
        return {"state": Job.State.FAILED, "error": str(refusal)}
    except NotFound:
        return _fault("What this job works on is gone, or you no longer have access to it.")
    except Exception as fault:
        logger.exception("A job met a fault", extra={"facts": {"job": str(job.pk), "kind": job.kind}})
        is_passing = isinstance(fault, (*kind.retry_on, *DATABASE_FAULTS)) and job.queue != Job.Queue.COMMAND
        if is_passing and job.attempts < kind.most_attempts:
            wait = FIRST_RETRY_AFTER * 3 ** (job.attempts - 1)
            return {"state": Job.State.QUEUED, "send_at": timezone.now() + wait}
        return _fault(_reason(fault, kind))
    return {"state": Job.State.DONE, "progress": 1, "result": result or {}}


def _reason(fault: Exception, kind: "JobKind") -> str:
    """Never the exception's own text, which may quote a patient's data."""
    name = type(fault).__name__
    if outage := outage_in(fault):
        return outage
    if isinstance(fault, MemoryError):
        return "The server ran out of memory. Choose fewer patients, or raise the threshold."
    if isinstance(fault, kind.retry_on):
        return f"The job was tried {kind.most_attempts} times, and ended with {name}."
    return f"The job met an unexpected fault ({name}). Please tell the site admin."


def _fault(reason: str) -> dict[str, Any]:
    return {"state": Job.State.FAILED, "error": reason, "is_system_fault": True}
