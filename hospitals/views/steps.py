"""What the people pages do around a service call."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest
from django.views.decorators.http import require_http_methods

from accounts.keys import cipher
from accounts.mail import Handover
from core.errors import UserError

HANDOVERS = "handovers"

form_page = require_http_methods(["GET", "HEAD", "POST"])


def posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


@contextmanager
def refusal_on(form: BaseForm) -> Iterator[None]:
    try:
        yield
    except UserError as refusal:
        form.add_error(None, str(refusal))


@contextmanager
def reporting(request: HttpRequest, success: str) -> Iterator[None]:
    try:
        yield
    except UserError as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, success)


def hand_over(request: HttpRequest, links: list[Handover]) -> None:
    """Keep links for the next page to show, once. Sessions are stored, so the links are encrypted."""
    request.session[HANDOVERS] = [
        [link.email, cipher().encrypt(link.url.encode()).decode(), link.expires_at.isoformat()]
        for link in links
    ]


def handed_over(request: HttpRequest) -> list[Handover]:
    return [
        Handover(email, cipher().decrypt(url).decode(), datetime.fromisoformat(expires_at))
        for email, url, expires_at in request.session.pop(HANDOVERS, [])
    ]
