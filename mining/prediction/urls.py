"""The addresses of the risk models, a patient's risk and the work list."""

from django.urls import path

from mining.prediction import views

urlpatterns = [
    path("models/", views.model_list, name="risk-models"),
    path("models/train/", views.train, name="risk-model-train"),
    path("models/<int:model_id>/", views.model_card, name="risk-model"),
    path("models/<int:model_id>/activate/", views.activate, name="risk-model-activate"),
    path("models/<int:model_id>/withdraw/", views.withdraw, name="risk-model-withdraw"),
    path("patients/<int:patient_id>/risk/", views.patient_risk, name="patient-risk"),
    path("patients/<int:patient_id>/risk/<int:model_id>/what-if/", views.what_if, name="patient-what-if"),
    path("work-list/", views.work_list, name="work-list"),
]
