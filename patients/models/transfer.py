"""Imports and exports, their files and mappings, and what senders have said of each patient."""

from django.conf import settings
from django.db import models, transaction
from django.urls import reverse
from django.utils import timezone

from core.storage import DatabaseFileField
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from jobs.models import Job
from patients.models.patient import Patient
from patients.models.revision import Batch


class TransferQuerySet(models.QuerySet["Transfer"]):
    def visible_to(self, gate: Gate) -> "TransferQuerySet":
        """A hospital's doctors share its imports. An export or a scoring is for the one who asked for it."""
        asked = self if gate.is_operator else self.filter(author=gate.user)
        own = asked.filter(kind="export")
        return (
            gate.narrow(self.filter(kind="import"), Use.RECORDS)  # type: ignore[return-value]
            | gate.narrow(own, Use.EXPORTS)
            | gate.narrow(own.filter(options__format="research"), Use.RESEARCH_TABLE)
            | gate.narrow(asked.filter(kind="scoring"), Use.RISKS)
        )

    def drop_contents(self) -> None:
        """Remove all that could name a patient. The counts stay."""
        with transaction.atomic():
            # First, so that a file that is being written gains no further chunk.
            self.update(details={}, has_contents=False)
            StoredFile.objects.filter(transfer__in=self).delete()


class Transfer(models.Model):
    """One import, one export, or one scoring of files whose patients do not join the registry."""

    class Kind(models.TextChoices):
        IMPORT = "import"
        EXPORT = "export"
        SCORING = "scoring"

    kind = models.CharField(max_length=10, choices=Kind)
    hospital = models.ForeignKey(Hospital, on_delete=models.PROTECT, related_name="+")
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)
    options = models.JSONField(default=dict, help_text="An import's mapping; an export's format and cohort.")
    job = models.ForeignKey(
        Job, null=True, on_delete=models.SET_NULL, related_name="+", help_text="The latest."
    )
    batch = models.ForeignKey(Batch, null=True, on_delete=models.PROTECT, related_name="+")
    counts = models.JSONField(default=dict)
    details = models.JSONField(default=dict, help_text="Errors and samples, which quote the files.")
    file_names = models.JSONField(default=list, help_text="They outlive the files, but not an erasure.")
    has_contents = models.BooleanField(default=True)

    objects = TransferQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse(self.kind, args=[self.pk])

    @property
    def is_undone(self) -> bool:
        return bool(self.batch and any(undo.number for undo in self.batch.undone_by.all()))

    @property
    def is_busy(self) -> bool:
        return bool(self.job and not self.job.is_finished)

    @property
    def state(self) -> str:
        if self.is_busy:
            return "running"
        if self.is_undone:
            return "undone"
        if self.counts.get("saved"):
            return "imported"
        if not self.has_contents:
            return "expired"
        if not self.counts:
            return "cancelled" if self.job and self.job.state == Job.State.CANCELLED else "failed"
        if self.kind != self.Kind.IMPORT:
            return "failed" if self.counts.get("stopped") else "ready"
        return "needs attention" if self.counts["error_count"] else "checked"


class StoredFile(models.Model):
    """An upload, its refused rows, or an export."""

    class Role(models.TextChoices):
        UPLOAD = "upload"
        REFUSED = "refused"
        EXPORT = "export"

    transfer = models.ForeignKey(Transfer, on_delete=models.CASCADE, related_name="files")
    role = models.CharField(max_length=10, choices=Role)
    name = models.CharField(max_length=255)
    content = DatabaseFileField()
    size = models.BigIntegerField(null=True, help_text="Empty until the last chunk is written.")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"File {self.pk}"


class SavedMapping(models.Model):
    hospital = models.ForeignKey(Hospital, on_delete=models.PROTECT, related_name="+")
    name = models.CharField(max_length=120)
    mapping = models.JSONField()
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-saved_at"]
        constraints = [models.UniqueConstraint(fields=["hospital", "name"], name="mapping_name_unique")]

    def __str__(self) -> str:
        return self.name


class Delivery(models.Model):
    """What one import or message said of one patient, to set later versions against."""

    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+")
    batch = models.ForeignKey(
        Batch,
        null=True,
        on_delete=models.PROTECT,
        related_name="+",
        help_text="Null if it changed no record.",
    )
    feed = models.ForeignKey(
        "patients.Feed",
        null=True,
        on_delete=models.PROTECT,
        related_name="+",
        db_index=False,
        help_text="Null if it came by an import.",
    )
    statements = models.TextField(help_text="JSON, written by patients.exchange.messages.log.")

    def __str__(self) -> str:
        return f"Delivery {self.pk}"


class FhirIdentity(models.Model):
    """The id of a Patient resource, by which later files refer to the patient."""

    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+")
    reference = models.CharField(max_length=200)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["reference", "patient"], name="fhir_identity_unique")]

    def __str__(self) -> str:
        return f"FHIR identity {self.pk}"
