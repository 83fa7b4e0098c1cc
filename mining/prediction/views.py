"""The pages of prediction: models and their cards, a patient's risk panel, and the work list."""

from typing import Any

import django_tables2 as tables
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from core.errors import NotFound, UserError
from core.lists import DAY, WIDE_ONLY, Listing, paginate, search
from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on
from hospitals.gate import Use
from hospitals.workplace import gate_of, hospital_of, scope_of
from mining.analyses.forms import StudyForm
from mining.models import RiskModel
from mining.prediction import services
from mining.prediction.card import card_for
from mining.prediction.charts import card_charts, history_chart
from patients.catalogue.current import current_catalogue
from patients.models import Ledger

MOST_RAISING, MOST_LOWERING = 5, 3
FEW_EVENTS = 100
WORK_LIST_ORDERS = {
    "risk": ("Highest risk first", "rank"),
    "name": ("By family name", "patient__family_name"),
    "visit": ("Longest unseen first", "day"),
    "age": ("Youngest first", "age"),
}


class ModelTable(Listing):
    search_fields = ("title",)

    title = tables.TemplateColumn(template_name="prediction/model_name.html", verbose_name="Predicts")
    activated_at = tables.TemplateColumn(template_name="prediction/model_state.html", verbose_name="State")
    auroc = tables.Column("AUROC")
    created_at = tables.DateTimeColumn(DAY, verbose_name="Trained", attrs=WIDE_ONLY)

    def render_auroc(self, value: float) -> str:
        return f"{value:.2f}"


@require_safe
def model_list(request: HttpRequest) -> HttpResponse:
    scope = scope_of(request, Use.ANALYSES)
    models = RiskModel.objects.visible_to(gate_of(request)).able_to_score(scope.hospital)
    rows = models.select_related("hospital").defer("card", "scorecard_data")
    table, in_use = ModelTable.of(request, rows), RiskModel.objects.in_use_at(scope.hospital)
    return render(request, "prediction/models.html", {"table": table, "scope": scope, "in_use": in_use})


@form_page
def train(request: HttpRequest) -> HttpResponse:
    scope = scope_of(request, Use.ANALYSES)
    form = StudyForm(scope, posted(request) or request.GET)
    if request.method == "POST" and form.is_valid():
        with refusal_on(form.settings_form):
            return redirect(services.start_training(gate_of(request), scope.hospital_id, request.POST))
    return render(request, "prediction/train.html", {"scope": scope, "form": form})


@require_safe
def model_card(request: HttpRequest, model_id: int) -> HttpResponse:
    gate = gate_of(request)
    model = get_or_not_found(RiskModel.objects.visible_to(gate), pk=model_id)
    catalogue = current_catalogue(model.hospital_id)
    card, may_manage = card_for(gate, model), services.managed_by(gate).filter(pk=model_id).exists()
    context = {
        "model": model,
        "card": card,
        "charts": card_charts(card),
        "cohort": model.cohort.describe(catalogue),
        "outcome": model.outcome.describe(catalogue),
        "has_few_events": min(card["events"], card["patients"] - card["events"]) < FEW_EVENTS,
        "patterns": [predictor for predictor in card["predictors"] if predictor["is_pattern"]],
        "may_manage": may_manage,
        "in_use": RiskModel.objects.in_use_at(None if model.is_shared else model.hospital),
        "may_score": model.hospital in gate.workplaces(Use.RISKS),
    }
    return render(request, "prediction/card.html", context)


@require_POST
def activate(request: HttpRequest, model_id: int) -> HttpResponse:
    model = services.activate_model(gate_of(request), model_id)
    messages.success(request, "This model is now in use on patients' pages.")
    return redirect(model)


@require_POST
def withdraw(request: HttpRequest, model_id: int) -> HttpResponse:
    model = services.withdraw_model(gate_of(request), model_id)
    in_use = RiskModel.objects.in_use_at(None if model.is_shared else model.hospital)
    earlier = next((other for other in in_use if other.outcome == model.outcome), None)
    sequel = (
        f"Model {earlier.pk} is in use for this outcome."
        if earlier
        else "No model predicts this outcome now."
    )
    messages.success(request, f"Model {model.pk} is withdrawn. {sequel}")
    return redirect(earlier or model)


@require_safe
def patient_risk(request: HttpRequest, patient_id: int) -> HttpResponse:
    from mining.prediction.assessment import assess

    assessment = assess(gate_of(request), patient_id)
    # A starter model that does not apply is no reason to hide one that does, nor to head the panel.
    leading = sorted(
        assessment.estimates, key=lambda one: (str(one.model.pk) != request.GET.get("model"), not one.now)
    )
    shown = next((one for one in leading if one.now or not one.model.starter), None)
    context: dict[str, Any] = {"assessment": assessment, "patient": assessment.patient, "shown": shown}
    context["others"] = [one for one in assessment.estimates if one is not shown]
    if shown:
        main = [one for one in shown.contributions if round(one.points, 1) > 0][:MOST_RAISING]
        main += [one for one in shown.contributions if round(one.points, 1) < 0][:MOST_LOWERING]
        rest = [one for one in shown.contributions if one not in main]
        context |= {
            "main": main,
            "rest": rest,
            "rest_points": sum(one.points for one in rest),
            "longest": max((abs(one.points) for one in main), default=0),
            "history": history_chart(shown.history),
        }
    part = "estimate" if "estimate" in request.GET else "panel"
    return render(request, f"prediction/{part if 'HX-Request' in request.headers else 'risk'}.html", context)


@require_POST
def what_if(request: HttpRequest, patient_id: int, model_id: int) -> HttpResponse:
    from mining.prediction.assessment import try_values

    typed = {key: text for key, text in request.POST.dict().items() if key != "csrfmiddlewaretoken"}
    try:
        context: dict[str, Any] = {"scenario": try_values(gate_of(request), patient_id, model_id, typed)}
    except UserError as refusal:
        context = {"refusal": refusal}
    return render(request, "prediction/what_if.html", context)


@form_page
def work_list(request: HttpRequest) -> HttpResponse:
    gate, hospital = gate_of(request), hospital_of(request, Use.RISKS)
    lists = {found.model_id: found for found in services.work_lists(gate).filter(hospital=hospital)}
    in_use = RiskModel.objects.in_use_at(hospital)
    models = {str(model.pk): model for model in [*in_use, *(found.model for found in lists.values())]}
    chosen = request.GET.get("model") or next(iter(models), "")
    if chosen and chosen not in models:
        raise NotFound
    model = models.get(chosen)
    if request.method == "POST":
        try:
            return redirect(services.start_scoring(gate, hospital.pk, model.pk if model else None))
        except UserError as refusal:
            messages.error(request, str(refusal))
    context = {"hospital": hospital, "models": models.values(), "model": model, "in_use": in_use}
    if model and (found := lists.get(model.pk)):
        names = ("patient__family_name", "patient__given_name", "patient__record_number")
        entries = search(services.read_work_list(gate, found), request.GET.get("q", ""), *names)
        if "mine" in request.GET:
            entries = entries.filter(patient__doctor=gate.user)
        _, order = WORK_LIST_ORDERS.get(request.GET.get("sort", ""), WORK_LIST_ORDERS["risk"])
        context |= {
            "work_list": found,
            "orders": {key: label for key, (label, _) in WORK_LIST_ORDERS.items()},
            "page": paginate(request, entries.order_by(order, "rank")),
            "is_stale": Ledger.objects.filter(hospital=hospital, version__gt=found.ledger_version).exists(),
        }
    return render(request, "prediction/work_list.html", context)
