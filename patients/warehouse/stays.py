"""The queries for where a patient stands after a heart attack: in hospital, discharged, or a year on."""

from patients.records.encounters import LONGEST_OPEN_DAYS
from patients.records.record import SAME_EVENT_DAYS

YEAR_DAYS = 365

# A row for each heart attack, by its last admission. Where no day of discharge is recorded, `left_on` is the
# last day that the stay could have had, or the day after arrival if only that day is missing.
STAYS = f"""SELECT patient, ordinal, a.age,
        if(s.encounter != a.encounter, s.day, a.day) AS arrival_day,
        (s.discharge_day NOT NULL OR discharge_status NOT NULL) AS is_discharged,
        coalesce(discharge_status NOT IN ('died', 'transferred'), true) AS may_go_home,
        coalesce(s.discharge_day, arrival_day + CASE
            WHEN is_discharged THEN 1 WHEN is_open THEN {LONGEST_OPEN_DAYS} ELSE {SAME_EVENT_DAYS} END
        ) AS left_on,
        lead(a.day) OVER (PARTITION BY patient ORDER BY ordinal) AS next_attack_day,
        ordinal = max(ordinal) OVER (PARTITION BY patient) AS is_last
    FROM attacks a LEFT JOIN (
        SELECT DISTINCT ON (patient, attack) patient, attack AS ordinal, encounter, day, discharge_day,
            discharge_status, is_open
        FROM stored_admissions WHERE attack NOT NULL ORDER BY day DESC, arrived_at DESC
    ) s USING (patient, ordinal)"""

# The patients who were said to have had a heart attack, with the day on which that was first said.
STATED_ATTACKS = """SELECT patient, min(day) AS stated_on FROM facts
    WHERE variable = 'previous_mi' AND level = 'yes' GROUP BY patient"""

# These two have patient, day, age and arrival_day. A blank age is to be worked out from the day.
DISCHARGES = f"""SELECT patient, left_on AS day, age, arrival_day FROM ({STAYS})
    WHERE may_go_home AND coalesce(next_attack_day > left_on, true)"""
# A year after a discharge with no attack since, or the first word of an attack from before the registry.
YEARS_ON = f"""SELECT patient, left_on + {YEAR_DAYS} AS day, NULL AS age, NULL::INT AS arrival_day
    FROM ({STAYS}) WHERE coalesce(next_attack_day > left_on + {YEAR_DAYS}, true)
    UNION ALL
    SELECT patient, stated_on, NULL, NULL FROM ({STATED_ATTACKS}) h
    WHERE NOT EXISTS (FROM attacks a WHERE a.patient = h.patient AND a.day <= stated_on)"""


def age_on(day: str) -> str:
    """SQL for the age on a day of a row that has `birth_day`."""
    return f"floor(({day} - birth_day + 0.5) / 365.25)::SMALLINT"
