"""Selects a readable list from all the rules that a miner found: strongest first, the redundant folded."""

from collections import Counter
from collections.abc import Iterator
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


def split(study: Study, population: Population, *, are_rules: bool) -> tuple[np.ndarray, Support]:
    """Who is searched, and the least support among them. A plain pattern has nothing to confirm."""
    searched, support = np.ones(len(population.patients), np.bool_), study.settings["min_support"]
    if are_rules and not study.settings["search_all"]:
        searched = ~study.held_out(population.patients)
    scaled = max(1, support.amount * int(searched.sum()) // len(searched))
    return searched, support if support.is_share else Support(Fraction(scaled))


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
    searched: np.ndarray,
    candidates: dict[Rule, Candidate],
    title: str,
    yardsticks: dict[Rule, Candidate] | None = None,
) -> Result:
    """`yardsticks` are never listed, but can show a candidate to be redundant."""
    rules = sorted(candidates, key=lambda rule: (-candidates[rule].strength, len(rule.left), rule))
    folded = _redundant(study, population, items, candidates | (yardsticks or {})) & candidates.keys()
    kept, taken = [], Counter[tuple[int, bool]]()
    for rule in rules:
        taken[population.level(rule), rule in folded] += 1
        if taken[population.level(rule), rule in folded] <= MOST_KEPT[rule in folded]:
            kept.append(rule)
        elif rule not in folded:
            _say_cut_short(study)
    measured = measure(study, population, kept, ~searched)
    patterns = [
        pattern | {"folded": rule in folded}
        for rule, pattern in zip(kept, measured, strict=True)
        if _passes(study, population, rule, pattern)
    ]
    patterns.sort(key=lambda pattern: (not pattern.get("verdict", True), pattern["folded"]))
    counts = {"found": len(rules), "redundant": len(folded), "held_out": int((~searched).sum())}
    return result_of(population, patterns, items.parents, title, **counts)


def _passes(study: Study, population: Population, rule: Rule, pattern: Pattern) -> bool:
    """Whether it meets the thresholds among all the patients, and not just the searched ones."""
    settings, least = study.settings, study.settings["min_support"].count
    if population.is_star:  # It has to be frequent in its group, and not in its rivals.
        support, groups = population.support, population.groups
        frequent = {group for group in groups if support([*rule.left, group]) >= least(support([group]))}
        is_typical = rule.right in frequent and (len(frequent) == 1 or groups[0] not in frequent)
        return is_typical or not rule.right
    return pattern["patients"] >= least(pattern["among"]) and all(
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
    study: Study, population: Population, items: Items, candidates: dict[Rule, Candidate]
) -> set[Rule]:
    """Rules that tell no more than a simpler one, and patterns that a longer one with as many patients holds.

    Nothing is hidden for the sake of a rule higher up the hierarchy, which is on another list.
    """
    pairs, has_gap = [], "max_gap" in population.definition
    for rule in candidates:
        study.run.check()
        pairs += [(rule, simpler) for simpler in _simpler(rule, items, has_gap) if simpler in candidates]
    counts = np.array([(*candidates[rule][1:], *candidates[simpler][1:]) for rule, simpler in pairs])
    folded, level = set(), population.level
    for (rule, simpler), gain in zip(pairs, strength(*counts.reshape(-1, 4).T).tolist(), strict=True):
        if rule.right:
            if gain < LEAST_GAIN and level(simpler) <= level(rule):
                folded.add(rule)
        elif candidates[rule].both == candidates[simpler].both and level(rule) <= level(simpler):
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
