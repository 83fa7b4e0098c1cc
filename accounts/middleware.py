"""Middleware that ends old sign-ins, and requires a sign-in and a second factor."""

import time
from typing import Any

from django.conf import settings
from django.contrib.auth import logout
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin

from accounts.sessions import LONGEST_SECONDS, SEEN_AT, SIGNED_IN_AT
from core.access import access_of

OPEN_WITHOUT = {"mfa_activate_totp", "account_reauthenticate", "account_logout"}


class SignInClock(MiddlewareMixin):
    """A session expires SESSION_COOKIE_AGE after it was last saved. Saving once a minute spares writes."""

    def process_request(self, request: HttpRequest) -> None:
        if request.user.is_authenticated:
            now = time.time()
            if now - request.session.get(SIGNED_IN_AT, 0) > LONGEST_SECONDS:
                logout(request)
            elif now - request.session[SEEN_AT] > 60:
                request.session[SEEN_AT] = now

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if "Cache-Control" not in response:
            add_never_cache_headers(response)
        return response


class SignInRequired(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if "HX-Request" in request.headers:  # htmx would put the sign-in page inside the current one.
            return HttpResponse(status=401)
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
