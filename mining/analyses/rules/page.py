"""The page of a list of rules: its levels, one rule's relatives, its marks and its plot."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Case, F, IntegerChoices, Q, When

from core.charts import Axis, Chart, Plot, Series
from mining.analyses.blocks import Pattern
from mining.analyses.kind import ResultPage
from mining.analyses.rules.marks import with_marks
from mining.analyses.rules.rule import Rule, word_rule
from mining.models import Analysis, RuleMark
from mining.models.analysis import PatternQuerySet

LEVELS = {"0": "Single findings", "1": "Groups", "2": "Broad groups", "all": "Every level"}
MOST_PLOTTED = 200


class Relation(IntegerChoices):
    SAME = 0, "This one"
    BROADER = 1, "Broader"
    NARROWER = 2, "Narrower"


def narrow(analysis: Analysis, query: Mapping[str, str], rows: PatternQuerySet) -> PatternQuerySet:
    """One level of the hierarchy, or one rule's relatives. Useful rules lead, and trivial ones fold."""
    if centre := _centre(analysis, query):
        rule, broader = Rule.read(centre["rule"]), analysis.summary["broader"]
        others = {number: Rule.read(text) for number, text in rows.values_list("number", "figures__rule")}
        above = Q(number__in=[number for number in others if _implies(rule, others[number], broader)])
        below = Q(number__in=[number for number in others if _implies(others[number], rule, broader)])
        same = When(above & below, Relation.SAME)
        relation = Case(same, When(above, Relation.BROADER), default=Relation.NARROWER)
        return rows.filter(above | below).annotate(relation=relation).first_by("relation")
    marked = {
        verdict: Q(fingerprint__in=RuleMark.objects.filter(verdict=verdict).values("fingerprint"))
        for verdict in RuleMark.Verdict.values
    }
    if (level := _level(analysis, query)) != "all":
        rows = rows.filter(figures__level=int(level))
    rows = rows.filter(marked.get(query.get("mark", ""), Q()))
    is_folded = Case(When(marked["trivial"], True), When(marked["useful"], False), default=F("folded"))
    return rows.annotate(is_folded=is_folded).first_by(Case(When(marked["useful"], 0), default=1))


def _centre(analysis: Analysis, query: Mapping[str, str]) -> Pattern | None:
    number = query.get("around", "")
    found = analysis.pattern_rows.filter(number=int(number[:9])).as_dicts() if number.isdecimal() else []
    return found[0] | word_rule(analysis.summary, found[0]) if found else None


def _levels(analysis: Analysis) -> list[str]:
    """Those that have rules, narrowest first."""
    levels = analysis.pattern_rows.order_by().values_list("figures__level", flat=True).distinct()
    return sorted(map(str, levels))


def _level(analysis: Analysis, query: Mapping[str, str]) -> str:
    return query["level"] if query.get("level") in LEVELS else min(_levels(analysis), default="0")


def _implies(narrow: Rule, broad: Rule, broader: Mapping[str, list[str]]) -> bool:
    def implied(keys: tuple[str, ...]) -> set[str]:
        return set(keys).union(*(broader.get(key, []) for key in keys))

    # One pass over the steps, so that they must come in the same order.
    steps = iter(narrow.steps)
    return broad.right in implied((narrow.right,)) and all(
        any(implied(step).issuperset(wanted) for step in steps) for wanted in broad.steps
    )


def present(page: ResultPage) -> dict[str, Any]:
    request, analysis, patterns, rows = page
    for rule in with_marks(analysis, patterns):
        rule["relation"] = Relation(rule["relation"]).label if "relation" in rule else ""
    sample = next(iter(analysis.pattern_rows.all()[:1].as_dicts()), {})
    first = rows.filter(figures__lift__gt=0)[:MOST_PLOTTED].as_dicts()
    plotted = [rule | word_rule(analysis.summary, rule) for rule in first if rule["lift"]]
    return {
        "levels": {key: LEVELS[key] for key in (*_levels(analysis), "all")},
        "level": _level(analysis, request.GET.dict()),
        "centre": _centre(analysis, request.GET.dict()),
        "verdicts": RuleMark.Verdict.choices,
        "are_rules": "confidence" in sample and "groups" not in sample,
        "is_tested": sample.get("verdict") is not None,
        "unit": "results" if analysis.summary["definition"].get("count") == "facts" else "patients",
        "plot": _plot(analysis, plotted, rows.count()) if plotted and "groups" not in sample else None,
    }


def _plot(analysis: Analysis, rules: list[Pattern], listed: int) -> Chart:
    supports = [round(100 * rule["support"], 1) for rule in rules]
    confidences = [round(100 * rule["confidence"], 1) for rule in rules]
    texts, lifts = [rule["text"] for rule in rules], [round(rule["lift"], 2) for rule in rules]
    links = [f"{analysis.get_absolute_url()}?around={rule['number']}&show=all" for rule in rules]
    tooltips = [
        "\n".join(label for step in rule["steps"] for label in step)
        + f"\n→ {rule['right']}\nSupport {support}%, confidence {confidence}%, lift {lift}"
        for rule, support, confidence, lift in zip(rules, supports, confidences, lifts, strict=True)
    ]
    return Chart.of(
        "Support, confidence and lift",
        f"{len(rules):,} of the {listed:,} rules listed, among {analysis.summary['patients']:,} patients. "
        "Higher is more reliable, and further right is commoner. A larger dot beats the usual rate by more.",
        {"Rule": texts, "Support, %": supports, "Confidence, %": confidences, "Lift": lifts},
        Plot(
            [Series("Rules", confidences, shape="points", x=supports, weights=lifts, tooltips=tooltips)],
            x=Axis("Support: patients with both sides", "%", limits=[0, 1.08 * max(supports) or 1]),
            y=Axis("Confidence: how often it holds", "%"),
            links=links,
            weight_title="Lift",
            fixed_height=380,
        ),
    )
