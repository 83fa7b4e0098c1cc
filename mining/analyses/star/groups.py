"""Says which patients have a star pattern, and sets its groups side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.errors import UserError
from mining.algorithms.confirmation import Comparison
from mining.analyses.blocks import Measure, Pattern
from mining.analyses.rules.matches import Matches
from mining.analyses.rules.rule import Rule


@dataclass(eq=False)
class Groups(Matches):
    groups: Sequence[str] = ()  # The conditions that are compared, the baseline first.

    @property
    def counts_facts(self) -> bool:
        return self.definition["count"] == "facts"

    def support(self, keys: Sequence[str]) -> int:
        """In facts or in patients."""
        return len(self.matcher.rows(keys) if self.counts_facts else self.matcher.holders(keys))

    def _rivals(self, group: str) -> Sequence[str]:
        """The baseline is set against all the other groups, and each of them against the baseline."""
        return self.groups[1:] if group == self.groups[0] else self.groups[:1]

    def _in_any(self, keys: Sequence[str], groups: Sequence[str]) -> np.ndarray:
        return self.mask(np.concatenate([self.matcher.holders([*keys, group]) for group in groups]))

    def _comparison(self, right: str) -> Comparison:
        among, variable = self._in_any([], [right, *self._rivals(right)]), self.vocabulary[right].subject
        return Comparison(self.patients[[]], self._in_any([], [right]), self.held_out, among, variable)

    def holders(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        if not rule.right:
            return super().holders(rule)
        own, in_rivals = (
            self._in_any(rule.left, [rule.right]),
            self._in_any(rule.left, self._rivals(rule.right)),
        )
        # A patient with results in both groups counts in the pattern's own.
        return np.flatnonzero(own | (in_rivals & ~self.comparison(rule.right).event)), np.flatnonzero(own)

    def measure(self, rules: Sequence[Rule], progress: Callable[[float], object]) -> list[Pattern]:
        measured = super().measure(rules, progress)
        for rule, figures in zip(rules, measured, strict=True):
            self.study.run.check()
            if self.counts_facts:
                figures["facts"] = self.support(rule.keys)
            if self.groups:
                figures["groups"] = [self._group(rule.left, group) for group in self.groups]
        return measured

    def _group(self, keys: list[str], group: str) -> dict[str, Any]:
        patients = len(self.matcher.holders([*keys, group]))
        count, size = self.support([*keys, group]), self.support([group])
        share = Measure(round(count / size, 6), patients)
        return {"label": self.vocabulary[group].label, "count": Measure(count, patients), "share": share}

    def passes(self, rule: Rule, figures: Pattern) -> bool:
        """It has to be frequent in its group, and not in its rivals."""
        least, support = self.study.settings["min_support"].count, self.support
        frequent = {group for group in self.groups if support([*rule.left, group]) >= least(support([group]))}
        is_typical = rule.right in frequent and (len(frequent) == 1 or self.groups[0] not in frequent)
        return is_typical or not rule.right

    def check(self, rule: Rule) -> None:
        super().check(rule)
        if rule.right and not self.groups:
            raise UserError(f'"{rule.notation[:80]}" is not of the kind that the file says it holds.')

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"groups": [self._group([], group) for group in self.groups]}
