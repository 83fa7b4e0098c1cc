"""Judges a snapshot's admissions by the indicators, and counts them. Every figure starts here."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from core.statistics.estimate import Estimate
from core.statistics.proportions import proportion
from hospitals.gate import Scope
from patients.catalogue.current import Catalogue
from patients.records.dates import date_of, today_in
from patients.records.record import Record
from patients.warehouse.files import Progress
from patients.warehouse.running_totals import ROWS, RunningTotals, running_totals
from patients.warehouse.snapshot import Snapshot, snapshot_of
from reports.audit.counting import ITEMS, count_states
from reports.audit.indicators import INDICATORS, STATES, UNKNOWN, Indicator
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


class Audit:
    """The selected admissions of a scope. Figures are exact, and as fresh as the last save."""

    def __init__(self, totals: RunningTotals, scope: Scope, selection: Selection = EVERY_ADMISSION) -> None:
        self.totals, self.scope, self.selection = totals, scope, selection
        self.catalogue = totals.catalogue
        self.today: date = date_of(today_in(scope.hospital.time_zone if scope.hospital else "UTC"))

    @property
    def snapshot(self) -> Snapshot:
        """For lists of admissions. Figures come from `totals`."""
        return self.totals.snapshot

    def over(self, selection: Selection) -> "Audit":
        """Other admissions of the same records."""
        return Audit(self.totals, self.scope, selection)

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
    def _by_date(self) -> pa.Table:
        chosen = self.selection
        rows = f"admissions WHERE {replace(chosen, first=None, last=None).sql}"
        days = self.totals.table(rows, {"date": "date"})
        for is_within, end in ((pc.greater_equal, chosen.first), (pc.less_equal, chosen.last)):
            days = days.filter(is_within(days["date"], end)) if end else days
        return days

    @cached_property
    def admissions(self) -> int:
        return int(self._by_date[ROWS].to_numpy().sum())

    @cached_property
    def undated(self) -> int:
        return sum(self._by_date[ROWS].filter(self._by_date["date"].is_null()).to_pylist())

    @cached_property
    def span(self) -> tuple[date, date] | None:
        """The first and the last day of arrival, if any is on the calendar."""
        first, last = pc.min_max(self._by_date["date"]).as_py().values()
        return (first, last) if first else None

    @cached_property
    def counts(self) -> dict[str, Counts]:
        """Of every indicator, by its key."""
        return self.counts_by("")[None]

    def count(self, indicator: Indicator) -> Counts:
        return self.counts_by("", [indicator])[None][indicator.key]

    def counts_by(self, group: str, indicators: Sequence[Indicator] = ALL) -> dict[Any, dict[str, Counts]]:
        """For each value of the SQL expression `group`, such as "hospital". With none, the key is None."""
        name = f"states {[each.key for each in indicators]} by {group} where {self.selection.sql}"
        count = partial(count_states, indicators, group or "NULL::INT", self.selection.sql)
        table = self.totals.counted(name, ["value", "indicator"], count)
        found: dict[Any, dict[str, Counts]] = {}
        if not group:
            found[None] = {
                each.key: Counts(items=Items() if each.counts_items else None) for each in indicators
            }
        for row in table.to_pylist():
            indicator = indicators[row["indicator"]]
            items = Items(*(row[name] for name in ITEMS)) if indicator.counts_items else None
            counts = Counts(**{state: row[state] for state in STATES}, items=items)
            found.setdefault(row["value"], {})[indicator.key] = counts
        return found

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
        keys = {f"blank_{number}": f"{test} IS NULL" for number, test in enumerate(tests)}
        for row in self.totals.table(f"{self.rows_sql(*indicators)} WHERE {is_unknown}", keys).to_pylist():
            undecided = set(compress(tests, row.values()))
            lacked = {key for each in indicators for key in each.is_not_missed.lacks(undecided)}
            found.update(dict.fromkeys(lacked, row[ROWS]))
        return dict(sorted(found.items(), key=lambda item: (-item[1], item[0])))


@contextmanager
def open_audit(
    scope: Scope, selection: Selection = EVERY_ADMISSION, progress: Progress = lambda share: None
) -> Iterator[Audit]:
    with running_totals(scope, progress=progress) as totals:
        yield Audit(totals, scope, selection)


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
