"""The hourly job that deletes lapsed sign-ins, links, emails and applications."""

from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone

from accounts.models import Letter, Notice, PasswordLink, SignIn
from hospitals.models import Ticket
from hospitals.tickets import NEVER_QUEUED
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run

KEPT_FOR = timedelta(days=7)
NOTICES_KEPT_FOR = timedelta(days=90)


@job_kind(Job.Queue.SHORT)
def forget_lapsed(run: Run) -> None:
    """Expired sign-ins and links, mail that never left, and applications that nobody confirmed."""
    lapsed = timezone.now() - KEPT_FOR
    Session.objects.filter(expire_date__lt=timezone.now()).delete()
    SignIn.objects.filter(seen_at__lt=timezone.now() - timedelta(days=1)).delete()
    Notice.objects.filter(created_at__lt=timezone.now() - NOTICES_KEPT_FOR).delete()
    PasswordLink.objects.filter(expires_at__lt=lapsed).delete()
    Letter.objects.filter(created_at__lt=lapsed).delete()
    Ticket.objects.filter(NEVER_QUEUED, updated_at__lt=lapsed).delete()
