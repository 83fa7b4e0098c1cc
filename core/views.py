"""Helpers for views that take a form, call a service, and show its refusal."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest
from django.views.decorators.http import require_http_methods

from core.errors import UserError

form_page = require_http_methods(["GET", "HEAD", "POST"])


def posted(request: HttpRequest) -> Any:
    """A form's data: None, which leaves it unbound, unless this is a POST."""
    return request.POST if request.method == "POST" else None


@contextmanager
def refusal_on(form: BaseForm) -> Iterator[None]:
    """Shows a UserError above the form."""
    try:
        yield
    except UserError as refusal:
        form.add_error(None, str(refusal))


@contextmanager
def reporting(request: HttpRequest, success: str = "") -> Iterator[None]:
    """Shows a UserError, or else any `success`, as a message on the next page."""
    try:
        yield
    except UserError as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, success)  # Django drops an empty one.
