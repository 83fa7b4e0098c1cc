"""Selects a readable list from all the rules that a miner found: strongest first, the redundant folded."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from core.statistics.proportions import stratified_z
from mining.algorithms.short_list import is_material
from mining.algorithms.thresholds import Support
from mining.analyses import phrases
from mining.analyses.blocks import MOST_PATTERNS_KEPT, Entry, Pattern, PatternList, Result
from mining.analyses.evidence import judge
from mining.analyses.rules.marks import fingerprint_of
from mining.analyses.rules.matches import Matches
from mining.analyses.rules.readings import Items
from mining.analyses.rules.rule import Rule
from mining.analyses.study import Study

MOST_EXAMINED = 60_000
# At each level of the hierarchy: rules that add something, and rules that do not.
MOST_KEPT = {False: 1000, True: 300}
# To add something, a rule must beat each simpler one by this many standard deviations (p = 0.01).
LEAST_GAIN = 2.33
# What a rule keeps of its evidence. Its confidence and lift stand for the rest.
JUDGED = ["q", "folded", "is_chosen", "synergy", "adds_to_score"]


class Candidate(NamedTuple):
    """Counts are of the searched patients."""

    strength: float
    both: int
    left: int


def split(matches: Matches, *, are_rules: bool) -> tuple[np.ndarray, Support]:
    """Who is searched, and the least support among them. A plain pattern has nothing to confirm."""
    study = matches.study
    if are_rules and not study.settings["search_all"]:
        matches.held_out = study.held_out(matches.patients)
    searched, support = ~matches.held_out, study.settings["min_support"]
    scaled = max(1, support.amount * int(searched.sum()) // len(searched))
    return searched, support if support.is_share else Support(Fraction(scaled))


def strength(
    both: np.ndarray, left: np.ndarray, right: np.ndarray | int, everybody: np.ndarray | int
) -> np.ndarray:
    """By how many standard deviations the left side's patients have more than their share of the right."""
    return stratified_z(*(np.asarray(count)[..., None] for count in (both, left, right, everybody)))


def strongest(
    study: Study, strengths: np.ndarray, most: int, is_single: np.ndarray | bool = False
) -> np.ndarray:
    """A mask. Those tied at the cut go too, so that the order in which threads found them plays no part.

    A single condition always stays, or the combinations of one strong finding would crowd it out.
    """
    if len(strengths) <= most:
        return np.ones(len(strengths), np.bool_)
    _say_cut_short(study)
    return (strengths > np.partition(strengths, -most - 1)[-most - 1]) | is_single


def report(
    matches: Matches,
    items: Items,
    candidates: dict[Rule, Candidate],
    title: str,
) -> Result:
    study, keeps_all = matches.study, matches.study.settings["keep_all"]
    rules = sorted(candidates, key=lambda rule: (-candidates[rule].strength, len(rule.left), rule))
    redundant = _redundant(matches, items, candidates)
    kept, taken, dropped = list[Rule](), Counter[tuple[int, bool]](), Counter[str]()
    for rule in rules:
        taken[heap := (_level(matches, rule), rule in redundant)] += 1
        has_room = len(kept) < MOST_PATTERNS_KEPT if keeps_all else taken[heap] <= MOST_KEPT[heap[1]]
        if has_room or len(rule.left) == 1:
            kept.append(rule)
        else:
            dropped["redundant" if rule in redundant else "weaker"] += 1
    if dropped["weaker"] or (keeps_all and dropped):
        _say_cut_short(study)
    measured = describe(matches, kept, study.progress("Measuring the rules", 0.7, 0.8))
    failing = {rule for rule in kept if not matches.passes(rule, measured[rule])}
    if kept and kept[0].right:
        measured = _judged(matches, measured, failing)
    else:
        measured = {rule: measured[rule] | {"folded": rule in redundant | failing} for rule in kept}
        measured = dict(sorted(measured.items(), key=lambda each: each[1]["folded"]))
    dropped["under_threshold"] = 0 if keeps_all else len(failing)
    patterns = [pattern for rule, pattern in measured.items() if keeps_all or rule not in failing]
    counts = {"found": len(rules), "redundant": len(redundant), "held_out": int(matches.held_out.sum())}
    return result_of(matches, patterns, items.parents, title, **counts, dropped=dict(+dropped))


