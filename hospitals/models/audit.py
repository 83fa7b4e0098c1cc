from django.conf import settings
from django.db import models
from django.utils import timezone

from hospitals.models.hospital import Hospital


class AuditEvent(models.Model):
    """Who did what, and when. It holds ids and counts, never a patient's data, so it outlives erasure."""

    at = models.DateTimeField(default=timezone.now)
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+")
    action = models.CharField(max_length=60)
    hospital = models.ForeignKey(Hospital, null=True, on_delete=models.PROTECT, related_name="+")
    patient_id = models.BigIntegerField(null=True, db_index=True)
    details = models.JSONField(default=dict)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.action
