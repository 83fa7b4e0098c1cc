from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.deprecation import MiddlewareMixin

from hospitals.gate import Use
from hospitals.workplace import gate_of

OPEN_WITHOUT = {"mfa_activate_totp", "account_reauthenticate", "account_logout"}


class SecondFactorRequired(MiddlewareMixin):
    """Staff and site admins get no further than setting one up. After that, allauth asks for it."""

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        if not settings.REQUIRES_SECOND_FACTOR:
            return None
        gate = gate_of(request)
        if not gate.user or not gate.allows(Use.CHARTS) or gate.user.has_second_factor:
            return None
        request.lacks_second_factor = True  # type: ignore[attr-defined]
        if request.resolver_match and request.resolver_match.url_name in OPEN_WITHOUT:
            return None
        if request.path.startswith("/api/"):
            return JsonResponse({"detail": "Set up your second factor first."}, status=403)
        return redirect("mfa_activate_totp")
