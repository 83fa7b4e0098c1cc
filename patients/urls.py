from django.urls import include, path

from patients.views import catalogue, patient, patient_list, quality, record_actions, register, visits

one_patient = [
    path("", patient.patient_page, name="patient"),
    path("print/", patient.patient_page, {"is_for_print": True}, name="patient-print"),
    path("trends/<slug:key>/", patient.trend, name="patient-trend"),
    path("history/", patient.history, name="patient-history"),
    path("history/<int:version>/revert/", record_actions.revert, name="patient-revert"),
    path("details/", visits.details, name="patient-details"),
    path("outcomes/", visits.outcomes, name="patient-outcomes"),
    path("follow-up/", visits.follow_up, name="patient-follow-up"),
    path("visits/new/", visits.visit, name="visit-new"),
    path("visits/<slug:key>/", visits.visit, name="visit"),
    path("delete/", record_actions.delete, name="patient-delete"),
    path("restore/", record_actions.restore, name="patient-restore"),
    path("erase/", record_actions.erase, name="patient-erase"),
    path("merge/", record_actions.choose_duplicate, name="patient-duplicates"),
    path("merge/<int:other_id>/", record_actions.merge, name="patient-merge"),
    path("merge/<int:other_id>/refuse/", record_actions.not_duplicates, name="patient-distinct"),
]

urlpatterns = [
    path("patients/", patient_list.patient_list, name="patients"),
    path("patients/new/", register.new_patient, name="patient-new"),
    path("patients/similar/", register.similar, name="patients-similar"),
    path("patients/<int:patient_id>/", include(one_patient)),
    path("follow-up/", patient_list.due_list, name="patients-due"),
    path("quality/", quality.completeness_page, name="quality"),
    path("quality/outliers/", quality.outliers_page, name="quality-outliers"),
    path("quality/duplicates/", quality.duplicates_page, name="quality-duplicates"),
    path("units/", catalogue.units, name="units"),
    path("catalogue/", catalogue.catalogue_page, name="catalogue"),
    path("catalogue/new/", catalogue.variable_page, name="variable-new"),
    path("catalogue/variables/<slug:key>/", catalogue.variable_page, name="variable"),
]
