"""Chooses a cohort's index events in SQL, and counts what remains after each condition."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from patients.catalogue.current import Catalogue
from patients.models import ListedPatient
from patients.records.entries import HEART_ATTACK
from patients.warehouse import conditions as words
from patients.warehouse.cohorts import ADMISSION, ATTACK, VISIT, Cohort
from patients.warehouse.conditions import Condition
from patients.warehouse.known import known_at

_LIMITS = {"date_from": "date >=", "date_to": "date <=", "age_min": "age >=", "age_max": "age <="}
_DAYS = "SELECT patient, hospital, day, date, age FROM"
# A reported limit meets a comparison only where every value beyond it would: "<5" is under 5, and not over 3.
_COMPARISONS = {
    "<": "comparator NOT LIKE '>%' AND (value < {0} OR (value = {0} AND comparator = '<'))",
    "<=": "comparator NOT LIKE '>%' AND value <= {0}",
    ">": "comparator NOT LIKE '<%' AND (value > {0} OR (value = {0} AND comparator = '>'))",
    ">=": "comparator NOT LIKE '<%' AND value >= {0}",
}
# `f` is a fact and `e` an event. Outside an admission, a fact has no `is_on_arrival`.
_IN_STAY = """(f.encounter = e.encounter OR (f.is_on_arrival IS NULL AND if(e.encounter IS NULL,
    f.day IS NOT DISTINCT FROM index_day, f.day > index_day AND f.day <= discharge_day)))"""
_ATTACKS_AS_FACTS = """(SELECT patient, day, day AS known_on, '' AS time, encounter, type AS level,
    NULL::DOUBLE AS value, false AS is_at_discharge, if(encounter IS NULL, NULL, true) AS is_on_arrival
    FROM stored_attacks)"""


def within_limits(cohort: Cohort) -> str:
    """SQL for whether a row's `date` and `age` lie within the cohort's."""
    ends = {name: getattr(cohort, name) for name in _LIMITS if getattr(cohort, name) is not None}
    tests = [
        f"{_LIMITS[name]} {int(end) if 'age' in name else repr(end.isoformat())}"
        for name, end in ends.items()
    ]
    return f"coalesce({' AND '.join(tests) or 'true'}, false)"


class Selection:
    """Reads the `stored_` tables. `is_from_member` is SQL that marks a heart attack's second record."""

    def __init__(
        self, sql: DuckDBPyConnection, cohort: Cohort, catalogue: Catalogue, is_from_member: str = "false"
    ) -> None:
        self._sql, self._cohort, self._catalogue = sql, cohort, catalogue
        only_listed = ""
        if cohort.patient_list:
            listed = ListedPatient.objects.filter(patient_list=cohort.patient_list)
            ids = pa.array(list(listed.values_list("patient_id", flat=True)), pa.int64())
            sql.register("listed_patients", pa.table({"listed": ids}))
            only_listed = "SEMI JOIN listed_patients ON listed = abs(e.patient)"
        sql.execute(
            f"""CREATE OR REPLACE TEMP TABLE candidates AS
            SELECT e.*, day AS index_day, last_day, death_day, row_number() OVER () AS event
            FROM ({self._events(is_from_member)}) e JOIN stored_patients USING (patient) {only_listed}
            WHERE $sex IN ('', sex) AND ($had_attack IS NULL OR (attacks > 0) = $had_attack)""",
            {"sex": cohort.sex, "had_attack": cohort.had_attack},
        )
        for number, condition in enumerate(cohort.conditions):
            query, parameters = self._meeting(condition)
            sql.execute(f"CREATE OR REPLACE TEMP TABLE meeting_{number} AS {query}", parameters)

    @property
    def chosen(self) -> str:
        """SQL for the events. Their `index_day` is that of the landmark, if there is one."""
        return f"""SELECT patient, hospital, day, date, age, encounter,
                day + {int(self._cohort.landmark_days or 0)} AS index_day
            FROM candidates WHERE {self._passes(self._cohort.conditions)} AND {self._reaches_landmark}"""

    def remaining(self, is_old: str = "false") -> pa.Table:
        """Events and patients by hospital and `step`: before any condition, after each, after the landmark.

        It is in the form that running totals keep.
        """
        conditions = self._cohort.conditions
        tests = [self._passes(conditions[:count]) for count in range(len(conditions) + 1)]
        tests.append(f"{tests[-1]} AND {self._reaches_landmark}")
        steps = [
            f"""SELECT {is_old} AS is_old, {step} AS step, hospital, count(*) AS row_count,
                count(DISTINCT patient) AS patients FROM candidates WHERE {test} GROUP BY ALL"""
            for step, test in enumerate(tests)
        ]
        return self._sql.sql(" UNION ALL ".join(steps)).to_arrow_table()

    def _events(self, is_from_member: str) -> str:
        """Rows with patient, hospital, day, date, age, encounter, discharge_day and is_open."""
        cohort, stay = self._cohort, "encounter, discharge_day, is_open"
        limits = within_limits(cohort)
        if cohort.unit == ADMISSION:
            events = f"SELECT patient, hospital, day, date, age, {stay} FROM stored_admissions WHERE {limits}"
        elif cohort.unit == ATTACK:
            events = f"""SELECT patient, hospital, day, date, age, {stay}
                FROM (FROM stored_attacks WHERE {limits} AND NOT {is_from_member})
                LEFT JOIN (SELECT patient, encounter, is_open FROM stored_admissions)
                USING (patient, encounter)"""
        else:
            days = f"{_DAYS} stored_visits WHERE {limits}"
            if cohort.has_limits:  # A heart attack that killed before any visit belongs to its period too.
                days += f" UNION {_DAYS} stored_attacks WHERE {limits}"
            elif not cohort.takes_every_event:  # Everybody, also those who were never seen.
                days = """SELECT patient, hospital, first_day AS day, first_age AS age,
                    if(is_calendar, DATE '1970-01-01' + first_day, NULL) AS date FROM stored_patients"""
            events = f"""SELECT v.patient, v.hospital, v.day, v.date, v.age, {stay} FROM ({days}) v
                LEFT JOIN (
                    SELECT DISTINCT ON (patient, day) * FROM stored_admissions ORDER BY arrived_at, encounter
                ) a ON a.patient = v.patient AND a.day IS NOT DISTINCT FROM v.day"""
        if cohort.takes_every_event:
            return events
        return f"SELECT DISTINCT ON (patient) * FROM ({events}) ORDER BY day NULLS FIRST, encounter"

    def _meeting(self, condition: Condition) -> tuple[str, dict[str, Any]]:
        """A query for the events that meet it."""
        parameters: dict[str, Any] = {}
        if condition.test in _COMPARISONS:
            test, parameters["amount"] = (
                _COMPARISONS[condition.test].format("$amount"),
                condition.amount(self._catalogue),
            )
        elif condition.test == words.IS:
            test, parameters["levels"] = "level IN $levels", condition.levels
        else:
            test = "true"
        if condition.variable != HEART_ATTACK:
            parameters["variable"] = condition.variable
        return f"SELECT DISTINCT event FROM ({self._facts_at(condition)}) WHERE {test}", parameters

    def _facts_at(self, condition: Condition) -> str:
        """SQL for each event's facts at the condition's moment."""
        moment, facts = condition.moment, "(FROM stored_facts WHERE variable = $variable)"
        variable = condition.variable_in(self._catalogue)
        if condition.variable == HEART_ATTACK:
            if moment in (words.ON_ARRIVAL, words.AT_DISCHARGE):
                return """SELECT event, level FROM candidates e JOIN (
                    SELECT patient, day, encounter, type AS level FROM stored_attacks UNION ALL
                    SELECT patient, day, encounter, diagnosis FROM stored_admissions
                    ANTI JOIN stored_attacks USING (patient, encounter) WHERE attack NOT NULL
                ) f ON f.patient = e.patient
                    AND coalesce(f.encounter = e.encounter, f.day IS NOT DISTINCT FROM index_day)"""
            facts = _ATTACKS_AS_FACTS
        elif moment == words.ON_ARRIVAL:
            # A visit sees the latest measurement however old, while an arrival sees only its own.
            is_any_age = self._cohort.unit == VISIT or variable.is_lasting
            days = "(SELECT patient, event, index_day FROM candidates)"
            return f"""SELECT *, estimate * if(comparator LIKE '<%', 2, 1) AS value
                FROM ({known_at(days, facts, key="event, index_day")})
                WHERE {bool(is_any_age)} OR coalesce(day >= index_day, true)"""
        pairs = f"SELECT event, f.* FROM candidates e JOIN {facts} f USING (patient)"
        if moment == words.BEFORE:
            return (
                f"{pairs} WHERE f.day < index_day AND f.encounter IS DISTINCT FROM coalesce(e.encounter, '')"
            )
        if moment == words.WITHIN:
            return f"""{pairs} WHERE f.day BETWEEN index_day AND index_day + {int(condition.days)}
                AND (known_on > index_day OR {bool(variable.is_known_later)})"""
        if moment == words.DURING:
            return f"{pairs} WHERE {_IN_STAY}"
        return f"""{pairs} WHERE {_IN_STAY} AND e.encounter NOT NULL AND NOT is_open
            QUALIFY row_number() OVER (
                PARTITION BY event ORDER BY f.day DESC, is_at_discharge DESC, f.time DESC) = 1"""

    @staticmethod
    def _passes(conditions: Sequence[Condition]) -> str:
        met: dict[str, list[str]] = {group: [] for group in words.GROUPS}
        for number, condition in enumerate(conditions):
            met[condition.group].append(f"event IN (FROM meeting_{number})")
        tests = [*met[words.ALL], f"({' OR '.join(met[words.ANY]) or 'true'})"]
        return " AND ".join([*tests, *(f"NOT {test}" for test in met[words.NONE])])

    @property
    def _reaches_landmark(self) -> str:
        """What the conditions read must be known by then, so a stay that they read must be over."""
        if not self._cohort.landmark_days:
            return "true"
        landmark = f"day + {int(self._cohort.landmark_days)}"
        test = f"last_day >= {landmark} AND coalesce(death_day > {landmark}, true)"
        reads_stay = any(
            each.is_after_index
            and (each.moment != words.WITHIN or each.variable_in(self._catalogue).is_known_later)
            for each in self._cohort.where
        )
        return f"{test} AND coalesce(discharge_day <= {landmark}, true)" if reads_stay else test
