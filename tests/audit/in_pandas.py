"""Every indicator worked out again in pandas, from what was typed. It shares nothing with the engine."""

import numpy as np
import pandas as pd


def states(made):
    """A column of "met", "missed", "unknown" or "excluded" for each indicator."""

    def one_of(key, *codes):
        return made[key].isin(codes).astype("boolean").mask(made[key].isna() | (made[key] == "unknown"))

    def yes(key):
        return one_of(key, "yes")

    def said(key, *codes):
        return made[key].isin(codes)

    def may_have(key):
        return ~said(key, "contraindicated", "declined")

    def by(start, end, minutes):
        return (made[end] - made[start]).dt.total_seconds().astype("Float64") <= 60 * minutes

    def on_record(key):
        return made[key].notna().astype("boolean").mask(made[key].isna() & made.discharge_status.isna())

    def state(eligible, met):
        eligible = eligible & (made.heart_attack != "no")
        tests = [~eligible.fillna(True), eligible.isna() | met.isna(), met.fillna(False)]
        return np.select([test.to_numpy(bool) for test in tests], ["excluded", "unknown", "met"], "missed")

    everybody = pd.Series(True, made.index, "boolean")
    stemi, nstemi = (
        one_of("heart_attack", code).mask(made.heart_attack == "unspecified") for code in ("stemi", "nstemi")
    )
    pci, lysed = stemi & one_of("reperfusion", "primary_pci"), stemi & one_of("reperfusion", "lysis")
    sent, home = one_of("arrival_route", "transfer"), one_of("discharge_status", "home", "care")
    had_pci, catheter = said("reperfusion", "primary_pci"), ~said("angiography", "no")
    aspirin, p2y12 = yes("aspirin_at_discharge"), yes("p2y12_at_discharge")
    poor_kidneys = (made.creatinine > np.where(made.sex == "female", 2, 2.5)).fillna(False)
    rules = {
        "door_to_wire_60": (pci & ~sent, by("arrived_at", "wire_at", 60)),
        "door_to_wire_90": (pci & ~sent, by("arrived_at", "wire_at", 90)),
        "call_to_wire_150": (pci & one_of("arrival_route", "ambulance"), by("call_at", "wire_at", 150)),
        "door_to_needle_30": (lysed & ~sent, by("arrived_at", "lysis_at", 30)),
        "reperfusion_given": (
            stemi
            & by("onset_at", "arrived_at", 720)
            & ~said("no_reperfusion_reason", "contraindicated", "referred"),
            ~one_of("reperfusion", "none"),
        ),
        "timely_reperfusion": (
            pci | lysed,
            (lysed & by("ecg_at", "lysis_at", 10))
            | (pci & by("ecg_at", "wire_at", 60))
            | (pci & sent & by("ecg_at", "wire_at", 90)),
        ),
        "contact_to_wire_90": (pci & ~sent, by("first_contact_at", "wire_at", 90)),
        "door_in_door_out_30": (pci & sent, by("first_hospital_at", "left_first_hospital_at", 30)),
        "transfer_to_wire_120": (pci & sent, by("first_contact_at", "wire_at", 120)),
        "angiography_after_arrest": (
            stemi & yes("cardiac_arrest") & may_have("angiography"),
            (catheter & by("arrived_at", "angiography_at", 120))
            | by("arrived_at", "wire_at", 120).fillna(False),
        ),
        "radial_access": (
            (yes("angiography") | had_pci) & ~said("access_artery", "femoral_needed"),
            one_of("access_artery", "radial"),
        ),
        "aspirin_on_arrival": (~sent & may_have("aspirin_on_arrival"), yes("aspirin_on_arrival")),
        "anticoagulant_in_stay": (
            everybody & may_have("anticoagulant_in_stay"),
            yes("anticoagulant_in_stay"),
        ),
        "troponin_6h": (nstemi, made.hs_troponin_t > 0),
        "lvef_recorded": (everybody, on_record("lvef")),
        "ldl_measured": (everybody, on_record("ldl")),
        "stress_test": (home & ~yes("angiography") & ~had_pci & may_have("stress_test"), yes("stress_test")),
        "dual_antiplatelets": (
            home & may_have("aspirin_at_discharge") & may_have("p2y12_at_discharge"),
            aspirin & p2y12,
        ),
        "adequate_p2y12": (
            home & may_have("p2y12_at_discharge"),
            p2y12 & ~one_of("p2y12_agent", "clopidogrel"),
        ),
        "high_intensity_statin": (
            home & may_have("statin_at_discharge") & ~said("statin_intensity", "highest_tolerated"),
            yes("statin_at_discharge") & one_of("statin_intensity", "high"),
        ),
        "aldosterone_antagonist": (
            home
            & (made.lvef <= 40)
            & (yes("diabetes") | yes("heart_failure_in_hospital"))
            & may_have("aldosterone_antagonist_at_discharge")
            & ~poor_kidneys,
            yes("aldosterone_antagonist_at_discharge"),
        ),
        "no_prasugrel_after_stroke": (
            home & said("stroke", "yes"),
            ~p2y12 | ~one_of("p2y12_agent", "prasugrel"),
        ),
        "dapt_duration_in_letter": (home & aspirin & p2y12, yes("dapt_duration_in_letter")),
    }
    for hours in (24, 72):
        in_time = catheter & by("arrived_at", "angiography_at", 60 * hours)
        rules[f"angiography_{hours}h"] = (nstemi & may_have("angiography"), in_time)
    for key in ("ischaemic_risk_scored", "bleeding_risk_scored"):
        rules[key] = (everybody, yes(key))
    for key in (
        *(f"{medicine}_at_discharge" for medicine in ("aspirin", "p2y12", "statin", "beta_blocker")),
        *("rehabilitation_referral", "discharge_letter_given", "feedback_collected"),
        "quality_of_life_assessed",
    ):
        rules[key] = (home & may_have(key), yes(key))
    for name, medicine in {"beta_blocker": "beta_blocker", "ace_inhibitor": "ace_inhibitor_arb"}.items():
        key = f"{medicine}_at_discharge"
        rules[f"{name}_low_lvef"] = (home & (made.lvef < 40) & may_have(key), yes(key))

    found = pd.DataFrame({key: state(*rule) for key, rule in rules.items()}, made.index)
    for key, keys in {"composite_all_or_none": CORE, "composite_opportunity": OPPORTUNITIES}.items():
        has = {name: (found[keys] == name).any(axis=1) for name in ("met", "missed", "unknown")}
        met = (~has["missed"]).astype("boolean").mask(has["unknown"] & ~has["missed"])
        found[key] = state(home & (has["met"] | has["missed"] | has["unknown"]), met)
    return found


CORE = [
    *("angiography_24h", "adequate_p2y12", "high_intensity_statin"),
    *("ace_inhibitor_low_lvef", "beta_blocker_low_lvef"),
]
OPPORTUNITIES = [*CORE, "reperfusion_given", "lvef_recorded", "feedback_collected"]


def grace(made):
    def flag(key):
        return made[key].map({"yes": 1, "no": 0}).astype(float)

    x = -7.7035 + 0.0531 * made.age + 0.0087 * made.heart_rate - 0.0168 * made.sbp + 0.1823 * made.creatinine
    x += 0.6931 * made.killip_class.astype(float) + 1.4586 * flag("cardiac_arrest")
    x += 0.47 * flag("marker_raised")
    x += 0.8755 * flag("st_deviation").fillna(made.heart_attack.map({"stemi": 1}))
    return 1 / (1 + np.exp(-x.astype(float)))
