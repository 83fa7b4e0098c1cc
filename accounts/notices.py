"""Tells people on screen what has been done to their account or on their behalf."""

from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from accounts.models import Notice, User
from core.errors import UserError
from core.shortcuts import get_or_not_found


def notify(
    people: Iterable[User], text: str, *, about: str = "", pinned_for: timedelta = timedelta()
) -> None:
    pinned_until = timezone.now() + pinned_for
    Notice.objects.bulk_create(
        Notice(user=person, text=text, about=about, pinned_until=pinned_until) for person in people
    )


def take_back(about: str) -> None:
    Notice.objects.filter(about=about).delete()


def dismiss(user: User, notice_id: int) -> None:
    notice = get_or_not_found(user.notices.all(), pk=notice_id)
    if notice.is_pinned:
        raise UserError(f"This notice stays until {notice.pinned_until:%d %B}.")
    notice.delete()
