"""The panel on a patient's page that says which class they resemble."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from hospitals.gate import Use
from hospitals.workplace import gate_of
from mining.models import Analysis
from patients.records.read import open_record


@require_safe
def patient_class(request: HttpRequest, patient_id: int) -> HttpResponse:
    gate = gate_of(request)
    patient, record = open_record(gate, patient_id)
    gate.hospital(patient.hospital_id, Use.RISKS)
    results = Analysis.objects.visible_to(gate).filter(kind="classes", hospital=patient.hospital_id)
    found = None
    if results.exists():
        from mining.analyses.classes.resemblance import resemblance  # It loads SciPy.

        found = resemblance(results, gate.scope(patient.hospital_id, Use.ANALYSES), record)
    return render(request, "analyses/classes/panel.html", {"found": found})
