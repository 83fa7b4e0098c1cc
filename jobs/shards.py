"""One search split over workers that share only the database and the broker."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.db import connection
from django.db.models import Q, Sum
from django.db.models.functions import Length
from django.utils import timezone
from django.utils.module_loading import import_string

from core.errors import Cancelled, UserError
from jobs.models import Job, Shard, SharedSearch
from jobs.presence import other_long_workers, own_queue
from jobs.run import ADVICE, HEARTBEAT_SECONDS, Run

Progress = Callable[[float], object]
# Given the payload, a shard's number, how many there are, and where to report the share done.
ShardFunction = Callable[[bytes, int, int, Progress], bytes]

# More shards than workers even out their finishing times; each one repeats the search's preparation.
SHARDS_PER_WORKER = 2
# Of a search's input and results together. PostgreSQL sends a value at twice its size, and 1 GB at most.
MOST_BYTES = 400 * 2**20


def can_share(run: Run) -> bool:
    return run.job.queue == Job.Queue.LONG and bool(other_long_workers(run.worker_id))


def share_out(run: Run, function: ShardFunction, payload: bytes, progress: Progress) -> list[bytes]:
    """Each shard's result, in order. This worker takes shards too, and any whose worker fell silent."""
    from jobs import broker  # Celery loads only in processes that send.

    _require_room(len(payload), stored=0)
    helpers = other_long_workers(run.worker_id)
    total = SHARDS_PER_WORKER * (len(helpers) + 1)
    SharedSearch.objects.filter(job=run.job).delete()
    path = f"{function.__module__}.{function.__name__}"
    search = SharedSearch.objects.create(job=run.job, function=path, payload=payload, total=total)
    try:
        shards = search.shards
        shards.bulk_create(Shard(search=search, number=number) for number in range(total))
        for helper in helpers:
            broker.send(broker.HELP_TASK, str(search.pk), own_queue(helper.pk))
        while left := shards.filter(result=None).count():
            progress(done := 1 - left / total)
            if shard := _claim(search):
                _work_on(search, shard, lambda share: progress(done + share / total))
            else:
                time.sleep(0.05)
        results = [bytes(shard.result or b"") for shard in shards.order_by("number")]
        if len(results) < total:  # A later attempt has taken the job over.
            raise Cancelled
        return results
    finally:
        search.delete()


def help_with(search_id: int) -> None:
    """Take shards of another worker's search until none is left, or its job stops."""
    if search := SharedSearch.objects.filter(pk=search_id, job__state=Job.State.RUNNING).first():
        with suppress(Cancelled, UserError):
            while shard := _claim(search):
                _work_on(search, shard, lambda share: None)


def _require_room(size: int, stored: int) -> None:
    if stored + size > MOST_BYTES:
        raise UserError(f"The search reached its limit of {MOST_BYTES >> 20} MB between workers. {ADVICE}")
    # SQLite writes a value twice, and must leave room for the doctors' saves.
    if connection.vendor == "sqlite" and 4 * size > shutil.disk_usage(settings.HOME).free:
        raise UserError(f"The search would nearly fill the server's disk. {ADVICE}")


def _claim(search: SharedSearch) -> Shard | None:
    now = timezone.now()
    is_unattended = Q(heartbeat_at=None) | Q(heartbeat_at__lt=now - settings.JOB_SILENCE / 2)
    free = search.shards.filter(is_unattended, result=None)
    for shard in free.order_by("number"):
        if free.filter(pk=shard.pk).update(heartbeat_at=now):
            return shard
    return None


def _work_on(search: SharedSearch, shard: Shard, progress: Progress) -> None:
    function: ShardFunction = import_string(search.function)
    row = Shard.objects.filter(pk=shard.pk)
    next_beat = time.monotonic() + HEARTBEAT_SECONDS

    def beat(share: float) -> None:
        nonlocal next_beat
        progress(share)
        if time.monotonic() > next_beat:
            next_beat = time.monotonic() + HEARTBEAT_SECONDS
            if not row.update(heartbeat_at=timezone.now()):
                raise Cancelled

    try:
        result = function(bytes(search.payload), shard.number, search.total, beat)
        others = search.shards.aggregate(size=Sum(Length("result"), default=0))["size"]
        _require_room(len(result), stored=len(search.payload) + others)
        row.update(result=result)
    except Exception:
        row.update(heartbeat_at=None)  # So that the job's own worker meets the same fault, and reports it.
        raise
