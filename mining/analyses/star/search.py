"""Star patterns: a test result with the circumstances in which it is common, overall or by group.

The records are read as a star schema, in which a fact is one test on one day.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from accounts.models import User
from core.errors import UserError
from core.words import mid_sentence
from mining.algorithms.control import Control
from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.frequent.matching import Matcher
from mining.algorithms.frequent.star import Star, link, mine_star
from mining.algorithms.patterns import Collector, offsets_of
from mining.analyses import phrases
from mining.analyses.blocks import Result
from mining.analyses.parts import each_part
from mining.analyses.rules.conditions import NO_ATTACK, Vocabulary
from mining.analyses.rules.forms import NOTHING
from mining.analyses.rules.readings import Items, make_daily_results
from mining.analyses.rules.rule import Rule
from mining.analyses.rules.selection import MOST_EXAMINED, Candidate, report, split, strength, strongest
from mining.analyses.star.definition import GROUPINGS
from mining.analyses.star.groups import TESTED, Groups
from mining.analyses.study import Study
from patients.catalogue.current import Catalogue
from patients.warehouse.findings import Finding, findings_met

MOST_COMPARED = 10_000
RESULT, STAGE, THERAPY = "result", "stage", "therapy"

# The staging result nearest in time, if it is near enough; the later of two. Undated ones go together.
_STAGES = """
    SELECT d.patient, d.day, arg_min(s.level, (coalesce(abs(s.day - d.day), 0), -s.day)) AS stage
    FROM exam_days d JOIN daily s ON s.patient = d.patient AND s.variable = $stage AND s.level IS NOT NULL
    WHERE coalesce(abs(s.day - d.day) <= $days, s.day IS NULL AND d.day IS NULL) GROUP BY ALL"""
# A treatment lasts to its end date. Without one, a lasting kind goes on until a later answer replaces it.
_TREATED = """
    SELECT patient, index_day AS day FROM ({known}) WHERE level = 'yes'
    UNION SELECT d.patient, d.day FROM exam_days d JOIN some_facts t ON t.patient = d.patient
    WHERE t.variable = $therapy AND t.level = 'yes' AND d.day BETWEEN t.day AND t.end_day"""
_PATIENTS = """
    SELECT patient, hospital, doctor, sex, index_age AS age, last_day - index_day AS followed, facts,
           coalesce('attack_type=' || type, if(attacks = 0, $none, '')) AS attack_type
    FROM some_patients JOIN (SELECT patient, count(*) AS facts FROM exams GROUP BY patient) USING (patient)
    LEFT JOIN (
        SELECT patient, if(type IN ('stemi', 'nstemi'), type, 'unspecified') AS type
        FROM some_attacks WHERE ordinal = 1
    ) USING (patient) ORDER BY patient"""
# A fact's condition in each dimension that is not its patient's.
_KEYS = {
    RESULT: "variable || ':' || level",
    "year": "'year=' || year(date)",
    "age": "'aged=' || (age // 10 * 10) || ' to ' || (age // 10 * 10 + 9)",
    STAGE: "'stage=' || $key || ':' || stage",
    THERAPY: "if(is_treated, 'during=', 'outside=') || $key",
}


class Dimension(NamedTuple):
    """Fact `f` is in row `links[f]`, and has the conditions `rows[links[f]]`."""

    rows: list[list[str]]
    links: np.ndarray


class Examinations(NamedTuple):
    patients: pd.DataFrame
    owners: np.ndarray  # Of each fact, ascending: its row in `patients`.
    dimensions: dict[str, Dimension]
    catalogue: Catalogue

    def _facts_of_test(self, name: str) -> np.ndarray:
        """Of a variable or a group. Where only abnormal results are recorded, every fact."""
        rows, links = self.dimensions[RESULT]
        tests = [row[0].partition(":")[0] for row in rows]
        is_own = np.array(
            [name in (key, *(up.key for up in self.catalogue.ancestors(key))) for key in tests], bool
        )
        has_normal = any(own and len(row) == 1 for own, row in zip(is_own, rows, strict=True))
        return np.flatnonzero(is_own[links] | (not has_normal))

    def facts_with(self, key: str) -> np.ndarray:
        if key.startswith(TESTED):
            return self._facts_of_test(key.removeprefix(TESTED))
        for rows, links in self.dimensions.values():
            if any(holds := [key in row for row in rows]):
                return np.flatnonzero(np.array(holds)[links])
        return np.empty(0, np.int64)


def examinations(study: Study, vocabulary: Vocabulary) -> Examinations:
    patients, fact_counts, keys = _read_facts(study, vocabulary)
    owners = np.repeat(np.arange(len(patients), dtype=np.int32), fact_counts)

    def of_facts(name: str) -> Dimension:
        coded = pa.chunked_array(keys.pop(name)).combine_chunks()
        return dimension(coded.dictionary.to_pylist(), coded.indices.to_numpy())

    def of_patients(keys: "pd.Series[str]") -> Dimension:
        codes, values = keys.fillna("").factorize()
        return dimension(list(values), codes, owners)

    def dimension(keys: list[str], codes: np.ndarray, facts: np.ndarray | slice = np.s_[:]) -> Dimension:
        links = codes.astype(np.min_scalar_type(len(keys)))[facts]
        return Dimension([_with_broader(vocabulary, key) if key else [] for key in keys], links)

    doctors = User.objects.filter(pk__in=patients.doctor.dropna().unique().tolist()).exclude(name="")
    dimensions = {
        **{name: of_facts(name) for name in (RESULT, "year", "age")},
        "sex": of_patients(("sex=" + patients.sex).where(patients.sex != "unknown")),
        "attack_type": of_patients(patients.attack_type),
        "hospital": of_patients(
            patients.hospital.map({h.pk: f"hospital={h.name}" for h in study.scope.hospitals})
        ),
        "doctor": of_patients(
            patients.doctor.map({each.pk: f"doctor={each.name}" for each in doctors}).astype("str")
        ),
    }
    dimensions |= {name: of_facts(name) for name in (STAGE, THERAPY) if name in keys}
    return Examinations(patients, owners, dimensions, study.catalogue)


def _with_broader(vocabulary: Vocabulary, key: str) -> list[str]:
    """A condition, the cut points that it is beyond, and its groups."""
    variable = vocabulary.catalogue.get(key.partition(":")[0])
    cuts = findings_met(variable, Finding.read(key).level) if variable else []
    return list(dict.fromkeys([key, *(cut.code for cut in cuts), *vocabulary[key].groups]))


def _read_facts(
    study: Study, vocabulary: Vocabulary
) -> tuple[pd.DataFrame, np.ndarray, dict[str, list[pa.DictionaryArray]]]:
    """The patients, how many facts each has, and for some dimensions the facts' keys, part by part."""
    snapshot, people = study.snapshot, []
    wanted = [name for name in _KEYS if name not in (STAGE, THERAPY) or study.settings[name]]
    keys: dict[str, list[pa.DictionaryArray]] = {name: [] for name in wanted}
    for _ in each_part(snapshot):
        study.run.check()
        _make_fact_table(study, vocabulary)
        people.append(snapshot.frame(_PATIENTS, none=NO_ATTACK))
        for name, parts in keys.items():
            column = snapshot.sql.sql(
                f"SELECT coalesce({_KEYS[name]}, '') FROM exams ORDER BY row",
                params={"key": study.settings[name]} if name in (STAGE, THERAPY) else {},
            )
            parts.append(column.to_arrow_table().column(0).combine_chunks().dictionary_encode())
    patients = pd.concat(people, ignore_index=True)
    return patients, patients.pop("facts").to_numpy(), keys


