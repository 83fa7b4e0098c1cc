"""Judges a snapshot's admissions by the indicators, and counts them. Every figure starts here."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from core.statistics.estimate import Estimate
from core.statistics.proportions import proportion
from hospitals.gate import Scope
from patients.catalogue.current import Catalogue
from patients.records.dates import date_of, today_in
from patients.records.record import Record
from patients.warehouse.files import Progress
from patients.warehouse.snapshot import Snapshot, open_snapshot, snapshot_of
from reports.audit.indicators import EXCLUDED, INDICATORS, STATES, UNKNOWN, WENT_HOME, Indicator
from reports.audit.selection import EVERY_ADMISSION, GROUPINGS, Period, Selection, Step

ALL = tuple(INDICATORS.values())


class Items(NamedTuple):
    """The parts of the opportunity-based composite, and the admissions that have a part met or missed."""

    met: int = 0
    missed: int = 0
    unknown: int = 0
    admissions: int = 0


@dataclass(frozen=True)
class Counts:
    """Admissions by state. They add up to all the admissions."""

    met: int = 0
    missed: int = 0
    unknown: int = 0
    excluded: int = 0
    items: Items | None = None

    @property
    def rated(self) -> "Counts | Items":
        """What the rate counts."""
        return self.items or self

    @property
    def judged(self) -> int:
        """The rate's denominator."""
        return self.rated.met + self.rated.missed

    @property
    def size(self) -> int:
        """The admissions behind the rate. One patient's items are not independent, so they count as one."""
        return self.items.admissions if self.items else self.judged

    @cached_property
    def rate(self) -> Estimate:
        """In percent, with Wilson's interval."""
        if not self.judged:
            return Estimate()
        return Estimate.of(proportion(self.rated.met * self.size / self.judged, self.size), 100)

    @property
    def unknown_share(self) -> float | None:
        """As a fraction of all that is not excluded."""
        applicable = self.judged + self.rated.unknown
        return self.rated.unknown / applicable if applicable else None


class Verdict(NamedTuple):
    indicator: Indicator
    state: str
    lacks: list[str]  # If it is unknown, the keys of the variables that would decide it.


def judged_sql(indicators: Iterable[Indicator] = ALL, where: str = "true") -> str:
    """SQL for the rows of `admissions`, each with the state column of these indicators and their parts."""
    wanted = {each.key: each for indicator in indicators for each in (*indicator.parts, indicator)}.values()
    rows = f"FROM admissions WHERE {where}"
    for is_composite in (False, True):
        states = [f", {i.state_sql} AS {i.column}" for i in wanted if bool(i.parts) == is_composite]
        rows = f"SELECT *{''.join(states)} FROM ({rows})"
    return f"({rows})"


def _count(indicator: Indicator, rows: pa.Table, groups: np.ndarray, size: int) -> list[Counts]:
    """For each of `size` groups. `groups` has each row's."""

    def by_state(states: np.ndarray) -> np.ndarray:
        return np.bincount(len(STATES) * groups + states, minlength=len(STATES) * size).reshape(size, -1)

    admissions = by_state(rows[indicator.column].to_numpy()).tolist()
    if not indicator.counts_items:
        return [Counts(*each) for each in admissions]
    excluded, is_eligible = STATES.index(EXCLUDED), rows["went_home"].to_numpy()
    parts = [np.where(is_eligible, rows[part.column].to_numpy(), excluded) for part in indicator.parts]
    items = np.sum([by_state(part) for part in parts], axis=0).tolist()
    earliest = by_state(np.min(parts, axis=0)).tolist()
    return [
        replace(Counts(*own), items=Items(met, missed, unknown, first[0] + first[1]))
        for own, (met, missed, unknown, _), first in zip(admissions, items, earliest, strict=True)
    ]


