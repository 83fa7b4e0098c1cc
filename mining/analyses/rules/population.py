"""Measures rules among a cohort's patients, and confirms them on those kept from the search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from core.errors import UserError
from mining.algorithms.confirmation import Claim, Comparison, confirm
from mining.algorithms.frequent.matching import Matcher
from mining.analyses.blocks import Measure, Pattern, PatternList, Result
from mining.analyses.rules.conditions import Vocabulary
from mining.analyses.rules.marks import fingerprint_of
from mining.analyses.rules.rule import Rule
from mining.analyses.study import Study

# A rule's four counts of patients, and the two parts in which each is counted.
BOTH, LEFT, RIGHT, EVERYBODY = range(4)
SEARCHED, HELD_OUT = range(2)


@dataclass
class Population:
    """The patients of a study, ready to have any rule measured on them."""

    patients: pd.DataFrame  # With `patient` and `hospital`, and perhaps `age`, `sex` and `weight`.
    matcher: Matcher
    vocabulary: Vocabulary
    definition: dict[str, str]  # The kind of analysis, and the settings that give its rules their meaning.
    rows_asked: Callable[[str], np.ndarray] | None = None  # Where a right side is known, true or false.
    groups: Sequence[str] = ()  # Star patterns are compared between these conditions, the baseline first.
    left_out: dict[str, int] = field(default_factory=dict)  # Patients, by reason.

    def __post_init__(self) -> None:
        if self.patients.empty:
            raise UserError("No patient of this cohort has records that this analysis can use.")
        self.is_sequential = self.definition["kind"] == "sequences"
        self.counts_facts = self.definition.get("count") == "facts"
        self._weights = np.asarray(self.patients.get("weight", np.ones(len(self.patients))), float)
        self.is_weighted = bool((self._weights != 1).any())
        # Star patterns describe their groups as they are, and a patient's results come at many ages.
        self.is_star = self.definition["kind"] == "star"
        self._strata = np.zeros(len(self.patients), int)
        self.around, self.level = cache(self._around), cache(self._level)
        self._group_holders = cache(
            lambda *groups: np.concatenate([self.matcher.holders([g]) for g in groups])
        )
        self._asked = cache(lambda right: np.flatnonzero(self.around(right)[0]))

    def _around(self, right: str) -> tuple[np.ndarray, np.ndarray]:
        """Who could have had a right side, as a mask, and who had it."""
        assert self.rows_asked is not None
        is_asked = np.zeros(len(self.patients), np.bool_)
        is_asked[self.matcher.owners[self.rows_asked(right)]] = True
        # In a sequence, it has to come after some visit.
        holders = self.matcher.holders((), [right]) if self.is_sequential else self.matcher.holders([right])
        return is_asked, holders[is_asked[holders]]

    def members(self, rule: Rule) -> tuple[np.ndarray, ...]:
        """The patients behind each of the four counts."""
        holders = self.matcher.holders
        if not rule.right:
            return (*[holders(*rule.steps)] * 3, np.arange(len(self.patients)))
        if self.groups:
            # The baseline is set against all the other groups, and each of them against the baseline.
            compared = [rule.right, *(self.groups[1:] if rule.right == self.groups[0] else self.groups[:1])]
            within = [holders([*rule.left, group]) for group in compared]
            everybody = self._group_holders(rule.right), self._group_holders(*compared)
            return within[0], np.concatenate(within), *everybody
        is_asked, right = self.around(rule.right)
        left = holders(*rule.steps)
        both = holders(*rule.steps, [rule.right]) if self.is_sequential else holders([*rule.left, rule.right])
        return both[is_asked[both]], left[is_asked[left]], right, self._asked(rule.right)

    def tally(
        self, rules: Sequence[Rule], held_out: np.ndarray, progress: Callable[[float], None]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Patients by count, part, rule and stratum; and their weights by count and rule."""
        strata = self._strata.max() + 1
        cells = (held_out * strata + self._strata).astype(np.int16)
        counts, weights = np.zeros((4, len(rules), 2 * strata)), np.zeros((4, len(rules)))
        first_with: dict[str, int] = {}
        for number, rule in enumerate(rules):
            progress(number / len(rules))
            first = first_with.setdefault(rule.right, number)
            for which, members in enumerate(self.members(rule)):
                # The largest two are the same for all rules with one right side.
                if first < number and (which == EVERYBODY or (which == RIGHT and rule.right)):
                    counts[which, number] = counts[which, first]
                    weights[which, number] = weights[which, first]
                    continue
                counts[which, number] = np.bincount(cells[members], minlength=2 * strata)
                weights[which, number] = self._weights[members].sum() if self.is_weighted else len(members)
        return counts.reshape(4, len(rules), 2, strata).swapaxes(1, 2), weights

    def is_adjusted(self, rule: Rule) -> bool:
        """Whether it has to hold within each sex and decade of age. A rule about those alone cannot."""
        return not self.is_star and not any(
            all(self.vocabulary[key].is_age_or_sex for key in side if key)
            for side in (rule.left, [rule.right])
        )

    def support(self, keys: Sequence[str]) -> int:
        """Of a star pattern, in facts or in patients."""
        return len(self.matcher.rows(keys) if self.counts_facts else self.matcher.holders(keys))

    def _level(self, rule: Rule) -> int:
        return max(self.vocabulary[key].level for key in rule.keys)

    def codes(self, rule: Rule) -> Pattern:
        vocabulary = self.vocabulary
        return {
            "rule": rule.notation,
            # Results read best before their circumstances, whose variable ends in "=".
            "steps": [
                sorted(step, key=lambda key: "=" in "".join(vocabulary[key].variables)) for step in rule.steps
            ],
            "right": rule.right,
            "items": sorted({key for each in rule.keys for key in (each, *vocabulary[each].groups)}),
            "level": self.level(rule),
        }


