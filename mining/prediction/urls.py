"""The addresses of the risk models, a patient's risk and the work list."""

from django.urls import path

from mining.prediction import file_scoring_views, patient_views, views, work_list_views

urlpatterns = [
    path("models/", views.model_list, name="risk-models"),
    path("models/train/", views.train, name="risk-model-train"),
    path("models/<int:model_id>/", views.model_card, name="risk-model"),
    path("models/<int:model_id>/activate/", views.activate, name="risk-model-activate"),
    path("models/<int:model_id>/withdraw/", views.withdraw, name="risk-model-withdraw"),
    path("models/<int:model_id>/recalibrate/", views.recalibrate, name="risk-model-recalibrate"),
    path("models/<int:model_id>/check/", views.check, name="risk-model-check"),
    path("models/score/", file_scoring_views.score_file, name="score-file"),
    path("models/score/<int:scoring_id>/", file_scoring_views.scoring, name="scoring"),
    path("models/score/<int:scoring_id>/discard/", file_scoring_views.discard, name="scoring-discard"),
    path("patients/<int:patient_id>/risk/", patient_views.patient_risk, name="patient-risk"),
    path(
        "patients/<int:patient_id>/risk/<int:model_id>/what-if/",
        patient_views.what_if,
        name="patient-what-if",
    ),
    path("patients/<int:patient_id>/handout/", patient_views.handout, name="patient-handout"),
    path(
        "patients/<int:patient_id>/handout/pdf/",
        patient_views.handout,
        {"as_pdf": True},
        "patient-handout-pdf",
    ),
    path("work-list/", work_list_views.work_list, name="work-list"),
    path(
        "work-list/<int:work_list_id>/download/",
        work_list_views.download_work_list,
        name="work-list-download",
    ),
]
