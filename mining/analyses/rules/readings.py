"""Reads what was recorded of each patient or visit, and turns it into the items that the miners see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.frequent.taxonomy import Taxonomy
from mining.analyses.rules.conditions import FINDINGS, Condition, Vocabulary
from patients.catalogue.grades import GRADES
from patients.warehouse.course import courses_of
from patients.warehouse.snapshot import Snapshot


def make_daily_results(snapshot: Snapshot) -> None:
    """The view `daily`: a row for each patient, day and variable, from the index visit on.

    It covers the current part (`each_part`). A day's repeated measurements are averaged and graded again.
    Of its answers, the worst counts.
    """
    # Few results share a day, and only those go through the costly grouping.
    same_day = (
        "repeated r ON r.patient = f.patient AND r.variable = f.variable AND r.day IS NOT DISTINCT FROM f.day"
    )
    results = "(FROM some_facts JOIN some_patients USING (patient) WHERE coalesce(day >= index_day, true))"
    snapshot.rows(
        f"""CREATE OR REPLACE TEMP TABLE repeated AS
        SELECT patient, day, variable FROM some_facts GROUP BY ALL HAVING count(*) > 1;
        CREATE OR REPLACE TEMP TABLE merged AS
        SELECT patient, day, variable, min(date) AS date, min(age) AS age, any_value(sex) AS sex,
               count(DISTINCT (estimate, comparator)) > 1 AND any_value(kind) = 'number' AS is_averaged,
               if(is_averaged, round(avg(estimate), 9), max(estimate)) AS estimate,
               if(is_averaged, '', max(comparator)) AS comparator,
               max(grade) AS grade, max((distance, level))[2] AS level, max(distance) AS distance
        FROM (FROM {results} f SEMI JOIN {same_day}) JOIN variables USING (variable)
        GROUP BY patient, day, variable"""
    )
    columns = "patient, day, variable, date, age, sex, estimate, comparator, grade, level, distance"
    snapshot.define(
        daily=f"SELECT {columns} FROM {results} f ANTI JOIN {same_day} UNION ALL SELECT {columns} FROM merged"
    )
    graded = []
    for key, mean, sex, age in snapshot.rows(
        "SELECT DISTINCT variable, estimate, sex, age FROM merged WHERE is_averaged"
    ):
        variable = snapshot.catalogue[key]
        if (grade := variable.grade(mean, "", sex, age)) is not None:
            graded.append((key, mean, sex, age, grade, GRADES[grade], variable.distance(GRADES[grade])))
    if graded:
        names = ["variable", "estimate", "sex", "age", "grade", "level", "distance"]
        snapshot.sql.register("means", pd.DataFrame(graded, columns=names).astype({"age": "Int64"}))
        snapshot.rows(
            """UPDATE merged d SET grade = m.grade, level = m.level, distance = m.distance FROM means m
            WHERE is_averaged AND d.variable = m.variable AND d.estimate = m.estimate AND d.sex = m.sex
            AND d.age IS NOT DISTINCT FROM m.age"""
        )


@dataclass(frozen=True)
class Items:
    """Conditions as a miner's items: token `t` is `keys[t]`."""

    keys: list[str]
    variables: list[tuple[str, ...]]
    parents: dict[str, list[str]]  # The next group up, and the next weaker bound.

    @classmethod
    def of(cls, conditions: Sequence[Condition], counts: dict[str, int]) -> "Items":
        parents = {each.key: [key for key in each.groups if key in counts][:1] for each in conditions}
        bounds = sorted(
            (each.variables, each.direction, counts[each.key], each.key)
            for each in conditions
            if each.direction
        )
        for _, ladder in groupby(bounds, key=lambda bound: bound[:2]):
            for stricter, weaker in pairwise(bound[-1] for bound in ladder):
                parents[stricter].append(weaker)
        return cls(list(parents), [each.variables for each in conditions], parents)

    def relatives(self, apart_from: Condition | None = None) -> Baskets:
        """Conditions that may not meet: one with its ancestor, and `apart_from` with any on its variables."""
        token_of = {key: token for token, key in enumerate(self.keys)}
        pairs = [(token_of[key], token_of[parent]) for key in self.keys for parent in self.parents[key]]
        ancestors = dict(Taxonomy.of(pairs).ancestors)
        if apart_from:
            token, own = token_of[apart_from.key], set(apart_from.variables)
            ancestors[token] = frozenset(
                other
                for other, keys in enumerate(self.variables)
                if other != token and own.intersection(keys)
            )
        return Taxonomy(ancestors).relatives(np.arange(len(self.keys)))


