"""Sends password links, sets passwords and creates accounts."""

from datetime import timedelta

from django.conf import settings
from django.db import IntegrityError, transaction

from accounts.mail import Handover, send_link, send_mail
from accounts.models import PasswordLink, User
from accounts.rate_limits import forget_wrong_passwords
from accounts.sessions import end_access
from accounts.signals import audit_own_account
from core.errors import UserError

MAILED_LIFETIME = timedelta(hours=1)
HANDED_OVER_LIFETIME = timedelta(days=1)


def send_password_link(email: str, sent_by: User | None = None) -> list[Handover]:
    user = User.objects.filter(email=email).first()
    if user and not user.is_active:
        send_mail(email, "suspended")
        return []
    PasswordLink.objects.filter(email=email).withdraw()
    lifetime = MAILED_LIFETIME if settings.SENDS_MAIL else HANDED_OVER_LIFETIME
    return send_link(PasswordLink(email=email, user=user), lifetime, "reset" if user else "sign_up", sent_by)


@transaction.atomic
def choose_password(link: PasswordLink, password: str, name: str = "") -> User:
    """The second factor stays: a mailbox alone does not open an account that has one."""
    link.use()
    if not link.user:
        return create_account(link.email, name, password)
    set_password(link.user, password)
    audit_own_account("password.reset", link.user)
    send_mail(link.email, "password_changed")
    return link.user


def set_password(user: User, password: str) -> None:
    """Also ends the user's sign-ins, tokens and links, and lifts a lock-out."""
    user.set_password(password)
    user.save(update_fields=["password"])
    end_access(
        User.objects.filter(pk=user.pk), "Your password was reset. If not by you, tell your hospital's admin."
    )
    forget_wrong_passwords(user)
    user.refresh_from_db()


@transaction.atomic
def create_account(email: str, name: str, password: str | None) -> User:
    try:
        user = User.objects.create_user(email, password, name=name)
    except IntegrityError:
        raise UserError("This address has had an account since the link was sent. Sign in instead.") from None
    audit_own_account("account.created", user)
    return user
