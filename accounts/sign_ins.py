"""How long a sign-in lasts, and how to end one."""

import time
from collections.abc import Callable
from typing import Any

from allauth.account.signals import password_changed
from allauth.mfa.signals import authenticator_added
from django.contrib.auth import logout, update_session_auth_hash
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.signals import user_logged_in
from django.db.models import F, QuerySet
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.utils.cache import add_never_cache_headers

from accounts.models import ApiToken, PasswordLink, User

SIGNED_IN_AT = "signed_in_at"
SEEN_AT = "seen_at"
FRESH_SECONDS = 15 * 60  # Until then, a sensitive step does not ask for the password again.
LONGEST_SECONDS = 12 * 60 * 60


def end_access(users: QuerySet[User]) -> None:
    """End their sign-ins, tokens and password links, for good: restoring an account revives none."""
    ids = list(users.values_list("pk", flat=True))
    User.objects.filter(pk__in=ids).update(sign_in_epoch=F("sign_in_epoch") + 1)
    ApiToken.objects.filter(user__in=ids).delete()
    PasswordLink.objects.filter(user__in=ids).withdraw()


@receiver(user_logged_in)
def start_clock(request: HttpRequest, **signal: Any) -> None:
    request.session[SIGNED_IN_AT] = request.session[SEEN_AT] = time.time()


@receiver(password_changed)
def withdraw_password_links(user: User, **signal: Any) -> None:
    PasswordLink.objects.filter(user=user).withdraw()


@receiver(authenticator_added)
def end_other_sign_ins(request: HttpRequest, user: User, **signal: Any) -> None:
    """Also when a second factor is added, since the others were made without it."""
    User.objects.filter(pk=user.pk).update(sign_in_epoch=F("sign_in_epoch") + 1)
    user.refresh_from_db(fields=["sign_in_epoch"])
    update_session_auth_hash(request, user)


def sign_in_clock(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """A session expires SESSION_COOKIE_AGE after it was last saved. Saving once a minute spares writes."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.user.is_authenticated:
            now = time.time()
            if now - request.session.get(SIGNED_IN_AT, 0) > LONGEST_SECONDS:
                logout(request)
            elif now - request.session[SEEN_AT] > 60:
                request.session[SEEN_AT] = now
        response = get_response(request)
        if "Cache-Control" not in response:
            add_never_cache_headers(response)
        return response

    return middleware


class SignInRequired(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if "HX-Request" in request.headers:  # htmx would put the sign-in page inside the current one.
            return HttpResponse(status=401)
        return super().handle_no_permission(request, view_func)
