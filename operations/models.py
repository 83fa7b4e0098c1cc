"""The log of backups, the backup keys that have a copy, and the answers kept for idempotency keys."""

from django.conf import settings
from django.db import models
from django.utils import timezone


class BackupTaken(models.Model):
    at = models.DateTimeField(default=timezone.now)
    size = models.BigIntegerField()
    public_key = models.CharField(max_length=100, blank=True, help_text="Blank if it is not encrypted.")

    def __str__(self) -> str:
        return f"Backup of {self.at:%Y-%m-%d %H:%M}"


class KeptBackupKey(models.Model):
    """A backup key of which the operator has shown a copy."""

    public_key = models.CharField(max_length=100, unique=True)
    checked_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.public_key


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
