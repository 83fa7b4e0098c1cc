"""Turns one admission into its row of the snapshot's `admissions` table.

Times are whole minutes since 1970 in UTC, so `wire_at - arrived_at` is the time that elapsed, also across
a clock change. Answers are their codes. Whatever is blank or "unknown" is null, and so is a time of which
only the day is known. To judge one patient with the audit's queries, open `snapshot_of([record], ...)`.
"""

import hashlib
from typing import Any

import pyarrow as pa

from patients.models.variable import NO, UNKNOWN, YES
from patients.records import encounters as course
from patients.records.dates import date_of
from patients.records.encounters import Encounter
from patients.records.entries import (
    ADMITTED_ATTACKS,
    ATTACK_TYPES,
    HEART_ATTACK,
    LAST_ALIVE,
    Entry,
    last_running,
)
from patients.records.record import Record

TIMES = tuple(course.TIME_LABELS)
ARRIVAL_NUMBERS = ("heart_rate", "sbp", "dbp", "creatinine", "weight", "glucose", "haemoglobin")
ARRIVAL_ANSWERS = ("killip_class", "cardiac_arrest", "st_deviation", "marker_raised", "resting_ecg")
MISSED_CARE_REASON = "missed_care_reason"
TROPONINS = ("hs_troponin_t", "hs_troponin_i")
# The latest answer by the day of arrival, which may come from an earlier encounter.
HISTORY = (
    *("smoking", "hypertension", "diabetes", "high_cholesterol", "kidney_disease", "family_history"),
    *("previous_mi", "coronary_disease", "angina", "previous_pci", "previous_cabg", "stroke"),
    *("heart_failure", "atrial_fibrillation", "peripheral_artery_disease", "aspirin"),
)
# All the results of plain visits that an admission's row reads.
FROM_OTHER_ENCOUNTERS = (*HISTORY, "dead_at_30_days")
# The last answer of the stay.
CARE = (
    *("arrival_route", "mi_site", "reperfusion", "no_reperfusion_reason", "lytic_agent", "access_artery"),
    *("culprit_vessel", "final_flow", "thrombolysis", "angiography", "pci", "cabg", "aspirin_on_arrival"),
    *("anticoagulant_in_stay", "ischaemic_risk_scored", "bleeding_risk_scored", "stress_test"),
    *("reinfarction", "cardiogenic_shock", "heart_failure_in_hospital", "major_bleeding"),
    *("stroke_in_hospital", "aspirin_at_discharge", "p2y12_at_discharge", "p2y12_agent"),
    *("statin_at_discharge", "statin_intensity", "beta_blocker_at_discharge"),
    *("ace_inhibitor_arb_at_discharge", "aldosterone_antagonist_at_discharge", "anticoagulant_at_discharge"),
    *("rehabilitation_referral", "discharge_letter_given", "dapt_duration_in_letter", "feedback_collected"),
    "quality_of_life_assessed",
)
LAST_NUMBERS = {"lvef": "lvef", "ldl": "ldl", "last_creatinine": "creatinine", "last_potassium": "potassium"}

_DAY, _TEXT, _FLAG, _NUMBER = pa.int32(), pa.string(), pa.bool_(), pa.float64()
COLUMNS = (
    # `day` and `date` are the local day of arrival. `encounter` is its id within the patient's record.
    {"patient": pa.int64(), "encounter": _TEXT, "day": _DAY, "date": pa.date32(), "age": pa.int16()}
    # `diagnosis` is stemi, nstemi, unspecified or unstable_angina. `attack` is an `ordinal` of `attacks`.
    | {"sex": _TEXT, "diagnosis": _TEXT, "attack": pa.int16(), "referrer": pa.int64()}
    # Somebody recorded that it was no heart attack, and nobody that it was unstable angina.
    | {"is_ruled_out": _FLAG}
    # On the hospital's clock. Monday is 1.
    | {"arrival_hour": pa.int8(), "arrival_weekday": pa.int8()}
    | dict.fromkeys(TIMES, pa.int32())
    | {"has_approximate_time": _FLAG, "angiography_day": _DAY}
    | {"is_open": _FLAG, "discharge_status": _TEXT, "discharge_day": _DAY, "discharge_date": pa.date32()}
    # `followed_days` runs from arrival to death, or to the last day on which the patient was alive.
    | {"died_in_hospital": _FLAG, "died_in_30_days": _FLAG, "died_after_days": _DAY, "followed_days": _DAY}
    # In the catalogue's units. "<40" is just under 40, and ">55" just over 55.
    | dict.fromkeys([*ARRIVAL_NUMBERS, *LAST_NUMBERS, *(f"peak_{key}" for key in TROPONINS)], _NUMBER)
    | {"lvef_comparator": _TEXT, "has_troponin": _FLAG, "minutes_to_troponin": pa.int32()}
    | dict.fromkeys([*ARRIVAL_ANSWERS, *HISTORY, *CARE], _TEXT)
    # Why indicators were missed, as "indicator=reason" with spaces between.
    | {"missed_care_reasons": _TEXT}
)
_BEYOND_A_LIMIT = {"<": -1e-6, ">": 1e-6}


