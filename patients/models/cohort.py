"""The model of a saved cohort."""

from django.conf import settings
from django.db import models

from hospitals.gate import Gate, Use
from hospitals.models import Hospital


class SavedCohortQuerySet(models.QuerySet["SavedCohort"]):
    def visible_to(self, gate: Gate) -> "SavedCohortQuerySet":
        return gate.results(self, Use.CHARTS)  # type: ignore[return-value]


class SavedCohort(models.Model):
    """A named filter. One of no hospital belongs to the site admins."""

    name = models.CharField(max_length=120)
    hospital = models.ForeignKey(Hospital, null=True, on_delete=models.PROTECT, related_name="+")
    verified_only = models.BooleanField()
    filters = models.JSONField()
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+"
    )

    objects = SavedCohortQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
