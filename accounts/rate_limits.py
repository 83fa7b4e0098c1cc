"""Limits how often somebody may ask for pages, apply, invite or ask for a link, and lifts lock-outs."""

import logging
import time

from allauth.core import context, ratelimit
from allauth.core.internal.ratelimit import clear
from django.conf import settings
from django.core.cache import caches
from django.http import HttpRequest

from accounts.models import User
from core.errors import UserError

log = logging.getLogger(__name__)


def count_against_limit(action: str, key: object) -> None:
    """The rates are in ACCOUNT_RATE_LIMITS. They hold for pages and the API, not for commands."""
    if context.request and not ratelimit.consume(context.request, action=action, key=str(key)):
        log_limit_reached(action)
        raise UserError("There have been too many requests of this kind. Try again in an hour.")


def is_past_page_limit(request: HttpRequest) -> bool:
    """By person, or else by IP address. Counted in each web process, so that it costs no write."""
    key = f"pages:{request.user.pk or request.META.get('REMOTE_ADDR')}:{time.time() // 60}"
    caches["process"].add(key, 0, 120)
    return caches["process"].incr(key) > settings.PAGES_PER_MINUTE


def log_limit_reached(action: str) -> None:
    facts = {"limit": action, "address": context.request.META.get("REMOTE_ADDR")}
    log.warning("A limit was reached", extra={"facts": facts})


def forget_wrong_passwords(user: User) -> None:
    _forget_failures(f"login:{user.email}")
    _forget_failures(f"known-login:{user.email}")


def forget_wrong_codes(user: User) -> None:
    _forget_failures(f"mfa-auth-user-{user.pk}")


def _forget_failures(key: str) -> None:
    """The keys are allauth's. Its public `clear` would also wipe the count for the IP address."""
    clear(context.request, app="allauth.account", action="login_failed", per="key", key=key)
