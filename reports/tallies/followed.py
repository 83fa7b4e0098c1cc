"""Defines the three views that tallies count from, cut down to the cohort's limits and the narrowing.

- `followed` is `patients`, with each one's days, ages, death and heart attacks confined to that window.
  Person-time runs from `first_day` to `ends`. `is_followed` is false for a patient who has only an event in
  it, and `since` and `until` are its first and last day, where it has any.
- `counted_attacks` are the heart attacks in it. `is_foreseen` is false for one whose patient was chosen by a
  result from later in that stay, and so had to survive until then.
- `counted_facts` are the results in it.

Follow-up starts at whatever chose the patient, so time that had to be survived is in no rate.
"""

from dataclasses import dataclass
from datetime import date, timedelta

from duckdb import ConstantExpression

from patients.catalogue.grades import GRADE_OF
from patients.records.dates import DAYS_PER_YEAR, day_of
from patients.records.record import SAME_EVENT_DAYS
from patients.warehouse.cohorts import VISIT, Cohort
from patients.warehouse.snapshot import Snapshot
from reports.narrowing import EVERYTHING, Narrowing

MOST_COPIED = 20_000
EPOCH = "DATE '1970-01-01'"
# After a transfer between members, only the sending hospital's record of the heart attack counts.
NEW_ATTACKS = "(FROM counted_attacks WHERE NOT is_from_member)"
# The last day on which a result still belongs to a heart attack.
END_OF_STAY = f"coalesce(discharge_day, day + {SAME_EVENT_DAYS})"

_NO_DAY = "NULL::INTEGER"
_TRANSFERS = """CREATE OR REPLACE TEMP TABLE transfers AS SELECT patient, count(*) AS sent
    FROM counted_attacks WHERE is_from_member GROUP BY ALL"""


def first_results(variable: str) -> str:
    """SQL for each patient's first fact of a variable."""
    return f"FROM facts WHERE variable = {ConstantExpression(variable)} AND earlier_facts = 0"


def birthday(age: int | str) -> str:
    """SQL for the day on which a patient reaches an age."""
    return f"""if(is_calendar, ({EPOCH} + birth_day + to_years({age}))::DATE - {EPOCH},
        ceil(birth_day + {age} * {DAYS_PER_YEAR}::DOUBLE))::INTEGER"""


def _age_on(day: str) -> str:
    age = f"""if(is_calendar, date_sub('year', {EPOCH} + birth_day, {EPOCH} + {day}),
        floor(({day} - birth_day) / {DAYS_PER_YEAR}))::INTEGER"""
    return _between(age, "first_age", "greatest(first_age, last_age)")


def _between(value: str, low: str, high: str) -> str:
    return f"least(greatest({value}, {low}), {high})"


@dataclass(frozen=True)
class _Window:
    """Days and ages, with both ends included. None is no limit."""

    since: int | None
    until: int | None
    youngest: int | None
    oldest: int | None

    @classmethod
    def of(cls, narrowing: Narrowing, cohort: Cohort | None = None) -> "_Window":
        days: list[tuple[date | None, date | None]] = []
        ages: list[tuple[int | None, int | None]] = []
        if period := narrowing.period:
            days.append((period.start, period.next.start - timedelta(1)))
        if band := narrowing.band:
            ages.append((band.first, band.last))
        if cohort and not cohort.landmark_days:  # A landmark may lie beyond the cohort's limits.
            days.append((cohort.date_from, cohort.date_to))
            ages.append((cohort.age_min, cohort.age_max))
        return cls(
            max((day_of(first) for first, _ in days if first), default=None),
            min((day_of(last) for _, last in days if last), default=None),
            max((first for first, _ in ages if first is not None), default=None),
            min((last for _, last in ages if last is not None), default=None),
        )

    @property
    def has_dates(self) -> bool:
        return self.since is not None or self.until is not None

    def overlaps(self, days: tuple[str, str], ages: tuple[str, str]) -> str:
        """SQL for whether a span of days and ages reaches into it."""
        limits = {
            f"{days[1]} >=": self.since,
            f"{days[0]} <=": self.until,
            f"{ages[1]} >=": self.youngest,
            f"{ages[0]} <=": self.oldest,
        }
        tests = [f"{test} {limit}" for test, limit in limits.items() if limit is not None]
        return f"coalesce({' AND '.join(['is_calendar' if self.has_dates else 'true', *tests])}, false)"

    def holds(self, day: str, age: str) -> str:
        return self.overlaps((day, day), (age, age))


def starts_at_index(cohort: Cohort) -> bool:
    """Whether something later than the first visit may have chosen a patient."""
    return bool(
        cohort.has_limits or cohort.index != "first_visit" or cohort.landmark_days or cohort.had_attack
    )


