from django.urls import path

from patients.verification import views

urlpatterns = [
    path("", views.verifying, name="verifying"),
    path("<int:submission_id>/", views.submission_page, name="submission"),
    path("waiting/", views.queue_panel, name="verification-waiting"),
    path("submit/", views.submitting, name="submitting"),
    path("patients/<int:patient_id>/", views.patient_panel, name="patient-verification"),
]
