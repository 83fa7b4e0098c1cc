"""The indicators of care, as data: who is eligible for each, what meets it, its source and its target.

They are based on the ESC's quality indicators (2020), the ACC/AHA measures (2017) and MINAP's standards.
Every target is a default. So is each definition that could not be checked against its source.
"""

from dataclasses import dataclass
from functools import reduce
from operator import and_

from reports.audit.rules import (
    ALWAYS,
    Rule,
    answer,
    compared,
    diagnosis,
    lvef,
    measured,
    stated,
    within,
)

MET, MISSED, UNKNOWN, EXCLUDED = STATES = ("met", "missed", "unknown", "excluded")
REPERFUSION, INVASIVE, STAY, MEDICINES, DISCHARGE, OVERALL = GROUPS = (
    "Reperfusion in STEMI",
    "Angiography",
    "During the stay",
    "Medicines at discharge",
    "Care at discharge",
    "Composites",
)
HOUR = 60


@dataclass(frozen=True)
class Indicator:
    key: str
    name: str
    group: str
    source: str
    eligible_text: str
    eligible: Rule
    met_text: str
    met: Rule
    target: int = 90  # In percent.
    is_default: bool = False  # The definition was not checked against its source.
    delay: str = ""  # The key of the delay that it limits.
    parts: tuple["Indicator", ...] = ()  # Of a composite.
    counts_items: bool = False  # Its rate is of its parts, and not of admissions.

    @property
    def column(self) -> str:
        """The column of the engine's rows that holds its state, as a position in STATES."""
        return f"state_{self.key}"

    @property
    def state_sql(self) -> str:
        """The later state wins. Each rule is written only once, as planning the query is most of its time."""
        unless_eligible = f"coalesce(3 * (is_ruled_out OR NOT {self.eligible.sql})::INT, 2)"
        return f"greatest({unless_eligible}, coalesce((NOT {self.met.sql})::INT, 2))::TINYINT"

    def is_sql(self, state: str) -> str:
        return f"{self.column} = {STATES.index(state)}"

    @property
    def is_not_missed(self) -> Rule:
        """Over its state column: true unless it is missed, and undecided while it is unknown."""
        state = f"nullif({self.column}, {STATES.index(UNKNOWN)})"
        return Rule(f"({state} != {STATES.index(MISSED)})", parts=(self.eligible, self.met))

    @property
    def based_on(self) -> str:
        return f"Based on {self.source}" + ("; the definition is a default." if self.is_default else ".")


STEMI, NSTEMI = diagnosis("stemi"), diagnosis("nstemi")
PRIMARY_PCI = STEMI & answer("reperfusion", "primary_pci")
LYSIS = STEMI & answer("reperfusion", "lysis")
TRANSFERRED_IN, BY_AMBULANCE = answer("arrival_route", "transfer"), answer("arrival_route", "ambulance")
WENT_HOME = answer("discharge_status", "home", "care")
LOW_LVEF = lvef("< 40")
_HOME = "Discharged home or to care"
_MAY_TAKE = "not contraindicated or declined"


def _allowed(variable: str) -> Rule:
    return ~stated(variable, "contraindicated", "declined")


def _yes(variable: str) -> Rule:
    return answer(variable, "yes")


def _angiography_within(minutes: int) -> Rule:
    return ~stated("angiography", "no") & within("arrived_at", "angiography_at", minutes)


