"""Generated admissions, as a frame of what was typed, and the way to put them into a hospital."""

from datetime import timedelta

import numpy as np
import pandas as pd

from patients.catalogue.current import current_catalogue
from tests.fixtures.records import add_patients, entries
from tests.warehouse.stays import stay

ZONE = "Europe/London"
# Local evenings before a quarter's end in summer time, a year's end, and both clock changes.
EVENINGS = ["2025-06-30", "2025-09-30", "2025-12-31", "2025-03-29", "2025-10-25", "2025-08-14"]
MEDICINE = ["yes"] * 6 + ["no", "no", "contraindicated", "declined", None]
YES_NO = ["yes", "yes", "no", "no", "unknown", None]
ANSWERS = {
    "heart_attack": ["stemi"] * 6 + ["nstemi"] * 4 + ["unspecified", "no", None],
    "arrival_route": ["ambulance"] * 3 + ["self", "inpatient", "transfer", "transfer", None],
    "reperfusion": ["primary_pci"] * 4 + ["lysis", "lysis", "none", "none", None],
    "no_reperfusion_reason": [None] * 6 + ["too_late", "contraindicated", "referred"],
    "angiography": ["yes", "yes", "yes", "no", "contraindicated", None],
    "access_artery": ["radial", "radial", "femoral", "femoral_needed", None],
    "discharge_status": ["home"] * 6 + ["care", "transferred", "died", None],
    "p2y12_agent": ["ticagrelor", "prasugrel", "clopidogrel", "clopidogrel_needed", None],
    "statin_intensity": ["high", "high", "moderate", "highest_tolerated", None],
    "killip_class": ["1", "1", "1", "2", "3", "4", None],
    **dict.fromkeys(["cardiac_arrest", "st_deviation", "marker_raised", "diabetes", "stroke"], YES_NO),
    **dict.fromkeys(["heart_failure_in_hospital", "ischaemic_risk_scored", "bleeding_risk_scored"], YES_NO),
    **dict.fromkeys(["discharge_letter_given", "dapt_duration_in_letter", "feedback_collected"], YES_NO),
    "quality_of_life_assessed": YES_NO,
    **dict.fromkeys(["aspirin_on_arrival", "anticoagulant_in_stay", "stress_test"], MEDICINE),
    "rehabilitation_referral": MEDICINE,
    **{
        f"{medicine}_at_discharge": MEDICINE
        for medicine in (
            *("aspirin", "p2y12", "statin", "beta_blocker", "ace_inhibitor_arb", "aldosterone_antagonist"),
        )
    },
}
NUMBERS = {
    "lvef": ("%", [25, 39, 39.9, 40, 41, 55, None]),
    "ldl": ("mg/dL", [120, None]),
    "sbp": ("mmHg", [90, 120, 150, 170]),
    "heart_rate": ("", [55, 80, 110]),
    "creatinine": ("mg/dL", [0.9, 1.4, 2, 2.2, 2.6, None]),
    "hs_troponin_t": ("ng/L", [500, None]),
}
# Minutes from arrival. They and their differences fall on each limit, and a minute to either side.
OFFSETS = {
    "onset_at": [-719, -720, -721, -200, -200],
    "call_at": [-60, -90, -91],
    "first_contact_at": [-30, -31],
    "ecg_at": [0, 0, -1, 20],
    "first_hospital_at": [-29, -29],
    "left_first_hospital_at": [-10, -1],
    "lysis_at": [29, 30, 31, 40],
    "wire_at": [59, 60, 61, 89, 90, 91, 121],
    "angiography_at": [120, 121, 1439, 1440, 1441, 4319, 4320, 4321],
    "discharged_at": [6000],
}


def generate(count, seed=0):
    """Times are in UTC, and `day` is the local day of arrival. A blank is None or NaT."""
    random = np.random.default_rng(seed)

    def draw(choices):
        return pd.Series([choices[n] for n in random.integers(len(choices), size=count)], dtype=object)

    made = pd.DataFrame({key: draw(choices) for key, choices in ANSWERS.items()})
    for key, (_, choices) in NUMBERS.items():
        made[key] = draw(choices).astype("Float64")
    made["sex"], made["age"] = draw(["female", "male"]), draw([45, 64, 65, 79, 80, 91]).astype(int)
    evening = (pd.to_datetime(draw(EVENINGS)) + timedelta(hours=23)).dt.tz_localize(ZONE).dt.tz_convert("UTC")
    arrived = evening + pd.to_timedelta(draw([-181, -180, 10, 59, 60, 100, 539, 540]).astype(int), "min")
    made["day"] = arrived.dt.tz_convert(ZONE).dt.date
    for key, offsets in ({"arrived_at": [0]} | OFFSETS).items():
        times = arrived + pd.to_timedelta(draw(offsets).astype(int), "min")
        made[key] = times.where(random.random(count) > 0.08)
    made["first_hospital_at"] = arrived - pd.to_timedelta(draw([30, 31, 32]).astype(int), "min")
    for key, applies in {
        "first_hospital_at": made.arrival_route == "transfer",
        "left_first_hospital_at": made.arrival_route == "transfer",
        "lysis_at": made.reperfusion == "lysis",
        "wire_at": made.reperfusion == "primary_pci",
        "angiography_at": (made.reperfusion != "primary_pci") & (made.angiography != "no"),
        "discharged_at": made.discharge_status.notna(),
    }.items():
        made[key] = made[key].where(applies)
    return made


def admit(hospital, made):
    """A patient for each row, whose record number is the row's label."""
    hospital.time_zone = ZONE
    hospital.save()
    catalogue, records = current_catalogue(), {}
    for label, row in zip(made.index, made.to_dict("records"), strict=True):
        day, sex, age = row.pop("day"), row.pop("sex"), row.pop("age")
        typed = {key: _typed(key, value) for key, value in row.items() if not pd.isna(value)}
        born = f"{day.year - age}-01-01"
        records[str(label)] = [
            *entries(catalogue=catalogue, sex=sex, birth_date=born),
            *stay(day.isoformat(), catalogue=catalogue, **typed),
        ]
    add_patients(hospital, records)
    return made


def _typed(key, value):
    if key in NUMBERS:
        return f"{value:g} {NUMBERS[key][0]}".strip()
    return value.tz_convert(ZONE).isoformat() if isinstance(value, pd.Timestamp) else value


def admit_each(hospital, *stays, day="2025-05-01", start=0):
    """A patient for each dict of typed values. Record numbers count from `start`."""
    catalogue = current_catalogue()
    add_patients(
        hospital,
        {
            str(number): [
                *entries(catalogue=catalogue, sex="male", birth_date="1960-01-01", family_name="Varnek"),
                *stay(day, catalogue=catalogue, **values),
            ]
            for number, values in enumerate(stays, start)
        },
    )
