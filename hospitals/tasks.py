"""The hourly job that deletes lapsed sign-ins, links, emails and applications."""

from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone

from accounts.models import Letter, PasswordLink
from hospitals.models import Ticket
from hospitals.tickets import NEVER_QUEUED
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run

KEPT_FOR = timedelta(days=7)


@job_kind(Job.Queue.SHORT)
def forget_lapsed(run: Run) -> None:
    """Expired sign-ins and links, mail that never left, and applications that nobody confirmed."""
    lapsed = timezone.now() - KEPT_FOR
    Session.objects.filter(expire_date__lt=timezone.now()).delete()
    PasswordLink.objects.filter(expires_at__lt=lapsed).delete()
    Letter.objects.filter(created_at__lt=lapsed).delete()
    Ticket.objects.filter(NEVER_QUEUED, updated_at__lt=lapsed).delete()
