"""The addresses of the analysis pages."""

from django.urls import path

from mining.analyses import views
from mining.analyses.classes.views import patient_class
from mining.analyses.rules import views as rules
from mining.analyses.utility import views as utility

PATTERN = "analyses/<int:analysis_id>/patterns/<int:number>/"

urlpatterns = [
    path("analyses/", views.questions, name="analyses"),
    path("analyses/documents/", views.new_analysis, {"kind": "documents"}, name="analysis-documents"),
    path("analyses/retest/", views.new_analysis, {"kind": "retest"}, name="analysis-retest"),
    path("analyses/<int:analysis_id>/rules/<int:number>/mark/", rules.mark, name="rule-mark"),
    path("analyses/new/<slug:kind>/", views.new_analysis, name="analysis-new"),
    path("analyses/<int:analysis_id>/", views.result, name="analysis"),
    path("analyses/<int:analysis_id>/download.<slug:extension>", views.download, name="analysis-download"),
    path("analyses/<int:analysis_id>/repeat/", views.repeat, name="analysis-repeat"),
    path("analyses/<int:analysis_id>/delete/", views.delete, name="analysis-delete"),
    path(PATTERN, views.pattern_patients, name="pattern-patients"),
    path(f"{PATTERN}patients.csv", views.download_patients, name="pattern-patients-download"),
    path(f"{PATTERN}cohort/", views.pattern_cohort, name="pattern-cohort"),
    path("patients/<int:patient_id>/patterns/", utility.patient_patterns, name="patient-patterns"),
    path("patients/<int:patient_id>/class/", patient_class, name="patient-class"),
]
