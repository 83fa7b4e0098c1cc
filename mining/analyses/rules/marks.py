"""Marks on rules: useful, trivial or unclear. They belong to a hospital, and outlive any one result."""

import hashlib
import json

from django.db import transaction

from core.errors import NotFound, UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Scope
from mining.analyses.blocks import Pattern
from mining.analyses.rules.rule import Rule, word_rule
from mining.models import Analysis, RuleMark
from mining.models.analysis import PatternQuerySet


def _owner(seen_from: Analysis | Scope) -> int | None:
    """A result made from outside a hospital has the site admins' marks, not that hospital's."""
    return None if seen_from.verified_only else seen_from.hospital_id


def fingerprint_of(scope: Scope, definition: dict[str, str], rule: Rule) -> str:
    meaning = [_owner(scope), definition, rule.notation]
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()


def with_marks(analysis: Analysis, patterns: list[Pattern]) -> list[Pattern]:
    """Gives each pattern its "mark" and "marked_by", which are blank if it has no mark."""
    marks = RuleMark.objects.filter(hospital=_owner(analysis)).select_related("author")
    found = {mark.fingerprint: (mark.verdict, str(mark.author or "")) for mark in marks}
    for pattern in patterns:
        pattern["mark"], pattern["marked_by"] = found.get(pattern["fingerprint"], ("", ""))
    return patterns


def rules_of(analysis: Analysis) -> PatternQuerySet:
    """Other kinds of analysis have no rules to mark."""
    if "definition" not in analysis.summary:
        raise NotFound
    return analysis.pattern_rows.all()


@transaction.atomic
def mark_rule(gate: Gate, analysis: Analysis, number: int, verdict: str) -> Pattern:
    """An empty verdict removes the mark."""
    if not (found := rules_of(analysis).filter(number=number).as_dicts()):
        raise NotFound
    if verdict and verdict not in RuleMark.Verdict.values:
        raise UserError(f"A mark is one of: {', '.join(RuleMark.Verdict.values)}.")
    (rule,) = found
    if verdict:
        mark = {"verdict": verdict, "author": gate.user, "hospital_id": _owner(analysis)}
        RuleMark.objects.update_or_create(mark, fingerprint=rule["fingerprint"])
    else:
        RuleMark.objects.filter(fingerprint=rule["fingerprint"]).delete()
    audit(gate, "rule.marked", analysis.hospital_id, analysis=analysis.pk, verdict=verdict or "none")
    return with_marks(analysis, [rule | word_rule(analysis.summary, rule)])[0]
