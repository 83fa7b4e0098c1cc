"""The hourly job that reports silent feeds, and replays or deletes the messages that feeds hold."""

import logging
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from accounts.addresses import full_url
from accounts.mail import send_mail
from accounts.models import User
from core.bulk_sql import in_chunks
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import Role
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from patients.exchange.feeds.waiting import start_replay
from patients.models import Batch, Change, Feed, HeldMessage, Patient, PatientNumber

Reason = HeldMessage.Reason
KEPT_FOR = {Reason.EARLY: timedelta(hours=48), Reason.CODE: timedelta(days=90)}
logger = logging.getLogger(__name__)


@job_kind(Job.Queue.SHORT)
def watch_feeds(run: Run) -> None:
    for feed in Feed.objects.select_related("hospital").filter(revoked_at=None, hospital__is_active=True):
        _report_silence(feed)
        mark_registered_since(feed, timezone.now() - KEPT_FOR[Reason.EARLY])
        if feed.held.filter(is_due=True).exists():
            start_replay(feed)
    delete_expired()


def delete_expired() -> None:
    """Doubts and refusals stay until somebody settles them."""
    for feed in Feed.objects.all():
        for reason, lifetime in KEPT_FOR.items():
            expired = feed.held.filter(reason=reason, is_due=False, received_at__lt=timezone.now() - lifetime)
            for ids in in_chunks(list(expired.values_list("pk", flat=True))):
                HeldMessage.objects.filter(pk__in=ids).only("pk").delete()


@transaction.atomic
def _report_silence(feed: Feed) -> None:
    """Once for each silence."""
    since = feed.last_message_at or feed.created_at
    unreported = Feed.objects.filter(pk=feed.pk).exclude(silence_reported_at__gt=since)
    if not (feed.is_silent and unreported.update(silence_reported_at=timezone.now())):
        return
    logger.warning("Feed %s has been silent for over %s hours", feed.pk, feed.silent_after_hours)
    audit(Gate.operator(), "feed.fell_silent", feed.hospital_id, feed=feed.name)
    admins = User.objects.filter(
        is_active=True, memberships__hospital=feed.hospital, memberships__role=Role.ADMIN
    )
    for admin in admins:
        send_mail(admin.email, "feed_silent", feed=feed, url=full_url(feed.get_absolute_url()))


def mark_registered_since(feed: Feed, lately: datetime) -> None:
    """Finds the early messages of patients who have since come by a form or an import."""
    early = feed.held.filter(reason=Reason.EARLY)
    if not early.exists():
        return
    changed = Change.objects.made_by(
        Batch.objects.filter(hospital_id=feed.hospital_id, written_at__gt=lately)
    )
    for ids in in_chunks(list(changed.values_list("patient_id", flat=True).distinct()), 200):
        numbers = [
            *Patient.objects.committed().filter(pk__in=ids).values_list("record_number", flat=True),
            *PatientNumber.objects.filter(patient_id__in=ids).values_list("value", flat=True),
        ]
        HeldMessage.objects.about(feed.hospital_id, numbers).filter(pk__in=early).update(is_due=True)
