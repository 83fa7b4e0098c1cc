"""Remembers the browsers in which a person has signed in, so that a stranger's guesses cannot lock them out.

Wrong passwords from those browsers are counted apart from everybody else's. A new password forgets them all.
"""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac

from accounts.models import User

COOKIE = "__Host-known" if settings.USES_HTTPS else "known"
_MOST_PEOPLE = 30  # A ward shares its computers.
_SECONDS = 180 * 24 * 60 * 60


def remember(request: HttpRequest, response: HttpResponse, user: User) -> None:
    marks = [*dict.fromkeys([_mark(user), *_marks(request)])][:_MOST_PEOPLE]
    response.set_cookie(
        COOKIE, ".".join(marks), _SECONDS, secure=settings.USES_HTTPS, httponly=True, samesite="Lax"
    )


def is_known(request: HttpRequest, email: str) -> bool:
    user = User.objects.filter(email=email.lower()).first() if _marks(request) else None
    return user is not None and _mark(user) in _marks(request)


def _marks(request: HttpRequest) -> list[str]:
    return [mark for mark in request.COOKIES.get(COOKIE, "").split(".") if mark]


def _mark(user: User) -> str:
    return salted_hmac(__name__, f"{user.pk} {user.password}", algorithm="sha256").hexdigest()[:32]
