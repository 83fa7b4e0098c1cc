"""A stored result of an analysis, and its patterns."""

import json
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce, StrIndex
from django.dispatch import receiver
from django.urls import reverse
from django.utils import timezone

from core.bulk_sql import insert_rows
from core.phrases import PhrasesField
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.models.cohort import find_cohort_uses
from patients.warehouse.cohorts import Cohort
from patients.warehouse.outcomes import Outcome

MOST_WORDS = 10


class AnalysisQuerySet(models.QuerySet["Analysis"]):
    def visible_to(self, gate: Gate) -> "AnalysisQuerySet":
        """A result of uploaded documents quotes them, so it is not for colleagues who see no names."""
        named = [hospital.pk for hospital in gate.workplaces(Use.RECORDS)]
        may_quote = models.Q(author=None) | models.Q(author=gate.user) | models.Q(hospital_id__in=named)
        rows = self if gate.is_operator else self.filter(may_quote | ~models.Q(kind="documents"))
        return gate.results(rows, Use.ANALYSES)  # type: ignore[return-value]


class Analysis(models.Model):
    """A finished search. The same settings, data version and program version give the same result."""

    FORMAT = 1  # Of the JSON document that the API gives.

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

    summary = PhrasesField()
    blocks = PhrasesField(default=list)

    objects = AnalysisQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        # Only these addresses, because a command would take a second to load every view of the site.
        return reverse("analysis", "mining.analyses.urls", args=[self.pk])

    @classmethod
    def from_db(cls, *arguments: Any, **options: Any) -> Self:
        """The title's column serves searching and sorting. What is shown is worded from its code."""
        analysis = super().from_db(*arguments, **options)
        if title := vars(analysis).get("summary", {}).get("title"):
            analysis.title = title[:300]
        return analysis

    @property
    def patients_text(self) -> str:
        """The cohort, and whose patients they are. A cohort of some hospitals names them itself."""
        if "hospitals" in self.cohort_filters:
            return self.cohort_text
        return f"{self.cohort_text}, {self.hospital or 'all hospitals'}"

    @property
    def record_versions(self) -> dict[int, int] | None:
        """Of each hospital's records, when it was made. Results of the first release do not have them."""
        return dict(self.summary["record_versions"]) if "record_versions" in self.summary else None

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort.from_json(self.cohort_filters)

    @cached_property
    def outcome(self) -> Outcome | None:
        return Outcome(**self.outcome_fields) if self.outcome_fields else None

    @property
    def has_patterns(self) -> bool:
        """Whether one of its blocks is a list of patterns, even an empty one."""
        return {"type": "patterns"} in self.blocks

    @cached_property
    def pattern_count(self) -> int:
        return self.pattern_rows.count()

    def add_patterns(self, patterns: Iterable[tuple[dict[str, Any], str]]) -> None:
        """Stores each pattern, best first, with the text by which a search finds it."""
        defaults = {"verdict": None, "folded": False, "fingerprint": ""}
        rows = (
            [
                number,
                self.pk,
                *(pattern.get(name, default) for name, default in defaults.items()),
                json.dumps({key: pattern[key] for key in pattern if key not in defaults}, allow_nan=False),
                text.casefold(),
                "".join(map(_item_line, pattern["items"])),
            ]
            for number, (pattern, text) in enumerate(patterns)
        )
        columns = ["number", "analysis_id", *defaults, "figures", "search_text", "search_items"]
        insert_rows(PatternRow, columns, rows)


def _item_line(item: str) -> str:
    return f"\n{json.dumps(item)}\n"


class PatternQuerySet(models.QuerySet["PatternRow"]):
    def with_words(self, text: str) -> Self:
        words = text.casefold().split()[:MOST_WORDS]
        return self.filter(*(models.Q(search_text__contains=word[:200]) for word in words))

    def with_item(self, item: str) -> Self:
        # SQLite cannot look inside a JSON list, and its LIKE would ignore the case of a document's labels.
        return self.alias(place=StrIndex("search_items", models.Value(_item_line(item)))).filter(place__gt=0)

    def first_by(self, key: Any) -> Self:
        """Sorts by `key`, and leaves ties in their present order."""
        return self.order_by(key, *(self.query.order_by or ["number"]))

    def highest_first(self, figure: str) -> Self:
        return self.first_by(Coalesce(Cast(KT(f"figures__{figure}"), models.FloatField()), 0.0).desc())

    def as_dicts(self) -> list[dict[str, Any]]:
        """Each pattern as its kind made it, with its "number" and any annotations."""
        rows = self.values(
            "figures", "number", "verdict", "folded", "fingerprint", *self.query.annotation_select
        )
        return [row.pop("figures") | row | {"folded": row.get("is_folded", row["folded"])} for row in rows]


class PatternRow(models.Model):
    """One pattern of a result. It holds codes and numbers, and its kind words it on display."""

    analysis = models.ForeignKey(Analysis, models.CASCADE, related_name="pattern_rows", db_index=False)
    number = models.PositiveIntegerField()  # Its place in the result, from 0.
    verdict = models.BooleanField(null=True)  # Whether it passed its kind's test. None if it had none.
    folded = models.BooleanField()  # It adds nothing to another.
    fingerprint = models.CharField(max_length=64, blank=True)  # That of its RuleMark, if it can have one.
    figures = models.JSONField()
    search_text = models.TextField()
    search_items = models.TextField()

    objects = PatternQuerySet.as_manager()

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["analysis", "number"], name="one_pattern_per_number")]

    def __str__(self) -> str:
        return f"Pattern {self.number}"


@receiver(find_cohort_uses)
def analyses_using_cohorts(hospital_id: int | None, **_: object) -> list[tuple[str, str]]:
    """Without their titles, which not everybody who may see a cohort may read."""
    analyses = Analysis.objects.filter(hospital=hospital_id, parameters__has_key="saved_cohort")
    counts = Counter(sent["saved_cohort"][0] for sent in analyses.values_list("parameters", flat=True))
    return [
        (pk, f"updates of {count} {'analysis' if count == 1 else 'analyses'}") for pk, count in counts.items()
    ]
