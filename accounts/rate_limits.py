"""Limits how often somebody may apply, invite or ask for a link."""

from allauth.core import context, ratelimit

from core.errors import UserError


def count_against_limit(action: str, key: object) -> None:
    """The rates are in ACCOUNT_RATE_LIMITS. They hold for pages and the API, not for commands."""
    if context.request and not ratelimit.consume(context.request, action=action, key=str(key)):
        raise UserError("There have been too many requests of this kind. Try again in an hour.")
