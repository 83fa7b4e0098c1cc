"""The audit trail's pages and its download."""

from django.db.models import Count, Max, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe
from django_htmx.http import replace_url

from core.downloads import download
from core.middleware import SEARCH_PARAMETERS
from core.views import form_page
from hospitals.audit_trail import TrailFilter, export_trail, patient_trail, trail
from hospitals.gate import Gate, Use
from hospitals.models import AuditEvent
from hospitals.tables import TrailTable
from hospitals.workplace import gate_of


@require_safe
def audit_trail(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    events = TrailFilter(request.GET, trail(gate))
    events.offer_choices(gate)
    one_hospital = not gate.is_site_admin and len(gate.workplaces(Use.MANAGING)) == 1
    table = TrailTable.of(request, events.found, 50, exclude=["hospital"] if one_hospital else [])
    page = {"form": events.form, "table": table, "one_hospital": one_hospital}
    response = render(request, "hospitals/trail.html", page)
    # What was typed to search stays out of the address. The other filters come back with it.
    kept = {name: value for name, value in request.GET.items() if value and name not in SEARCH_PARAMETERS}
    return replace_url(response, reverse("audit", query=kept))


@form_page
def download_trail(request: HttpRequest) -> HttpResponseBase:
    """The page posts its filters, so that the file is of what the boxes show."""
    gate = gate_of(request)
    return trail_as_download(gate, TrailFilter(request.POST or request.GET, trail(gate)).found)


def trail_as_download(gate: Gate, events: QuerySet[AuditEvent]) -> HttpResponseBase:
    return download(export_trail(gate, events), "audit-trail.csv", "text/csv; charset=utf-8")


@require_safe
def patient_audit(request: HttpRequest, patient_id: int) -> HttpResponse:
    gate = gate_of(request)
    events = patient_trail(gate, patient_id)
    people = events.values("actor__name", "actor__email").annotate(
        times=Count("id", filter=Q(action="patient.viewed")), last=Max("at")
    )
    table = TrailTable.of(request, events, 50, exclude=["hospital", "patient_id"])
    page = {"patient_id": patient_id, "people": people.order_by("-last"), "table": table}
    return render(request, "hospitals/patient_trail.html", page)
