from django.conf import settings
from django.db import models

from hospitals.gate import Gate, Use
from hospitals.models import Hospital


class PatientQuerySet(models.QuerySet["Patient"]):
    def known_to(self, gate: Gate) -> "PatientQuerySet":
        """Deleted and merged records too, but none that only an unfinished import holds."""
        committed = self.filter(created_in__number__isnull=False).exclude(state=Patient.State.EMPTY)
        return gate.narrow(committed, Use.RECORDS)  # type: ignore[return-value]

    def visible_to(self, gate: Gate) -> "PatientQuerySet":
        return self.known_to(gate).filter(state=Patient.State.ACTIVE)


class Patient(models.Model):
    """A patient's identity, and a copy of what lists need. The revisions are the record."""

    class State(models.TextChoices):
        ACTIVE = "active"
        DELETED = "deleted"
        MERGED = "merged"
        EMPTY = "empty"  # The import that made it was undone.

    hospital = models.ForeignKey(Hospital, on_delete=models.PROTECT, related_name="+", db_index=False)
    record_number = models.CharField(max_length=100)
    created_in = models.ForeignKey(
        "patients.Batch", on_delete=models.PROTECT, related_name="+", db_index=False
    )
    verified_version = models.IntegerField(
        null=True, help_text="At a practice: what counts in pooled figures."
    )

    # From here on, written by patients.records.listing alone.
    state = models.CharField(max_length=10, choices=State)
    family_name = models.CharField(max_length=200, blank=True)
    given_name = models.CharField(max_length=200, blank=True)
    sex = models.CharField(max_length=10)
    is_calendar = models.BooleanField(help_text="Its days count from 1970, not from entry.")
    birth_day = models.IntegerField(null=True)
    is_birth_exact = models.BooleanField()
    last_visit_day = models.IntegerField(null=True)
    last_contact_day = models.IntegerField(null=True)
    last_age = models.SmallIntegerField(null=True)
    attacks = models.SmallIntegerField()
    is_dead = models.BooleanField()
    doctor = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+", db_index=False
    )

    objects = PatientQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["hospital", "record_number"], name="record_number_unique")
        ]

    def __str__(self) -> str:
        return f"Patient {self.pk}"  # No name: this text can reach a log.

    def get_absolute_url(self) -> str:
        return f"/patients/{self.pk}/"

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.given_name, self.family_name])) or f"Record {self.record_number}"