def describe(
    matches: Matches, rules: Sequence[Rule], progress: Callable[[float], object]
) -> dict[Rule, Pattern]:
    """Each rule's codes and figures, as they are stored."""
    measured = zip(rules, matches.measure(rules, progress), strict=True)
    return {rule: _codes(matches, rule) | figures for rule, figures in measured}


def _codes(matches: Matches, rule: Rule) -> Pattern:
    vocabulary = matches.vocabulary
    return {
        "rule": rule.notation,
        # Results read best before their circumstances, whose variable ends in "=".
        "steps": [
            sorted(step, key=lambda key: "=" in "".join(vocabulary[key].variables)) for step in rule.steps
        ],
        "right": rule.right,
        "items": sorted({key for each in rule.keys for key in (each, *vocabulary[each].groups)}),
        "level": _level(matches, rule),
        "fingerprint": fingerprint_of(matches.study.scope, matches.definition, rule),
    }


def _level(matches: Matches, rule: Rule) -> int:
    return max(matches.vocabulary[key].level for key in rule.keys)


def _judged(matches: Matches, measured: dict[Rule, Pattern], unlisted: set[Rule]) -> dict[Rule, Pattern]:
    """With their verdicts, the short list first. Each level of the hierarchy has a short list of its own."""

    def is_news(rule: Rule) -> bool:
        figures = measured[rule]
        if rule in unlisted or matches.is_trite(rule):
            return False
        return figures["confidence"] is not None and is_material(figures["confidence"], figures["usual"])

    def step(key: str, right: str) -> Entry:
        figures = measured[Rule.of([[key]], right)]
        counts = {"patients": figures["left_patients"], "events": figures["patients"]}
        return Entry({"item": key, "rate": figures["confidence"], **counts}, figures["patients"])

    rules, judged = list(measured), {}
    lists = [measured[rule]["level"] if is_news(rule) else None for rule in rules]
    for number, evidence in judge(matches.study, list(map(matches.claim, rules)), lists):
        rule = rules[number]
        judged[rule] = measured[rule] | {name: evidence[name] for name in JUDGED}
        judged[rule]["ladder"] = [step(each.value["item"], rule.right) for each in evidence["ladder"]]
        if evidence["verdict"] is not None:
            judged[rule]["verdict"] = evidence["verdict"]
    return judged


def result_of(
    matches: Matches, patterns: Sequence[Pattern], parents: dict[str, list[str]], title: str, **facts: Any
) -> Result:
    vocabulary, keys = matches.vocabulary, {key for pattern in patterns for key in pattern["items"]}

    def broader(key: str) -> set[str]:
        above = ({parent} | broader(parent) for parent in parents.get(key, []))
        return set(vocabulary[key].groups).union(*above)

    labels = {key: vocabulary[key].label for key in keys}
    listed = PatternList(list(patterns), labels, {key: sorted(broader(key)) for key in keys})
    summary = matches.summary() | {"score": matches.study.score_name} | facts
    return Result(len(matches.patients), [listed], title, summary)


def _say_cut_short(study: Study) -> None:
    if phrases.STRONGEST_KEPT() not in study.notes:
        study.notes.append(phrases.STRONGEST_KEPT())


def _redundant(matches: Matches, items: Items, candidates: dict[Rule, Candidate]) -> set[Rule]:
    """Rules that tell no more than a simpler one, and patterns that a longer one with as many patients holds.

    Nothing is hidden for the sake of a rule higher up the hierarchy, which is on another list.
    """
    pairs, has_gap = [], "max_gap" in matches.definition
    for rule in candidates:
        matches.study.run.check()
        pairs += [(rule, simpler) for simpler in _simpler(rule, items, has_gap) if simpler in candidates]
    counts = np.array([(*candidates[rule][1:], *candidates[simpler][1:]) for rule, simpler in pairs])
    folded, level = set(), cache(partial(_level, matches))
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
