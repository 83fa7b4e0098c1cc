"""The Celery app. A message carries an id and nothing else."""

import logging

from celery import Celery
from django.conf import settings

logger = logging.getLogger(__name__)

RUN_TASK, HELP_TASK = "jobs.run", "jobs.help"

app = Celery("cardiomine")
app.config_from_object(settings, namespace="CELERY")


def send(task: str, row_id: str, queue: str) -> bool:
    """False if the broker is down. Nothing waits for it: the sweep sends the job later."""
    try:
        app.send_task(task, args=[row_id], queue=queue, retry=False)
    except Exception as fault:  # Each transport raises errors of its own.
        logger.warning("The broker did not take %s %s: %s", task, row_id, type(fault).__name__)
        return False
    return True


def is_reachable() -> bool:
    try:
        with app.connection_for_write() as connection:
            connection.default_channel.queue_declare(queue="short")
    except Exception:  # As above.
        return False
    return True


def forget_delivered() -> None:
    """The embedded broker would keep every message for ever, and read them all at each poll."""
    if not settings.REDIS_URL:
        with app.connection_for_write() as connection:
            channel = connection.default_channel
            channel.session.query(channel.message_cls).filter_by(visible=False).delete()
            channel.session.commit()
