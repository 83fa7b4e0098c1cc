"""Live figures, for a hospital's staff and for site admins."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from core.errors import NotFound, UserError
from core.lists import paginate
from hospitals.audit import audit
from hospitals.gate import Use
from hospitals.workplace import gate_of, scope_of
from mining.analyses.utility.matches import latest_confirmed
from patients.forms.cohort import CohortForm
from patients.models import Patient
from reports.focus import Focus
from reports.topics import TOPICS

PATTERNS_SHOWN = 6


@require_safe
def dashboard(request: HttpRequest, topic: str = "overview") -> HttpResponse:
    from reports.pages import page_context
    from reports.selection import filters_of, focus_of, select_live

    scope = scope_of(request, Use.CHARTS)
    if topic not in TOPICS:
        raise NotFound
    filters = filters_of(scope, request.GET)
    focused = focus_of(request.GET)
    query = request.GET.copy()
    query["hospital"] = filters["hospital"]
    context: dict[str, Any] = {
        "scope": scope,
        "cohort_form": CohortForm(scope, request.GET),
        "is_filtered": len(filters) > 1,
        "unfiltered": Focus(filters={"hospital": filters["hospital"]}).link(topic),
        "carried": [("hospital", filters["hospital"]), *focused],
        "query": query.urlencode(),
        "topic_label": TOPICS[topic],
    }
    try:
        with select_live(scope, request.GET) as (figures, focus):
            context |= page_context(figures, focus, topic)
    except UserError as refusal:
        return render(request, "reports/dashboard.html", context | {"refusal": refusal}, status=400)
    if topic == "risk-factors" and gate_of(request).allows(Use.ANALYSES):
        analysis, patterns = latest_confirmed(gate_of(request), scope.hospital_id)
        context |= {"analysis": analysis, "patterns": patterns[:PATTERNS_SHOWN]}
    return render(request, "reports/dashboard.html", context)


@require_safe
def patients(request: HttpRequest) -> HttpResponse:
    from reports.drill_down import WHO, CellPatients
    from reports.selection import select_live

    gate, scope = gate_of(request), scope_of(request, Use.RECORDS)
    topic, who = request.GET.get("of", ""), request.GET.get("who", "patients")
    try:
        with select_live(scope, request.GET) as (figures, focus):
            cell = CellPatients(figures, focus, topic, request.GET.getlist("cell"), who)
            page = paginate(request, cell)
    except UserError:
        raise NotFound from None
    audit(gate, "patients.searched", scope.hospital_id, report=topic)
    context = {
        "cell": cell,
        "page": page,
        "patients": Patient.objects.visible_to(gate).filter(pk__in=list(page)).order_by("-pk"),
        "figures": figures,
        "who": who,
        "groups": [(name, WHO[name], count) for name, count in cell.counts.items()],
        "back": (TOPICS[topic], focus.link(topic, **focus.settings)),
    }
    return render(request, "reports/patients.html", context)
