"""The list of patients, and of those due for follow-up."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from hospitals.gate import Use
from hospitals.workplace import gate_of, hospital_of
from patients.forms.patient_search import DUE_AFTER, PatientSearchForm
from patients.records.dates import today_in
from patients.records.display import PatientDisplay

USUAL_DAYS_UNTIL_DUE = 365


@require_safe
def patient_list(request: HttpRequest) -> HttpResponse:
    return _listed(request, "list", request.GET.dict(), "-visit")


@require_safe
def due_list(request: HttpRequest) -> HttpResponse:
    query = request.GET.dict() | {"due": request.GET.get("due") or USUAL_DAYS_UNTIL_DUE}
    return _listed(request, "due", query, "followed")


def _listed(request: HttpRequest, name: str, query: dict[str, Any], default_order: str) -> HttpResponse:
    hospital = hospital_of(request, Use.RECORDS)
    search = PatientSearchForm(gate_of(request), hospital, query)
    page = search.results(default_order=default_order) if search.is_valid() else None
    today = today_in(hospital.time_zone)
    near = search.near_matches(list(page)) if page is not None else []
    context = {
        "hospital": hospital,
        "search": search,
        "page": page,
        "lines": [PatientDisplay(patient, today) for patient in [*(page or []), *near]],
        "first_near_match": near[0] if near else None,
        "order": query.get("sort") or ("" if query.get("q") else default_order),
        "due_after": DUE_AFTER,
    }
    return render(
        request, f"patients/{name}{'_results' if 'HX-Request' in request.headers else ''}.html", context
    )
