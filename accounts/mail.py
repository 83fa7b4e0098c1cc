"""Sends email from a job, so that no page waits for it. With no mail server, links go to the admin."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.core.mail import EmailMessage
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils import timezone

from accounts.keys import cipher
from accounts.models import Letter, SingleUseLink
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run


class Handover(NamedTuple):
    """A link that no mail server carries: the admin who made it passes it on."""

    email: str
    url: str
    expires_at: datetime


def send_mail(to: str, template: str, **context: Any) -> None:
    """The first line of the template is the subject."""
    subject, _, body = render_to_string(f"mail/{template}.txt", context).strip().partition("\n\n")
    post(to, subject, body)


def send_link(link: SingleUseLink, lifetime: timedelta, template: str, **context: Any) -> list[Handover]:
    """Issue the link and mail it. With no mail server it is returned instead."""
    url = link.issue(lifetime)
    send_mail(link.email, template, link=link, url=url, **context)
    return [] if settings.SENDS_MAIL else [Handover(link.email, url, link.expires_at)]


def post(to: str, subject: str, body: str) -> None:
    if settings.SENDS_MAIL:
        letter = Letter.objects.create(to=to, subject=" ".join(subject.split())[:300], body=body)
        deliver.submit("Send an email", letter_id=letter.pk)


def overdue_letters() -> int:
    return Letter.objects.filter(created_at__lt=timezone.now() - timedelta(minutes=2)).count()


# SMTP's errors are OSErrors. Nine attempts span four and a half hours.
@job_kind(Job.Queue.SHORT, retry_on=(OSError,), most_attempts=9)
def deliver(run: Run, letter_id: int) -> None:
    for letter in Letter.objects.filter(pk=letter_id):
        EmailMessage(letter.subject, letter.body, to=[letter.to]).send()
        letter.delete()


def hand_over(request: HttpRequest, links: list[Handover]) -> None:
    """Keep links for the next page to show, once. Sessions are stored, so the links are encrypted."""
    request.session["handovers"] = [
        [link.email, cipher().encrypt(link.url.encode()).decode(), link.expires_at.isoformat()]
        for link in links
    ]


def handed_over(request: HttpRequest) -> list[Handover]:
    return [
        Handover(email, cipher().decrypt(url).decode(), datetime.fromisoformat(expires_at))
        for email, url, expires_at in request.session.pop("handovers", [])
    ]