def admission_row(record: Record, admission: Encounter) -> dict[str, Any]:
    """The values of COLUMNS. Some that are null are left out."""
    day, recorded = admission.when.day, admission.by_variable
    row: dict[str, Any] = {
        "patient": record.patient_id,
        "encounter": admission.id,
        "day": day,
        "date": day if record.is_calendar else None,
        "age": record.age_on(day),
        "sex": record.sex,
        "diagnosis": _diagnosis(admission),
        "attack": _attack_ordinal(record, admission),
    }
    row |= {key: _code(admission.last(key)) for key in CARE if key in recorded}
    row |= {key: _code(admission.on_arrival(key)) for key in ARRIVAL_ANSWERS if key in recorded}
    row |= {key: _history(record, admission, key) for key in HISTORY if key in record.by_variable}
    row |= _times(record, admission) | _measurements(admission) | _outcome(record, admission)
    row["is_ruled_out"] = row["diagnosis"] is None and admission.answer(HEART_ATTACK) == NO
    if reasons := admission.results(MISSED_CARE_REASON):
        row["missed_care_reasons"] = " ".join(
            f"{entry.source_id}={entry.text}" for entry in reasons if entry.source_id.isidentifier()
        )
    if (row["attack"] or 0) > 1:
        row["previous_mi"] = YES
    if row.get("arrival_route") == "transfer" and (sender := admission.answer("referring_hospital")):
        row["referrer"] = digest_of_name(sender)
    return row


def digest_of_name(hospital: str) -> int:
    """Stands in for a referring hospital's name, which is free text. Case and punctuation do not count."""
    letters = "".join(filter(str.isalnum, hospital.casefold()))
    return int.from_bytes(hashlib.sha256(letters.encode()).digest()[:7], "big")


def _code(entry: Entry | None) -> str | None:
    return entry.text if entry and entry.text != UNKNOWN else None


def _number(entry: Entry | None) -> float | None:
    if entry is None or entry.value is None:
        return None
    return entry.value + _BEYOND_A_LIMIT.get(entry.comparator, 0)


def _diagnosis(admission: Encounter) -> str | None:
    types = [entry.text for entry in admission.results(HEART_ATTACK) if entry.text in ADMITTED_ATTACKS]
    if types:
        return next((each for each in types if each != "unspecified"), "unspecified")
    return "unstable_angina" if admission.answer("unstable_angina") == YES else None


def _attack_ordinal(record: Record, admission: Encounter) -> int | None:
    entry = next((each for each in admission.results(HEART_ATTACK) if each.text in ATTACK_TYPES), None)
    if entry is None:
        return None
    if entry.day is None:  # Undated attacks come first, and each is an event of its own.
        return 1 + [each for each in record.attack_answers if each.text in ATTACK_TYPES].index(entry)
    return sum(attack.when.day is None or attack.when.day <= entry.day for attack in record.attacks)


def _history(record: Record, admission: Encounter, key: str) -> str | None:
    if answer := _code(admission.on_arrival(key)):
        return answer
    day = admission.when.day
    earlier = [e for e in record.by_variable[key] if day is not None and e.day is not None and e.day < day]
    if not (known := [entry for entry in earlier if entry.text != UNKNOWN]):
        return None
    return running.text if (running := last_running(known, day)) else NO


