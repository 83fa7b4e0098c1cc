"""Middleware that shows times in the hospital's zone, and holds single sign-on to its hospital."""

import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from accounts.models import User
from accounts.sessions import FRESH_SECONDS, SIGNED_IN_AT, SINGLE_SIGN_ON, end_this_sign_in
from hospitals.models import LinkedIdentity
from hospitals.single_sign_on.identities import obstacle
from hospitals.workplace import SESSION_KEY, gate_of


class SingleSignOnCheck(MiddlewareMixin):
    """Ends a sign-in by a provider as soon as that provider may no longer open the account."""

    def process_request(self, request: HttpRequest) -> None:
        if not (request.user.is_authenticated and SINGLE_SIGN_ON in request.session):
            return
        identities = LinkedIdentity.objects.select_related("provider__hospital", "user")
        identity = identities.filter(pk=request.session[SINGLE_SIGN_ON]).first()
        if not identity:
            end_this_sign_in(
                request, "Your hospital sign-in no longer opens your account. Use your password."
            )
        elif reason := obstacle(identity.provider, identity.user):
            end_this_sign_in(request, reason)
        elif time.time() - request.session[SIGNED_IN_AT] > FRESH_SECONDS and _cannot_confirm(identity.user):
            end_this_sign_in(request, "Sign in again, and set up your second factor.")


def _cannot_confirm(user: User) -> bool:
    """With neither a password nor a code, nobody could get past the page that asks for one."""
    return not (user.has_usable_password() or user.has_second_factor)


def show_hospitals_time(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Pages tell the time of the hospital picked in the menu, else of the reader's first."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path.startswith("/api/"):
            return get_response(request)
        zones = {hospital.pk: hospital.time_zone for hospital in gate_of(request).roles}
        picked = zones.get(request.session.get(SESSION_KEY, 0))
        with timezone.override(picked or next(iter(zones.values()), None)):
            return get_response(request)

    return middleware
