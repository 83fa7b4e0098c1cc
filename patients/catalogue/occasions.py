"""The variables that each form asks for: a clinic visit, an admission's four stages, a follow-up contact.

Whatever a form does not ask for can still be added to it by search.
"""

from patients.catalogue.current import Catalogue
from patients.models import FormLayout, Occasion, Variable

ADMISSION_STAGES = (Occasion.ARRIVAL, Occasion.REPERFUSION, Occasion.STAY, Occasion.DISCHARGE)

# In the order of asking. The diagnosis of a heart attack is a field of every record, and no variable.
_BUILT_IN = {
    Occasion.CLINIC_VISIT: """
        smoking hypertension diabetes high_cholesterol family_history previous_mi
        chest_pain breathlessness
        sbp dbp heart_rate height weight bmi
        total_cholesterol hdl ldl triglycerides glucose hba1c creatinine egfr
        bp_medicine aspirin statin note""",
    Occasion.ARRIVAL: """
        arrived_at onset_at call_at first_contact_at ecg_at
        arrival_route referring_hospital first_hospital_at left_first_hospital_at
        killip_class heart_rate sbp dbp creatinine cardiac_arrest st_deviation marker_raised
        smoking diabetes hypertension previous_mi heart_failure""",
    Occasion.REPERFUSION: """
        reperfusion no_reperfusion_reason lysis_at lytic_agent
        angiography angiography_at wire_at access_artery culprit_vessel final_flow pci mi_site st_leads""",
    Occasion.STAY: """
        hs_troponin_t hs_troponin_i lvef ldl hba1c haemoglobin
        aspirin_on_arrival anticoagulant_in_stay ischaemic_risk_scored bleeding_risk_scored stress_test cabg
        cardiogenic_shock heart_failure_in_hospital reinfarction stroke_in_hospital major_bleeding""",
    Occasion.DISCHARGE: """
        discharged_at discharge_status
        aspirin_at_discharge p2y12_at_discharge p2y12_agent statin_at_discharge statin_intensity
        beta_blocker_at_discharge ace_inhibitor_arb_at_discharge aldosterone_antagonist_at_discharge
        anticoagulant_at_discharge rehabilitation_referral discharge_letter_given dapt_duration_in_letter
        feedback_collected quality_of_life_assessed""",
    Occasion.FOLLOW_UP: """
        readmitted smoking chest_pain breathlessness sbp dbp ldl
        aspirin second_antiplatelet statin beta_blocker ace_inhibitor_arb note""",
}
BUILT_IN_KEYS = {occasion: tuple(keys.split()) for occasion, keys in _BUILT_IN.items()}

# An admission cannot begin or end without these, so no hospital can hide them.
ALWAYS_ASKED = {
    Occasion.ARRIVAL: ("arrived_at",),
    Occasion.DISCHARGE: ("discharged_at", "discharge_status"),
}


def default_keys(occasion: Occasion, catalogue: Catalogue) -> list[str]:
    """A site admin decides the default clinic visit, by each variable's `is_on_form`."""
    if occasion == Occasion.CLINIC_VISIT:
        return [each.key for each in catalogue.recordable if each.is_on_form]
    return [key for key in BUILT_IN_KEYS[occasion] if key in catalogue]


def keys_by_occasion(hospital_id: int, catalogue: Catalogue) -> dict[Occasion, list[str]]:
    """What each of a hospital's forms asks for, in order. Pass `current_catalogue(hospital_id)`."""
    layouts = {layout.occasion: layout for layout in FormLayout.objects.filter(hospital_id=hospital_id)}
    forms = {}
    for occasion in Occasion:
        layout = layouts.get(occasion) or FormLayout()
        keys = dict.fromkeys([*default_keys(occasion, catalogue), *layout.added])
        forms[occasion] = [key for key in keys if key in catalogue and key not in layout.hidden]
    return forms


def keys_for(hospital_id: int, occasion: Occasion, catalogue: Catalogue) -> list[str]:
    return keys_by_occasion(hospital_id, catalogue)[occasion]


def variables_on_forms(hospital_id: int, catalogue: Catalogue) -> list[Variable]:
    """Those that at least one of the hospital's forms asks for, in the catalogue's order."""
    asked = {key for keys in keys_by_occasion(hospital_id, catalogue).values() for key in keys}
    return [variable for variable in catalogue.recordable if variable.key in asked]
