"""One search split over workers that share only the database and the broker."""

import time
from collections.abc import Callable
from contextlib import suppress

from django.db.models import QuerySet
from django.utils.module_loading import import_string

from jobs import broker
from jobs.errors import Cancelled, UserError
from jobs.models import Job, Shard, SharedSearch, Worker
from jobs.presence import THIS_PROCESS, other_long_workers, own_queue
from jobs.run import HEARTBEAT_SECONDS, Run

# Given the payload, a shard's number, how many there are, and where to report the share done.
ShardFunction = Callable[[bytes, int, int, Callable[[float], object]], bytes]

# More shards than workers even out their finishing times; each one repeats the search's preparation.
SHARDS_PER_WORKER = 2


def can_share(run: Run) -> bool:
    return run.job.queue == Job.Queue.LONG and bool(other_long_workers())


def share_out(
    run: Run, function: ShardFunction, payload: bytes, progress: Callable[[float], object]
) -> list[bytes]:
    """Each shard's result, in order. This worker takes shards too, and any that a dead worker held."""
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
            if shard := _claim(shards.all()):
                _work_on(search, shard, lambda share: progress(done + share / total))
            else:
                alive = [worker.pk for worker in Worker.objects.alive()]
                if (orphans := shards.filter(result=None).exclude(taken_by__in=alive)).exists():
                    orphans.update(taken_by=None)
                time.sleep(0.05)
        return [bytes(shard.result or b"") for shard in shards.order_by("number")]
    finally:
        search.delete()


def help_with(search_id: int) -> None:
    """Take shards of another worker's search until none is left, or its job stops."""
    wanted = SharedSearch.objects.filter(pk=search_id, job__state=Job.State.RUNNING)
    checked_at = 0.0

    def check(share: float) -> None:
        nonlocal checked_at
        if time.monotonic() - checked_at > HEARTBEAT_SECONDS:
            checked_at = time.monotonic()
            if not wanted.exists():
                raise Cancelled

    if search := wanted.first():
        try:
            # A shard that is refused here goes back, so that the job's own worker meets the same refusal.
            with suppress(Cancelled, UserError):
                while shard := _claim(search.shards.all()):
                    _work_on(search, shard, check)
        finally:
            search.shards.filter(taken_by=THIS_PROCESS, result=None).update(taken_by=None)


def _claim(shards: QuerySet[Shard]) -> Shard | None:
    free = shards.filter(taken_by=None, result=None)
    for shard in free.order_by("number"):
        if free.filter(pk=shard.pk).update(taken_by=THIS_PROCESS):
            return shard
    return None


def _work_on(search: SharedSearch, shard: Shard, progress: Callable[[float], object]) -> None:
    function: ShardFunction = import_string(search.function)
    result = function(bytes(search.payload), shard.number, search.total, progress)
    Shard.objects.filter(pk=shard.pk).update(result=result)