def _make_fact_table(study: Study, vocabulary: Vocabulary) -> None:
    """The table `exams`, of the current part."""
    snapshot, settings = study.snapshot, study.settings
    tests = [
        f"{variable.key}:{level}"
        for variable in study.catalogue.recordable
        for level in variable.levels
        if vocabulary.branch(variable) == "symptoms_findings" and variable.key != settings["stage"]
    ]
    make_daily_results(snapshot)
    known = snapshot.known_at("exam_days_as_index", "(FROM some_facts WHERE variable = $therapy)")
    snapshot.rows(
        f"""CREATE OR REPLACE TEMP TABLE exams AS
        WITH tests AS (
            SELECT patient, day, date, age, variable, level FROM daily
            WHERE variable || ':' || level IN (SELECT unnest($tests))),
        exam_days AS (SELECT DISTINCT patient, day FROM tests),
        exam_days_as_index AS (SELECT patient, day AS index_day FROM exam_days)
        SELECT row_number() OVER (ORDER BY e.patient, e.day, variable) AS row, e.*, stage,
               t.patient IS NOT NULL AS is_treated
        FROM tests e
        LEFT JOIN ({_STAGES}) s ON s.patient = e.patient AND s.day IS NOT DISTINCT FROM e.day
        LEFT JOIN ({_TREATED.format(known=known)}) t
            ON t.patient = e.patient AND t.day IS NOT DISTINCT FROM e.day""",
        tests=tests,
        stage=settings["stage"],
        days=settings["stage_days"],
        therapy=settings["therapy"],
    )


def prepare(study: Study) -> tuple[Groups, Examinations]:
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
    matches = Groups(
        study,
        exams.patients,
        Matcher(exams.facts_with, exams.owners),
        vocabulary,
        definition,
        groups=groups,
        left_out={phrases.NO_GRADED_RESULT(): untested} if untested else {},
    )
    return matches, exams


