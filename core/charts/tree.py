"""Draws a chart whose rows are the nodes of a tree in pre-order: each one's level, label and note."""

import textwrap
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from core.charts.colours import GREY, INK

MOST_DRAWN = 150
LINE_INCHES, LONGEST_LABEL = 0.19, 80

Nodes = Sequence[Sequence[Any]]


def tree_html(nodes: Nodes) -> SafeString:
    """Nested lists, which the style sheet draws as a tree."""
    return format_html('<ul class="subtree"><li>{}</li></ul>', _branch(_drawn(nodes)))


def _drawn(nodes: Nodes) -> Nodes:
    rest = len(nodes) - MOST_DRAWN
    return [*nodes[:MOST_DRAWN], (1, f"And {rest:,} more, which the table has", "")] if rest > 0 else nodes


def _branch(nodes: Nodes) -> SafeString:
    """A node with one child shares its line with that child."""
    (level, label, note), *below = nodes
    starts = [position for position, node in enumerate(below) if node[0] == level + 1]
    children = [_branch(below[start:end]) for start, end in pairwise([*starts, len(below)])]
    note = format_html(' <span class="cell-note">{}</span>', note) if note else ""
    own = format_html('<span class="{}">{}{}</span>', "subtree-fork" if children else "finding", label, note)
    if len(children) > 1:
        return format_html("{}<ul>{}</ul>", own, format_html_join("", "<li>{}</li>", zip(children)))
    return format_html('{} <span class="subtree-step">›</span> {}', own, *children) if children else own


def tree_inches(nodes: Nodes) -> float:
    return LINE_INCHES * len(_drawn(nodes)) + 0.2


def draw_tree(nodes: Nodes, figure: Any) -> None:
    """On a Matplotlib figure: a line for each node, indented under its parent. Leaves are bold."""
    nodes = _drawn(nodes)
    levels = [node[0] for node in nodes]
    axes = figure.add_subplot(xlim=(0, max(24, 3 * max(levels))), ylim=(len(nodes) - 0.4, -0.6))
    axes.set_axis_off()
    latest: dict[int, int] = {}  # The line of the last node at each level.
    for line, ((level, label, note), next_level) in enumerate(zip(nodes, [*levels[1:], 0], strict=True)):
        latest[level] = line
        if level:
            corner = [level - 0.7, level - 0.7, level - 0.1], [latest[level - 1] + 0.45, line, line]
            axes.plot(*corner, color=GREY, linewidth=0.8)
        text = textwrap.shorten(f"{label} {note}", LONGEST_LABEL, placeholder=" …")
        weight = "normal" if next_level > level else "bold"
        axes.text(level, line, text, va="center", color=INK, weight=weight, clip_on=True)