# Each reads: key, name, group, source; who is eligible, in words and as a rule; what meets it, likewise.
# fmt: off
_SINGLE = (
    *(
        Indicator(
            f"door_to_wire_{limit}", f"Door to wire within {limit} minutes", REPERFUSION, "MINAP",
            "STEMI with primary PCI, not transferred in", PRIMARY_PCI & ~TRANSFERRED_IN,
            f"Wire within {limit} minutes of arrival", within("arrived_at", "wire_at", limit),
            target, delay="door_to_wire",
        )
        for limit, target in ((60, 75), (90, 90))
    ),
    Indicator(
        "call_to_wire_150", "Call to wire within 150 minutes", REPERFUSION, "MINAP",
        "STEMI with primary PCI, by ambulance", PRIMARY_PCI & BY_AMBULANCE,
        "Wire within 150 minutes of the call", within("call_at", "wire_at", 150),
        75, delay="call_to_wire",
    ),
    Indicator(
        "door_to_needle_30", "Door to needle within 30 minutes", REPERFUSION, "ACC/AHA 2017, PM-7",
        "STEMI with thrombolysis, not transferred in", LYSIS & ~TRANSFERRED_IN,
        "Thrombolysis within 30 minutes of arrival", within("arrived_at", "lysis_at", 30),
        75, is_default=True, delay="door_to_needle",
    ),
    Indicator(
        "reperfusion_given", "Reperfusion given", REPERFUSION, "ESC 2020 and ACC/AHA 2017, PM-9",
        "STEMI, arrived within 12 hours of onset, with no clinical reason against it and not referred on",
        STEMI & within("onset_at", "arrived_at", 12 * HOUR) & ~stated(
            "no_reperfusion_reason",
            *("ecg_ineligible", "contraindicated", "declined", "comfort_care", "referred"),
        ),
        "Primary PCI or thrombolysis", answer("reperfusion", "primary_pci", "lysis"),
        is_default=True,
    ),
    Indicator(
        "timely_reperfusion", "Timely reperfusion after the ECG", REPERFUSION, "ESC 2020",
        "STEMI with primary PCI or thrombolysis", PRIMARY_PCI | LYSIS,
        "From the diagnostic ECG, wire within 60 minutes (90 if transferred in) or thrombolysis within 10",
        (LYSIS & within("ecg_at", "lysis_at", 10)) | (PRIMARY_PCI & (
            within("ecg_at", "wire_at", 60) | (TRANSFERRED_IN & within("ecg_at", "wire_at", 90))
        )),
        75, is_default=True, delay="ecg_to_wire",
    ),
    Indicator(
        "contact_to_wire_90", "First contact to wire within 90 minutes", REPERFUSION, "ACC/AHA 2017, PM-8",
        "STEMI with primary PCI, not transferred in", PRIMARY_PCI & ~TRANSFERRED_IN,
        "Wire within 90 minutes of first medical contact", within("first_contact_at", "wire_at", 90),
        75, delay="contact_to_wire",
    ),
    Indicator(
        "door_in_door_out_30", "Door in to door out within 30 minutes", REPERFUSION, "ACC/AHA 2017, PM-10",
        "STEMI transferred in for primary PCI", PRIMARY_PCI & TRANSFERRED_IN,
        "Left the first hospital within 30 minutes",
        within("first_hospital_at", "left_first_hospital_at", 30),
        75, delay="door_in_door_out",
    ),
    Indicator(
        "transfer_to_wire_120", "Transfers: first contact to wire within 120 minutes", REPERFUSION,
        "ACC/AHA 2017, PM-11",
        "STEMI transferred in for primary PCI", PRIMARY_PCI & TRANSFERRED_IN,
        "Wire within 120 minutes of first medical contact", within("first_contact_at", "wire_at", 120),
        75, delay="transfer_to_wire",
    ),
    Indicator(
        "angiography_72h", "NSTEMI: angiography within 72 hours", INVASIVE, "MINAP and NICE QS68",
        "NSTEMI; angiography not contraindicated", NSTEMI & _allowed("angiography"),
        "Angiography within 72 hours of arrival", _angiography_within(72 * HOUR),
        75, delay="door_to_angiography",
    ),
    Indicator(
        "angiography_24h", "NSTEMI: angiography within 24 hours", INVASIVE, "ESC 2020",
        "NSTEMI; angiography not contraindicated", NSTEMI & _allowed("angiography"),
        "Angiography within 24 hours of arrival, which stands for the time of diagnosis",
        _angiography_within(24 * HOUR),
        75, is_default=True, delay="door_to_angiography",
    ),
    Indicator(
        "angiography_after_arrest", "Angiography within 2 hours after an arrest", INVASIVE,
        "ACC/AHA 2017, PM-14",
        "STEMI with cardiac arrest on arrival; angiography not contraindicated",
        STEMI & _yes("cardiac_arrest") & _allowed("angiography"),
        "Angiography or wire within 120 minutes of arrival",
        _angiography_within(120) | Rule("coalesce(wire_at - arrived_at <= 120, false)"),
        75, is_default=True,
    ),
    Indicator(
        "radial_access", "Radial access", INVASIVE, "ESC 2020",
        "Angiography or PCI, unless radial access was not possible",
        (_yes("angiography") | stated("reperfusion", "primary_pci") | stated("pci", "yes"))
        & ~stated("access_artery", "femoral_needed"),
        "By the radial artery", answer("access_artery", "radial"),
        75,
    ),
    Indicator(
        "aspirin_on_arrival", "Aspirin on arrival", STAY, "ACC/AHA 2017, PM-1",
        f"Not transferred in; {_MAY_TAKE}", ~TRANSFERRED_IN & _allowed("aspirin_on_arrival"),
        "Given within 24 hours before or after arrival", _yes("aspirin_on_arrival"),
        is_default=True,
    ),
    Indicator(
        "anticoagulant_in_stay", "Injected anticoagulant", STAY, "ESC 2020",
        f"All; {_MAY_TAKE}", _allowed("anticoagulant_in_stay"), "Given", _yes("anticoagulant_in_stay"),
        is_default=True,
    ),
    Indicator(
        "troponin_6h", "NSTEMI: troponin within 6 hours", STAY, "ACC/AHA 2017, PM-16",
        "NSTEMI", NSTEMI,
        "A troponin result within 6 hours of arrival",
        compared("minutes_to_troponin", f"<= {6 * HOUR}", "hs_troponin_t"),
        is_default=True,
    ),
    Indicator(
        "lvef_recorded", "LVEF recorded", STAY, "ESC 2020 and ACC/AHA 2017, PM-5",
        "All", ALWAYS, "A number is on record by discharge", measured("lvef"),
    ),
    Indicator(
        "ldl_measured", "LDL cholesterol measured", STAY, "ESC 2020",
        "All", ALWAYS, "A result is on record by discharge", measured("ldl"),
    ),
    *(
        Indicator(key, name, STAY, "ESC 2020", "All", ALWAYS, "Scored", _yes(key), is_default=True)
        for key, name in (
            ("ischaemic_risk_scored", "Ischaemic risk scored"),
            ("bleeding_risk_scored", "Bleeding risk scored"),
        )
    ),
    Indicator(
        "stress_test", "Stress test where there was no angiography", STAY, "ACC/AHA 2017, PM-15",
        f"{_HOME} without angiography or PCI; {_MAY_TAKE}",
        WENT_HOME & answer("angiography", "no", "contraindicated") & ~stated("reperfusion", "primary_pci")
        & ~stated("pci", "yes") & _allowed("stress_test"),
        "Tested before discharge", _yes("stress_test"),
        75, is_default=True,
    ),
    *(
        Indicator(
            key, f"{medicine} at discharge", MEDICINES, source,
            f"{_HOME}; {_MAY_TAKE}", WENT_HOME & _allowed(key), "Given", _yes(key), is_default=True,
        )
        for key, medicine, source in (
            ("aspirin_at_discharge", "Aspirin", "ACC/AHA 2017, PM-2"),
            ("p2y12_at_discharge", "P2Y12 inhibitor", "ACC/AHA 2017, PM-13"),
            ("statin_at_discharge", "Statin", "MINAP"),
            ("beta_blocker_at_discharge", "Beta blocker", "ACC/AHA 2017, PM-3"),
        )
    ),
    *(
        Indicator(
            key, f"{medicine} with LVEF under 40%", MEDICINES, "ESC 2020",
            f"{_HOME} with LVEF under 40%; {_MAY_TAKE}", WENT_HOME & LOW_LVEF & _allowed(variable),
            "Given", _yes(variable),
        )
        for key, medicine, variable in (
            ("beta_blocker_low_lvef", "Beta blocker", "beta_blocker_at_discharge"),
            ("ace_inhibitor_low_lvef", "ACE inhibitor or ARB", "ace_inhibitor_arb_at_discharge"),
        )
    ),
    Indicator(
        "dual_antiplatelets", "Dual antiplatelet therapy", MEDICINES, "ESC 2020",
        f"{_HOME}; neither medicine contraindicated or declined",
        WENT_HOME & _allowed("aspirin_at_discharge") & _allowed("p2y12_at_discharge"),
        "Aspirin and a P2Y12 inhibitor", _yes("aspirin_at_discharge") & _yes("p2y12_at_discharge"),
        is_default=True,
    ),
    Indicator(
        "adequate_p2y12", "Adequate P2Y12 inhibitor", MEDICINES, "ESC 2020",
        f"{_HOME}; {_MAY_TAKE}", WENT_HOME & _allowed("p2y12_at_discharge"),
        "Ticagrelor or prasugrel, or clopidogrel where neither suits",
        _yes("p2y12_at_discharge") & answer("p2y12_agent", "ticagrelor", "prasugrel", "clopidogrel_needed"),
        is_default=True,
    ),
    Indicator(
        "high_intensity_statin", "High-intensity statin", MEDICINES, "ESC 2020 and ACC/AHA 2017, PM-4",
        f"{_HOME}; {_MAY_TAKE}, and a high dose is tolerated",
        WENT_HOME & _allowed("statin_at_discharge") & ~stated("statin_intensity", "highest_tolerated"),
        "A statin of high intensity", _yes("statin_at_discharge") & answer("statin_intensity", "high"),
    ),
    Indicator(
        "aldosterone_antagonist", "Aldosterone antagonist", MEDICINES, "ACC/AHA 2017, QM-4",
        f"{_HOME} with LVEF of 40% or less, and diabetes or heart failure; {_MAY_TAKE}; "
        "last creatinine not over 2.5 mg/dL (women 2.0), and last potassium not over 5.0 mmol/L",
        WENT_HOME & lvef("<= 40") & _allowed("aldosterone_antagonist_at_discharge")
        & (_yes("diabetes") | _yes("heart_failure_in_hospital") | stated("heart_failure", "yes"))
        & ~Rule("coalesce(last_creatinine > if(sex = 'female', 2, 2.5) OR last_potassium > 5, false)"),
        "Given", _yes("aldosterone_antagonist_at_discharge"),
        75, is_default=True,
    ),
    Indicator(
        "no_prasugrel_after_stroke", "No prasugrel after a stroke", MEDICINES, "ACC/AHA 2017, QM-6",
        f"{_HOME}, with an earlier stroke on record", WENT_HOME & stated("stroke", "yes"),
        "Not discharged on prasugrel", ~(_yes("p2y12_at_discharge") & answer("p2y12_agent", "prasugrel")),
        100, is_default=True,
    ),
    Indicator(
        "rehabilitation_referral", "Referred for cardiac rehabilitation", DISCHARGE, "ACC/AHA 2017, PM-12",
        f"{_HOME}; {_MAY_TAKE}", WENT_HOME & _allowed("rehabilitation_referral"),
        "Referred", _yes("rehabilitation_referral"),
        85, is_default=True,
    ),
    Indicator(
        "dapt_duration_in_letter", "Letter states the length of dual therapy", DISCHARGE, "ESC 2020",
        f"{_HOME} on aspirin and a P2Y12 inhibitor",
        WENT_HOME & _yes("aspirin_at_discharge") & _yes("p2y12_at_discharge"),
        "The discharge letter states it", _yes("dapt_duration_in_letter"),
        is_default=True,
    ),
    *(
        Indicator(key, name, DISCHARGE, "ESC 2020", _HOME, WENT_HOME, "Done", _yes(key), target, is_default)
        for key, name, target, is_default in (
            ("discharge_letter_given", "Discharge letter given to the patient", 90, True),
            ("feedback_collected", "Patient's feedback collected", 75, False),
            ("quality_of_life_assessed", "Quality of life assessed", 75, False),
        )
    ),
)
# fmt: on


