"""The work lists' page, with a tab for each stage, and their download."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from core.downloads import download
from core.errors import NotFound
from core.lists import paginate, search
from core.shortcuts import get_or_not_found
from core.views import form_page, reporting
from hospitals.gate import Use
from hospitals.workplace import gate_of, hospital_of
from mining.models import RiskModel
from mining.prediction import services
from mining.prediction.monitoring import drift_at
from mining.prediction.stages import (
    ANY_STAGE,
    BEFORE,
    STAGES,
    days_until_stale,
    first_risk_at,
    page_order,
    stage_of,
)
from mining.prediction.work_list_file import work_list_file
from patients.models import Ledger
from patients.records.dates import today_in

ORDERS = {
    "risk": ("Highest risk first", "rank"),
    "name": ("By family name", "patient__family_name"),
    "visit": ("Oldest data first", "data_day"),
    "age": ("Youngest first", "age"),
}


@form_page
def work_list(request: HttpRequest) -> HttpResponse:
    gate, hospital = gate_of(request), hospital_of(request, Use.RISKS)
    lists = {found.model_id: found for found in services.work_lists(gate).filter(hospital=hospital)}
    in_use = RiskModel.objects.in_use_at(hospital)
    listed = [*sorted(in_use, key=page_order), *(found.model for found in lists.values())]
    models = {str(model.pk): model for model in listed}
    tabs = STAGES | {ANY_STAGE: "Other risks"}
    if chosen := request.GET.get("model"):
        if chosen not in models:
            raise NotFound
        stage = stage_of(models[chosen].outcome)
    elif (stage := request.GET.get("stage", "")) not in tabs:
        stage = next((stage_of(model.outcome) for model in listed if not model.starter), BEFORE)
    offered = [model for model in models.values() if stage_of(model.outcome) == stage]
    model = models[chosen] if chosen else next(iter(offered), None)
    if request.method == "POST":
        with reporting(request):
            return redirect(services.start_scoring(gate, hospital.pk, model.pk if model else None))
    context = {
        "hospital": hospital,
        "tabs": tabs,
        "stage": stage,
        "risk_to_train": first_risk_at(stage),
        "models": offered,
        "model": model,
        "in_use": in_use,
        "alarms": drift_at(hospital, [model] if model else []).values(),
    }
    if model and (found := lists.get(model.pk)):
        entries = services.read_work_list(gate, found, only_own="mine" in request.GET)
        current = found.scored - found.stale
        shows_stale = (
            request.GET.get("records", "current" if current or not found.stale else "stale") == "stale"
        )
        names = ("patient__family_name", "patient__given_name", "patient__record_number")
        entries = search(entries.filter(is_stale=shows_stale), request.GET.get("q", ""), *names)
        _, order = ORDERS.get(request.GET.get("sort", ""), ORDERS["risk"])
        context |= {
            "work_list": found,
            "current": current,
            "shows_stale": shows_stale,
            "stale_after": days_until_stale(model.outcome),
            "today": today_in(hospital.time_zone),
            "orders": {key: label for key, (label, _) in ORDERS.items()},
            "page": paginate(request, entries.order_by(order, "rank")),
            "has_changed": Ledger.objects.filter(
                hospital=hospital, version__gt=found.ledger_version
            ).exists(),
        }
    return render(request, "prediction/work_list.html", context)


@require_safe
def download_work_list(request: HttpRequest, work_list_id: int) -> HttpResponseBase:
    gate = gate_of(request)
    return download(*work_list_file(gate, get_or_not_found(services.work_lists(gate), pk=work_list_id)))