class Audit:
    """The selected admissions of an open snapshot. Figures are exact, and as fresh as the last save."""

    def __init__(self, snapshot: Snapshot, scope: Scope, selection: Selection = EVERY_ADMISSION) -> None:
        self.snapshot, self.scope, self.selection = snapshot, scope, selection
        self.today: date = date_of(today_in(scope.hospital.time_zone if scope.hospital else "UTC"))

    def over(self, selection: Selection) -> "Audit":
        """Other admissions of the same snapshot."""
        return Audit(self.snapshot, self.scope, selection)

    def during(self, first: date | None, last: date | None) -> "Audit":
        """The same groups of patients in another period."""
        return self.over(replace(self.selection, first=first, last=last))

    @property
    def is_unfinished(self) -> bool:
        """Whether the chosen period has an end that has not passed yet."""
        return self.selection.last is not None and self.selection.last >= self.today

    def rows_sql(self, *indicators: Indicator) -> str:
        return judged_sql(indicators, self.selection.sql)

    @cached_property
    def admissions(self) -> int:
        return self.snapshot.value(f"SELECT count(*) FROM admissions WHERE {self.selection.sql}")

    @cached_property
    def undated(self) -> int:
        return self.snapshot.value(
            f"SELECT count(*) - count(date) FROM admissions WHERE {self.selection.sql}"
        )

    @cached_property
    def span(self) -> tuple[date, date] | None:
        """The first and the last day of arrival, if any is on the calendar."""
        query = f"SELECT min(date), max(date) FROM admissions WHERE {self.selection.sql}"
        first, last = self.snapshot.rows(query)[0]
        return (first, last) if first else None

    @cached_property
    def counts(self) -> dict[str, Counts]:
        """Of every indicator, by its key."""
        return self.counts_by("")[None]

    def count(self, indicator: Indicator) -> Counts:
        return self.counts_by("", [indicator])[None][indicator.key]

    def counts_by(self, group: str, indicators: Sequence[Indicator] = ALL) -> dict[Any, dict[str, Counts]]:
        """For each value of the SQL expression `group`, such as "hospital". With none, the key is None."""
        # NumPy does the counting, as DuckDB takes longer to plan a hundred totals than to judge the rows.
        columns = dict.fromkeys(
            each.column for indicator in indicators for each in (*indicator.parts, indicator)
        )
        rows = self.snapshot.sql.sql(
            f"""SELECT {group or 0} AS value, {WENT_HOME.sql} IS TRUE AS went_home, {", ".join(columns)}
            FROM {self.rows_sql(*indicators)}"""
        ).to_arrow_table()
        coded = rows["value"].combine_chunks().dictionary_encode(null_encoding="encode")
        values = coded.dictionary.to_pylist() if group else [None]
        if not values:
            return {}
        counts = {each.key: _count(each, rows, coded.indices.to_numpy(), len(values)) for each in indicators}
        return {value: {key: found[n] for key, found in counts.items()} for n, value in enumerate(values)}

    def by_period(self, step: Step, indicators: Sequence[Indicator] = ALL) -> dict[Period, dict[str, Counts]]:
        """From the first period with an admission to the last, with the empty ones between."""
        found = self.counts_by(f"date_trunc('{step}', date)::DATE", indicators)
        days = sorted(day for day in found if day is not None)
        periods = [Period(days[0], step)] if days else []
        while periods and periods[-1].first < days[-1]:
            periods.append(periods[-1].shifted(1))
        nobody = {indicator.key: Counts() for indicator in indicators}
        return {period: found.get(period.first, nobody) for period in periods}

    def by_group(self, grouping: str, indicator: Indicator) -> dict[str, Counts]:
        """By the code of each of a grouping's groups that has admissions."""
        found = self.counts_by(GROUPINGS[grouping].sql, [indicator])
        return {code: found[code][indicator.key] for code in GROUPINGS[grouping].choices if code in found}

    def lacking(self, *indicators: Indicator) -> dict[str, int]:
        """For each variable, the admissions in which its blank leaves one of these unknown. Most first."""
        tests = _tests(indicators)
        is_unknown = " OR ".join(indicator.is_sql(UNKNOWN) for indicator in indicators)
        found: Counter[str] = Counter()
        for admissions, *are_null in self.snapshot.rows(
            f"""SELECT count(*), {", ".join(f"{test} IS NULL" for test in tests)}
            FROM {self.rows_sql(*indicators)} WHERE {is_unknown} GROUP BY ALL"""
        ):
            undecided = set(compress(tests, are_null))
            lacked = {key for each in indicators for key in each.is_not_missed.lacks(undecided)}
            found.update(dict.fromkeys(lacked, admissions))
        return dict(sorted(found.items(), key=lambda item: (-item[1], item[0])))


@contextmanager
def open_audit(
    scope: Scope, selection: Selection = EVERY_ADMISSION, progress: Progress = lambda share: None
) -> Iterator[Audit]:
    with open_snapshot(scope, progress=progress) as snapshot:
        yield Audit(snapshot, scope, selection)


def _tests(indicators: Iterable[Indicator]) -> list[str]:
    """The SQL of each rule within these indicators that a blank can leave undecided."""
    rules = (rule for indicator in indicators for rule in indicator.is_not_missed.walk())
    return list(dict.fromkeys(rule.sql for rule in rules if rule.variable or rule.parts))


def verdicts(
    snapshot: Snapshot, where: str = "true", indicators: Sequence[Indicator] = ALL
) -> dict[tuple[int, str], list[Verdict]]:
    """Each indicator's verdict on the admissions that `where` picks, by patient and encounter."""
    tests = _tests(indicators)
    columns = [*(indicator.column for indicator in indicators), *(f"{test} IS NULL" for test in tests)]
    found = {}
    for patient, encounter, *cells in snapshot.rows(
        f"SELECT patient, encounter, {', '.join(columns)} FROM {judged_sql(indicators, where)}"
    ):
        undecided = set(compress(tests, cells[len(indicators) :]))
        found[patient, encounter] = [
            Verdict(indicator, STATES[state], list(dict.fromkeys(indicator.is_not_missed.lacks(undecided))))
            for indicator, state in zip(indicators, cells, strict=False)
        ]
    return found


def judge_record(
    record: Record, hospital_id: int, catalogue: Catalogue, indicators: Sequence[Indicator] = ALL
) -> dict[str, list[Verdict]]:
    """The verdicts on each admission of a record in hand, by its encounter's id."""
    with snapshot_of([record], hospital_id, catalogue) as snapshot:
        return {encounter: each for (_, encounter), each in verdicts(snapshot, "true", indicators).items()}
