"""Subtrees in words, and as nested lists that the style sheet draws as trees."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from mining.analyses.blocks import Pattern
from mining.analyses.kind import ResultPage

MOST_DRAWN = 150


def present(page: ResultPage) -> dict[str, Any]:
    for pattern in page.patterns:
        pattern["drawing"] = draw(pattern["nodes"][:MOST_DRAWN])
        pattern["not_drawn"] = max(pattern["size"] - MOST_DRAWN, 0)
    return {}


def word_subtree(summary: Mapping[str, Any], pattern: Pattern) -> Pattern:
    """Such as "Patient (Causes (Diabetes; Hypertension))". The API calls a failed verdict "differs"."""
    parts, depth = list[str](), 0
    for level, label, distance in pattern["nodes"]:
        if parts:
            parts.append(" (" if level > depth else ")" * (depth - level) + "; ")
        parts.append(label if distance is None else f"{label}:{distance}")
        depth = level
    return {"text": "".join(parts) + ")" * depth, "differs": pattern["verdict"] is False}


def draw(nodes: list[list[Any]]) -> SafeString:
    return format_html('<ul class="subtree"><li>{}</li></ul>', _branch(nodes))


def _branch(nodes: list[list[Any]]) -> SafeString:
    """A node with one child shares its line with that child."""
    (level, label, distance), *below = nodes
    starts = [position for position, node in enumerate(below) if node[0] == level + 1]
    children = [_branch(below[start:end]) for start, end in pairwise([*starts, len(below)])]
    far = format_html(' <span class="cell-note">{} down</span>', distance) if distance else ""
    own = format_html('<span class="{}">{}{}</span>', "subtree-fork" if children else "finding", label, far)
    if len(children) > 1:
        return format_html("{}<ul>{}</ul>", own, format_html_join("", "<li>{}</li>", zip(children)))
    return format_html('{} <span class="subtree-step">›</span> {}', own, *children) if children else own