def _times(record: Record, admission: Encounter) -> dict[str, Any]:
    known = {
        key: instant for key in TIMES if key in admission.by_variable and (instant := admission.instant(key))
    }
    row: dict[str, Any] = {key: int(time.at.timestamp()) // 60 for key, time in known.items() if time.at}
    row["has_approximate_time"] = any(time.is_approximate for time in known.values())
    if record.is_calendar and admission.when.day is not None:
        row["arrival_weekday"] = date_of(admission.when.day).isoweekday()
    if (arrived := known.get(course.ARRIVED_AT)) and arrived.at:
        row["arrival_hour"] = arrived.at.hour
    if angiography := known.get(course.ANGIOGRAPHY_AT):
        row["angiography_day"] = angiography.day
    return row


def _measurements(admission: Encounter) -> dict[str, Any]:
    row: dict[str, Any] = {key: _number(admission.on_arrival(key)) for key in ARRIVAL_NUMBERS}
    row |= {column: _number(admission.last(key)) for column, key in LAST_NUMBERS.items()}
    row |= {f"peak_{key}": _number(admission.peak(key)) for key in TROPONINS}
    if lvef := admission.last("lvef"):
        row["lvef_comparator"] = lvef.comparator
    troponins = [entry for key in TROPONINS for entry in admission.results(key) if entry.value is not None]
    waits = [wait for entry in troponins if (wait := _minutes_after_arrival(admission, entry)) is not None]
    return row | {"has_troponin": bool(troponins), "minutes_to_troponin": min(waits, default=None)}


def _minutes_after_arrival(admission: Encounter, result: Entry) -> int | None:
    """By the hospital's clock, as a result's time has no offset. One that was given for the arrival is 0."""
    if not result.time:
        return 0 if result is admission.on_arrival(result.variable) else None
    arrived = admission.instant(course.ARRIVED_AT)
    if not (arrived and arrived.at) or result.day is None:
        return None
    hours = 24 * (result.day - arrived.day) + int(result.time[:2]) - arrived.at.hour
    return 60 * hours + int(result.time[3:5]) - arrived.at.minute


def _outcome(record: Record, admission: Encounter) -> dict[str, Any]:
    day, left = admission.when.day, admission.discharged_on.day
    status = _code(admission.last(course.DISCHARGE_STATUS))
    if status is None and (later := _discharge_recorded_apart(record, admission)):
        status, left = later.text, later.day if left is None else left
    died_on = record.death.day if record.death else None
    if status == course.DIED and left is None:
        left = died_on
    elif status == course.DIED and died_on is None:
        died_on = left

    died_in_hospital = status == course.DIED if status else None
    if status is None and left is not None and record.last_day is not None:
        died_in_hospital = False if record.last_day > left else (died_on is not None or None)
    elif status is None and day is None and not record.death and record.field(LAST_ALIVE):
        # Where deaths are known only by day 30, counting the survivors alone would show no deaths.
        died_in_hospital = None if _dead_at_30_days(record, admission) else False
    died_after = None if day is None or died_on is None else died_on - day
    followed = None if day is None or record.last_day is None else record.last_day - day
    if died_after is not None:
        died_in_30_days: bool | None = died_after <= 30
    elif stated := _dead_at_30_days(record, admission):
        died_in_30_days = stated == YES
    else:
        died_in_30_days = False if followed is not None and followed >= 30 else None
    return {
        "is_open": admission.is_open and status is None and record.death is None,
        "discharge_status": status,
        "discharge_day": left,
        "discharge_date": left if record.is_calendar else None,
        "died_in_hospital": died_in_hospital,
        "died_in_30_days": died_in_30_days,
        "died_after_days": died_after,
        "followed_days": followed,
    }


def _discharge_recorded_apart(record: Record, admission: Encounter) -> Entry | None:
    """A discharge may be a visit of its own. It ends the last admission before it."""
    day = admission.when.day
    for entry in record.by_variable.get(course.DISCHARGE_STATUS, []):
        if day is None or entry.day is None or not 0 <= entry.day - day <= course.LONGEST_OPEN_DAYS:
            continue
        home = record.encounter_of(entry)
        begun = [each for each in record.admissions if (each.when.day or 0) <= entry.day]
        if entry.text != UNKNOWN and not (home and home.is_admission) and begun[-1] is admission:
            return entry
    return None


def _dead_at_30_days(record: Record, admission: Encounter) -> str | None:
    answers = admission.results("dead_at_30_days")
    if not answers and len(record.admissions) == 1:
        answers = record.by_variable.get("dead_at_30_days", [])
    return _code(answers[-1]) if answers else None
