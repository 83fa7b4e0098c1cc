"""Sorts variables by what they are about. That two of one subject go together is no news."""

from patients.catalogue.current import Catalogue

# Variables and groups of the catalogue. Any other variable is about its own group.
_SUBJECTS = {
    "blood_pressure": "hypertension secondary_hypertension hypertension_stage hypertension_duration",
    "glycaemia": "diabetes",
    "lipids": "high_cholesterol",
    "body_size": "obesity",
    "kidney": "kidney_disease",
    "coronary_history": "heart_attack diagnoses cardiac_markers symptoms exercise_test thallium_scan "
    "vessels_on_fluoroscopy st_deviation st_leads resting_ecg right_ventricular_infarct anterior_infarct "
    "lateral_infarct inferior_infarct posterior_infarct reinfarction angina_in_hospital pain_relapse_day_1 "
    "pain_relapse_day_2 pain_relapse_day_3",
    "rhythm": "rhythm_history conduction heart_rate atrial_fibrillation af_on_admission svt_on_admission "
    "vt_on_admission vf_on_admission af_in_hospital svt_in_hospital vt_in_hospital av_block_in_hospital "
    "ventricular_fibrillation cardiac_arrest",
    "heart_failure": "killip_class lvef nt_probnp bnp breathlessness lung_oedema lung_oedema_on_admission "
    "cardiogenic_shock shock_on_admission heart_failure_in_hospital",
    "inflammation": "sedimentation wbc",
}
_SUBJECT_OF = {key: subject for subject, keys in _SUBJECTS.items() for key in (subject, *keys.split())}


def subject_of(catalogue: Catalogue, key: str) -> str:
    """`key` is a variable's, or "heart_attack"."""
    parent = catalogue[key].parent_id if key in catalogue else None
    return _SUBJECT_OF.get(key) or _SUBJECT_OF.get(parent or "") or parent or key
