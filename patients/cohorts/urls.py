from django.urls import path

from patients.cohorts import views

urlpatterns = [
    path("", views.cohorts, name="cohorts"),
    path("<int:cohort_id>/delete/", views.delete, name="cohort-delete"),
]
