"""The log of backups, and the answers kept for idempotency keys."""

from django.conf import settings
from django.db import models
from django.utils import timezone


class BackupTaken(models.Model):
    at = models.DateTimeField(default=timezone.now)
    size = models.BigIntegerField()

    def __str__(self) -> str:
        return f"Backup of {self.at:%Y-%m-%d %H:%M}"


class RememberedAnswer(models.Model):
    """What the API answered to a POST with an Idempotency-Key. Without a status, it is in progress."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="+")
    key = models.CharField(max_length=255)
    fingerprint = models.CharField(max_length=64)
    status = models.PositiveSmallIntegerField(null=True)
    sealed_body = models.BinaryField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="idempotency_key_unique")]

    def __str__(self) -> str:
        return f"Answer {self.pk}"
