"""Middleware that keeps a form posted after its sign-in lapsed, and answers while a snapshot is built."""

import json
from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.deprecation import MiddlewareMixin
from django.views.csrf import csrf_failure as refuse_forgery

from accounts.keys import cipher
from patients.warehouse.refresh import SnapshotNotReady, interactive

AUTHOR = "author"
_SESSION_KEY = "unsaved"
_MOST_KEPT = 5
_SEAL_SECONDS = 3 * 24 * 60 * 60
_RETRY_SECONDS = "3"


def author_token(request: HttpRequest) -> str:
    """Goes into a form as `author`. It proves who was given that form, and opens nothing."""
    return signing.dumps([request.user.pk, request.path], salt=_SESSION_KEY)


def _author(request: HttpRequest) -> int | None:
    if request.method != "POST" or "HX-Request" in request.headers:
        return None
    if request.content_type != "application/x-www-form-urlencoded":
        return None  # Leave uploads and API bodies unread.
    try:
        user_id, path = signing.loads(request.POST.get(AUTHOR, ""), salt=_SESSION_KEY, max_age=_SEAL_SECONDS)
    except signing.BadSignature:
        return None
    return user_id if path == request.path else None


def _keep(request: HttpRequest, author_id: int) -> None:
    # Sessions are stored, so what was typed is encrypted.
    sealed = cipher().encrypt(
        json.dumps([author_id, request.get_full_path(), request.POST.urlencode()]).encode()
    )
    request.session[_SESSION_KEY] = [*request.session.get(_SESSION_KEY, []), sealed.decode()][-_MOST_KEPT:]


def kept_form(request: HttpRequest) -> QueryDict | None:
    """What this user last sent to this page without its being saved. It is handed out once."""
    kept, found = request.session.get(_SESSION_KEY, []), None
    for sealed in kept:
        author_id, path, body = json.loads(cipher().decrypt(sealed))
        if (author_id, path) == (request.user.pk, request.get_full_path()):
            found = QueryDict(body)
            request.session[_SESSION_KEY] = [
                other for other in request.session[_SESSION_KEY] if other != sealed
            ]
    if found:
        messages.warning(request, "Your sign-in had timed out, so this is not saved yet. Check it, and save.")
    return found


class UnsavedFormMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *view: Any) -> None:
        if not request.user.is_authenticated and (author_id := _author(request)):
            _keep(request, author_id)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Signing in again in another tab, or closing the browser, leaves an open form with a stale token."""
    if author_id := _author(request):
        _keep(request, author_id)
        return redirect(request.get_full_path())
    return refuse_forgery(request, reason)


class SnapshotNotReadyMiddleware:
    """Answers with the progress of a long snapshot refresh, so that no request waits for it."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        with interactive(is_page=request.method == "GET" and not request.path.startswith("/api/")):
            return self.get_response(request)

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, SnapshotNotReady):
            return None
        if request.path.startswith("/api/"):
            detail = f"The figures are being prepared ({exception.percent}%). Ask again shortly."
            return JsonResponse({"detail": detail}, status=503, headers={"Retry-After": _RETRY_SECONDS})
        context = {"percent": exception.percent}
        if "HX-Request" in request.headers:
            response = render(request, "patients/preparing_notice.html", context, status=202)
            response["HX-Reswap"] = "innerHTML"  # Its place stays, for the next request to fill.
            return response
        response = render(request, "patients/preparing.html", context, status=202)
        response["Refresh"] = _RETRY_SECONDS
        return response
