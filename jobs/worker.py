"""A Celery worker for one queue, with the sweep beside it."""

import logging
import os
import threading
import time

from django.conf import settings
from django.db import DatabaseError, InterfaceError, close_old_connections
from django.utils.module_loading import import_string
from kombu.transport.sqlalchemy import Transport as SqlTransport

from jobs.broker import RUN_TASK, app
from jobs.models import Job
from jobs.runner import execute
from jobs.sweep import sweep

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2


@app.task(name=RUN_TASK, acks_late=True)
def run_job(job_id: str) -> None:
    execute(job_id)


def work(queue: str, jobs_at_once: int) -> None:
    # The default is a second, and this transport refuses the option that would change it.
    SqlTransport.polling_interval = 0.1
    threading.Thread(target=_sweep_for_ever, daemon=True).start()
    if queue == Job.Queue.LONG:
        threading.Thread(target=_warm_up, daemon=True).start()
    # Threads: the miners release the GIL, compiled code stays loaded, and it runs on every platform.
    options = [f"--queues={queue}", f"--concurrency={jobs_at_once}", f"--hostname={queue}-{os.getpid()}@%h"]
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", "--pool=threads", *options, *quiet])


def _warm_up() -> None:
    for path in settings.WORKER_WARM_UPS:
        import_string(path)()


def _sweep_for_ever() -> None:
    while True:
        try:
            close_old_connections()
            sweep()
        except (DatabaseError, InterfaceError):
            logger.warning("The sweep could not reach the database")
        time.sleep(SWEEP_SECONDS)
