"""Middleware that ends old sign-ins, and requires HTTPS, a sign-in and a second factor."""

import logging
import re
import time
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin

from accounts import known_browsers
from accounts.models import SignIn
from accounts.rate_limits import is_past_page_limit
from accounts.sessions import ENDED_BECAUSE, LONGEST_SECONDS, SEEN_AT, SIGN_IN, SIGNED_IN_AT, end_this_sign_in
from core.access import access_of

OPEN_WITHOUT = {"mfa_activate_totp", "account_reauthenticate", "account_logout"}
_REFUSAL = re.compile(rb'class="[^"]*(is-invalid|alert-block alert-danger)')
log = logging.getLogger(__name__)


class TokensNeedHttps(MiddlewareMixin):
    """A program is refused, not redirected: it would go on sending its token in the clear unnoticed."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if settings.SECURE_SSL_REDIRECT and not request.is_secure() and "Authorization" in request.headers:
            return JsonResponse(
                {"detail": "Use https://. Revoke a token that was sent without it."}, status=403
            )
        return None


class SignInClock(MiddlewareMixin):
    """A session expires SESSION_COOKIE_AGE after it was last saved. Saving once a minute spares writes."""

    def process_request(self, request: HttpRequest) -> None:
        # Read first: looking at the user empties a session whose password or epoch has changed.
        sign_ins = SignIn.objects.filter(pk=request.session.get(SIGN_IN, 0))
        sign_in = sign_ins.first() if SIGN_IN in request.session else None
        if sign_in and sign_in.ended_because:
            end_this_sign_in(request, sign_in.ended_because)
        elif request.user.is_authenticated:
            request.user_id = request.user.pk  # type: ignore[attr-defined]  # For the log.
            now = time.time()
            if not sign_in or now - request.session[SIGNED_IN_AT] > LONGEST_SECONDS:
                end_this_sign_in(request, "")
            elif now - request.session[SEEN_AT] > 60:
                request.session[SEEN_AT] = now
                with suppress(OperationalError):  # A full disk must not stop a read.
                    sign_ins.update(seen_at=timezone.now())

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if hasattr(request, "has_just_signed_in") and request.user.is_authenticated:
            known_browsers.remember(request, response, request.user)
        if "Cache-Control" not in response:
            add_never_cache_headers(response)
        return response


class GuardPages(MiddlewareMixin):
    """Limits how quickly pages are asked for, and logs refused forms, which Django answers with a 200."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if request.path.startswith(("/api/", "/fhir/")) or not is_past_page_limit(request):
            return None
        words = "There have been too many requests. Try again in a minute."
        return HttpResponse(words, "text/plain; charset=utf-8", 429, headers={"Retry-After": "60"})

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        is_page = (
            response.status_code == 200 and not response.streaming and "HX-Request" not in request.headers
        )
        if request.method == "POST" and is_page and _REFUSAL.search(response.content):
            facts = {
                "view": request.resolver_match and request.resolver_match.view_name,
                "user": request.user.pk,
                "address": request.META.get("REMOTE_ADDR"),
            }
            log.warning("A form was refused", extra={"facts": facts})
        return response


class SignInRequired(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if "HX-Request" in request.headers:  # htmx would put the sign-in page inside the current one.
            # After a time-out the page stays, since it may hold a form that is not saved yet.
            leave = {"HX-Redirect": reverse("account_login")} if ENDED_BECAUSE in request.session else {}
            return HttpResponse(status=401, headers=leave)
        return super().handle_no_permission(request, view_func)


class SecondFactorRequired(MiddlewareMixin):
    """Staff and site admins get no further than setting one up. After that, allauth asks for it."""

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        if not settings.REQUIRES_SECOND_FACTOR:
            return None
        gate = access_of(request)
        if not gate.is_staff or gate.user.has_second_factor:
            return None
        request.lacks_second_factor = True  # type: ignore[attr-defined]
        if request.resolver_match and request.resolver_match.url_name in OPEN_WITHOUT:
            return None
        if request.path.startswith("/api/"):
            return JsonResponse({"detail": "Set up your second factor first."}, status=403)
        return redirect("mfa_activate_totp")
