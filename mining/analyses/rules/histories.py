"""Compares patients' histories over equal stretches of time, so that a sequence can be confirmed fairly.

Whoever is followed longer has more findings, and more chance of a recorded event. So a patient with the event
is read up to its day, and every other patient up to a day drawn from those, if they were followed that long.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from mining.algorithms.confirmation import Claim, Comparison
from mining.analyses.blocks import Pattern
from mining.analyses.evidence import stored_number
from mining.analyses.rules.conditions import HEART_ATTACK
from mining.analyses.rules.matches import Matches
from mining.analyses.rules.rule import Rule


class Histories(Matches):
    """A part of a claim is a condition's key. After the first step, it is the step's number and the key."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._cut_short = cache(self._cut)

    def measure(self, rules: Sequence[Rule], progress: Callable[[float], object]) -> list[Pattern]:
        """A late "if" leaves little time for the "then", so a rule's usual rate starts on the same days."""

        @cache
        def usual_after(right: str) -> Callable[..., float]:
            comparison = self.comparison(right)
            return self.matcher.usual_share(right, comparison.among, comparison.numbers("followed"))

        measured = super().measure(rules, progress)
        for rule, figures in zip(rules, measured, strict=True):
            if rule.right:
                self.study.run.check()
                usual = figures["usual"] = stored_number(usual_after(rule.right)(*rule.steps))
                for end in ("", "_low", "_high"):
                    figures[f"lift{end}"] = (
                        stored_number(figures[f"confidence{end}"] / usual) if usual else None
                    )
        return measured

    def _cut(self, right: str) -> tuple[Comparison, np.ndarray]:
        """The comparison, and the day up to which it reads each patient."""
        whole, matcher = self.comparison(right), self.matcher
        ends = matcher.ends((), [right])
        owners, firsts = np.unique(matcher.owners[ends], return_index=True)
        event_days = matcher.times(ends[firsts])
        days = np.random.default_rng(0).choice(event_days if len(owners) else [0], len(self.patients))
        days[owners] = event_days
        among = whole.among & (whole.event | (whole.numbers("followed") >= days))
        patients = self.patients.assign(followed=days)
        return Comparison(patients, whole.event, self.held_out, among, whole.variable), days

    def claim(self, rule: Rule) -> Claim:
        parts = tuple(
            (number, key) if number else key for number, step in enumerate(rule.steps) for key in step
        )
        return super().claim(rule)._replace(comparison=self._cut_short(rule.right)[0], parts=parts)

    def is_trite(self, rule: Rule) -> bool:
        """That a finding lasts or comes back is no news, but that a heart attack does is."""
        subject = self.vocabulary[rule.right].subject
        recurs = rule.right != HEART_ATTACK and any(
            self.vocabulary[key].subject == subject for key in rule.left
        )
        return recurs or super().is_trite(rule)

    def summary(self) -> dict[str, Any]:
        # Earlier results have one usual rate for all rules.
        return super().summary() | {"is_usual_timed": True}

    def _match(self, right: str, parts: tuple[Any, ...]) -> np.ndarray:
        numbered = ((0, part) if isinstance(part, str) else part for part in parts)
        steps = [[key for _, key in step] for _, step in groupby(numbered, key=lambda part: part[0])]
        return self.matcher.holders_before(self._cut_short(right)[1], *steps)
