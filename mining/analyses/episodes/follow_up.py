"""Reads patients' histories, from the day on which each was first at risk of an event until it happened."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mining.algorithms.episodes.curves import Occurrences
from mining.algorithms.episodes.histories import Histories
from mining.analyses.episodes.vocabulary import (
    DEATH,
    FIRST_ATTACK,
    OUTCOMES,
    SECOND_ATTACK,
    followed_variables,
    lasts,
    states_of,
)
from mining.analyses.parts import each_part
from patients.records.dates import DAYS_PER_YEAR
from patients.warehouse.snapshot import Snapshot

# A treatment that goes on within so many days of its end has not stopped.
RENEWAL_DAYS = 30
MOST_SAMPLED = 5000

# A history of a heart attack, noted before any recorded one, stands for the first.
_INFARCTIONS = """
    WITH recorded AS (
        SELECT patient, list_sort(list(DISTINCT day)) AS days, bool_or(day IS NULL) AS is_undated
        FROM attacks GROUP BY patient),
    noted AS (
        SELECT patient, min(coalesce(day, index_day)) AS day FROM facts JOIN patients USING (patient)
        WHERE variable = 'previous_mi' AND value = 1 GROUP BY patient)
    SELECT patient, index_day, followed_for_attacks_to AS followed_to,
           coalesce(noted.day < days[1], noted.day IS NOT NULL) AS is_history,
           if(is_history, noted.day, days[1]) AS first_day, if(is_history, days[1], days[2]) AS second_day
    FROM patients LEFT JOIN recorded USING (patient) LEFT JOIN noted USING (patient)
    WHERE attacks IS NOT NULL AND is_undated IS NOT TRUE"""

# Each gives patient, index_day (the start) and exit_day (the event, or the end of follow-up).
_AT_RISK = {
    FIRST_ATTACK: "SELECT patient, index_day, coalesce(first_day, followed_to) AS exit_day FROM infarctions",
    SECOND_ATTACK: """SELECT patient, greatest(index_day, first_day) AS index_day,
        coalesce(second_day, followed_to) AS exit_day FROM infarctions WHERE first_day IS NOT NULL""",
    DEATH: "SELECT patient, index_day, if(is_dead, death_day, last_day) AS exit_day FROM patients",
}
_ANYBODY = "SELECT patient, index_day, last_day AS exit_day FROM patients"

_OUTCOME_EVENTS = f"""
    SELECT patient, day, event FROM (
        SELECT patient, first_day AS day, '{FIRST_ATTACK}' AS variable FROM infarctions WHERE NOT is_history
        UNION ALL SELECT patient, second_day, '{SECOND_ATTACK}' FROM infarctions
        UNION ALL SELECT patient, death_day, '{DEATH}' FROM some_patients WHERE is_dead
    ) JOIN states USING (variable)"""

# What stood at the start counts as happening then. Later on, only a change is an event, except for what
# does not last, such as a symptom or a procedure, which is one each time.
_VARIABLE_EVENTS = f"""
    WITH chosen AS NOT MATERIALIZED (
        FROM some_facts WHERE variable IN $variables AND level IS NOT NULL AND day IS NOT NULL),
    endings AS (
        SELECT patient, end_day AS day, variable, 'no' AS level FROM chosen ended
        WHERE level = 'yes' AND end_day IS NOT NULL AND NOT EXISTS (
            FROM chosen other WHERE other.patient = ended.patient AND other.variable = ended.variable
            AND other.level = 'yes' AND other.day <= ended.end_day + {RENEWAL_DAYS}
            AND coalesce(other.end_day > ended.end_day, other.day > ended.day))),
    readings AS (
        SELECT patient, index_day AS day, variable, level FROM ({Snapshot.known_at("some_at_risk", "chosen")})
        UNION ALL
        SELECT patient, day, variable, level
        FROM (SELECT patient, day, variable, level FROM chosen UNION ALL FROM endings)
        JOIN some_at_risk USING (patient) WHERE day > index_day AND day <= exit_day),
    daily AS (
        SELECT patient, day, series, lasts, max((is_abnormal, event))[2] AS event,
               bool_or(is_abnormal) AS is_abnormal
        FROM readings JOIN states USING (variable, level) GROUP BY ALL)
    SELECT patient, day, event FROM daily WINDOW history AS (PARTITION BY patient, series ORDER BY day)
    QUALIFY NOT lasts
        OR (event IS DISTINCT FROM lag(event) OVER history
            AND (is_abnormal OR lag(is_abnormal) OVER history))"""


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Times are days since each patient's start. A history's patient is a row of `patients`."""

    histories: Histories
    patients: pd.DataFrame  # With patient, hospital, age, sex, `exit` and whether each `had_it` then.

    @cached_property
    def exits(self) -> np.ndarray:
        return np.sort(self.patients.exit.to_numpy())

    @cached_property
    def onsets(self) -> np.ndarray:
        return np.sort(self.patients.exit[self.patients.had_it].to_numpy())

    def base_rates(self, prefix: Occurrences, windows: Sequence[int], max_gap: int) -> list[float]:
        """How often the event came in the time that these occurrences had, among all still followed then.

        Comparing at the same point of follow-up keeps early risk and lost patients from favouring any rule.
        """
        narrowest_first, rates = np.argsort(prefix.widths, kind="stable"), []
        for window, count in zip(windows, prefix.count_within(np.array(windows)), strict=True):
            within = narrowest_first[: count : count // MOST_SAMPLED + 1]
            since = prefix.ends[within]
            until = np.minimum(prefix.starts[within] + window, since + max_gap)
            before, by_then = np.searchsorted(self.onsets, [since, until], "right")
            followed = len(self.exits) - np.searchsorted(self.exits, since, "right")
            rates.append(float(np.mean((by_then - before) / followed)))
        return rates


def follow_up(snapshot: Snapshot, target: str, events: Collection[str]) -> FollowUp:
    """The histories hold these `events`, and the outcomes."""
    snapshot.cohort.require_no_hindsight(snapshot.catalogue)
    names, key = _register_states(snapshot), target.partition(":")[0]
    wanted = {*events, *OUTCOMES, target}
    variable, at_risk = snapshot.catalogue.get(key), _AT_RISK.get(target, _ANYBODY)
    snapshot.rows(f"CREATE OR REPLACE TEMP TABLE infarctions AS {_INFARCTIONS}")
    snapshot.rows(f"CREATE OR REPLACE TEMP TABLE at_risk AS FROM ({at_risk}) WHERE exit_day > index_day")
    snapshot.rows("CREATE OR REPLACE TEMP TABLE events (patient BIGINT, time INTEGER, event INTEGER)")
    for is_in_part in each_part(snapshot):
        snapshot.define(some_at_risk=f"FROM at_risk WHERE {is_in_part}")
        snapshot.rows(
            f"""INSERT INTO events SELECT patient, day - index_day, event
            FROM (FROM ({_VARIABLE_EVENTS}) UNION ALL {_OUTCOME_EVENTS}) JOIN some_at_risk USING (patient)
            WHERE day BETWEEN index_day AND exit_day AND event IN $events""",
            variables=sorted({event.partition(":")[0] for event in wanted}),
            events=[number for number, name in enumerate(names) if name in wanted],
        )
    # Whoever starts with a lasting state cannot come by it.
    snapshot.rows(
        """CREATE OR REPLACE TEMP TABLE followed AS
        SELECT patient, row_number() OVER (ORDER BY patient) - 1 AS number, onset, index_day AS start,
               coalesce(onset, exit_day - index_day) AS exit
        FROM at_risk LEFT JOIN (
            SELECT patient, min(time) FILTER (time > 0) AS onset, bool_or(time = 0) AS had_at_start
            FROM events WHERE event = $target GROUP BY patient) USING (patient)
        WHERE had_at_start IS NOT TRUE OR NOT $lasts""",
        target=names.index(target),
        lasts=variable is not None and lasts(variable),
    )
    parts = [_histories(snapshot, is_in_part, names, target) for is_in_part in each_part(snapshot)]
    rows = snapshot.frame(
        f"""SELECT patient, hospital, sex, exit, onset IS NOT NULL AS had_it,
               index_age + (start - index_day) / {DAYS_PER_YEAR} AS age
        FROM followed JOIN patients USING (patient) ORDER BY number"""
    )
    columns = zip(*((part.patients, part.times, part.events) for part in parts), strict=True)
    patients, times, numbers = map(np.concatenate, columns)
    return FollowUp(Histories(patients, times, numbers, names), rows)


def _histories(snapshot: Snapshot, is_in_part: str, names: list[str], target: str) -> Histories:
    columns = snapshot.sql.execute(
        f"""SELECT number, time, event FROM events JOIN followed USING (patient)
        WHERE {is_in_part} AND if(event = $target, time = onset, time < exit)""",
        {"target": names.index(target)},
    ).fetchnumpy()
    patients, times, numbers = (np.asarray(column, np.int64) for column in columns.values())
    return Histories.from_columns(patients, times, numbers, names)


def _register_states(snapshot: Snapshot) -> list[str]:
    """Numbers the events, since numbers sort far faster than text. Of one series', the worst is last."""
    states = [(outcome, outcome, 0, "", outcome, False, False) for outcome in OUTCOMES] + [
        (variable.key, series, variable.distance(level), level, event, is_abnormal, lasts(variable))
        for variable in followed_variables(snapshot.catalogue)
        for series, level, event, is_abnormal in states_of(variable)
    ]
    columns = ["variable", "series", "distance", "level", "name", "is_abnormal", "lasts"]
    table = pd.DataFrame(sorted(states), columns=columns)
    events, names = table.name.where(table.name != "").factorize()
    snapshot.sql.register("states", table.assign(event=events, series=table.series.factorize()[0]))
    return list(names)
