"""Says which of a study's patients match any rule, and how often it holds among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from core.errors import UserError
from core.statistics.proportions import lift, proportion
from mining.algorithms.confirmation import Claim, Comparison
from mining.algorithms.frequent.matching import Matcher
from mining.analyses.blocks import Pattern
from mining.analyses.evidence import stored_number
from mining.analyses.rules.conditions import Vocabulary
from mining.analyses.rules.rule import Rule
from mining.analyses.study import Study
from patients.warehouse.findings import says_a_thing_twice, topic_of


@dataclass(eq=False)
class Matches:
    study: Study
    patients: pd.DataFrame  # With `patient`, `hospital`, and any of the columns that a `Comparison` takes.
    matcher: Matcher
    vocabulary: Vocabulary
    definition: dict[str, str]  # The kind of analysis, and the settings that give its rules their meaning.
    rows_asked: Callable[[str], np.ndarray] | None = None  # Where a right side is known, true or false.
    left_out: dict[str, int] = field(default_factory=dict)  # Patients, by reason.

    def __post_init__(self) -> None:
        if self.patients.empty:
            raise UserError("No patient of this cohort has records that this analysis can use.")
        self.is_sequential = self.definition["kind"] == "sequences"
        # Nobody, until a search holds some out. It has to do so before any rule is measured.
        self.held_out = np.zeros(len(self.patients), np.bool_)
        self.comparison, self._match_for = cache(self._comparison), cache(partial(partial, self._match))

    def mask(self, members: np.ndarray) -> np.ndarray:
        holds = np.zeros(len(self.patients), np.bool_)
        holds[members] = True
        return holds

    def _comparison(self, right: str) -> Comparison:
        """Who had a right side, among those who could have had it."""
        assert self.rows_asked is not None
        is_asked = self.mask(self.matcher.owners[self.rows_asked(right)])
        # In a sequence, it has to come after some visit.
        had = self.matcher.holders((), [right]) if self.is_sequential else self.matcher.holders([right])
        variable = topic_of(self.vocabulary[right].subject)
        return Comparison(self.patients, self.mask(had) & is_asked, self.held_out, is_asked, variable)

    def holders(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """The patients with its left side, and those with both sides."""
        left = self.matcher.holders(*rule.steps)
        if not rule.right:
            return left, left
        comparison = self.comparison(rule.right)
        left = left[comparison.among[left]]
        if not self.is_sequential:
            return left, left[comparison.event[left]]
        both = self.matcher.holders(*rule.steps, [rule.right])
        return left, both[comparison.among[both]]

    def claim(self, rule: Rule) -> Claim:
        variables = tuple(self.vocabulary[key].subject for key in rule.left)
        return Claim(self.comparison(rule.right), tuple(rule.left), variables, self._match_for(rule.right))

    def _match(self, right: str, parts: tuple[Any, ...]) -> np.ndarray:
        return self.holders(Rule((parts,), right))[0]

    def measure(self, rules: Sequence[Rule], progress: Callable[[float], object]) -> list[Pattern]:
        """Each rule's figures. Counts are of real patients, and shares allow for censoring."""
        counted, weights = [], np.zeros((4, len(rules)))
        for number, rule in enumerate(rules):
            progress(number / len(rules))
            left, both = self.holders(rule)
            counts = {"patients": len(both), "among": len(self.patients)}
            weights[:, number] = len(both), len(both), len(both), len(self.patients)
            if rule.right:
                comparison = self.comparison(rule.right)
                patients, (others, events) = comparison.totals
                counts |= {"left_patients": len(left), "among": int(patients.sum())}
                sums = comparison.weight[both].sum(), comparison.weight[left].sum(), events, others + events
                weights[:, number] = np.divide(sums, comparison.inflation)
            counted.append(counts)
        a, n1, m, n = weights
        with np.errstate(divide="ignore", invalid="ignore"):
            shares: dict[str, Any] = {"support": a / n, "usual": m / n}
        for name, estimate in {"confidence": proportion(a, n1), "lift": lift(a, n1, m, n)}.items():
            shares |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
        stored = {name: list(map(stored_number, values.tolist())) for name, values in shares.items()}
        return [
            counted[number] | {name: stored[name][number] for name in (stored if rule.right else ["support"])}
            for number, rule in enumerate(rules)
        ]

    def passes(self, rule: Rule, figures: Pattern) -> bool:
        """Whether it meets the thresholds among all the patients, and not just the searched ones."""
        settings = self.study.settings
        return figures["patients"] >= settings["min_support"].count(figures["among"]) and all(
            # Both sides are rounded alike, so that a figure exactly at its threshold passes.
            (figures[name] or 0) >= stored_number(float(settings[f"min_{name}"]))
            for name in ("confidence", "lift")
            if name in figures
        )

    def is_trite(self, rule: Rule) -> bool:
        """Whether it stays off the short list, however well it holds."""
        return says_a_thing_twice(self.vocabulary[key].subject for key in rule.keys)

    def check(self, rule: Rule) -> None:
        """Refuses a rule from a file that this kind of search could not have found."""
        if len(rule.steps) > 1 and not self.is_sequential:
            raise UserError(f'"{rule.notation[:80]}" is not of the kind that the file says it holds.')

    def summary(self) -> dict[str, Any]:
        return {"left_out": self.left_out, "definition": self.definition, "groups": []}
