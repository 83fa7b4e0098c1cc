"""A patient, the numbers that they are known by, and the indexes behind search and Today."""

from typing import Any

from django.conf import settings
from django.db import models

from hospitals.gate import Gate, Use
from hospitals.models import Hospital

LONGEST_TERM = 200
NEVER_SEEN = -(10**6)


class FoldedText(models.CharField):
    """Ordered by code point on both databases, so that a prefix is one range of an index."""

    def db_type(self, connection: Any) -> str:
        collation = ' COLLATE "C"' if connection.vendor == "postgresql" else ""
        return f"{super().db_type(connection)}{collation}"


class PatientQuerySet(models.QuerySet["Patient"]):
    def committed(self) -> "PatientQuerySet":
        """Deleted and merged records too, but none that only an unfinished import holds."""
        return self.filter(created_in__number__isnull=False).exclude(state=Patient.State.EMPTY)

    def known_to(self, gate: Gate) -> "PatientQuerySet":
        return gate.narrow(self.committed(), Use.RECORDS)  # type: ignore[return-value]

    def visible_to(self, gate: Gate) -> "PatientQuerySet":
        return self.known_to(gate).filter(state=Patient.State.ACTIVE)

    def has_any(self) -> bool:
        """In order of id. For `exists`, PostgreSQL may read every patient once for each batch."""
        return self.values_list("pk").first() is not None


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

    # From here on, written by patients.records.list_index alone.
    state = models.CharField(max_length=10, choices=State)
    family_name = models.CharField(max_length=200, blank=True)
    given_name = models.CharField(max_length=200, blank=True)
    sex = models.CharField(max_length=10)
    is_calendar = models.BooleanField(help_text="Its days count from 1970, not from entry.")
    birth_day = models.IntegerField(null=True)
    is_birth_exact = models.BooleanField()
    last_visit_day = models.IntegerField(null=True)
    recency = models.IntegerField(
        default=NEVER_SEEN, help_text="The last visit's day; never null, for sorting."
    )
    sort_name = FoldedText(max_length=LONGEST_TERM, default="")
    followed_to_day = models.IntegerField(
        null=True, help_text="Both survival and heart attacks are known to here. Null if none is awaited."
    )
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
        # Each order of the list has an index, and so has each filter that few patients may meet.
        indexes = [
            models.Index(fields=["hospital", "id"], name="patient_by_id"),
            models.Index(fields=["hospital", "recency", "id"], name="patient_by_visit"),
            models.Index(fields=["hospital", "sort_name", "id"], name="patient_by_name"),
            models.Index(fields=["hospital", "birth_day", "id"], name="patient_by_birth"),
            *(
                models.Index(fields=["hospital", *order, "id"], condition=models.Q(condition), name=name)
                for name, order, condition in [
                    ("patient_by_doctor", ["doctor", "recency"], ("doctor__isnull", False)),
                    ("patient_awaited", ["followed_to_day"], ("followed_to_day__isnull", False)),
                    ("patient_with_attack", ["recency"], ("attacks__gt", 0)),
                    ("patient_dead", ["recency"], ("is_dead", True)),
                    ("patient_deleted", ["recency"], ("state", "deleted")),
                ]
            ),
        ]

    def __str__(self) -> str:
        return f"Patient {self.pk}"  # No name: this text can reach a log.

    def get_absolute_url(self) -> str:
        return f"/patients/{self.pk}/"

    @property
    def is_active(self) -> bool:
        return self.state == self.State.ACTIVE

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.given_name, self.family_name])) or f"Record {self.record_number}"


class SearchTerm(models.Model):
    """One of `terms_of` a patient. Written by patients.records.list_index alone."""

    hospital_id = models.BigIntegerField()
    term = FoldedText(max_length=LONGEST_TERM)
    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="terms", db_constraint=False)

    class Meta:
        indexes = [models.Index(fields=["hospital_id", "term", "patient"], name="search_term_range")]

    def __str__(self) -> str:
        return f"Search term {self.pk}"


class Reminder(models.Model):
    """An admission's line on Today, between two days. Written by patients.records.list_index alone."""

    class Kind(models.TextChoices):
        IN_HOSPITAL = "in_hospital"
        MEDICINES = "medicines"
        INCOMPLETE = "incomplete"
        FOLLOW_UP = "follow_up"

    hospital_id = models.BigIntegerField()
    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+", db_constraint=False)
    kind = models.CharField(max_length=12, choices=Kind)
    encounter = models.CharField(max_length=40)
    first_day = models.IntegerField()
    last_day = models.IntegerField()
    lacks = models.TextField(
        blank=True, help_text="The keys of blank values or of a follow-up, each as <key>."
    )

    class Meta:
        indexes = [models.Index(fields=["hospital_id", "kind", "last_day"], name="reminder_not_lapsed")]

    def __str__(self) -> str:
        return f"Reminder {self.pk}"


class DistinctPair(models.Model):
    """Two records that look alike, and that a doctor says are different people. The lower id is first."""

    first = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+", db_index=False)
    second = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["first", "second"], name="distinct_pair_unique")]

    def __str__(self) -> str:
        return f"Patients {self.first_id} and {self.second_id}"


class PatientNumber(models.Model):
    """A number under which a file or message has sent a patient, with its issuer."""

    LONGEST = 200

    hospital = models.ForeignKey(Hospital, on_delete=models.PROTECT, related_name="+", db_index=False)
    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="numbers")
    value = models.CharField(max_length=LONGEST)
    issuer = models.CharField(max_length=LONGEST, blank=True)
    is_record_number = models.BooleanField()
    answered_in = models.ForeignKey(
        "patients.Batch",
        null=True,
        on_delete=models.SET_NULL,
        related_name="answered_numbers",
        help_text="The import in which somebody said that it is this patient's. Its undo forgets the number.",
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["hospital", "value", "issuer"], name="patient_number_unique")
        ]
        indexes = [models.Index(fields=["hospital", "issuer", "is_record_number"], name="number_by_issuer")]

    def __str__(self) -> str:
        return f"Number {self.pk}"
