"""Tallies that count each patient once: in all, and by sex, hospital or cause of death."""

from patients.records.dates import DAYS_PER_YEAR
from patients.records.entries import DEATH_CAUSES, SEXES
from reports.tallies.tally import (
    OUTCOMES,
    PATIENTS,
    TIMED_DEATHS,
    Measure,
    Tally,
)

IS_TIMED_DEATH = "death_day IS NOT NULL AND first_day IS NOT NULL"
IS_CARDIAC = "death_cause IN ('mi', 'other_cardiac')"
WHOLE_RECORD = f"""patient, hospital, true AS patients,
    attacks IS NOT NULL AS attacks_known, attacks > 0 AS heart_attacks,
    is_dead IS NOT NULL AS survival_known, is_dead AS deaths, {IS_TIMED_DEATH} AS timed_deaths,
    (ends - first_day) / {DAYS_PER_YEAR} AS person_years"""

_WITH_CAUSE = [*OUTCOMES, Measure("cardiac_deaths", TIMED_DEATHS)]
_EVERYBODY = Tally(
    "everybody",
    ("sex",),
    f"""SELECT sex, {WHOLE_RECORD}, is_transfer, {IS_TIMED_DEATH} AND {IS_CARDIAC} AS cardiac_deaths
        FROM followed""",
    _WITH_CAUSE,
    live_only={"transfers": "count(*) FILTER (is_transfer)"},
)
TOTALS = _EVERYBODY.coarser("totals", (), _WITH_CAUSE)
BY_SEX = _EVERYBODY.coarser("sex", ("sex",), OUTCOMES, fixed={"sex": [*SEXES]})
BY_HOSPITAL = Tally("hospital", ("site",), f"SELECT hospital AS site, {WHOLE_RECORD} FROM followed", OUTCOMES)

BY_CAUSE = Tally(
    "cause",
    ("cause",),
    "SELECT patient, hospital, death_cause AS cause, true AS patients FROM followed WHERE is_dead",
    [PATIENTS],
    fixed={"cause": [*DEATH_CAUSES]},
)
CORONARY_DEATHS = Tally(
    "coronary-deaths",
    (),
    """SELECT DISTINCT patient, hospital, true AS patients
        FROM counted_attacks WHERE type = 'mi_or_coronary_death'""",
    [PATIENTS],
)
