"""What the apps before `hospitals` may ask of the access gate. The setting ACCESS_GATE leads to it."""

from typing import Any, Protocol

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.module_loading import import_string


class Access(Protocol):
    user: Any  # None unless somebody is signed in.

    @property
    def is_staff(self) -> bool: ...

    def jobs(self) -> QuerySet[Any]: ...


def access_of(request: HttpRequest) -> Access:
    return import_string(settings.ACCESS_GATE)(request)
