"""The headings of the empty files that the import page offers, in the hospital's usual units."""

from hospitals.models import Hospital
from patients.catalogue.current import current_catalogue
from patients.catalogue.occasions import keys_for
from patients.models import Occasion
from patients.records.display import usual_unit

_PATIENT = "record_number family_name given_name sex birth_date"
_VISIT = "visit_date death_date heart_attack"
_ADMISSION = """
    admission_number heart_attack arrival_route onset_at call_at first_contact_at ecg_at arrived_at
    killip_class sbp heart_rate creatinine cardiac_arrest st_deviation marker_raised
    reperfusion lysis_at angiography angiography_at wire_at lvef ldl discharged_at discharge_status
    aspirin_at_discharge p2y12_at_discharge statin_at_discharge beta_blocker_at_discharge
    ace_inhibitor_arb_at_discharge rehabilitation_referral
"""


def template_headings(hospital: Hospital, is_admissions: bool) -> list[str]:
    catalogue = current_catalogue(hospital.pk)
    on_form = keys_for(hospital.pk, Occasion.CLINIC_VISIT, catalogue)
    keys = [*_PATIENT.split(), *(_ADMISSION.split() if is_admissions else [*_VISIT.split(), *on_form])]
    return [
        f"{key} ({usual_unit(catalogue[key], hospital.usual_units)})"
        if key in catalogue and catalogue[key].unit_label
        else key
        for key in keys
    ]
