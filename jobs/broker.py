"""The Celery app. A message carries a job's id and nothing else."""

import logging

from celery import Celery
from django.conf import settings
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)

RUN_TASK = "jobs.run"

app = Celery("cardiomine")
app.config_from_object(settings, namespace="CELERY")


def send(job_id: str, queue: str) -> bool:
    """Tell the workers of a job. False if the broker is down: the sweep then sends it later."""
    try:
        app.send_task(RUN_TASK, args=[job_id], queue=queue, retry=False)
    except OperationalError:
        logger.warning("The broker did not take job %s", job_id)
        return False
    return True
