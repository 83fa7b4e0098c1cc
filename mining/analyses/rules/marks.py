"""Marks on rules: useful, trivial or unclear. They belong to a hospital, and outlive any one result."""

import hashlib
import json

from django.db import transaction
from django.db.models import Q

from core.errors import NotFound, UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from mining.analyses.kind import Pattern
from mining.models import Analysis, RuleMark


def _hospital_id(analysis: Analysis) -> int | None:
    """A result made from outside a hospital has the site admins' marks, not that hospital's."""
    return None if analysis.verified_only else analysis.hospital_id


def _fingerprint(analysis: Analysis, pattern: Pattern) -> str:
    meaning = [_hospital_id(analysis), analysis.summary["definition"], pattern["rule"]]
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()


def with_marks(analysis: Analysis, patterns: list[Pattern]) -> list[Pattern]:
    owner = Q(hospital_id=_hospital_id(analysis))
    marks = {
        mark.fingerprint: {"mark": mark.verdict, "marked_by": str(mark.author or "")}
        for mark in RuleMark.objects.filter(owner).select_related("author")
    }
    unmarked = {"mark": "", "marked_by": ""}
    return [
        pattern | marks.get(_fingerprint(analysis, pattern) if marks else "", unmarked)
        for pattern in patterns
    ]


def rules_of(analysis: Analysis) -> list[Pattern]:
    """Numbered and marked. Other kinds of analysis have no rules to mark."""
    if "definition" not in analysis.summary:
        raise NotFound
    return with_marks(
        analysis, [pattern | {"number": number} for number, pattern in enumerate(analysis.patterns)]
    )


@transaction.atomic
def mark_rule(gate: Gate, analysis: Analysis, number: int, verdict: str) -> Pattern:
    """An empty verdict removes the mark."""
    if not 0 <= number < len(rules_of(analysis)):
        raise NotFound
    if verdict and verdict not in RuleMark.Verdict.values:
        raise UserError(f"A mark is one of: {', '.join(RuleMark.Verdict.values)}.")
    pattern = analysis.patterns[number] | {"number": number}
    fingerprint = _fingerprint(analysis, pattern)
    if verdict:
        mark = {"verdict": verdict, "author": gate.user, "hospital_id": _hospital_id(analysis)}
        RuleMark.objects.update_or_create(mark, fingerprint=fingerprint)
    else:
        RuleMark.objects.filter(fingerprint=fingerprint).delete()
    audit(gate, "rule.marked", analysis.hospital_id, analysis=analysis.pk, verdict=verdict or "none")
    return with_marks(analysis, [pattern])[0]
