"""The page of the patients behind a pattern, and the panel of patterns on a patient's page."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from core.errors import NotFound, UserError
from core.lists import paginate
from hospitals.audit import audit
from hospitals.gate import Use
from hospitals.workplace import gate_of
from mining.analyses.services import scope_of_result
from mining.analyses.utility.definition import UTILITY
from mining.analyses.utility.matches import latest_confirmed, patients_matching, patterns_matched
from mining.analyses.views import analysis_of
from patients.models import Patient
from patients.records.read import open_record


@require_safe
def pattern_patients(request: HttpRequest, analysis_id: int, number: int) -> HttpResponse:
    gate, analysis = gate_of(request), analysis_of(request, analysis_id)
    scope = scope_of_result(gate, analysis)
    if analysis.kind != "utility" or not scope.may_name_patients or number >= analysis.pattern_count:
        raise NotFound
    (pattern,) = UTILITY.patterns(analysis, analysis.pattern_rows.filter(number=number))
    try:
        had_event = patients_matching(scope, analysis, pattern)
    except UserError as refusal:
        messages.error(request, str(refusal))
        return redirect(analysis)
    page = paginate(request, list(had_event))
    patients = Patient.objects.visible_to(gate).in_bulk(list(page))
    audit(gate, "patients.searched", analysis.hospital_id, analysis=analysis.pk)
    rows = [(patients[patient_id], had_event[patient_id]) for patient_id in page if patient_id in patients]
    context = {"analysis": analysis, "pattern": pattern, "page": page, "rows": rows}
    return render(request, "analyses/utility/patients.html", context)


@require_safe
def patient_patterns(request: HttpRequest, patient_id: int) -> HttpResponse:
    gate = gate_of(request)
    patient, record = open_record(gate, patient_id)
    gate.hospital(patient.hospital_id, Use.RISKS)
    analysis, patterns = latest_confirmed(gate, patient.hospital_id)
    context = {"analysis": analysis, "patterns": patterns_matched(record, patient.hospital_id, patterns)}
    return render(request, "analyses/utility/panel.html", context)
