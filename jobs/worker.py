"""A Celery worker for one queue, with the sweep beside it. Each long job gets a process of its own."""

import threading
import warnings
from collections.abc import Callable
from uuid import UUID

from celery.exceptions import SecurityWarning
from celery.signals import setup_logging
from django.conf import settings
from django.db import close_old_connections
from django.utils import timezone
from django.utils.module_loading import import_string
from kombu.transport.sqlalchemy import Transport as SqlTransport

from core.priority import give_way
from jobs import own_process
from jobs.broker import HELP_TASK, RUN_TASK, app
from jobs.models import Job, SharedSearch
from jobs.presence import THIS_PROCESS, announce, own_queue
from jobs.run import Run
from jobs.runner import carry_out, claim, execute, fairest_instead_of
from jobs.scheduler import SWEEP_SECONDS, repeat, sweep
from jobs.scratch import remove_abandoned_scratch
from jobs.shards import help_with

Tell = Callable[[Job], None]


@app.task(name=RUN_TASK, acks_late=True)
def run_job(job_id: str) -> None:
    close_old_connections()
    if not Job.objects.filter(pk=job_id, queue=Job.Queue.LONG).exists():
        execute(job_id)
        return
    job, refusal = own_process.in_own_process(_take_turn, job_id, THIS_PROCESS)
    close_old_connections()
    if job and (run := Run(job)).row.exists():  # Its process was stopped, or died.
        if refusal:
            run.fail(refusal)
            SharedSearch.objects.filter(job=job).delete()
        run.row.update(heartbeat_at=timezone.now() - settings.JOB_SILENCE)  # For the next sweep to take back.
        remove_abandoned_scratch()


def _take_turn(tell: Tell, job_id: str, worker_id: UUID) -> None:
    while not (job := claim(turn := fairest_instead_of(job_id))):
        if str(turn) == job_id:  # Otherwise another worker claimed that one first.
            return
    tell(Job(pk=job.pk, attempts=job.attempts))
    carry_out(Run(job, worker_id=worker_id))


@app.task(name=HELP_TASK, acks_late=True)
def help_with_search(search_id: str) -> None:
    own_process.in_own_process(_help, int(search_id))


def _help(tell: Tell, search_id: int) -> None:
    help_with(search_id)


@setup_logging.connect
def keep_our_logging(**signal: object) -> None:
    """With a receiver connected, Celery leaves Django's logging as it is."""


def work(queue: str, jobs_at_once: int) -> None:
    # The default is a second, and this transport refuses the option that would change it.
    SqlTransport.polling_interval = 0.1
    # Celery warns of root because of pickled messages. Ours are JSON.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    if queue == Job.Queue.LONG:
        own_process.prepare()
        if settings.PRELOADS:
            threading.Thread(target=own_process.in_own_process, args=[_warm_up], daemon=True).start()
    repeat(lambda: announce(queue), settings.JOB_SILENCE.total_seconds() / 6)
    repeat(sweep, SWEEP_SECONDS)
    options = [f"--queues={queue},{own_queue(THIS_PROCESS)}", f"--hostname={THIS_PROCESS}@%h"]
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    # Threads, because Celery's own processes may not start others, and keep memory from job to job.
    app.worker_main(
        ["--quiet", "worker", "--pool=threads", f"--concurrency={jobs_at_once}", *options, *quiet]
    )


def _warm_up(tell: Tell) -> None:
    give_way()
    import_string(settings.WORKER_WARM_UP)()
