"""How long a sign-in lasts, which ones a person has, and how to end them."""

import time
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from allauth.account.authentication import get_authentication_records
from allauth.account.signals import authentication_step_completed, password_changed
from allauth.mfa.signals import authenticator_added, authenticator_removed
from django.conf import settings
from django.contrib.auth import logout, update_session_auth_hash
from django.contrib.auth.signals import user_logged_in, user_logged_out
from django.db.models import F, QuerySet
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from accounts.models import ApiToken, PasswordLink, SignIn, User
from accounts.signals import audit_own_account
from core.access import access_of
from core.shortcuts import get_or_not_found

# Keys of the session.
SIGN_IN = "sign_in"
SIGNED_IN_AT = "signed_in_at"
SEEN_AT = "seen_at"
SINGLE_SIGN_ON = "single_sign_on"  # Set where a hospital's provider stood in for the password.
ENDED_BECAUSE = "ended_because"

FRESH_SECONDS = 15 * 60  # Until then, a sensitive step does not ask for the password again.
LONGEST_SECONDS = 12 * 60 * 60
ENDED_ELSEWHERE = "You ended this sign-in from another browser."


def every_factor_required(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """For a page that changes how one signs in. After FRESH_SECONDS, it asks for password and code."""

    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        user, since = access_of(request).user, time.time() - FRESH_SECONDS
        steps = get_authentication_records(request, user)
        given = {step["method"] for step in steps if step.get("reauthenticated") and step["at"] > since}
        for method, is_held, page in [
            ("password", user.has_usable_password(), "account_reauthenticate"),
            ("mfa", user.has_second_factor, "mfa_reauthenticate"),
        ]:
            if is_held and method not in given and request.session[SIGNED_IN_AT] < since:
                return redirect(reverse(page, query={"next": request.get_full_path()}))
        return view(request, **arguments)

    return guarded


def live_sign_ins(user: User) -> QuerySet[SignIn]:
    now = timezone.now()
    return user.sign_ins.filter(
        ended_because="",
        seen_at__gt=now - timedelta(seconds=settings.SESSION_COOKIE_AGE),
        started_at__gt=now - timedelta(seconds=LONGEST_SECONDS),
    )


def end_sign_in(user: User, sign_in_id: int) -> None:
    sign_in = get_or_not_found(user.sign_ins.all(), pk=sign_in_id)
    if user.sign_ins.filter(pk=sign_in.pk, ended_because="").update(ended_because=ENDED_ELSEWHERE):
        audit_own_account("sign_in.ended", user, browser=str(sign_in), address=sign_in.address)


def end_this_sign_in(request: HttpRequest, because: str) -> None:
    """The sign-in page gives the reason, in every tab, until somebody signs in again."""
    logout(request)
    if because:
        request.session[ENDED_BECAUSE] = because


def end_other_sign_ins(request: HttpRequest, user: User, because: str = ENDED_ELSEWHERE) -> None:
    others = user.sign_ins.filter(ended_because="").exclude(pk=request.session.get(SIGN_IN, 0))
    others.update(ended_because=because)
    User.objects.filter(pk=user.pk).update(sign_in_epoch=F("sign_in_epoch") + 1)
    user.refresh_from_db(fields=["sign_in_epoch"])
    update_session_auth_hash(request, user)


def end_sign_ins(users: QuerySet[User], because: str) -> None:
    """The epoch also stops a sign-in that is still waiting for its second factor."""
    ids = list(users.values_list("pk", flat=True))
    SignIn.objects.filter(user__in=ids, ended_because="").update(ended_because=because)
    User.objects.filter(pk__in=ids).update(sign_in_epoch=F("sign_in_epoch") + 1)


def end_access(users: QuerySet[User], because: str = "Your access was ended by an admin.") -> None:
    """End their sign-ins, tokens and password links, for good: restoring an account revives none."""
    ApiToken.objects.filter(user__in=users).delete()
    PasswordLink.objects.filter(user__in=users).withdraw()
    end_sign_ins(users, because)


@receiver(user_logged_in)
def start_sign_in(request: HttpRequest, user: User, **signal: Any) -> None:
    request.has_just_signed_in = True  # type: ignore[attr-defined]
    request.session.pop(ENDED_BECAUSE, None)
    request.session.pop(SINGLE_SIGN_ON, None)
    request.session[SIGNED_IN_AT] = request.session[SEEN_AT] = time.time()
    request.session[SIGN_IN] = user.sign_ins.create(
        address=request.META.get("REMOTE_ADDR", "")[:60],
        user_agent=request.headers.get("User-Agent", "").replace("\0", "")[:300],
    ).pk


@receiver(user_logged_out)
def forget_sign_in(request: HttpRequest, user: User | None, **signal: Any) -> None:
    if user:
        user.sign_ins.filter(pk=request.session.get(SIGN_IN, 0)).delete()


@receiver(authentication_step_completed)
def renew_session_key(request: HttpRequest, reauthenticated: bool = False, **signal: Any) -> None:
    """A copy of the cookie must not gain what confirming the password opens."""
    if reauthenticated:
        request.session.cycle_key()


@receiver(password_changed)
def follow_password_change(request: HttpRequest, user: User, **signal: Any) -> None:
    PasswordLink.objects.filter(user=user).withdraw()
    end_other_sign_ins(request, user, "Your password was changed.")


@receiver([authenticator_added, authenticator_removed])
def follow_second_factor_change(request: HttpRequest, user: User, **signal: Any) -> None:
    end_other_sign_ins(request, user, "Your second factor was changed.")
