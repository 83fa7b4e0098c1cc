"""Subtrees as nested lists, which the style sheet draws as trees."""

from functools import partial
from typing import Any

from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from mining.analyses.kind import Pattern
from mining.models import Analysis

MOST_DRAWN = 150


def present(request: HttpRequest, analysis: Analysis, patterns: list[Pattern]) -> dict[str, Any]:
    for pattern in patterns:
        # The template calls it, so only the trees of one page are drawn.
        pattern["drawing"] = partial(draw, pattern["nodes"][:MOST_DRAWN])
        pattern["not_drawn"] = max(pattern["size"] - MOST_DRAWN, 0)
    return {}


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