class Readings:
    """The table `readings` has what was recorded, each with the `rows` (patients or days) that have it."""

    def __init__(self, snapshot: Snapshot, vocabulary: Vocabulary, row_count: int = 0) -> None:
        """Add all the readings, and settle `row_count`, before asking for any rows."""
        self._snapshot, self._vocabulary, self.row_count = snapshot, vocabulary, row_count
        self._bits_of = cache(self._bits)
        snapshot.rows(
            """CREATE OR REPLACE TEMP TABLE readings (rows INTEGER[], variable TEXT, estimate DOUBLE,
            comparator TEXT DEFAULT '', level TEXT, grade TINYINT, distance TINYINT, days_old INTEGER)"""
        )

    def add(self, source: str, *, is_part: bool = False) -> None:
        """`source` is a query for row, variable, and any of the table's other columns.

        A part's equal readings are kept once. A whole cohort's are not, as lists cannot spill to the disk.
        """
        rows = f"SELECT [row] AS rows, * EXCLUDE (row) FROM (FROM ({source}) ORDER BY variable)"
        if is_part:
            rows = f"SELECT list(row) AS rows, * EXCLUDE (row) FROM ({source}) GROUP BY ALL ORDER BY variable"
        self._snapshot.rows(f"INSERT INTO readings BY NAME {rows}")

    def rows_with(self, key: str) -> np.ndarray:
        return self._rows(self._bits_of(key, True))

    def rows_asked(self, key: str) -> np.ndarray:
        """The rows where the condition is known to hold, or known not to."""
        return self._rows(self._bits_of(key, False))

    def _rows(self, bits: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.unpackbits(bits).view(np.bool_)).astype(np.int32)

    def _bits(self, key: str, must_hold: bool) -> np.ndarray:
        condition = self._vocabulary[key]
        names = {f"variable{number}": name for number, name in enumerate(condition.variables)}
        among = ", ".join([*(f"${name}" for name in names)] or ["NULL"])
        test, operand = (condition.test, {"operand": condition.operand}) if must_hold else ("true", {})
        query = f"SELECT unnest(rows) AS row FROM readings WHERE variable IN ({among}) AND ({test})"
        holds = np.zeros(self.row_count, np.bool_)
        holds[self._snapshot.sql.execute(query, names | operand).fetchnumpy()["row"]] = True
        return np.packbits(holds)

    def items(self, wanted: Sequence[str], usual: Sequence[str], settings: Mapping[str, Any]) -> Items:
        """The `wanted` conditions, and whichever of the usual ones and their groups tell rows apart."""
        vocabulary = self._vocabulary
        leave_out = {
            *settings["leave_out"],
            *(() if settings["treatments"] else vocabulary.catalogue.treatments),
        }
        present = {key for (key,) in self._snapshot.rows("SELECT DISTINCT variable FROM readings")}
        variables = [
            v for v in vocabulary.catalogue.recordable if v.key in present and v.key not in leave_out
        ]
        findings = [each for variable in variables for each in vocabulary.usual(variable)]
        for course in courses_of(vocabulary.catalogue):
            if course.key in present and course.variable.key not in leave_out:
                findings += [vocabulary[code] for code in course.codes]
        groups = vocabulary.groups_above(findings)
        whole_groups = [group for group in groups if present.isdisjoint(set(group.variables) & leave_out)]
        # Narrowest first, so that a condition which adds no rows to a narrower one can be dropped.
        findings.sort(key=lambda each: -abs(each.operand) if isinstance(each.operand, int) else 0)
        whole_groups.sort(key=lambda group: -len(group.groups))
        counts = {key: len(self.rows_with(key)) for key in wanted}
        for condition in [*(vocabulary[key] for key in usual), *findings, *whole_groups]:
            count = len(self.rows_with(condition.key))
            repeats = (_is_under(vocabulary[key], condition) for key in counts if counts[key] == count)
            if 0 < count < self.row_count and not any(repeats):
                counts.setdefault(condition.key, count)
        return Items.of([vocabulary[key] for key in counts], counts)

    def baskets(self, items: Items, chosen: np.ndarray | None = None) -> Baskets:
        """The items of each row, or of those that a mask picks."""
        picked = slice(None) if chosen is None else chosen
        masks = (np.unpackbits(self._bits_of(key, True), count=self.row_count)[picked] for key in items.keys)
        rows = [np.flatnonzero(mask.view(np.bool_)).astype(np.int32) for mask in masks]
        by_item = Baskets.join(rows, np.arange(self.row_count if chosen is None else chosen.sum()))
        rows.clear()
        return by_item.holders()


def _is_under(narrow: Condition, broad: Condition) -> bool:
    if broad.level != FINDINGS:
        return broad.key in narrow.groups
    return narrow.direction == broad.direction != "" and narrow.variables == broad.variables
