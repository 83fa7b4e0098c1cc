"""An entry of the audit trail, and its wording."""

from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from hospitals.models.hospital import Hospital


def action_in_words(action: str) -> str:
    return (
        action.replace("sign_in", "sign-in")
        .replace("sign_on", "sign-on")
        .replace(".", " ")
        .replace("_", " ")
        .capitalize()
    )


def unnamed_actor(details: dict[str, Any]) -> str:
    return details.get("by", "Command or schedule")


def details_in_words(details: dict[str, Any]) -> str:
    return "; ".join(
        f"{name.replace('_', ' ')}: {', '.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in details.items()
        if name != "by" and value not in (None, "", [])
    )


class AuditEvent(models.Model):
    """Who did what, and when. It holds ids and counts, never a patient's data, so it outlives erasure.

    Triggers make the database refuse to change or delete a row. On SQLite, a migration that rebuilds this
    table has to add them again.
    """

    at = models.DateTimeField(default=timezone.now)
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+")
    action = models.CharField(max_length=60, db_index=True)
    hospital = models.ForeignKey(Hospital, null=True, on_delete=models.PROTECT, related_name="+")
    patient_id = models.BigIntegerField(null=True, db_index=True)
    details = models.JSONField(default=dict)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return action_in_words(self.action)

    @property
    def who(self) -> str:
        return str(self.actor or unnamed_actor(self.details))

    @property
    def particulars(self) -> str:
        return details_in_words(self.details)
