"""Tallies by calendar period and by age. Each patient's follow-up is shared out over the cells it crosses.

A period's key is its first day and a band's is its first age; None is "not recorded". An event outside
the follow-up brings its patient into its cell, with no person-time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from patients.records.dates import DAYS_PER_YEAR, date_of
from reports.tallies.tally import OUTCOMES, Tally
from reports.tallies.totals import IS_TIMED_DEATH

OLDEST_BAND = 100
TEN_YEARS, FIVE_YEARS = range(0, OLDEST_BAND + 1, 10), range(0, OLDEST_BAND + 1, 5)
# Finer bands would leave a release too few deaths a year to show.
BROAD_BANDS = (0, 65, 75)
_NO_END, _EPOCH = 1000, "DATE '1970-01-01'"


@dataclass(frozen=True)
class Period:
    """A year, quarter or month."""

    start: date
    months: int

    @classmethod
    def named(cls, name: str) -> "Period":
        """From a name such as 2021 or 2021-Q3."""
        year, _, quarter = name.partition("-Q")
        return cls(date(int(year), 3 * int(quarter or 1) - 2, 1), 3 if quarter else 12)

    def __str__(self) -> str:
        year, month = self.start.year, self.start.month
        return {12: f"{year}", 3: f"{year}-Q{(month + 2) // 3}", 1: f"{self.start:%b} {year}"}[self.months]


def months_in_parts_of(within: Period | None) -> int:
    return 12 if within is None else {12: 3, 3: 1}[within.months]


# Periods and bands are numbered, so that a follow-up is a range of numbers: far quicker than comparing
# each patient with every period.
def _calendar(within: Period | None) -> str:
    months, start = months_in_parts_of(within), f"DATE '{within.start if within else date(1800, 1, 1)}'"
    return f"""calendar AS (
        SELECT {_period_number("begins", within)} AS number, (begins::DATE - {_EPOCH})::INTEGER AS period,
               ((begins + INTERVAL {months} MONTH)::DATE - {_EPOCH})::INTEGER AS next_period
        FROM range({start}, {start} + INTERVAL {within.months if within else 400 * 12} MONTH,
                   INTERVAL {months} MONTH) AS starts(begins))"""


def _period_number(moment: str, within: Period | None) -> str:
    if within is None:
        return f"year({moment})"
    return f"(12 * year({moment}) + month({moment}) - 1) // {months_in_parts_of(within)}"


def _bands(edges: Sequence[int]) -> str:
    rows = ", ".join(str((n, *ages)) for n, ages in enumerate(pairwise([*edges, _NO_END])))
    return f"bands(number, band, next_band) AS (VALUES {rows})"


def _band_number(age: str, edges: Sequence[int]) -> str:
    if isinstance(edges, range):
        return f"if({age} >= {edges[-1]}, {len(edges) - 1}, {age} // {edges.step})"
    return "(" + " + ".join(f"({age} >= {edge})::INTEGER" for edge in edges[1:]) + ")"


_FOLLOWED = """SELECT patient, hospital, sex, is_calendar, birth_day, first_age,
    greatest(first_age, last_age) AS last_age, first_day AS starts, last_day AS ends,
    attacks IS NOT NULL AS attacks_known, is_dead IS NOT NULL AS survival_known FROM patients"""


def _split_by_age(spans: str, edges: Sequence[int]) -> str:
    def reaches(age: str) -> str:
        return f"least(greatest(birth_day + {age} * {DAYS_PER_YEAR}::DOUBLE, starts), ends)"

    numbers = f"range({_band_number('first_age', edges)}, {_band_number('last_age', edges)} + 1)"
    return f"""SELECT s.* EXCLUDE (number) REPLACE (
            if(first_age >= band, starts, {reaches("band")}) AS starts,
            if(last_age < next_band, ends, {reaches("next_band")}) AS ends), band
        FROM (SELECT *, unnest({numbers}) AS number FROM ({spans})) s JOIN bands USING (number)
        UNION ALL SELECT *, NULL FROM ({spans}) WHERE first_age IS NULL"""


def _split_by_period(spans: str, within: Period | None) -> str:
    first, last = (_period_number(f"{_EPOCH} + floor({day})::INTEGER", within) for day in ("starts", "ends"))
    if within:
        first = f"if(starts IS NULL, NULL, greatest({first}, (SELECT min(number) FROM calendar)))"
        last = f"least({last}, (SELECT max(number) FROM calendar))"
    dated = f"""SELECT s.* EXCLUDE (number) REPLACE (if(starts > period, starts, period) AS starts,
                                                    if(ends < next_period, ends, next_period) AS ends), period
        FROM (SELECT *, unnest(range({first}, {last} + 1)) AS number FROM ({spans}) WHERE is_calendar) s
        JOIN calendar USING (number)"""
    undated = f"UNION ALL SELECT *, NULL FROM ({spans}) WHERE NOT is_calendar OR starts IS NULL"
    return dated if within else f"{dated} {undated}"


def follow_up(
    *, edges: Sequence[int] = (), by_sex: bool = False, by_period: bool = False, within: Period | None = None
) -> Tally:
    """Keys, of those asked for: sex, band, period. `within` splits a year or quarter into its parts."""
    keys = ["sex"] if by_sex else []
    tables, spans, joins, is_followed = [], _FOLLOWED, "", ["true"]
    if edges:
        keys.append("band")
        tables.append(_bands(edges))
        spans = _split_by_age(spans, edges)
        joins += f" LEFT JOIN bands ON bands.number = {_band_number('age', edges)}"
        is_followed.append(
            """if(band IS NULL, first_age IS NULL,
                   first_age < next_band AND greatest(first_age, last_age) >= band)"""
        )
    if by_period:
        keys.append("period")
        tables.append(_calendar(within))
        spans = _split_by_period(spans, within)
        joins += f""" {"" if within else "LEFT"} JOIN calendar
            ON calendar.number = {_period_number(f"{_EPOCH} + calendar_day", within)}"""
        is_followed.append(
            """if(period IS NULL, NOT is_calendar OR first_day IS NULL,
                  first_day < next_period AND last_day >= period)"""
        )
    columns = ", ".join(keys)
    members = f"""WITH {", ".join(tables)}
        SELECT patient, hospital, {columns}, true AS patients, attacks_known, false AS heart_attacks,
               survival_known, false AS deaths, false AS timed_deaths,
               (ends - starts) / {DAYS_PER_YEAR} AS person_years
        FROM ({spans})
        UNION ALL
        SELECT patient, hospital, {columns}, is_new, is_new AND attacks_known, had_attack,
               is_new AND survival_known, died, died AND is_timed, 0
        FROM (
            SELECT patient, hospital, {columns}, NOT coalesce({" AND ".join(is_followed)}, false) AS is_new,
                   attacks IS NOT NULL AS attacks_known, is_dead IS NOT NULL AS survival_known,
                   {IS_TIMED_DEATH} AS is_timed,
                   bool_or(is_attack) AS had_attack, bool_or(NOT is_attack) AS died
            FROM (
                SELECT p.*, age, if(is_calendar, day, NULL) AS calendar_day, true AS is_attack
                FROM attacks JOIN patients p USING (patient)
                UNION ALL
                SELECT *, death_age, if(is_calendar, death_day, NULL), false FROM patients WHERE is_dead
            ) {joins} GROUP BY ALL)"""
    return Tally(f"follow-up {columns} {list(edges)} {within or ''}".strip(), tuple(keys), members, OUTCOMES)


def band_label(band: int | None, width: int) -> str:
    if band is None:
        return "Age not recorded"
    return f"{band}+" if band >= OLDEST_BAND else f"{band}-{band + width - 1}"


def period_label(day: int | None, within: Period | None = None) -> str:
    return "Year not recorded" if day is None else str(Period(date_of(day), months_in_parts_of(within)))
