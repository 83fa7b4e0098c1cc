from datetime import timedelta
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from accounts.addresses import full_url
from accounts.keys import key_hash, new_key
from core.errors import UserError


class LinkQuerySet(models.QuerySet[Any]):
    def unanswered(self) -> Self:
        return self.filter(used_at=None, withdrawn_at=None)

    def withdraw(self) -> int:
        return self.unanswered().update(withdrawn_at=timezone.now())

    def with_key(self, key: str) -> Any:
        return self.filter(key_hash=key_hash(key)).first()


class SingleUseLink(models.Model):
    """Whoever holds its key has shown that they can be reached at its address."""

    url_name: ClassVar[str]

    email = models.EmailField()
    key_hash = models.CharField(max_length=64, unique=True)
    sent_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)
    withdrawn_at = models.DateTimeField(null=True)

    objects = LinkQuerySet.as_manager()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.email

    @property
    def state(self) -> str:
        if self.used_at:
            return "used"
        if self.withdrawn_at:
            return "withdrawn"
        return "open" if timezone.now() < self.expires_at else "expired"

    def issue(self, lifetime: timedelta) -> str:
        """Save the link under a new key, which voids any earlier one, and return its address."""
        key = new_key()
        self.key_hash, self.sent_at = key_hash(key), timezone.now()
        self.expires_at = self.sent_at + lifetime
        self.save(update_fields=["key_hash", "sent_at", "expires_at"] if self.pk else None)
        # In the query, because paths are logged.
        return full_url(reverse(self.url_name, query={"key": key}))

    def use(self) -> None:
        """A conditional UPDATE, so that of two requests only one goes on."""
        now = timezone.now()
        unused = type(self).objects.unanswered().filter(key_hash=self.key_hash, expires_at__gt=now)
        if not unused.update(used_at=now):
            raise UserError("This link no longer works. Ask for a new one.")


class PasswordLink(SingleUseLink):
    """Lets its holder choose a password: for a new viewer's account, or for the account that it names."""

    url_name = "choose-password"

    user = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.CASCADE, related_name="+")
