from django.urls import path

from patients.views import verification

urlpatterns = [
    path("", verification.verifying, name="verifying"),
    path("<int:submission_id>/", verification.submission_page, name="submission"),
    path("waiting/", verification.queue_panel, name="verification-waiting"),
    path("submit/", verification.submitting, name="submitting"),
    path("patients/<int:patient_id>/", verification.patient_panel, name="patient-verification"),
]
