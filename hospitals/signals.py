"""Writes sign-ins and changes to accounts into the audit trail, from the signals of allauth and accounts."""

from functools import partial
from typing import Any

from allauth.account import signals as account
from allauth.mfa import signals as second_factor
from django.contrib.auth.signals import user_logged_out, user_login_failed
from django.dispatch import receiver
from django.http import HttpRequest

from accounts.models import User
from accounts.sessions import SINGLE_SIGN_ON
from accounts.signals import account_changed
from hospitals.audit import audit, audit_account
from hospitals.gate import Gate

ACTIONS = {
    account.user_logged_in: "sign_in.succeeded",
    account.password_changed: "password.changed",
    second_factor.authenticator_added: "second_factor.added",
    second_factor.authenticator_removed: "second_factor.removed",
    second_factor.authenticator_reset: "recovery_codes.renewed",
    second_factor.authentication_failed: "second_factor.refused",
}


def _record(action: str, request: HttpRequest, user: User, **signal: Any) -> None:
    factor = {"factor": signal["authenticator"].get_type_display()} if "authenticator" in signal else {}
    method = {"method": "single sign-on"} if "identity_id" in signal else {}
    audit_account(Gate(user), action, user, **factor, **method, address=request.META.get("REMOTE_ADDR"))


for _signal, _action in ACTIONS.items():
    _signal.connect(partial(_record, _action), weak=False)


@receiver(account.user_logged_in)
def mark_single_sign_on(request: HttpRequest, identity_id: int | None = None, **signal: Any) -> None:
    if identity_id:
        request.session[SINGLE_SIGN_ON] = identity_id


@receiver(user_logged_out)
def record_sign_out(request: HttpRequest, user: User | None, **signal: Any) -> None:
    if user:
        _record("sign_in.ended", request, user)


@receiver(user_login_failed)
def record_failure(credentials: dict[str, str], request: HttpRequest | None = None, **signal: Any) -> None:
    address = request.META.get("REMOTE_ADDR") if request else None
    if user := User.objects.filter(email=credentials.get("email", "").lower()).first():
        audit_account(Gate(None), "sign_in.failed", user, address=address)
    else:  # What was typed is not kept: it may be a password in the wrong box.
        audit(Gate(None), "sign_in.failed", address=address)


@receiver(account_changed)
def record_change(action: str, user: User, details: dict[str, Any], **signal: Any) -> None:
    audit_account(Gate(user), action, user, **details)


@receiver(account.authentication_step_completed)
def record_confirmation(request: HttpRequest, user: User, method: str, **signal: Any) -> None:
    if signal.get("reauthenticated"):
        audit_account(
            Gate(user), "sign_in.confirmed", user, method=method, address=request.META.get("REMOTE_ADDR")
        )
