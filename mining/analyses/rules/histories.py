"""Compares patients' histories over equal stretches of time, so that a sequence can be confirmed fairly.

Whoever is followed longer has more findings, and more chance of a recorded event. So a patient with the event
is read up to its day, and every other patient up to a day drawn from those, if they were followed that long.
"""

from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from mining.algorithms.confirmation import Claim, Comparison
from mining.analyses.rules.matches import Matches
from mining.analyses.rules.rule import Rule


class Histories(Matches):
    """A part of a claim is a condition's key. After the first step, it is the step's number and the key."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._cut_short = cache(self._cut)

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

    def _match(self, right: str, parts: tuple[Any, ...]) -> np.ndarray:
        numbered = ((0, part) if isinstance(part, str) else part for part in parts)
        steps = [[key for _, key in step] for _, step in groupby(numbered, key=lambda part: part[0])]
        return self.matcher.holders_before(self._cut_short(right)[1], *steps)
