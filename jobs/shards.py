"""One search split over workers that share only the database and the broker."""

import time
from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.db.models import Q
from django.utils import timezone
from django.utils.module_loading import import_string

from core.errors import Cancelled, UserError
from jobs.models import Job, Shard, SharedSearch
from jobs.presence import other_long_workers, own_queue
from jobs.run import HEARTBEAT_SECONDS, Run

Progress = Callable[[float], object]
# Given the payload, a shard's number, how many there are, and where to report the share done.
ShardFunction = Callable[[bytes, int, int, Progress], bytes]

# More shards than workers even out their finishing times; each one repeats the search's preparation.
SHARDS_PER_WORKER = 2


def can_share(run: Run) -> bool:
    return run.job.queue == Job.Queue.LONG and bool(other_long_workers())


def share_out(run: Run, function: ShardFunction, payload: bytes, progress: Progress) -> list[bytes]:
    """Each shard's result, in order. This worker takes shards too, and any whose worker fell silent."""
    from jobs import broker  # Celery loads only in processes that send.

    helpers = other_long_workers()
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
        row.update(result=function(bytes(search.payload), shard.number, search.total, beat))
    except Exception:
        row.update(heartbeat_at=None)  # So that the job's own worker meets the same fault, and reports it.
        raise
