"""Draws a flow diagram: a box for each step, and beside the arrow to it those who left."""

import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.patches import Rectangle

from core.charts.colours import GREY, INK

_LINE_INCHES = 0.15
_MIDDLE, _SIDE = 0.27, 0.56  # Shares of the width: the arrows, and the left edge of those who left.


class Flow:
    """Heights are in lines of text, from the top."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        self.steps = [
            (
                [*textwrap.wrap(step, 56), f"n = {patients}"],
                ["Left out:"] * bool(left_out)
                + [line for reason in left_out.split("; ") for line in textwrap.wrap(reason, 46)],
            )
            for step, patients, left_out in rows
        ]
        self.lines = sum(len(step) + 1 + self._gap(left_out) for step, left_out in self.steps) - 2
        self.inches = _LINE_INCHES * self.lines + 0.2

    @staticmethod
    def _gap(left_out: list[str]) -> int:
        return len(left_out) + 2

    def draw(self, figure: Any) -> None:
        axes = figure.add_subplot(xlim=(-0.01, 1.01), ylim=(self.lines + 0.1, -0.1))
        axes.set_axis_off()
        arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.7, "shrinkA": 0, "shrinkB": 0}

        def box(lines: list[str], left: float, width: float, top: float, colour: str) -> None:
            height = len(lines) + 1
            axes.add_patch(Rectangle((left, top), width, height, fill=False, color=colour, linewidth=0.7))
            axes.text(left + width / 2, top + height / 2, "\n".join(lines), ha="center", va="center")

        top = 0.0
        for number, (step, left_out) in enumerate(self.steps):
            if number:
                gap = self._gap(left_out)
                axes.annotate("", (_MIDDLE, top + gap), (_MIDDLE, top), arrowprops=arrow)
                if left_out:
                    axes.annotate("", (_SIDE, top + gap / 2), (_MIDDLE, top + gap / 2), arrowprops=arrow)
                    box(left_out, _SIDE, 1 - _SIDE, top + 0.5, GREY)
                top += gap
            box(step, 0, 2 * _MIDDLE, top, INK)
            top += len(step) + 1
