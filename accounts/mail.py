"""Sends email from a job, so that no page waits for it. With no mail server, links go to the admin."""

from datetime import datetime, timedelta
from smtplib import SMTPDataError, SMTPRecipientsRefused
from typing import Any, NamedTuple

from django.conf import settings
from django.core.mail import EmailMessage
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils import timezone

from accounts.keys import decrypt_text, encrypt_text
from accounts.models import Letter, Notice, SingleUseLink, User
from accounts.notices import notify, take_back
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run


class Handover(NamedTuple):
    """A link that no mail server carries: the admin who made it passes it on."""

    email: str
    url: str
    expires_at: datetime


def send_mail(to: str, template: str, sent_by: User | None = None, **context: Any) -> None:
    """The first line of the template is the subject."""
    subject, _, body = render_to_string(f"mail/{template}.txt", context).strip().partition("\n\n")
    post(to, subject, body, sent_by)


def send_link(
    link: SingleUseLink, lifetime: timedelta, template: str, sent_by: User | None
) -> list[Handover]:
    """Issue the link and mail it. With no mail server it is returned instead."""
    url = link.issue(lifetime)
    send_mail(link.email, template, sent_by, link=link, url=url)
    return [] if settings.SENDS_MAIL else [Handover(link.email, url, link.expires_at)]


def post(to: str, subject: str, body: str, sent_by: User | None = None) -> None:
    if settings.SENDS_MAIL:
        letter = Letter.objects.create(
            to=to, subject=" ".join(subject.split())[:300], body=body, sent_by=sent_by
        )
        deliver.submit("Send an email", letter_id=letter.pk)


def overdue_letters() -> int:
    return Letter.objects.filter(created_at__lt=timezone.now() - timedelta(minutes=2)).count()


# SMTP's errors are OSErrors. Nine attempts span four and a half hours.
@job_kind(Job.Queue.SHORT, retry_on=(OSError,), most_attempts=9)
def deliver(run: Run, letter_id: int) -> None:
    for letter in Letter.objects.filter(pk=letter_id):
        about, senders = f"letter:{letter.pk}", [letter.sent_by] if letter.sent_by else []
        email = f'the email "{letter.subject}" to {letter.to}'
        try:
            EmailMessage(letter.subject, letter.body, to=[letter.to]).send()
        except OSError as error:
            if not (senders and _is_final(error)):
                if not Notice.objects.filter(about=about).exists():
                    delay = "It is tried for four hours, and this notice goes if it gets through."
                    notify(senders, f"The mail server has not taken {email}. {delay}", about=about)
                raise
            notify(senders, f"The mail server refused {email}. Check the address, and send it again.")
        take_back(about)
        letter.delete()


def _is_final(error: OSError) -> bool:
    """Whether the server refuses this one email for good."""
    if isinstance(error, SMTPRecipientsRefused):
        return all(code >= 500 for code, _ in error.recipients.values())
    return isinstance(error, SMTPDataError) and error.smtp_code >= 500


def hand_over(request: HttpRequest, links: list[Handover]) -> None:
    """Keep links for the next page to show, once. Sessions are stored, so the links are encrypted."""
    request.session["handovers"] = [
        [link.email, encrypt_text(link.url), link.expires_at.isoformat()] for link in links
    ]


def handed_over(request: HttpRequest) -> list[Handover]:
    return [
        Handover(email, decrypt_text(url), datetime.fromisoformat(expires_at))
        for email, url, expires_at in request.session.pop("handovers", [])
    ]
