"""The list of rules as a reader moves about in it, and its plot."""

from collections.abc import Mapping
from typing import Any

from django.http import HttpRequest

from core.charts import Axis, Chart, Plot, Series
from mining.analyses.kind import Pattern
from mining.analyses.rules.marks import with_marks
from mining.analyses.rules.rule import Rule
from mining.models import Analysis, RuleMark

LEVELS = {"0": "Single findings", "1": "Groups", "2": "Broad groups", "all": "Every level"}
MOST_PLOTTED = 200


def narrow(analysis: Analysis, query: Mapping[str, str], patterns: list[Pattern]) -> list[Pattern]:
    """One level of the hierarchy, or one rule's relatives. Useful rules lead, and trivial ones fold."""
    if centre := _centre(analysis, query):
        rule, broader = Rule.read(centre["rule"]), analysis.summary["broader"]
        related = []
        for pattern in patterns:
            other = Rule.read(pattern["rule"])
            ways = (_implies(rule, other, broader), _implies(other, rule, broader))
            relation = {(True, True): "This one", (True, False): "Broader", (False, True): "Narrower"}.get(
                ways
            )
            related += [pattern | {"relation": relation}] if relation else []
        order = ["This one", "Broader", "Narrower"]
        return with_marks(analysis, sorted(related, key=lambda pattern: order.index(pattern["relation"])))
    level = _level(analysis, query)
    marked = [
        pattern | {"folded": {"trivial": True, "useful": False}.get(pattern["mark"], pattern["folded"])}
        for pattern in with_marks(
            analysis, [each for each in patterns if level in ("all", str(each["level"]))]
        )
        if query.get("mark", "") in ("", pattern["mark"])
    ]
    return sorted(marked, key=lambda pattern: pattern["mark"] != "useful")


def _centre(analysis: Analysis, query: Mapping[str, str]) -> Pattern | None:
    return {str(number): pattern for number, pattern in enumerate(analysis.patterns)}.get(
        query.get("around", "")
    )


def _level(analysis: Analysis, query: Mapping[str, str]) -> str:
    narrowest = min((pattern["level"] for pattern in analysis.patterns), default=0)
    return query["level"] if query.get("level") in LEVELS else str(narrowest)


def _implies(narrow: Rule, broad: Rule, broader: Mapping[str, list[str]]) -> bool:
    def implied(keys: tuple[str, ...]) -> set[str]:
        return set(keys).union(*(broader.get(key, []) for key in keys))

    # One pass over the steps, so that they must come in the same order.
    steps = iter(narrow.steps)
    return broad.right in implied((narrow.right,)) and all(
        any(implied(step).issuperset(wanted) for step in steps) for wanted in broad.steps
    )


def present(request: HttpRequest, analysis: Analysis, patterns: list[Pattern]) -> dict[str, Any]:
    present_levels = {"all", *(str(pattern["level"]) for pattern in analysis.patterns)}
    sample = analysis.patterns[0] if analysis.patterns else {}
    plotted = [pattern for pattern in patterns if pattern.get("lift")][:MOST_PLOTTED]
    return {
        "levels": {key: label for key, label in LEVELS.items() if key in present_levels},
        "level": _level(analysis, request.GET.dict()),
        "centre": _centre(analysis, request.GET.dict()),
        "verdicts": RuleMark.Verdict.choices,
        "are_rules": "confidence" in sample and "groups" not in sample,
        "is_tested": "confirmed" in sample,
        "unit": "results" if analysis.summary["definition"].get("count") == "facts" else "patients",
        "plot": _plot(analysis, plotted, len(patterns)) if plotted and "groups" not in sample else None,
    }


def _plot(analysis: Analysis, rules: list[Pattern], listed: int) -> Chart:
    rows = [
        [
            rule["text"],
            round(100 * rule["support"], 1),
            round(100 * rule["confidence"], 1),
            round(rule["lift"], 2),
        ]
        for rule in rules
    ]
    _, supports, confidences, lifts = zip(*rows, strict=True)
    links = [f"{analysis.get_absolute_url()}?around={rule['number']}&show=all" for rule in rules]
    tooltips = [
        "\n".join(label for step in rule["steps"] for label in step)
        + f"\n→ {rule['right']}\nSupport {support}%, confidence {confidence}%, lift {lift}"
        for rule, (_, support, confidence, lift) in zip(rules, rows, strict=True)
    ]
    return Chart(
        "Support, confidence and lift",
        f"{len(rules):,} of the {listed:,} rules listed, among {analysis.summary['patients']:,} patients. "
        "Higher is more reliable, and further right is commoner. A larger dot beats the usual rate by more.",
        ["Rule", "Support, %", "Confidence, %", "Lift"],
        rows,
        Plot(
            [Series("Rules", confidences, shape="points", x=supports, weights=lifts, tooltips=tooltips)],
            x=Axis("Support: patients with both sides", "%", limits=[0, 1.08 * max(supports) or 1]),
            y=Axis("Confidence: how often it holds", "%"),
            links=links,
            weight_title="Lift",
            fixed_height=380,
        ),
    )
