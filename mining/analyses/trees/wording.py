"""Subtrees in words and as charts, and the figures at the top of their page."""

from collections.abc import Mapping
from typing import Any

from django.utils.text import capfirst

from core.charts import Chart
from core.words import mid_sentence
from mining.analyses.blocks import Figures, Pattern
from mining.analyses.kind import Headline
from mining.analyses.wording import percent
from mining.models import Analysis


def word_subtree(summary: Mapping[str, Any], pattern: Pattern) -> Pattern:
    """Such as "Patient (Causes (Diabetes; Hypertension))". The API calls a failed verdict "differs"."""
    parts, depth = list[str](), 0
    for level, label, distance in pattern["nodes"]:
        if parts:
            parts.append(" (" if level > depth else ")" * (depth - level) + "; ")
        parts.append(label if distance is None else f"{label}:{distance}")
        depth = level
    text = "".join(parts) + ")" * depth
    return {
        "text": text,
        "heading": " + ".join(pattern.get("leaves", [])),
        "differs": pattern["verdict"] is False,
    }


def subtree_chart(pattern: Pattern) -> Chart:
    rows = [[level, label, f"{far} down" if far else ""] for level, label, far in pattern["nodes"]]
    title = pattern["heading"] or f"Subtree {pattern['number'] + 1}"
    return Chart(title, "", ["Level", "Node", "Distance"], rows, is_tree=True)


def headline(summary: Mapping[str, Any], pattern: Pattern) -> Headline | None:
    if pattern.get("all_patients") and pattern["expected"]:
        share, expected = pattern["recorded_share"], pattern["expected"]
        return Headline(
            pattern["heading"],
            pattern["all_patients"],
            share,
            expected,
            f"{pattern['all_patients']:,} patients had “{pattern['heading']}”: {percent(share)} of those in "
            f"whom each was looked for, against {percent(expected)} if they were unrelated.",
            ("The share of the patients in whom each was looked for", "Have them all", "If unrelated"),
        )
    if "leaves" in pattern:
        return None
    label, noun = f"Subtree {pattern['number'] + 1}", summary["noun"]
    tested = "" if pattern["test_share"] is None else f", and {percent(pattern['test_share'])} in the test"
    return Headline(
        f"{label}: {pattern['text']}",
        pattern["patients"],
        pattern["share"],
        pattern["test_share"],
        f"{label}, which starts at “{pattern['nodes'][0][1]}” and has {pattern['size']:,} nodes, is in "
        f"{percent(pattern['share'])} of the searched {noun}{tested}.",
        (f"The share of the {noun} that have each", "Searched", "In the test"),
    )


def overview(analysis: Analysis) -> list[Figures]:
    summary = analysis.summary
    figures = {
        f"{capfirst(summary['noun'])} searched": summary["searched"],
        f"Tested on: {mid_sentence(summary['tested_on'])}": summary["tested"] or "None",
        f"Least support, in {summary['unit']}": summary["min_support"],
        "Found, and not just part of a larger one": summary["closed"],
    }
    return [Figures(figures)]
