"""The models of a saved cohort, and of a fixed list of patients that a cohort can name."""

from django.conf import settings
from django.db import models
from django.dispatch import Signal

from hospitals.gate import Gate, Scope, Use
from hospitals.models import Hospital

# Later apps answer with what of theirs uses a cohort of `hospital_id`: pairs of its id, as text, and words.
find_cohort_uses = Signal()


class SavedCohortQuerySet(models.QuerySet["SavedCohort"]):
    def visible_to(self, gate: Gate) -> "SavedCohortQuerySet":
        return gate.results(self.in_use(), Use.CHARTS)  # type: ignore[return-value]

    def in_use(self) -> "SavedCohortQuerySet":
        return self.filter(is_deleted=False)

    def of(self, scope: Scope) -> "SavedCohortQuerySet":
        return self.filter(hospital=scope.hospital, verified_only=scope.verified_only)

    def named(self, name: str) -> "SavedCohort | None":
        return self.filter(name=name).first() or self.filter(name__iexact=name).first()


class SavedCohort(models.Model):
    """A named filter. One of no hospital belongs to the site admins."""

    name = models.CharField(max_length=120)
    hospital = models.ForeignKey(Hospital, null=True, on_delete=models.PROTECT, related_name="+")
    verified_only = models.BooleanField()
    filters = models.JSONField()
    is_deleted = models.BooleanField(default=False, help_text="Kept only for what still uses it.")
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+"
    )

    objects = SavedCohortQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class PatientList(models.Model):
    """Patients that were picked once, such as those of a pattern. Only an erasure changes it."""

    hospital = models.ForeignKey(Hospital, null=True, on_delete=models.PROTECT, related_name="+")
    verified_only = models.BooleanField()
    source = models.CharField(max_length=100, unique=True)
    text = models.TextField(help_text="What they have in common.")
    looks_ahead = models.BooleanField(help_text="They were picked by records from after the index.")

    def __str__(self) -> str:
        return f"listed for “{self.text}” in {self.source}"


class ListedPatient(models.Model):
    patient_list = models.ForeignKey(PatientList, models.CASCADE, related_name="members")
    patient = models.ForeignKey("patients.Patient", models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"Listed patient {self.pk}"