def none_applies(parts: tuple[Indicator, ...]) -> Rule:
    return Rule(f"(least({', '.join(part.column for part in parts)}) = {STATES.index(EXCLUDED)})")


def _composite(key: str, name: str, met_text: str, keys: tuple[str, ...], *, counts_items: bool) -> Indicator:
    """An admission meets it if it meets every part that applies, and is excluded if none does."""
    parts = tuple(indicator for indicator in _SINGLE if indicator.key in keys)
    eligible = WENT_HOME & ~none_applies(parts)
    each = (part.is_not_missed for part in parts)
    return Indicator(
        *(key, name, OVERALL, "ESC 2020", _HOME, eligible, met_text, reduce(and_, each)),
        target=90 if counts_items else 75,
        is_default=True,
        parts=parts,
        counts_items=counts_items,
    )


_CORE = (
    *("angiography_24h", "adequate_p2y12", "high_intensity_statin"),
    *("ace_inhibitor_low_lvef", "beta_blocker_low_lvef"),
)
_COMPOSITES = (
    _composite(
        "composite_opportunity",
        "Opportunities met",
        "The rate is of the items that apply, each with the same weight",
        (*_CORE, "reperfusion_given", "lvef_recorded", "feedback_collected"),
        counts_items=True,
    ),
    _composite("composite_all_or_none", "All or none", "Every item that applies", _CORE, counts_items=False),
)
INDICATORS = {indicator.key: indicator for indicator in (*_SINGLE, *_COMPOSITES)}
