"""Releases, saved reports and report files."""

from urllib.parse import parse_qsl

from django.conf import settings
from django.db import models
from django.dispatch import receiver
from django.urls import reverse
from django.utils import timezone

from core.storage import DatabaseFileField
from hospitals.gate import Gate
from hospitals.models import Hospital
from patients.models.cohort import find_cohort_uses
from reports.focus import Focus


class ReleaseQuerySet(models.QuerySet["Release"]):
    def published(self) -> "ReleaseQuerySet":
        return self.filter(state=Release.State.PUBLISHED)

    def visible_to(self, gate: Gate) -> "ReleaseQuerySet":
        rows = self.defer("tables", "variables", "memory")
        return rows if gate.is_site_admin else rows.published() if gate.user else rows.none()


class Release(models.Model):
    """Figures of all hospitals together, frozen and protected, for anybody who is signed in."""

    # Format 1 rounded to the nearest 5, and showed zeros. Format 2 rounds at random, and hides them.
    FORMAT = 2

    class State(models.TextChoices):
        DRAFT = "draft", "Draft"
        PUBLISHED = "published", "Published"
        WITHDRAWN = "withdrawn", "Withdrawn"

    title = models.CharField(max_length=120)
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)
    published_at = models.DateTimeField(null=True)
    follows = models.ForeignKey(
        "self", null=True, on_delete=models.PROTECT, related_name="+", help_text="The last one published."
    )
    format = models.PositiveSmallIntegerField(default=1, help_text="Of the fields below.")
    tables = models.JSONField(default=dict, help_text="By tally, a list of [key, cell]. Null is hidden.")
    variables = models.JSONField(default=list, help_text="The catalogue as it then was.")
    case_mix = models.JSONField(default=dict, help_text="The model of expected deaths. It is never shown.")
    memory = models.BinaryField(default=bytes, help_text="What the next release needs; see protection.py.")

    objects = ReleaseQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("release", args=[self.pk])


class SavedReport(models.Model):
    """A page of the dashboard with its filter, or the report on the audit of care, under a name."""

    AUDIT = "audit"  # As a topic.

    class Frequency(models.TextChoices):
        ON_REQUEST = "", "On request"
        MONTHLY = "monthly", "Every month"
        QUARTERLY = "quarterly", "Every quarter"

    name = models.CharField(max_length=120)
    hospital = models.ForeignKey(Hospital, null=True, on_delete=models.PROTECT, related_name="+")
    verified_only = models.BooleanField()
    author = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.PROTECT, related_name="+")
    topic = models.CharField(max_length=20)
    query = models.TextField(blank=True)
    frequency = models.CharField(max_length=10, choices=Frequency, blank=True, default="")
    last_period = models.DateField(
        null=True, help_text="The start of the period in which files were last ordered."
    )
    readers = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="+")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        page = reverse("care") if self.topic == self.AUDIT else Focus().link(self.topic)
        return f"{page}?{self.query}"

    @property
    def reader_ids(self) -> list[int]:
        return sorted(reader.pk for reader in self.readers.all())

    @property
    def is_monthly(self) -> bool:
        return self.frequency == self.Frequency.MONTHLY


@receiver(find_cohort_uses)
def reports_using_cohorts(hospital_id: int | None, **_: object) -> list[tuple[str, str]]:
    reports = SavedReport.objects.filter(hospital=hospital_id, query__contains="saved_cohort=")
    return [(dict(parse_qsl(each.query)).get("saved_cohort", ""), f'the report "{each}"') for each in reports]


class ReportFile(models.Model):
    """A PDF or workbook that a job has made."""

    class Format(models.TextChoices):
        PDF = "pdf", "PDF"
        WORKBOOK = "xlsx", "Workbook"

    title = models.CharField(max_length=250)
    format = models.CharField(max_length=4, choices=Format)
    content = DatabaseFileField()
    created_at = models.DateTimeField(default=timezone.now)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+")
    # Of live figures, with their scope; or else of a release.
    hospital = models.ForeignKey(Hospital, null=True, on_delete=models.PROTECT, related_name="+")
    verified_only = models.BooleanField(default=False)
    release = models.ForeignKey(Release, null=True, on_delete=models.CASCADE, related_name="+")
    # The release that a hospital's own figures are compared with.
    compared_with = models.ForeignKey(Release, null=True, on_delete=models.CASCADE, related_name="+")
    saved_report = models.ForeignKey(SavedReport, null=True, on_delete=models.SET_NULL, related_name="+")

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("report-file", args=[self.pk])
