from functools import cached_property

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.warehouse.cohorts import Cohort
from patients.warehouse.outcomes import Outcome


class AnalysisQuerySet(models.QuerySet["Analysis"]):
    def visible_to(self, gate: Gate) -> "AnalysisQuerySet":
        return gate.results(self, Use.ANALYSES)  # type: ignore[return-value]


class Analysis(models.Model):
    """A finished search. The same settings, data version and program version give the same result."""

    FORMAT = 1

    kind = models.CharField(max_length=20)
    title = models.CharField(max_length=300)
    hospital = models.ForeignKey(Hospital, null=True, on_delete=models.PROTECT, related_name="+")
    verified_only = models.BooleanField()
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+"
    )
    job_id = models.UUIDField(unique=True, help_text="So that a job which runs twice stores one result.")
    created_at = models.DateTimeField(default=timezone.now)

    parameters = models.JSONField(help_text="The fields of its forms, as they were sent.")
    cohort_filters = models.JSONField()
    cohort_text = models.TextField()
    outcome_fields = models.JSONField(null=True)
    data_version = models.CharField(max_length=20)
    program_version = models.CharField(max_length=20)
    format = models.PositiveSmallIntegerField(default=FORMAT)

    summary = models.JSONField()
    patterns = models.JSONField()

    objects = AnalysisQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("analysis", args=[self.pk])

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort.from_json(self.cohort_filters)

    @cached_property
    def outcome(self) -> Outcome | None:
        return Outcome(**self.outcome_fields) if self.outcome_fields else None
