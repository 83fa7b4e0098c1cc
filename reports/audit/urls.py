"""The addresses of the audit of care."""

from django.urls import path

from reports.audit import views

_ADMISSION = "patients/<int:patient_id>/admissions/<slug:key>/indicators/"

urlpatterns = [
    path("care/", views.overview, name="care"),
    path("care/indicators/<slug:key>/", views.indicator, name="care-indicator"),
    path("care/delays/", views.delays, name="care-delays"),
    path("care/delays/<slug:key>/", views.delays, name="care-delay"),
    path("care/deaths/", views.deaths, name="care-deaths"),
    path("care/signals/", views.signals, name="care-signals"),
    path("care/cases/", views.cases, name="care-cases"),
    path(_ADMISSION, views.admission_panel, name="admission-indicators"),
    path(f"{_ADMISSION}<slug:indicator_key>/reason/", views.reason, name="care-reason"),
]
