"""Deaths after a heart attack. Fatality counts events; survival counts patients, from their first.

A period chooses the heart attacks. The deaths that followed them count whenever they came.
"""

from itertools import pairwise

from reports.tallies.followed import NEW_ATTACKS
from reports.tallies.tally import DEATHS, PATIENTS, SURVIVAL_KNOWN, Kind, Measure, Tally

LIFE_TABLE_DAYS = (0, 30, 365, 1826, 3652)
_FATALITY = (PATIENTS, SURVIVAL_KNOWN, DEATHS)


def events(days: int, attacks: str = NEW_ATTACKS) -> str:
    """An event counts from the day `due`, when its window has passed, even if the patient died sooner."""
    # Records without dates may still say who was alive at 30 days.
    stated = "died_in_30_days" if days == 30 else "NULL::BOOLEAN"
    return f"""SELECT patient, p.hospital, encounter, age, sex, type, ordinal, true AS patients,
            coalesce(death_day - day <= {days}, {stated}, false) AS deaths,
            deaths OR coalesce(last_day - day >= {days}, false) OR {stated} IS NOT NULL AS survival_known,
            if(date IS NULL, NULL, day + {days}) AS due
        FROM {attacks} JOIN patients p USING (patient) WHERE is_foreseen"""


def case_fatality(days: int) -> Tally:
    return Tally(f"fatality {days}", (), events(days), _FATALITY, due="due")


IN_HOSPITAL = Tally(
    "fatality in hospital",
    (),
    f"""SELECT patient, hospital, true AS patients, died_in_hospital IS NOT NULL AS survival_known,
        died_in_hospital AS deaths FROM {NEW_ATTACKS} WHERE is_foreseen""",
    _FATALITY,
)

_FIRST_ATTACKS = f"""SELECT patient, p.hospital, sex, last_day - day AS days, is_dead
    FROM {NEW_ATTACKS} JOIN patients p USING (patient)
    WHERE is_foreseen AND ordinal = 1 AND last_day >= day AND (death_day IS NOT NULL OR NOT is_dead)"""

SURVIVAL_DAYS = Tally(
    "survival",
    ("sex", "days"),
    f"SELECT *, true AS patients, is_dead AS deaths FROM ({_FIRST_ATTACKS})",
    [PATIENTS, Measure("deaths", PATIENTS)],
)
# A release's coarser curve. A patient lost during an interval is at risk for the part that was followed.
LIFE_TABLE = Tally(
    "life table of everybody",
    ("until",),
    f"""SELECT *, true AS patients, is_dead AND days <= until AS deaths,
            if(deaths, 1, least(1, (days - since) / (until - since))) AS at_risk
        FROM ({_FIRST_ATTACKS})
        JOIN (VALUES {", ".join(map(str, pairwise(LIFE_TABLE_DAYS)))}) intervals(since, until)
        ON days > since OR since = 0""",
    [PATIENTS, Measure("deaths", PATIENTS), Measure("at_risk", PATIENTS, Kind.AMOUNT, grain=100)],
    fixed={"until": LIFE_TABLE_DAYS[1:]},
)
