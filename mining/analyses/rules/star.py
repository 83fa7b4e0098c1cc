"""Star patterns: a test result with the circumstances in which it is common, overall or by group."""

from dataclasses import replace
from functools import partial

import numpy as np

from core.errors import UserError
from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.frequent.matching import Matcher
from mining.algorithms.frequent.star import Star, discriminate, link, mine_star
from mining.algorithms.patterns import Collector, Patterns, offsets_of
from mining.analyses.blocks import Pattern, Result
from mining.analyses.rules.conditions import NO_ATTACK, Vocabulary
from mining.analyses.rules.evidence import SEARCHED, Population
from mining.analyses.rules.examinations import RESULT, Examinations, examinations
from mining.analyses.rules.forms import GROUPINGS, NOTHING
from mining.analyses.rules.readings import Items
from mining.analyses.rules.rule import Rule
from mining.analyses.rules.selection import MOST_EXAMINED, Candidate, Split, report, strength, strongest
from mining.analyses.study import Study
from mining.analyses.wording import mid_sentence

MOST_COMPARED = 10_000


def prepare(study: Study) -> tuple[Population, Examinations]:
    settings, vocabulary = study.settings, Vocabulary(study.catalogue, study.scope.usual_units)
    exams = examinations(study, vocabulary)
    groups = [] if settings["group"] == NOTHING else _groups(study, vocabulary, exams)
    definition = {
        "kind": "star",
        "count": settings["count"],
        "group": settings["group"] if groups else NOTHING,
    }
    definition |= {"baseline": groups[0]} if groups else {}
    definition |= {"therapy": settings["therapy"]} if settings["therapy"] else {}
    definition |= {name: str(settings[name]) for name in ("stage", "stage_days") if settings["stage"]}
    untested = study.snapshot.value("SELECT count(*) FROM patients") - len(exams.patients)
    population = Population(
        exams.patients,
        Matcher(exams.facts_with, exams.owners),
        vocabulary,
        definition,
        groups=groups,
        left_out={"had no graded result": untested} if untested else {},
    )
    return population, exams


def _groups(study: Study, vocabulary: Vocabulary, exams: Examinations) -> list[str]:
    """The baseline first. Unless one is named, it is the group that is unremarkable, or else the largest."""
    settings, dimension = study.settings, exams.dimensions[study.settings["group"]]
    sizes = {
        row[0]: size for row, size in zip(dimension.rows, np.bincount(dimension.links), strict=True) if row
    }
    if len(sizes) < 2:
        study.notes.append("These patients do not fall into two such groups, so nothing is compared.")
        return []
    if wanted := settings["baseline"].casefold():
        spellings = {
            key: (key, key.rpartition("=")[2].rpartition(":")[2], vocabulary[key].label) for key in sizes
        }
        baselines = [key for key in sizes if wanted in map(str.casefold, spellings[key])]
        if not baselines:
            names = "; ".join(sorted(vocabulary[key].label for key in sizes))
            raise UserError(f'No group is called "{settings["baseline"]}". The groups are: {names}.')
    else:
        usual = [
            NO_ATTACK,
            f"outside={settings['therapy']}",
            *(f"stage={settings['stage']}:{level}" for level in ("normal", "no")),
        ]
        baselines = [key for key in usual if key in sizes] or sorted(
            sizes, key=lambda key: (-sizes[key], key)
        )
    return sorted(sizes, key=lambda key: (key != baselines[0], key))


