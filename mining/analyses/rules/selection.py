"""Selects a readable list from all the rules that a miner found: strongest first, the redundant folded."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from core.statistics.proportions import stratified_z
from mining.algorithms.thresholds import Support
from mining.analyses.blocks import Pattern, Result
from mining.analyses.rules.population import Population, measure, result_of
from mining.analyses.rules.readings import Items
from mining.analyses.rules.rule import Rule
from mining.analyses.study import Study

MOST_EXAMINED = 60_000
# At each level of the hierarchy: rules that add something, and rules that do not.
MOST_KEPT = {False: 1000, True: 300}
# To add something, a rule must beat each simpler one by this many standard deviations (p = 0.01).
LEAST_GAIN = 2.33


class Candidate(NamedTuple):
    """Counts are of the searched patients."""

    strength: float
    both: int
    left: int


class Split(NamedTuple):
    """Which patients are searched, and the least support among them."""

    searched: np.ndarray
    support: Support

    @classmethod
    def of(cls, study: Study, population: Population, *, are_rules: bool = True) -> "Split":
        """A plain pattern is set against nothing, and so has nothing to confirm."""
        searched, support = np.ones(len(population.patients), np.bool_), study.settings["min_support"]
        if (
            are_rules
            and not study.settings["search_all"]
            and not (held_out := study.held_out(population.patients)).all()
        ):
            searched = ~held_out
        if not support.is_share:
            support = Support(
                Fraction(max(1, math.floor(support.amount * int(searched.sum()) / len(searched))))
            )
        return cls(searched, support)


def strength(
    both: np.ndarray, left: np.ndarray, right: np.ndarray | int, everybody: np.ndarray | int
) -> np.ndarray:
    """By how many standard deviations the left side's patients have more than their share of the right."""
    return stratified_z(*(np.asarray(count)[..., None] for count in (both, left, right, everybody)))


def strongest(study: Study, strengths: np.ndarray, most: int) -> np.ndarray:
    """A mask. Those tied at the cut go too, so that the order in which threads found them plays no part."""
    if len(strengths) <= most:
        return np.ones(len(strengths), np.bool_)
    _say_cut_short(study)
    return strengths > np.partition(strengths, -most - 1)[-most - 1]


def report(
    study: Study,
    population: Population,
    items: Items,
    split: Split,
    candidates: dict[Rule, Candidate],
    title: str,
    passes: Callable[[Pattern], bool],
    yardsticks: dict[Rule, Candidate] | None = None,
) -> Result:
    """`passes` holds a rule's figures among all the patients to the thresholds.

    `yardsticks` are never listed, but can show a candidate to be redundant.
    """
    known = candidates | (yardsticks or {})
    rules = sorted(candidates, key=lambda rule: (-candidates[rule].strength, len(rule.left), rule))
    levels = {rule: population.level(rule) for rule in known}
    folded = _redundant(study, population, items, known, levels) & candidates.keys()
    kept, taken = [], Counter[tuple[int, bool]]()
    for rule in rules:
        taken[levels[rule], rule in folded] += 1
        if taken[levels[rule], rule in folded] <= MOST_KEPT[rule in folded]:
            kept.append(rule)
        elif rule not in folded:
            _say_cut_short(study)
    measured = measure(study, population, kept, ~split.searched)
    patterns = [
        pattern | {"folded": rule in folded}
        for rule, pattern in zip(kept, measured, strict=True)
        if passes(pattern)
    ]
    patterns.sort(key=lambda pattern: (not pattern.get("verdict", True), pattern["folded"]))
    counts = {"found": len(rules), "redundant": len(folded), "held_out": int((~split.searched).sum())}
    return result_of(population, patterns, items.parents, title, **counts)


def meets_thresholds(study: Study, pattern: Pattern) -> bool:
    settings = study.settings
    return pattern["patients"] >= settings["min_support"].count(pattern["among"]) and all(
        # Both sides are rounded alike, so that a figure exactly at its threshold passes.
        (pattern[name] or 0) >= float(f"{float(settings[f'min_{name}']):.12g}")
        for name in ("confidence", "lift")
        if name in pattern
    )


def _say_cut_short(study: Study) -> None:
    note = "Cut short: only the strongest of very many are kept. Raise a threshold to see all that pass it."
    if note not in study.notes:
        study.notes.append(note)


def _redundant(
    study: Study,
    population: Population,
    items: Items,
    candidates: dict[Rule, Candidate],
    levels: dict[Rule, int],
) -> set[Rule]:
    """Rules that tell no more than a simpler one, and patterns that a longer one with as many patients holds.

    Nothing is hidden for the sake of a rule higher up the hierarchy, which is on another list.
    """
    pairs, has_gap = [], "max_gap" in population.definition
    for rule in candidates:
        study.run.check()
        pairs += [(rule, simpler) for simpler in _simpler(rule, items, has_gap) if simpler in candidates]
    counts = np.array([(*candidates[rule][1:], *candidates[simpler][1:]) for rule, simpler in pairs]).reshape(
        -1, 4
    )
    folded = set()
    for (rule, simpler), gain in zip(pairs, strength(*counts.T).tolist(), strict=True):
        if rule.right and gain < LEAST_GAIN and levels[simpler] <= levels[rule]:
            folded.add(rule)
        elif (
            not rule.right
            and candidates[rule].both == candidates[simpler].both
            and levels[rule] <= levels[simpler]
        ):
            folded.add(simpler)
    return folded


def _simpler(rule: Rule, items: Items, has_gap: bool) -> Iterator[Rule]:
    """With one condition dropped, or replaced by its group or by a weaker bound."""
    for number, step in enumerate(rule.steps):
        before, after = rule.steps[:number], rule.steps[number + 1 :]
        for key in step:
            others = tuple(other for other in step if other != key)
            for parent in items.parents[key]:
                yield Rule((*before, tuple(sorted({*others, parent})), *after), rule.right)
            if others:
                yield Rule((*before, others, *after), rule.right)
            elif not (has_gap and before):  # With a gap, a step in the middle can be a stepping stone.
                yield Rule((*before, *after), rule.right)