def _groups(study: Study, vocabulary: Vocabulary, exams: Examinations) -> list[str]:
    """The baseline first. Unless one is named, it is the group that is unremarkable, or else the largest."""
    settings, dimension = study.settings, exams.dimensions[study.settings["group"]]
    sizes = {
        row[0]: size for row, size in zip(dimension.rows, np.bincount(dimension.links), strict=True) if row
    }
    if len(sizes) < 2:
        study.notes.append(phrases.NO_GROUPS())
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
    matches, exams = prepare(study)
    searched, support = split(matches, are_rules=bool(matches.groups))
    items = _items(study, matches, exams)
    star, control = _star(matches, exams, items), study.control(0.3, 0.6)
    is_searched, max_size = searched[exams.owners], study.settings["max_conditions"]
    results = {key for row in exams.dimensions[RESULT].rows for key in row}
    is_result = np.array([key in results for key in items.keys], np.bool_)

    def frequent_in(facts: Star, most: int, group: str, part: Control) -> dict[Rule, int]:
        mine_star(facts, support, collector := Collector(2), part, max_size=max_size)
        found = collector.patterns()
        found = found.take(np.diff(offsets_of(is_result[found.tokens])[found.offsets]) > 0)
        found = found.take(strongest(study, found.measures[:, 0], most))
        return {Rule.of([[items.keys[t] for t in tokens]], group): counts[0] for tokens, counts in found}

    candidates, grouping = {}, study.settings["group"]
    for number, group in enumerate(groups := matches.groups):
        rows = matches.matcher.rows([group])
        part = control.stage(number / len(groups), (number + 1) / len(groups))
        for rule in frequent_in(
            star.take(rows[is_searched[rows]]), MOST_COMPARED // len(groups), group, part
        ):
            study.run.check()
            if matches.is_typical(rule, is_searched_only=True):
                candidates[rule] = _candidate(matches, rule, searched)
    title = phrases.RESULTS_BY(grouping=mid_sentence(GROUPINGS[grouping]))
    if grouping == NOTHING:
        counts, title = frequent_in(star, MOST_EXAMINED, "", control), phrases.COMMON_RESULTS()
        candidates = {rule: Candidate(count, count, count) for rule, count in counts.items()}
    found = report(matches, items, candidates, title)
    facts = {"facts": len(exams.owners), "applies": bool(groups) or grouping == NOTHING}
    return replace(found, summary=found.summary | facts)


def _candidate(matches: Groups, rule: Rule, searched: np.ndarray) -> Candidate:
    (left, both), comparison = matches.holders(rule), matches.claim(rule).comparison
    counts = [searched[each].sum() for each in (both, left, comparison.event, comparison.among)]
    return Candidate(float(strength(*counts)), *counts[:2])


def _items(study: Study, matches: Groups, exams: Examinations) -> Items:
    """Not the groups' own dimension, nor what every fact has, nor a group of tests with one member here."""
    vocabulary, settings = matches.vocabulary, study.settings
    counts: dict[str, int] = {}
    for name, dimension in exams.dimensions.items():
        if matches.groups and name == settings["group"]:
            continue
        for row, size in zip(dimension.rows, np.bincount(dimension.links).tolist(), strict=True):
            is_normal = name == RESULT and len(row) == 1 and not settings["normal_results"]
            if row and not is_normal and vocabulary[row[0]].variables[0] not in settings["leave_out"]:
                # An abnormal grade is searched for as the cut points that it is beyond.
                is_grade = (
                    len(row) > 1 and bool(vocabulary[row[1]].direction) and not vocabulary[row[0]].direction
                )
                counts |= {key: counts.get(key, 0) + size for key in row[is_grade:]}
    repeats = {group for key in counts for group in vocabulary[key].groups if counts[group] == counts[key]}
    # Of two cut points that mark the same results, the stricter says more.
    for row in exams.dimensions[RESULT].rows:
        cuts = [key for key in row if key in counts and vocabulary[key].direction]
        cuts.sort(key=lambda key: -len(Finding.read(key).levels(study.catalogue)))
        repeats |= {milder for milder, stricter in pairwise(cuts) if counts[milder] == counts[stricter]}
    everywhere = {
        key for key in counts if counts[key] == len(exams.owners) and "=" in vocabulary[key].variables[0]
    }
    counts = {key: counts[key] for key in sorted(counts.keys() - repeats - everywhere)}
    return Items.of([vocabulary[key] for key in counts], counts)


def _star(matches: Groups, exams: Examinations, items: Items) -> Star:
    token_of, sides = {key: token for token, key in enumerate(items.keys)}, []
    for dimension in exams.dimensions.values():
        rows = [[token_of[key] for key in row if key in token_of] for row in dimension.rows]
        if any(rows):
            sides.append((Baskets.join(rows, np.empty(0)), dimension.links))
    linked = link(sides, len(exams.owners), len(items.keys))
    owners = None if matches.counts_facts else exams.owners
    return Star(replace(linked, owners=owners, relatives=items.relatives()), items.keys)
