"""Tallies by calendar period and by age. Each patient's follow-up is shared out over the cells it crosses.

A period's key is its first day and a band's is its first age; None is "not recorded". An event outside
the follow-up brings its patient into its cell, with no person-time.
"""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise

from patients.records.dates import DAYS_PER_YEAR, date_of, day_of
from reports.narrowing import OLDEST_BAND, AgeBand, Period
from reports.tallies.followed import EPOCH, NEW_ATTACKS, birthday
from reports.tallies.tally import OUTCOMES, Cell, Cells, Tally
from reports.tallies.totals import IS_TIMED_DEATH

TEN_YEARS, FIVE_YEARS = range(0, OLDEST_BAND + 1, 10), range(0, OLDEST_BAND + 1, 5)
# Finer bands would give single deaths too much weight in a release's standardised rates.
BROAD_BANDS = (0, 65, 75)
_NO_END = 1000


def months_in_parts_of(within: Period | None) -> int:
    return 12 if within is None else {12: 3, 3: 1, 1: 1}[within.months]


# Periods and bands are numbered, so that a follow-up is a range of numbers: far quicker than comparing
# each patient with every period.
def _calendar(within: Period | None) -> str:
    months, start = months_in_parts_of(within), f"DATE '{within.start if within else date(1800, 1, 1)}'"
    return f"""calendar AS (
        SELECT {_period_number("begins", within)} AS number, (begins::DATE - {EPOCH})::INTEGER AS period,
               ((begins + INTERVAL {months} MONTH)::DATE - {EPOCH})::INTEGER AS next_period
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
    greatest(first_age, last_age) AS last_age, first_day AS starts, ends, last_day,
    attacks IS NOT NULL AS attacks_known, is_dead IS NOT NULL AS survival_known
    FROM followed WHERE is_followed"""


def _split_by_age(spans: str, edges: Sequence[int], is_exact: bool) -> str:
    """A year of age is 365.25 days, which is quicker than the calendar, unless `is_exact`."""

    def reaches(age: str, less: int = 0) -> str:
        day = birthday(age) if is_exact else f"birth_day + {age} * {DAYS_PER_YEAR}::DOUBLE"
        return f"least(greatest({day} - {less}, starts), {'last_day' if less else 'ends'})"

    numbers = _numbers(
        "first_age IS NOT NULL", *(_band_number(f"{end}_age", edges) for end in ("first", "last"))
    )
    return f"""SELECT s.* EXCLUDE (number) REPLACE (
            if(first_age < band, {reaches("band")}, starts) AS starts,
            if(last_age >= next_band, {reaches("next_band")}, ends) AS ends,
            if(last_age >= next_band, ceil({reaches("next_band", less=1)}), last_day) AS last_day), band
        FROM (SELECT *, {numbers} AS number FROM ({spans})) s LEFT JOIN bands USING (number)"""


def _numbers(is_known: str, first: str, last: str) -> str:
    """A row for each number from the first to the last. Where they are unknown, one that matches nothing."""
    return f"unnest(range(if({is_known}, {first}, -1), if({is_known}, {last}, -1) + 1))"


def _split_by_period(spans: str, within: Period | None) -> str:
    first, last = (
        _period_number(f"{EPOCH} + floor({day})::INTEGER", within) for day in ("starts", "last_day")
    )
    if within:
        first = f"greatest({first}, (SELECT min(number) FROM calendar))"
        last = f"least({last}, (SELECT max(number) FROM calendar))"
    numbers = _numbers("is_calendar AND starts IS NOT NULL", first, last)
    return f"""SELECT s.* EXCLUDE (number) REPLACE (if(starts < period, period, starts) AS starts,
                                                   if(ends > next_period, next_period, ends) AS ends), period
        FROM (SELECT *, {numbers} AS number FROM ({spans})) s
        {"" if within else "LEFT"} JOIN calendar USING (number)"""


def follow_up(
    *, edges: Sequence[int] = (), by_sex: bool = False, by_period: bool = False, within: Period | None = None
) -> Tally:
    """Keys, of those asked for: sex, band, period. `within` splits a year or quarter into its parts."""
    keys = ["sex"] if by_sex else []
    tables, spans, joins, is_followed = [], _FOLLOWED, "", ["is_followed"]
    if edges:
        keys.append("band")
        tables.append(_bands(edges))
        # Only by ten-year band and period are patients counted, where a day can move one to another year.
        spans = _split_by_age(spans, edges, is_exact=by_period and edges == TEN_YEARS)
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
            ON calendar.number = {_period_number(f"{EPOCH} + calendar_day", within)}"""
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
                FROM {NEW_ATTACKS} JOIN followed p USING (patient)
                UNION ALL
                SELECT *, death_age, if(is_calendar, death_day, NULL), false FROM followed WHERE is_dead
            ) {joins} GROUP BY ALL)"""
    return Tally(f"follow-up {columns} {list(edges)} {within or ''}".strip(), tuple(keys), members, OUTCOMES)


def band_label(band: int | None, width: int) -> str:
    return "Age not recorded" if band is None else str(AgeBand(band, width))


def period_of(day: int, within: Period | None = None) -> Period:
    return Period(date_of(day), months_in_parts_of(within))


def period_label(day: int | None, within: Period | None = None) -> str:
    return "Year not recorded" if day is None else str(period_of(day, within))


def every_period(cells: Cells, within: Period | None = None) -> dict[int | None, Cell]:
    """The cells of a tally by period, with those that lie empty between the first and the last."""
    found = cells.values_of()
    dated = [day for day in found if day is not None]
    days: list[int | None] = []
    if dated:
        period = period_of(dated[0], within)
        while day_of(period.start) <= dated[-1]:
            days.append(day_of(period.start))
            period = period.next
    return {day: cells[day,] for day in days + found[len(dated) :]}


def without_gaps(found: Sequence[int | None], step: int) -> list[int | None]:
    """Ascending years or bands, with those between them. "Not recorded" stays last."""
    known = [value for value in found if value is not None]
    return [*(range(known[0], known[-1] + 1, step) if known else ()), *found[len(known) :]]