def search(study: Study) -> Result:
    population, exams = prepare(study)
    split, items = (
        Split.of(study, population, are_rules=bool(population.groups)),
        _items(study, population, exams),
    )
    star, control = _star(population, exams, items), study.control(0.3, 0.7)
    is_searched, max_size = split.searched[exams.owners], study.settings["max_conditions"]
    results = {key for row in exams.dimensions[RESULT].rows for key in row}
    is_result = np.array([key in results for key in items.keys], np.bool_)

    def rules_of(found: Patterns, most: int, group: str = "") -> list[tuple[Rule, int]]:
        found = found.take(np.diff(offsets_of(is_result[found.tokens])[found.offsets]) > 0)
        found = found.take(strongest(study, found.measures[:, 0], most))
        return [
            (Rule.of([[items.keys[token] for token in tokens]], group), counts[0]) for tokens, counts in found
        ]

    if population.groups:
        facts = {group: population.matcher.rows([group]) for group in population.groups}
        stars = {group: star.take(rows[is_searched[rows]]) for group, rows in facts.items()}
        typical = discriminate(stars, population.groups[0], split.support, control, max_size=max_size)
        most = MOST_COMPARED // len(typical)
        rules = [rule for group, found in typical.items() for rule, _ in rules_of(found, most, group)]
        # A result has to add something to its circumstances alone, so these are counted too.
        circumstances = {Rule.of([set(rule.left) - results], rule.right) for rule in rules}
        counted = [*rules, *(rule for rule in circumstances if rule.left)]
        progress = study.progress("Comparing the groups", 0.7, 0.8)
        counts = population.tally(counted, ~split.searched, progress)[0][:, SEARCHED].sum(-1)
        yardsticks = dict(zip(counted, map(Candidate, strength(*counts), *counts[:2]), strict=True))
        candidates = {rule: yardsticks.pop(rule) for rule in rules}
        title = f"Test results by {mid_sentence(GROUPINGS[study.settings['group']])}"
    else:
        mine_star(star, split.support, frequent := Collector(2), control, max_size=max_size)
        candidates = {
            rule: Candidate(*[support] * 3) for rule, support in rules_of(frequent.patterns(), MOST_EXAMINED)
        }
        yardsticks = {}
        title = "Common test results and their circumstances"
    passes = partial(_discriminates, study, population)
    found = report(study, population, items, split, candidates, title, passes, yardsticks)
    return replace(found, summary=found.summary | {"facts": len(exams.owners)})


def _items(study: Study, population: Population, exams: Examinations) -> Items:
    """Not the groups' own dimension, nor what every fact has, nor a group of tests with one member here."""
    vocabulary, settings = population.vocabulary, study.settings
    counts: dict[str, int] = {}
    for name, dimension in exams.dimensions.items():
        if population.groups and name == settings["group"]:
            continue
        for row, size in zip(dimension.rows, np.bincount(dimension.links).tolist(), strict=True):
            is_normal = name == RESULT and len(row) == 1 and not settings["normal_results"]
            if row and not is_normal and vocabulary[row[0]].variables[0] not in settings["leave_out"]:
                counts |= {key: counts.get(key, 0) + size for key in row}
    repeats = {group for key in counts for group in vocabulary[key].groups if counts[group] == counts[key]}
    everywhere = {key for key in counts if counts[key] == len(exams.owners) and "=" in key}
    counts = {key: counts[key] for key in sorted(counts.keys() - repeats - everywhere)}
    return Items.of([vocabulary[key] for key in counts], counts)


def _star(population: Population, exams: Examinations, items: Items) -> Star:
    token_of, sides = {key: token for token, key in enumerate(items.keys)}, []
    for dimension in exams.dimensions.values():
        rows = [[token_of[key] for key in row if key in token_of] for row in dimension.rows]
        if any(rows):
            tokens = np.array([token for row in rows for token in row], np.int32)
            sides.append(
                (Baskets(tokens, offsets_of(np.array([*map(len, rows)])), np.empty(0)), dimension.links)
            )
    linked = link(sides, len(exams.owners), len(items.keys))
    owners = None if population.counts_facts else exams.owners
    return Star(replace(linked, owners=owners, relatives=items.relatives()), items.keys)


def _discriminates(study: Study, population: Population, pattern: Pattern) -> bool:
    """Whether, among all the patients too, it is frequent in its group and not in its rivals."""
    rule, least = Rule.read(pattern["rule"]), study.settings["min_support"].count
    frequent = {
        group
        for group in population.groups
        if population.support([*rule.left, group]) >= least(population.support([group]))
    }
    return (
        not rule.right
        or frequent == {rule.right}
        or (rule.right in frequent and population.groups[0] not in frequent)
    )
