"""Subtrees in words, and as nested lists that the style sheet draws as trees."""

from collections.abc import Mapping
from typing import Any

from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from mining.analyses.blocks import Pattern
from mining.models import Analysis
from mining.models.analysis import PatternQuerySet

MOST_DRAWN = 150


def present(
    request: HttpRequest, analysis: Analysis, page: list[Pattern], rows: PatternQuerySet
) -> dict[str, Any]:
    for pattern in page:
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
    """A node with one child shares its line with that child."""
    children = [0] * len(nodes)
    path: list[int] = []
    for position, (level, _, _) in enumerate(nodes):
        path[level:] = [position]
        if level:
            children[path[-2]] += 1
    parts, open_levels = ['<ul class="subtree"><li>'], []
    for position, (level, label, distance) in enumerate(nodes):
        if position and children[position - 1] == 1:
            parts.append(' <span class="subtree-step">›</span> ')
        elif position and children[position - 1]:
            parts.append("<ul><li>")
            open_levels.append(level)
        elif position:
            while open_levels[-1] > level:
                parts.append("</li></ul>")
                open_levels.pop()
            parts.append("</li><li>")
        far = format_html(' <span class="cell-note">{} down</span>', distance) if distance else ""
        parts.append(
            format_html(
                '<span class="{}">{}{}</span>',
                "subtree-fork" if children[position] else "finding",
                label,
                far,
            )
        )
    return mark_safe("".join(parts) + "</li></ul>" * (len(open_levels) + 1))