def measure(
    study: Study, population: Population, rules: Sequence[Rule], held_out: np.ndarray
) -> list[Pattern]:
    """A pattern for each rule, in order. The rules must have been found without the held-out patients."""
    counts, weights = population.tally(rules, held_out, study.progress("Measuring the rules", 0.8, 1))
    real, (both, left, right, everybody) = counts.sum((1, 3)), weights
    everyone = np.arange(len(population.patients))
    comparisons: dict[str, Comparison] = {}

    def claim(rule: Rule) -> Claim:
        hits, lefts, had, asked = population.members(rule)
        if rule.right not in comparisons:
            patients = population.patients[[]] if population.is_star else population.patients
            comparisons[rule.right] = Comparison(
                patients, np.isin(everyone, had), held_out, np.isin(everyone, asked)
            )
        rows = np.union1d(hits, np.setdiff1d(lefts, had))
        variable = (
            ""
            if population.is_adjusted(rule)
            else population.vocabulary[rule.left[0]].variables[0].strip("=")
        )
        return Claim(comparisons[rule.right], (rule,), (variable,), lambda _: rows)

    evidence = confirm(list(map(claim, rules)))
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = {
            "support": both / everybody,
            "confidence": both / left,
            "usual": right / everybody,
            "lift": both * everybody / (left * right),
            "q": np.array([each.q for each in evidence]),
        }
    patterns = []
    for number, rule in enumerate(rules):
        figures: dict[str, Any] = {
            name: float(f"{values[number]:.12g}") if np.isfinite(values[number]) else None
            for name, values in shares.items()
            if rule.right or name == "support"
        }
        figures |= {"patients": int(real[BOTH, number]), "among": int(real[EVERYBODY, number])}
        figures["fingerprint"] = fingerprint_of(study.scope, population.definition, rule)
        if rule.right:
            figures["left_patients"] = int(real[LEFT, number])
        if rule.right and held_out.any():
            figures["verdict"] = evidence[number].verdict
        if population.counts_facts:
            figures["facts"] = population.support(rule.keys)
        if population.groups:
            figures["groups"] = [_group(population, rule.left, group) for group in population.groups]
        patterns.append(population.codes(rule) | figures)
    return patterns


def _group(population: Population, keys: list[str], group: str) -> dict[str, Any]:
    patients = len(population.matcher.holders([*keys, group]))
    count, size = population.support([*keys, group]), population.support([group])
    share = Measure(round(count / size, 6), patients)
    return {"label": population.vocabulary[group].label, "count": Measure(count, patients), "share": share}


def result_of(
    population: Population, patterns: list[Pattern], parents: dict[str, list[str]], title: str, **facts: Any
) -> Result:
    vocabulary, keys = population.vocabulary, {key for pattern in patterns for key in pattern["items"]}

    def broader(key: str) -> set[str]:
        above = ({parent} | broader(parent) for parent in parents.get(key, []))
        return set(vocabulary[key].groups).union(*above)

    labels = {key: vocabulary[key].label for key in keys}
    listed = PatternList(patterns, labels, {key: sorted(broader(key)) for key in keys})
    groups = [_group(population, [], group) for group in population.groups]
    summary = {"left_out": population.left_out, "definition": population.definition, "groups": groups}
    return Result(len(population.patients), [listed], title, summary | facts)
