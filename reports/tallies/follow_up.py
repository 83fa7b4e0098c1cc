"""Tallies by calendar period and by age. Each patient's follow-up is shared out over the cells it crosses.

A period's key is its first day and a band's is its first age; None is "not recorded". An event outside
the follow-up brings its patient into its cell, with no person-time.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from patients.records.dates import DAYS_PER_YEAR, date_of, day_of
from patients.warehouse.running_totals import ROWS, RunningTotals
from reports.narrowing import OLDEST_BAND, AgeBand, Period
from reports.tallies.followed import EPOCH, NEW_ATTACKS, birthday
from reports.tallies.tally import OUTCOMES, PERSON_YEARS, Cell, Cells, Tally
from reports.tallies.totals import IS_TIMED_DEATH

TEN_YEARS, FIVE_YEARS = range(0, OLDEST_BAND + 1, 10), range(0, OLDEST_BAND + 1, 5)
# Finer bands would give single deaths too much weight in a release's standardised rates.
BROAD_BANDS = (0, 65, 75)
_NO_END = 1000


def months_in_parts_of(within: Period | None) -> int:
    return 12 if within is None else {12: 3, 3: 1, 1: 1}[within.months]


# Periods and bands are numbered, so that a follow-up is a range of numbers: far quicker than comparing
# each patient with every period. In a range, -1 stands for an unknown one.
def _period_number(day: str, within: Period | None) -> str:
    moment = f"{EPOCH} + {day}"
    if within is None:
        return f"year({moment})"
    return f"(12 * year({moment}) + month({moment}) - 1) // {months_in_parts_of(within)}"


def _period_start(number: str, within: Period | None) -> str:
    months = f"{months_in_parts_of(within)} * {number}"
    year, month = (f"{months} // 12", f"{months} % 12 + 1") if within else (number, "1")
    return f"make_date({year}, {month}, 1) - {EPOCH}"


def _bands(edges: Sequence[int]) -> str:
    rows = ", ".join(str((n, *ages)) for n, ages in enumerate(pairwise([*edges, _NO_END])))
    return f"(VALUES {rows}) bands(number, band, next_band)"


def _band_number(age: str, edges: Sequence[int]) -> str:
    if isinstance(edges, range):
        return f"if({age} >= {edges[-1]}, {len(edges) - 1}, {age} // {edges.step})"
    return "(" + " + ".join(f"({age} >= {edge})::INTEGER" for edge in edges[1:]) + ")"


def _band_of(age: str, edges: Sequence[int]) -> str:
    if isinstance(edges, range):
        return f"{edges.step} * {_band_number(age, edges)}"
    return f"{list(edges)}[1 + {_band_number(age, edges)}]"


_FOLLOWED = """SELECT patient, hospital, sex, is_calendar, birth_day, first_age,
    greatest(first_age, last_age) AS last_age, first_day AS starts, ends, last_day,
    attacks IS NOT NULL AS attacks_known, is_dead IS NOT NULL AS survival_known
    FROM followed WHERE is_followed"""


def _split_by_age(spans: str, edges: Sequence[int], is_exact: bool) -> str:
    """A year of age is 365.25 days, which is quicker than the calendar, unless `is_exact`."""

    def reaches(age: str, less: int = 0) -> str:
        day = birthday(age) if is_exact else f"birth_day + {age} * {DAYS_PER_YEAR}::DOUBLE"
        return f"least(greatest({day} - {less}, starts), {'last_day' if less else 'ends'})"

    first, last = (
        f"if(first_age IS NULL, -1, {_band_number(age, edges)})" for age in ("first_age", "last_age")
    )
    return f"""SELECT s.* EXCLUDE (number) REPLACE (
            if(first_age < band, {reaches("band")}, starts) AS starts,
            if(last_age >= next_band, {reaches("next_band")}, ends) AS ends,
            if(last_age >= next_band, ceil({reaches("next_band", less=1)}), last_day) AS last_day), band
        FROM (SELECT *, unnest(range({first}, {last} + 1)) AS number FROM ({spans})) s
        LEFT JOIN {_bands(edges)} USING (number)"""


def _split_by_period(spans: str, within: Period | None, pooled_by: Sequence[str] = ()) -> str:
    """A row has its period's `number`, and stands for `n` spans, whose `starts` and `ends` are summed.

    Pooled, spans with the same first and last period share their rows, which are then a few thousand.
    """
    first, last = (
        f"if(is_calendar AND starts IS NOT NULL, {_period_number(f'floor({day})::INTEGER', within)}, -1)"
        for day in ("starts", "last_day")
    )
    ranges = f"{first} AS first_number, {last} AS last_number"
    numbered = f"SELECT *, {ranges}, 1 AS n FROM ({spans})"
    if pooled_by:
        numbered = f"""SELECT {", ".join(pooled_by)}, {ranges}, count(*) AS n,
            sum(starts) AS starts, sum(if(starts IS NULL, NULL, ends)) AS ends FROM ({spans}) GROUP BY ALL"""
    start, end = (_period_start(number, within) for number in ("number", "(number + 1)"))
    return f"""SELECT * REPLACE (if(number = first_number, starts, n * ({start})) AS starts,
                                 if(number = last_number, ends, n * ({end})) AS ends,
                                 nullif(number, -1) AS number)
        FROM (SELECT *, unnest(range(first_number, last_number + 1)) AS number FROM ({numbered}))"""


def follow_up(
    *, edges: Sequence[int] = (), by_sex: bool = False, by_period: bool = False, within: Period | None = None
) -> Tally:
    """Keys, of those asked for: sex, band, period. `within` splits a year or quarter into its parts."""
    keys = [key for key, is_asked in (("sex", by_sex), ("band", edges), ("period", by_period)) if is_asked]
    rows = partial(_rows, keys, edges, within)
    return Tally(
        f"follow-up {', '.join(keys)} {list(edges)} {within or ''}".strip(),
        tuple(keys),
        f"SELECT *, days / {DAYS_PER_YEAR} AS person_years FROM ({rows(is_pooled=False)})",
        OUTCOMES,
        count_live=partial(_count_pooled, keys, rows(is_pooled=True)) if by_period else None,
    )


def _count_pooled(keys: Sequence[str], rows: str, totals: RunningTotals) -> Cells:
    """Time is summed in quarter days, which are whole numbers however the spans were pooled."""
    counts = {m.name: f"sum(n * {m.name}::INT)" for m in OUTCOMES if m is not PERSON_YEARS}
    counts |= {ROWS: "sum(n)", PERSON_YEARS.name: "sum(4 * days)"}
    read_once = f"(WITH followed AS MATERIALIZED (FROM followed) {rows})"
    table = totals.table(read_once, {key: key for key in keys}, counts)
    cells = Cells.of(table, keys, {measure.name: measure.name for measure in OUTCOMES})
    for cell in cells.values():
        cell[PERSON_YEARS.name] /= 4 * DAYS_PER_YEAR
    return cells


def _rows(keys: Sequence[str], edges: Sequence[int], within: Period | None, *, is_pooled: bool) -> str:
    """Each has the keys, the counts and its `days` of follow-up, and stands for `n` patients."""
    spans, by_period, groups = _FOLLOWED, "period" in keys, [key for key in keys if key != "period"]
    if edges:
        # Only by ten-year band and period are patients counted, where a day can move one to another year.
        spans = _split_by_age(spans, edges, is_exact=by_period and edges == TEN_YEARS)
    if by_period:
        # Running totals tell a patient's old rows from the new by the sign of `patient`.
        alike = ["sign(patient) AS patient", *groups, "attacks_known", "survival_known"]
        spans = _split_by_period(spans, within, alike if is_pooled else ())
        groups.append("number")
    columns = ", ".join(["patient", *groups] if is_pooled else ["patient", "hospital", *groups])
    rows = f"""SELECT {columns}, true AS patients, attacks_known, false AS heart_attacks, survival_known,
               false AS deaths, false AS timed_deaths, ends - starts AS days, {"n" if is_pooled else 1} AS n
        FROM ({spans})
        UNION ALL
        SELECT {columns}, is_new, is_new AND attacks IS NOT NULL, NOT died, is_new AND is_dead IS NOT NULL,
               died, died AND {IS_TIMED_DEATH}, 0, 1
        FROM ({_events(edges, by_period, within)})"""
    if not by_period:
        return rows
    rows = f"SELECT *, {_period_start('number', within)} AS period FROM ({rows})"
    if within:
        rows += f" WHERE period >= {day_of(within.start)} AND period < {day_of(within.next.start)}"
    return rows


def _events(edges: Sequence[int], by_period: bool, within: Period | None) -> str:
    """`followed`, with a row for a death, and one for each band or period that has a heart attack.

    `is_new` marks one row in each cell that the patient's follow-up does not reach.
    """
    of_attack, of_death, is_reached = {}, {}, ["is_followed"]
    if edges:
        of_attack["band"], of_death["band"] = (_band_of(age, edges) for age in ("age", "death_age"))
        ages = f"band BETWEEN {_band_of('first_age', edges)} AND greatest(first_age, last_age)"
        is_reached.append(f"if(band IS NULL, first_age IS NULL, {ages})")
    if by_period:
        day, death, first, last = (
            _period_number(day, within) for day in ("day", "death_day", "first_day", "last_day")
        )
        of_attack["number"], of_death["number"] = (
            f"if(date IS NULL, NULL, {day})",
            f"if(is_calendar, {death}, NULL)",
        )
        is_reached.append(
            f"if(number IS NULL, NOT is_calendar OR first_day IS NULL, number BETWEEN {first} AND {last})"
        )
    attacked, died = (", ".join(f"{sql} AS {key}" for key, sql in of.items()) for of in (of_attack, of_death))
    is_with_death = " AND ".join(f"{key} IS NOT DISTINCT FROM {sql}" for key, sql in of_death.items())
    return f"""SELECT *, NOT (is_with_death OR coalesce({" AND ".join(is_reached)}, false)) AS is_new FROM (
        SELECT *, {died}, true AS died, false AS is_with_death FROM followed WHERE is_dead
        UNION ALL
        SELECT *, false, coalesce(is_dead AND {is_with_death}, false)
        FROM followed JOIN (SELECT DISTINCT patient, {attacked} FROM {NEW_ATTACKS}) USING (patient))"""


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
