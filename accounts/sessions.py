"""How long a sign-in lasts, and how to end one."""

import time
from typing import Any

from allauth.account.signals import password_changed
from allauth.mfa.signals import authenticator_added
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.signals import user_logged_in
from django.db.models import F, QuerySet
from django.dispatch import receiver
from django.http import HttpRequest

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
