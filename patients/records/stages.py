"""The stages of an admission: which values belong to each, when a value applies, and what is missing."""

from collections.abc import Callable, Mapping, Sequence

from patients.catalogue.current import Catalogue
from patients.catalogue.occasions import ADMISSION_STAGES, keys_by_occasion
from patients.models import Variable
from patients.models.variable import NO, UNKNOWN, YES
from patients.records import encounters as course
from patients.records.dates import CALENDAR
from patients.records.encounters import MEASURED_IN_STAY, Encounter
from patients.records.entries import AGE, HEART_ATTACK, Entry

ARRIVAL, REPERFUSION, STAY, DISCHARGE = (stage.value for stage in ADMISSION_STAGES)
STAGES = {stage.value: str(stage.label) for stage in ADMISSION_STAGES}

_MEDICINES = ("aspirin", "p2y12", "statin", "beta_blocker", "ace_inhibitor_arb")
DISCHARGE_MEDICINES = (
    *(f"{medicine}_at_discharge" for medicine in _MEDICINES),
    *("p2y12_agent", "statin_intensity", "aldosterone_antagonist_at_discharge"),
)
# What the indicators of care and the risk on arrival read. Tabs, Today and the API all list blanks from it.
NEEDED = {
    ARRIVAL: (
        *(HEART_ATTACK, course.ARRIVAL_ROUTE, course.ARRIVED_AT, course.ONSET_AT, course.CALL_AT),
        *(course.FIRST_CONTACT_AT, course.ECG_AT, course.FIRST_HOSPITAL_AT, course.LEFT_FIRST_HOSPITAL_AT),
        *("killip_class", "heart_rate", "sbp", "creatinine"),
        *("cardiac_arrest", "st_deviation", "marker_raised"),
    ),
    REPERFUSION: (
        *("reperfusion", "no_reperfusion_reason", course.LYSIS_AT),
        *("angiography", course.ANGIOGRAPHY_AT, course.WIRE_AT, "access_artery"),
    ),
    STAY: (
        *("hs_troponin_t", "lvef", "ldl", "aspirin_on_arrival", "anticoagulant_in_stay"),
        *("ischaemic_risk_scored", "bleeding_risk_scored", "stress_test", "heart_failure_in_hospital"),
    ),
    DISCHARGE: (
        *(course.DISCHARGED_AT, course.DISCHARGE_STATUS, *DISCHARGE_MEDICINES),
        *("rehabilitation_referral", "discharge_letter_given", "dapt_duration_in_letter"),
        *("feedback_collected", "quality_of_life_assessed"),
    ),
}
LOW_LVEF = 40

# A value applies if any of its conditions holds: that a variable has one of some answers. "" is blank.
Condition = tuple[str, tuple[str, ...]]
_TRANSFERRED = [(course.ARRIVAL_ROUTE, ("transfer",))]
_HAD_ANGIOGRAPHY = [("reperfusion", ("primary_pci",)), ("angiography", (YES,)), ("pci", (YES,))]
_HAD_PCI = [("reperfusion", ("primary_pci",)), ("pci", (YES,))]
_NO_PRIMARY_PCI = [("reperfusion", ("", "lysis", "none", UNKNOWN))]
_LEFT_ALIVE = [(course.DISCHARGE_STATUS, ("", "home", "care", UNKNOWN))]
_APPLIES_IF: dict[str, Sequence[Condition]] = {
    course.CALL_AT: [(course.ARRIVAL_ROUTE, ("", "ambulance", "transfer", UNKNOWN))],
    course.FIRST_HOSPITAL_AT: _TRANSFERRED,
    course.LEFT_FIRST_HOSPITAL_AT: _TRANSFERRED,
    "referring_hospital": _TRANSFERRED,
    "st_leads": [(HEART_ATTACK, ("stemi",))],
    "reperfusion": [(HEART_ATTACK, ("", "stemi", "unspecified", UNKNOWN))],
    "no_reperfusion_reason": [("reperfusion", ("none",))],
    course.LYSIS_AT: [("reperfusion", ("lysis",))],
    "lytic_agent": [("reperfusion", ("lysis",))],
    "angiography": _NO_PRIMARY_PCI,
    "pci": [("angiography", (YES,))],
    course.ANGIOGRAPHY_AT: _HAD_ANGIOGRAPHY,
    "access_artery": _HAD_ANGIOGRAPHY,
    "culprit_vessel": _HAD_ANGIOGRAPHY,
    course.WIRE_AT: _HAD_PCI,
    "final_flow": _HAD_PCI,
    "stress_test": [("angiography", (NO, "contraindicated"))],
    "p2y12_agent": [("p2y12_at_discharge", (YES,))],
    "statin_intensity": [("statin_at_discharge", (YES,))],
    "dapt_duration_in_letter": [("p2y12_at_discharge", (YES,))],
    "mode_of_death": [(course.DISCHARGE_STATUS, (course.DIED,))],
}
_DISCHARGE_GROUPS = ("discharge_medicines", "discharge_care")


