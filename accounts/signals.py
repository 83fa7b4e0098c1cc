"""Tells the audit trail, which a later app keeps, what people do to their own accounts."""

from typing import Any

from django.dispatch import Signal

from accounts.models import User

account_changed = Signal()


def audit_own_account(action: str, user: User, **details: Any) -> None:
    """The entry is written at once, in the caller's transaction."""
    account_changed.send(User, action=action, user=user, details=details)
