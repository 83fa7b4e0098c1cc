"""The panel of patterns on a patient's page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from hospitals.gate import Use
from hospitals.workplace import gate_of
from mining.analyses.utility.matches import latest_confirmed, patterns_matched
from patients.models.variable import YES
from patients.records.read import open_record


@require_safe
def patient_patterns(request: HttpRequest, patient_id: int) -> HttpResponse:
    gate = gate_of(request)
    patient, record = open_record(gate, patient_id)
    gate.hospital(patient.hospital_id, Use.RISKS)
    if record.attacks or any(entry.text == YES for entry in record.by_variable.get("previous_mi", ())):
        return HttpResponse()  # The patterns are about a first heart attack.
    analysis, patterns = latest_confirmed(gate, patient.hospital_id)
    context = {"analysis": analysis, "patterns": patterns_matched(record, patient.hospital_id, patterns)}
    return render(request, "analyses/utility/panel.html", context)
