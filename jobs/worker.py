"""A Celery worker for one queue, with the sweep beside it."""

import threading
import warnings

from celery.exceptions import SecurityWarning
from celery.signals import setup_logging
from django.conf import settings
from django.db import close_old_connections
from django.utils.module_loading import import_string
from kombu.transport.sqlalchemy import Transport as SqlTransport

from jobs.broker import HELP_TASK, RUN_TASK, app
from jobs.models import Job
from jobs.presence import THIS_PROCESS, announce, own_queue
from jobs.runner import execute, fairest_instead_of
from jobs.scheduler import SWEEP_SECONDS, repeat, sweep
from jobs.shards import help_with


@app.task(name=RUN_TASK, acks_late=True)
def run_job(job_id: str) -> None:
    close_old_connections()
    while not execute(turn := fairest_instead_of(job_id)) and str(turn) != job_id:
        pass  # Another worker claimed that one first.


@app.task(name=HELP_TASK, acks_late=True)
def help_with_search(search_id: str) -> None:
    close_old_connections()
    help_with(int(search_id))


@setup_logging.connect
def keep_our_logging(**signal: object) -> None:
    """With a receiver connected, Celery leaves Django's logging as it is."""


def work(queue: str, jobs_at_once: int) -> None:
    # The default is a second, and this transport refuses the option that would change it.
    SqlTransport.polling_interval = 0.1
    # Celery warns of root because of pickled messages. Ours are JSON.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    repeat(lambda: announce(queue), settings.JOB_SILENCE.total_seconds() / 6)
    repeat(sweep, SWEEP_SECONDS)
    if queue == Job.Queue.LONG:
        threading.Thread(target=_warm_up, daemon=True).start()
    options = [f"--queues={queue},{own_queue(THIS_PROCESS)}", f"--hostname={THIS_PROCESS}@%h"]
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    # Threads: the miners release the GIL, compiled code stays loaded, and it runs on every platform.
    app.worker_main(
        ["--quiet", "worker", "--pool=threads", f"--concurrency={jobs_at_once}", *options, *quiet]
    )


def _warm_up() -> None:
    for path in settings.WORKER_WARM_UPS:
        import_string(path)()
