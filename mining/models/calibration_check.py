"""The table of the monthly checks on models in use. It holds totals, and no patient."""

from datetime import date

from django.db import models
from django.urls import reverse
from django.utils import timezone

from hospitals.models import Hospital
from mining.models.prediction import RiskModel


class CalibrationCheck(models.Model):
    """Whether a model's risks came true at one hospital, or across all, in patients who were new to it."""

    class Verdict(models.TextChoices):
        WAITING = "waiting", "Too few new patients with a known outcome"
        STEADY = "steady", "No drift found"
        TOO_LOW = "too_low", "Its risks are too low"
        TOO_HIGH = "too_high", "Its risks are too high"
        TOO_EXTREME = "too_extreme", "Its risks are spread too widely"
        TOO_FLAT = "too_flat", "Its risks differ too little between patients"

    model = models.ForeignKey(RiskModel, on_delete=models.CASCADE, related_name="+", db_index=False)
    hospital = models.ForeignKey(Hospital, null=True, on_delete=models.PROTECT, related_name="+")
    verified_only = models.BooleanField()
    month = models.DateField()
    checked_at = models.DateTimeField(default=timezone.now)
    verdict = models.CharField(max_length=20, choices=Verdict)
    figures = models.JSONField(help_text="The cohort, and the same overall figures as on a card.")

    class Meta:
        ordering = ["-month", "-checked_at"]
        constraints = [models.UniqueConstraint(fields=["model", "hospital", "month"], name="check_unique")]

    def __str__(self) -> str:
        return f"Model {self.model_id} at {self.hospital or 'all hospitals'}: {self.get_verdict_display()}"

    @property
    def has_drifted(self) -> bool:
        return self.verdict not in (self.Verdict.WAITING, self.Verdict.STEADY)

    @property
    def period(self) -> str:
        """Blank for records without dates."""
        return " to ".join(
            f"{date.fromisoformat(day):%b %Y}" for day in sorted(self.figures.get("cohort", {}).values())
        )

    @property
    def test_url(self) -> str:
        """Of the form that tests the model on the patients of this period."""
        fields = {
            "hospital": self.hospital_id or "all",
            "model": self.model_id,
            **self.figures.get("cohort", {}),
        }
        return reverse("analysis-new", args=["validation"], query=fields)
