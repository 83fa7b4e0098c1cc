"""Confirms any kind's patterns, chooses their short list, and gives the figures that are stored with each."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

from mining.algorithms.confirmation import Claim, Evidence, confirm
from mining.algorithms.short_list import Line, short_list
from mining.analyses.blocks import Entry, Pattern
from mining.analyses.study import Study


def judge(
    study: Study, claims: Sequence[Claim], lists: Sequence[Hashable] | None = None
) -> list[tuple[int, Pattern]]:
    """Each claim's place in `claims`, and its figures: the short list in its order, then the strongest.

    `lists` names the short list that each claim competes for, or None to keep it off them all.
    """
    evidence = confirm(claims, study.progress("Checking the patterns on other patients", 0.8, 0.95))
    study.progress("Choosing the short list", 0.95, 1)
    rivals: dict[Hashable, list[int]] = {}
    for number, name in enumerate([0] * len(claims) if lists is None else lists):
        rivals.setdefault(name, []).append(number)
    rivals.pop(None, None)
    lines = {
        line.claim: line
        for eligible in rivals.values()
        for line in short_list(claims, evidence, eligible, study.run.check)
    }
    rest = sorted(
        (number for number in range(len(claims)) if number not in lines),
        key=lambda number: (not evidence[number].verdict, -round(evidence[number].strength, 9)),
    )
    return [
        (number, _figures(evidence[number]) | _notes(lines.get(number), claims, evidence))
        for number in [*lines, *rest]
    ]


def stored_number(value: Any) -> Any:
    """JSON has no NaN."""
    if not isinstance(value, float):
        return value
    return float(f"{value:.12g}") if math.isfinite(value) else None


def _figures(evidence: Evidence) -> Pattern:
    return {name: stored_number(value) for name, value in evidence._asdict().items()}


def _notes(line: Line | None, claims: Sequence[Claim], evidence: Sequence[Evidence]) -> Pattern:
    if line is None:
        return {"folded": True, "is_chosen": False, "synergy": None, "adds_to_score": None, "ladder": []}
    ladder = []
    for step in line.steps if len(line.steps) > 1 else []:
        patients, events, rate, *_ = evidence[step]
        figures = {"item": claims[step].parts[0], "patients": patients, "events": events}
        ladder.append(Entry(figures | {"rate": stored_number(rate)}, events or patients))
    notes = {"synergy": line.synergy, "adds_to_score": line.adds_to_score, "ladder": ladder}
    # A reader's mark can unfold a pattern, but only a chosen line was set beside the score.
    return {"folded": False, "is_chosen": True, **notes}