def narrow(snapshot: Snapshot, narrowing: Narrowing = EVERYTHING) -> None:
    """Define the three. They replace those of an earlier narrowing."""
    # Planning each query over the files takes longer than copying a hospital's patients once.
    is_copied = snapshot.size <= MOST_COPIED

    def define(name: str, query: str) -> None:
        if is_copied:
            snapshot.sql.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS {query}")
        else:
            snapshot.define(**{name: query})

    if narrowing or starts_at_index(snapshot.cohort):
        snapshot.sql.execute(_narrowed_tables(snapshot.cohort, narrowing))
        define("followed", "FROM narrowed_patients")
        define("counted_attacks", "FROM narrowed_attacks")
        facts = """SELECT f.* FROM facts f JOIN narrowed_patients USING (patient)
            WHERE coalesce(day >= since, true) AND coalesce(day <= until, true)"""
        snapshot.define(counted_facts=facts)
        return
    define("counted_attacks", "SELECT *, true AS is_foreseen FROM attacks")
    snapshot.define(counted_facts="FROM facts")
    whole = f"last_day AS ends, true AS is_followed, {_NO_DAY} AS since, {_NO_DAY} AS until"
    followed = f"SELECT *, {whole}, false AS is_transfer FROM patients"
    if len(snapshot.versions) > 1 and snapshot.value(_TRANSFERS):
        followed = f"""SELECT p.* REPLACE (if(sent = attacks, NULL, attacks) AS attacks), {whole},
            sent = attacks AS is_transfer FROM patients p LEFT JOIN transfers USING (patient)"""
    define("followed", followed)


def _chosen_patients(cohort: Cohort, narrowing: Narrowing) -> str:
    """With `chosen_on`, the day from which each is followed, and the days of their graded results."""
    joins, taken, known = "", [_NO_DAY], [_NO_DAY]
    for n, (variable, grade) in enumerate(narrowing.grades):
        results = first_results(variable)
        joins += f""" JOIN (SELECT patient, day AS taken_{n}, known_on AS known_{n} FROM ({results})
            WHERE grade IS NOT DISTINCT FROM {GRADE_OF.get(grade, "NULL")}) USING (patient)"""
        taken.append(f"taken_{n}")
        known.append(f"known_{n}")
    starts = ["if(taken_on > last_day, last_day, taken_on)"]
    if starts_at_index(cohort):
        starts.append("index_day")
    if cohort.had_attack and cohort.unit == VISIT:
        starts.append("(SELECT min(day) FROM attacks a WHERE a.patient = p.patient AND is_chosen)")
    gender = f"sex = {ConstantExpression(narrowing.gender)}" if narrowing.gender else "true"
    return f"""SELECT p.*, greatest({", ".join(taken)}) AS taken_on, greatest({", ".join(known)}) AS known_on,
        greatest({", ".join(starts)}) AS chosen_on FROM patients p {joins} WHERE {gender}"""


def _narrowed_tables(cohort: Cohort, narrowing: Narrowing) -> str:
    window = _Window.of(narrowing, cohort)
    since, until, youngest, oldest = (
        _NO_DAY if limit is None else str(limit)
        for limit in (window.since, window.until, window.youngest, window.oldest)
    )
    enters = _NO_DAY if window.youngest is None else birthday(window.youngest)
    leaves = _NO_DAY if window.oldest is None else birthday(window.oldest + 1)
    # The cohort has chosen its own heart attacks, but one before a chosen visit was survived to reach it.
    is_in_time = "day >= index_day" if cohort.unit == VISIT and starts_at_index(cohort) else "true"
    return f"""
        CREATE OR REPLACE TEMP TABLE chosen_patients AS {_chosen_patients(cohort, narrowing)};
        CREATE OR REPLACE TEMP TABLE narrowed_attacks AS
            SELECT a.*, coalesce(known_on <= day, true) AS is_foreseen
            FROM attacks a JOIN chosen_patients USING (patient)
            WHERE is_chosen AND {_Window.of(narrowing).holds("day", "age")}
                AND coalesce({is_in_time}, true) AND coalesce({END_OF_STAY} >= taken_on, true);
        CREATE OR REPLACE TEMP TABLE narrowed_patients AS
        WITH by_days AS (
            SELECT *, if(first_day IS NULL, NULL, greatest(first_day, chosen_on, {since})) AS starts,
                if(last_day > {until}, {until}, last_day) AS stops,
                if(last_day > {until}, {until} + 1, last_day) AS time_ends,
                if(starts > first_day, {_age_on("starts")}, first_age) AS from_age,
                if(stops < last_day, {_age_on("stops")}, greatest(first_age, last_age)) AS to_age,
                {enters} AS enters, {leaves} AS leaves,
                coalesce(starts <= stops OR starts = first_day, true)
                    AND {window.overlaps(("starts", "stops"), ("from_age", "to_age"))} AS is_followed,
                is_dead AND {window.holds("death_day", "death_age")} AS died
            FROM chosen_patients)
        SELECT patient, hospital, sex, is_calendar, birth_day, index_day, index_age, followed_for_attacks_to,
            if(from_age < {youngest}, {_between("enters", "starts", "stops")}, starts) AS first_day,
            if(to_age > {oldest}, {_between("leaves - 1", "starts", "stops")}, stops) AS last_day,
            CASE WHEN NOT is_followed THEN NULL
                 WHEN to_age > {oldest} THEN {_between("leaves", "starts", "time_ends")}
                 ELSE time_ends END AS ends,
            if(from_age < {youngest}, {youngest}, from_age) AS first_age,
            if(to_age > {oldest}, {oldest}, to_age) AS last_age,
            is_followed, greatest(chosen_on, {since}, enters) AS since, least({until}, leaves - 1) AS until,
            if(is_dead, died, is_dead) AS is_dead, if(died, death_day, NULL) AS death_day, death_age,
            if(died, death_cause, NULL) AS death_cause, counted = 0 AS is_transfer,
            if(attacks IS NULL OR counted = 0, NULL, coalesce(counted, 0)) AS attacks
        FROM by_days LEFT JOIN (
            SELECT patient, count_if(NOT is_from_member) AS counted FROM narrowed_attacks GROUP BY ALL
        ) USING (patient)
        WHERE is_followed OR died OR counted IS NOT NULL"""