def asked_keys(hospital_id: int, catalogue: Catalogue) -> dict[str, list[str]]:
    """What each of a hospital's forms asks for. The arrival always asks for the diagnosis."""
    keys = {occasion.value: keys for occasion, keys in keys_by_occasion(hospital_id, catalogue).items()}
    return keys | {ARRIVAL: [HEART_ATTACK, *keys[ARRIVAL]]}


def conditions_of(key: str, catalogue: Catalogue) -> Sequence[Condition]:
    """Empty for a value that always applies."""
    is_for_survivors = key in catalogue and catalogue[key].parent_id in _DISCHARGE_GROUPS
    return _APPLIES_IF.get(key) or (_LEFT_ALIVE if is_for_survivors else [])


def applies(key: str, answer_of: Callable[[str], str], catalogue: Catalogue) -> bool:
    conditions = conditions_of(key, catalogue)
    return not conditions or any(answer_of(other) in answers for other, answers in conditions)


def missing(
    stage: str, admission: Encounter, catalogue: Catalogue, keys: Mapping[str, Sequence[str]]
) -> list[str]:
    """The needed values that the hospital asks for, that apply, and are blank. "Not known" is an answer."""

    def is_blank(key: str) -> bool:
        is_measured_on_arrival = stage == ARRIVAL and key in catalogue and catalogue[key].unit
        return not (admission.on_arrival(key) if is_measured_on_arrival else admission.results(key))

    unneeded = _unneeded(admission)
    needed = [
        key
        for key in NEEDED[stage]
        if key in keys[stage] and key not in unneeded and applies(key, admission.answer, catalogue)
    ]
    if admission.when.basis not in CALENDAR:
        needed = [key for key in needed if key not in course.TIME_LABELS]
    return [key for key in needed if is_blank(key)]


def _unneeded(admission: Encounter) -> set[str]:
    """What a form asks of everybody, but no indicator reads of this patient."""
    diagnosis, lvef, unneeded = admission.answer(HEART_ATTACK), admission.last("lvef"), set()
    if diagnosis == NO and admission.answer("unstable_angina") != YES:
        return {key for keys in NEEDED.values() for key in keys}
    if diagnosis == "stemi":
        unneeded.add("st_deviation")
    if diagnosis != "nstemi" or admission.results("hs_troponin_i"):
        unneeded.add("hs_troponin_t")
    if lvef is None or (lvef.value or 0) > LOW_LVEF:
        unneeded |= {"heart_failure_in_hospital", "aldosterone_antagonist_at_discharge"}
    return unneeded


def is_serial(variable: Variable, stage: str) -> bool:
    """Later on, a measurement needs its own time, or it would read as the value on arrival."""
    is_single = variable.key in MEASURED_IN_STAY or variable.is_known_later
    return variable.kind == Variable.Kind.NUMBER and stage in (STAY, DISCHARGE) and not is_single


def has_own_time(entry: Entry, admission: Encounter) -> bool:
    return bool(entry.time or entry.has_own_date or entry.day != admission.when.day)


def stage_of(
    entry: Entry, admission: Encounter, catalogue: Catalogue, keys: Mapping[str, Sequence[str]]
) -> str:
    """The stage that shows a stored value. `keys` has what each stage asks for at this hospital."""
    variable = catalogue.get(entry.variable)
    if variable is None or entry.variable in (AGE, HEART_ATTACK):
        return ARRIVAL
    if is_serial(variable, STAY) and has_own_time(entry, admission):
        return STAY
    if is_serial(variable, STAY):
        return next((stage for stage in (ARRIVAL, REPERFUSION) if variable.key in keys[stage]), ARRIVAL)
    if variable.key in MEASURED_IN_STAY:
        return STAY
    if asking := next((stage for stage in STAGES if variable.key in keys[stage]), None):
        return asking
    if variable.parent_id in _DISCHARGE_GROUPS:
        return DISCHARGE
    if variable.parent_id == "reperfusion_care":
        return REPERFUSION
    is_later = variable.is_known_later or has_own_time(entry, admission)
    return STAY if is_later else ARRIVAL
