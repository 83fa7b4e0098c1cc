"""The audit's pages. Its engine loads DuckDB and SciPy, so each view imports it on first use."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST, require_safe

from core.errors import NotFound, UserError
from core.lists import paginate
from core.views import reporting
from hospitals.audit import audit as add_to_trail
from hospitals.gate import Use
from hospitals.workplace import gate_of, scope_of
from patients.catalogue.current import current_catalogue
from patients.records.read import open_record
from reports.audit.indicators import INDICATORS
from reports.audit.query import selection_of

if TYPE_CHECKING:
    from reports.audit.engine import Audit


def _page(
    request: HttpRequest,
    template: str,
    tab: str,
    build: "Callable[[Audit], dict[str, Any]]",
    use: Use = Use.CHARTS,
) -> HttpResponse:
    from reports.audit import pages
    from reports.audit.engine import open_audit

    scope = scope_of(request, use)
    try:
        with open_audit(scope, selection_of(request.GET)) as opened:
            audit = pages.with_usual_period(opened, request.GET)
            context = pages.frame(audit, request.GET) | build(audit) | {"tab": tab}
            gate = gate_of(request)
            context["may_analyse"] = gate.is_site_admin or scope.hospital in gate.workplaces(Use.ANALYSES)
            return render(request, f"audit/{template}.html", context)
    except UserError as refusal:
        return render(request, "audit/refusal.html", {"refusal": refusal}, status=400)


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    from reports.audit import pages

    return _page(request, "overview", "care", pages.overview)


@require_safe
def indicator(request: HttpRequest, key: str) -> HttpResponse:
    from reports.audit import pages

    if key not in INDICATORS:
        raise NotFound
    return _page(
        request, "indicator", "care", lambda a: pages.indicator_page(a, INDICATORS[key], request.GET)
    )


@require_safe
def delays(request: HttpRequest, key: str = "") -> HttpResponse:
    from reports.audit import pages
    from reports.audit.delays import DELAYS

    if key and key not in DELAYS:
        raise NotFound
    return _page(
        request, "delays", "care-delays", lambda a: pages.delays_page(a, DELAYS.get(key), request.GET)
    )


@require_safe
def deaths(request: HttpRequest) -> HttpResponse:
    from reports.audit import pages

    return _page(request, "deaths", "care-deaths", lambda audit: pages.deaths_page(audit, request.GET))


@require_safe
def signals(request: HttpRequest) -> HttpResponse:
    """The panel on Today. It is empty where there is no recent signal."""
    from patients.warehouse.refresh import SnapshotNotReady
    from reports.audit.engine import open_audit
    from reports.audit.signals import RECENT_DAYS, recent_signals

    try:
        with open_audit(scope_of(request, Use.CHARTS)) as audit:
            context = {"audit": audit, "signals": recent_signals(audit), "days": RECENT_DAYS}
    except SnapshotNotReady:
        return render(request, "audit/signals_later.html")
    return render(request, "audit/signals.html", context | {"what": "Deaths in hospital"})


@require_safe
def cases(request: HttpRequest) -> HttpResponse:
    from reports.audit.cases import PARAMETERS, Cases
    from reports.audit.charts import link
    from reports.audit.reasons import reason_choices

    query = request.GET
    tab = "care-delays" if query.get("delay") else "care-deaths" if query.get("deaths") else "care"

    def build(audit: "Audit") -> dict[str, Any]:
        found = Cases(gate_of(request), audit, query)
        page = paginate(request, found)
        return {
            "cases": found,
            "page": page,
            "has_findings": any(case.findings for case in page.object_list),
            "kept": [(name, query[name]) for name in PARAMETERS if query.get(name)],
            "reasons": reason_choices(audit.catalogue),
            "back": link(audit, "care-indicator", found.indicator.key)
            if found.indicator
            else link(audit, tab),
        }

    return _page(request, "cases", tab, build, Use.RECORDS)


@require_safe
def admission_panel(request: HttpRequest, patient_id: int, key: str) -> HttpResponse:
    from reports.audit import pages
    from reports.audit.reasons import admission_with_key

    gate = gate_of(request)
    patient, record = open_record(gate, patient_id)
    if not patient.is_active:
        raise NotFound
    admission = admission_with_key(record, key)
    case = (patient.hospital_id, record, admission, current_catalogue(patient.hospital_id))
    action = "patient.panel_viewed" if "HX-Request" in request.headers else "patient.viewed"
    add_to_trail(gate, action, patient.hospital_id, patient_id=patient.pk)
    context: dict[str, Any] = {"patient": patient, "admission_key": admission.key}
    if "unexplained" in request.GET:  # A line of the to-do list on the patient's page.
        return render(request, "audit/to_do.html", context | {"missed": pages.unexplained(*case)})
    context |= pages.admission_panel(*case)
    if patient.hospital not in gate.workplaces(Use.RISKS):
        context["risk"] = None
    return render(request, "audit/panel.html", context)


@require_POST
def reason(request: HttpRequest, patient_id: int, key: str, indicator_key: str) -> HttpResponse:
    from reports.audit.reasons import give_reason

    chosen = request.POST.get("reason", "")
    if "HX-Request" in request.headers:
        try:
            give_reason(gate_of(request), patient_id, key, indicator_key, chosen)
        except UserError as refusal:
            return render(request, "audit/reason_saved.html", {"refusal": refusal})
        return render(request, "audit/reason_saved.html")
    with reporting(request, "The reason is saved." if chosen else "The case now has no reason."):
        give_reason(gate_of(request), patient_id, key, indicator_key, chosen)
    back = request.POST.get("next", "")
    is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, None)
    return redirect(back if is_ours else reverse("admission", args=[patient_id, key]))
