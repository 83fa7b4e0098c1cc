from django.urls import path

from patients.views import cohorts

urlpatterns = [
    path("", cohorts.cohorts, name="cohorts"),
    path("<int:cohort_id>/delete/", cohorts.delete, name="cohort-delete"),
]
