"""Deaths after a heart attack. Fatality counts events; survival counts patients, from their first."""

from itertools import pairwise

from django.utils import timezone

from patients.records.dates import day_of
from patients.warehouse.snapshot import Snapshot
from reports.tallies.tally import DEATHS, PATIENTS, SURVIVAL_KNOWN, Kind, Measure, Tally

FUNNEL_DAYS = 30
LIFE_TABLE_DAYS = (0, 30, 365, 1826, 3652)
# Known on arrival. What was done in the hospital must not excuse its outcome.
ARRIVAL_FINDINGS = ("killip_class", "cardiac_arrest", "sbp", "heart_rate", "diabetes")
_FATALITY = (PATIENTS, SURVIVAL_KNOWN, DEATHS)


def _events(days: int) -> str:
    """An event too recent for its window is left out, even if the patient has died."""
    return f"""SELECT patient, p.hospital, day, age, sex, type, ordinal, true AS patients,
            coalesce(death_day - day <= {days}, false) AS deaths,
            deaths OR coalesce(last_day - day >= {days}, false) AS survival_known
        FROM attacks JOIN patients p USING (patient)
        WHERE date IS NULL OR day + {days} <= {day_of(timezone.localdate())}"""


def case_fatality(days: int) -> Tally:
    return Tally(f"fatality {days}", (), _events(days), _FATALITY)


IN_HOSPITAL = Tally(
    "fatality in hospital",
    (),
    """SELECT a.patient, a.hospital, true AS patients, count(level) > 0 AS survival_known,
            arg_min(level, coalesce(f.day, 0)) = 'died' AS deaths
        FROM attacks a LEFT JOIN (FROM facts WHERE variable = 'discharge_status') f
        ON a.patient = f.patient AND coalesce(f.day - a.day BETWEEN 0 AND 90, f.day IS NULL AND a.day IS NULL)
        GROUP BY a.patient, a.hospital, ordinal""",
    _FATALITY,
)

_FIRST_ATTACKS = """SELECT patient, p.hospital, sex, last_day - day AS days, is_dead
    FROM attacks JOIN patients p USING (patient)
    WHERE ordinal = 1 AND last_day >= day AND (death_day IS NOT NULL OR NOT is_dead)"""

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


def _predict_deaths(snapshot: Snapshot) -> None:
    """One logistic model over all hospitals' events gives each its expected risk."""
    import pandas as pd

    from mining.algorithms.logistic import LogisticBaseline

    snapshot.rows(
        f"""CREATE OR REPLACE TEMP TABLE arrivals AS
        FROM ({_events(FUNNEL_DAYS)}) WHERE survival_known"""
    )
    events = snapshot.frame("FROM arrivals ORDER BY patient, day")
    known = snapshot.known_at(
        "(SELECT DISTINCT patient, day AS index_day FROM arrivals)", "(FROM facts WHERE variable IN $keys)"
    )
    findings = snapshot.frame(
        f"""SELECT patient, index_day AS day, variable,
            coalesce(estimate, try_cast(level AS DOUBLE)) AS number FROM ({known})""",
        keys=list(ARRIVAL_FINDINGS),
    ).pivot(index=["patient", "day"], columns="variable", values="number")
    inputs = pd.concat(
        [
            events[["age", "ordinal"]].astype("float64"),
            events[["sex", "type"]].astype("category"),
            findings.reindex(pd.MultiIndex.from_frame(events[["patient", "day"]])).reset_index(drop=True),
        ],
        axis="columns",
    )
    events["expected"] = events.deaths.astype("float64")
    if events.deaths.nunique() == 2:
        events["expected"] = LogisticBaseline([1]).fit(inputs, events.deaths).predict_proba(inputs)[:, 1]
    snapshot.sql.register("predicted", events[["patient", "hospital", "patients", "deaths", "expected"]])


EXPECTED_DEATHS = Tally(
    "expected deaths",
    ("site",),
    "SELECT *, hospital AS site FROM predicted",
    [PATIENTS, Measure("deaths", PATIENTS), Measure("expected", PATIENTS, Kind.AMOUNT)],
    prepare=_predict_deaths,
)
