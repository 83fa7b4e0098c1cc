"""The revisions that records are made of, and the batches that write them."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from hospitals.models import Hospital
from patients.models.patient import Patient

_MOST_BATCHES_LISTED = 500


class Ledger(models.Model):
    """A hospital's data version. Commits lock this row, so their numbers follow the order they appear in."""

    hospital = models.OneToOneField(Hospital, primary_key=True, on_delete=models.PROTECT, related_name="+")
    version = models.IntegerField(default=0)
    committed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Version {self.version}"


class Batch(models.Model):
    """One save or import. Its revisions count from the moment that it gets its number."""

    class Kind(models.TextChoices):
        EDIT = "edit", "Edit"
        IMPORT = "import", "Import"
        MESSAGE = "message", "Message"
        MERGE = "merge", "Merge"
        UNDO = "undo", "Undo"
        VERIFICATION = "verification", "Verification"
        ERASURE = "erasure", "Erasure"

    hospital = models.ForeignKey(Hospital, on_delete=models.PROTECT, related_name="+", db_index=False)
    number = models.IntegerField(null=True)
    kind = models.CharField(max_length=20, choices=Kind)
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+"
    )
    undoes = models.ForeignKey("self", null=True, on_delete=models.PROTECT, related_name="undone_by")
    written_at = models.DateTimeField(
        default=timezone.now, help_text="The last write; once numbered, the commit."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["hospital", "number"], name="batch_number_unique")]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.pk}"


class ChangeQuerySet(models.QuerySet["Change"]):
    def made_by(self, batches: models.QuerySet[Batch]) -> "ChangeQuerySet":
        """Told no ids, PostgreSQL expects a batch as large as the last import, and reads every change."""
        ids = list(batches.values_list("pk", flat=True)[: _MOST_BATCHES_LISTED + 1])
        return self.filter(batch__in=ids if len(ids) <= _MOST_BATCHES_LISTED else batches)


class Change(models.Model):
    """A patient whom a batch touched. It outlives the patient, so that snapshots learn of an erasure."""

    batch = models.ForeignKey(Batch, on_delete=models.PROTECT, related_name="changes", db_constraint=False)
    patient_id = models.BigIntegerField(db_index=True)
    is_listed = models.BooleanField(help_text="The patient's row in lists reflects this change.")

    objects = ChangeQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["batch"], condition=models.Q(is_listed=False), name="change_unlisted")
        ]

    def __str__(self) -> str:
        return f"Change {self.pk}"


class Repeat(models.Model):
    """The values of one patient that an import sent, and that were stored already.

    They need no revisions, but undoing the import that first brought them must leave them.
    """

    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+", db_constraint=False)
    batch = models.ForeignKey(Batch, on_delete=models.PROTECT, related_name="repeats", db_constraint=False)
    slots = models.BinaryField(help_text="A four-byte checksum of each slot.")

    def __str__(self) -> str:
        return f"Repeat {self.pk}"


class Revision(models.Model):
    """One stored `Entry`. Rows are only ever added; the latest committed one in a slot is its value."""

    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+", db_constraint=False)
    batch = models.ForeignKey(
        Batch, on_delete=models.PROTECT, related_name="+", db_index=False, db_constraint=False
    )
    variable = models.CharField(max_length=60)
    basis = models.CharField(max_length=1)
    day = models.IntegerField(null=True)
    text = models.TextField(blank=True)
    value = models.FloatField(null=True)
    comparator = models.CharField(max_length=2, blank=True)
    unit = models.CharField(max_length=30, blank=True)
    time = models.CharField(max_length=8, blank=True)
    source_id = models.CharField(max_length=200, blank=True)
    end_day = models.IntegerField(null=True)
    is_removal = models.BooleanField()
    is_correction = models.BooleanField(default=False)
    encounter = models.CharField(max_length=40, blank=True, default="")
    item = models.CharField(max_length=240, blank=True, default="")
    has_own_date = models.BooleanField(default=False)
    source = models.CharField(max_length=10, blank=True, default="")

    class Meta:
        indexes = [
            models.Index(
                fields=["day", "id"],
                condition=models.Q(variable__in=["note", "letter_or_report"]),
                name="revision_notes",
            ),
            # Finds who had a result that its sender moves to another patient.
            models.Index(fields=["source_id"], condition=~models.Q(source_id=""), name="revision_sent_ids"),
        ]

    def __str__(self) -> str:
        return f"Revision {self.pk}"
