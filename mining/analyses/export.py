"""A stored result as a JSON document and as plain text."""

from typing import Any

from rest_framework import serializers

from mining.analyses.kinds import KINDS
from mining.analyses.listing import PatternFilter
from mining.models import Analysis

PATTERNS_PRINTED = 20


class AnalysisSerializer(serializers.ModelSerializer[Analysis]):
    cohort = serializers.JSONField(source="cohort_filters")
    outcome = serializers.JSONField(source="outcome_fields", allow_null=True)

    class Meta:
        model = Analysis
        fields = ["id", "kind", "title", "hospital", "created_at", "parameters", "cohort", "outcome"]
        fields += ["data_version", "program_version", "format", "summary"]


class AnalysisResultSerializer(AnalysisSerializer):
    class Meta(AnalysisSerializer.Meta):
        fields = [*AnalysisSerializer.Meta.fields, "patterns"]


def as_json(analysis: Analysis) -> dict[str, Any]:
    """What the API answers, and what `analyse KIND --json` prints."""
    return dict(AnalysisResultSerializer(analysis).data)


def as_text(analysis: Analysis) -> str:
    """What `analyse KIND` prints."""
    listing = PatternFilter(analysis, {})
    lines = [analysis.title, f"{analysis.cohort_text}, {analysis.hospital or 'All hospitals'}"]
    lines += analysis.summary["notes"]
    if listing.nothing_confirmed:
        lines.append("No pattern was confirmed.")
    shown = listing.patterns()[:PATTERNS_PRINTED]
    lines += ["", *(f"{each['text']}\n    {KINDS[analysis.kind].describe(each)}" for each in shown), ""]
    lines.append(
        f"{len(shown)} of {len(analysis.patterns):,} patterns. All are at {analysis.get_absolute_url()}"
    )
    return "\n".join(lines)
