"""Who is calling the API, and how often they may."""

from contextlib import suppress
from typing import Any

from django.core.cache import caches
from django.db import OperationalError
from django.utils import timezone
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.throttling import UserRateThrottle

from accounts.keys import key_hash
from accounts.models import ApiToken, User


class BearerToken(TokenAuthentication):
    keyword = "Bearer"

    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        found = super().authenticate(request)
        if found:
            plain: Any = getattr(request, "_request", request)  # Middleware passes Django's own.
            plain.user_id = found[0].pk  # For the log.
        if found and not found[1].may_write and request.method not in SAFE_METHODS:
            raise PermissionDenied("This token may only read. Make one that may also change things.")
        return found

    def authenticate_credentials(self, key: str) -> tuple[User, ApiToken]:
        live = ApiToken.objects.filter(expires_at__gt=timezone.now(), user__is_active=True)
        token = live.select_related("user").filter(key_hash=key_hash(key)).first()
        if not token:
            raise AuthenticationFailed("This token is unknown, expired or revoked. Make a new one.")
        if token.last_used_on != timezone.localdate():
            with suppress(OperationalError):  # A full disk must not stop a read.
                ApiToken.objects.filter(pk=token.pk).update(last_used_on=timezone.localdate())
        return token.user, token


class BearerTokenScheme(OpenApiAuthenticationExtension):
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "Made under Your account, API tokens."}


class CallsPerMinute(UserRateThrottle):
    """Counted in each web process, so that a call costs no write to the database."""

    cache = caches["process"]
    rate = "3000/min"
