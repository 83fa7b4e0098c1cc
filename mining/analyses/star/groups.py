"""Says which patients have a star pattern, and sets its groups side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from core.errors import UserError
from mining.algorithms.confirmation import Claim, Comparison
from mining.analyses.blocks import Measure, Pattern
from mining.analyses.rules.conditions import NO_ATTACK
from mining.analyses.rules.matches import Matches
from mining.analyses.rules.rule import Rule
from patients.models import Variable

FEWEST_RIVALS = 20
TESTED = "tested for "  # Before a result's key, it matches every result of that test.
AND = "\n"
STEMI, MARKERS = "attack_type=stemi", "cardiac_markers"
ST_SEGMENT = {"resting_ecg", "st_deviation", "st_leads"}


@dataclass(eq=False)
class Groups(Matches):
    """Groups are not tested alike, so a result's share is of those in each group who had its test."""

    groups: Sequence[str] = ()  # The conditions that are compared, the baseline first.

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count = cache(self._count_in)

    @property
    def counts_facts(self) -> bool:
        return self.definition["count"] == "facts"

    def support(self, keys: Sequence[str]) -> int:
        """In facts or in patients."""
        return self._count(tuple(keys), False)

    def _count_in(self, keys: tuple[str, ...], is_searched_only: bool) -> int:
        owners = (
            self.matcher.owners[self.matcher.rows(keys)] if self.counts_facts else self.matcher.holders(keys)
        )
        return (
            int((~self.held_out[owners]).sum())
            if is_searched_only and not self.held_out.all()
            else len(owners)
        )

    def _test_of(self, keys: Sequence[str]) -> tuple[str, ...]:
        """The key that matches those who had the test of a pattern's result."""
        results = [each for each in map(self.vocabulary.__getitem__, keys) if "=" not in each.variables[0]]
        return tuple(TESTED + each.subject for each in results[:1])

    def _share(self, keys: Sequence[str], group: str, is_searched_only: bool = False) -> float:
        tested = self._count((*self._test_of(keys), group), is_searched_only)
        return self._count((*keys, group), is_searched_only) / max(tested, 1)

    def rival(self, rule: Rule, is_searched_only: bool = True) -> str:
        """The other group in which it is commonest. A handful is no rival where there are more."""

        def nearness(group: str) -> tuple[bool, float, int]:
            tested = self.support([*self._test_of(rule.left), group])
            return tested >= FEWEST_RIVALS, self._share(rule.left, group, is_searched_only), tested

        return max((group for group in self.groups if group != rule.right), key=nearness)

    def is_typical(self, rule: Rule, is_searched_only: bool) -> bool:
        own, rival = rule.right, self.rival(rule, is_searched_only)
        if not self.support([*self._test_of(rule.left), rival]):
            return False
        return self._share(rule.left, own, is_searched_only) > self._share(rule.left, rival, is_searched_only)

    def _paired(self, rule: Rule) -> Rule:
        """With its group, its rival and its test on the right, which together name a comparison."""
        if not rule.right or AND in rule.right:
            return rule
        return rule._replace(right=AND.join([rule.right, self.rival(rule), *self._test_of(rule.left)]))

    def _comparison(self, right: str) -> Comparison:
        group, rival, *test = right.split(AND)
        own, other = (self.mask(self.matcher.holders([*test, each])) for each in (group, rival))
        return Comparison(self.patients, own, self.held_out, own | other, self.vocabulary[group].subject)

    def holders(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        if not rule.right:
            return super().holders(rule)
        right = self._paired(rule).right
        group, rival, *test = right.split(AND)
        own, other = (self.mask(self.matcher.holders([*rule.left, *test, each])) for each in (group, rival))
        # A patient with results in both groups counts in the pattern's own.
        return np.flatnonzero(own | (other & ~self.comparison(right).event)), np.flatnonzero(own)

    def measure(self, rules: Sequence[Rule], progress: Callable[[float], object]) -> list[Pattern]:
        measured = super().measure(list(map(self._paired, rules)), progress)
        for rule, figures in zip(rules, measured, strict=True):
            self.study.run.check()
            if self.counts_facts:
                figures["facts"] = self.support(rule.keys)
            if self.groups:
                figures["groups"] = [self._group(rule.left, group) for group in self.groups]
            if rule.right:
                figures["rival"] = self.vocabulary[self.rival(rule)].label
        return measured

    def claim(self, rule: Rule) -> Claim:
        """Measurements of one group of the catalogue count as one variable, so that they get one line."""
        claim, catalogue = super().claim(self._paired(rule)), self.study.catalogue
        kin = {
            key: each.parent_id
            for key in claim.variables
            if (each := catalogue.get(key)) and each.kind == Variable.Kind.NUMBER
        }
        return claim._replace(variables=tuple(kin.get(key) or key for key in claim.variables))

    def _group(self, keys: list[str], group: str) -> dict[str, Any]:
        patients = len(self.matcher.holders([*keys, group]))
        is_tested = self.support([*self._test_of(keys), group])
        return {
            "label": self.vocabulary[group].label,
            "count": Measure(self.support([*keys, group]), patients),
            "share": Measure(round(self._share(keys, group), 6) if is_tested else None, patients),
        }

    def passes(self, rule: Rule, figures: Pattern) -> bool:
        """Among all the patients too, it has to be frequent in its group, and commonest there."""
        if not rule.right:
            return True
        least = self.study.settings["min_support"].count(self.support([rule.right]))
        return self.support(rule.keys) >= least and self.is_typical(rule, is_searched_only=False)

    def is_trite(self, rule: Rule) -> bool:
        """It defines its group, or has two circumstances and so only cuts another line finer."""
        variables = {variable for key in rule.left for variable in self.vocabulary[key].variables}
        is_marker = self.rival(rule) == NO_ATTACK and any(
            f"{MARKERS}:any" in self.vocabulary[key].groups for key in rule.left
        )
        is_definition = is_marker or (rule.right == STEMI and not variables.isdisjoint(ST_SEGMENT))
        return is_definition or len(rule.left) > 2 or super().is_trite(rule)

    def check(self, rule: Rule) -> None:
        super().check(rule)
        if rule.right and rule.right not in self.groups:
            raise UserError(f'"{rule.notation[:80]}" is about a group that these patients do not have.')

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"groups": [self._group([], group) for group in self.groups]}
