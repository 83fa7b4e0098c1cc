"""The pages of the risk models: their list, training, and each one's card with its buttons."""

import django_tables2 as tables
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from core.lists import DAY, WIDE_ONLY, Listing
from core.views import form_page, posted, refusal_on, reporting
from hospitals.gate import Use
from hospitals.workplace import gate_of, scope_of
from mining.analyses.forms import StudyForm
from mining.models import RiskModel
from mining.prediction import monitoring, services
from mining.prediction.card import card_for
from mining.prediction.charts import card_charts
from mining.prediction.stages import RISKS, STAGES, TrainingForm
from patients.catalogue.current import current_catalogue
from patients.forms.cohort import OutcomeForm

FEW_EVENTS = 100
CHECKS_SHOWN = 12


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
    alarms = [one for one in monitoring.alarms_of(gate_of(request), in_use) if one.hospital == scope.hospital]
    context = {"table": table, "scope": scope, "in_use": in_use, "alarms": alarms}
    context["may_score"] = scope.hospital in gate_of(request).workplaces(Use.RISKS)
    return render(request, "prediction/models.html", context)


@form_page
def train(request: HttpRequest) -> HttpResponse:
    scope = scope_of(request, Use.ANALYSES)
    fields = (posted(request) or request.GET).copy()
    if fields.get("risk"):  # The fields of another outcome are then hidden, but still sent.
        for name in OutcomeForm.base_fields:
            fields.pop(name, None)
    form = StudyForm(scope, fields, TrainingForm)
    if request.method == "POST" and form.is_valid():
        with refusal_on(form.settings_form):
            return redirect(services.start_training(gate_of(request), scope.hospital_id, fields))
    chosen = fields.get("risk", "" if "event" in fields else "first_attack")
    risks = [(key, risk, STAGES[risk.stage]) for key, risk in RISKS.items()]
    context = {"scope": scope, "form": form, "risks": risks, "chosen": chosen}
    return render(request, "prediction/train.html", context)


@require_safe
def model_card(request: HttpRequest, model_id: int) -> HttpResponse:
    gate = gate_of(request)
    model = services.open_model(gate, model_id)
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
        "alarms": monitoring.alarms_of(gate, [model]),
        "checks": monitoring.checks_of(gate, model)[:CHECKS_SHOWN],
        "is_watched": bool(monitoring.places_to_check(gate, model)),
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
    earlier = next((other for other in in_use if other.question == model.question), None)
    sequel = (
        f"Model {earlier.pk} is in use for this outcome."
        if earlier
        else "No model predicts this outcome now."
    )
    messages.success(request, f"Model {model.pk} is withdrawn. {sequel}")
    return redirect(earlier or model)


@require_POST
def recalibrate(request: HttpRequest, model_id: int) -> HttpResponse:
    gate, scope = gate_of(request), scope_of(request, Use.ANALYSES)
    model, fields = services.open_model(gate, model_id), request.POST.copy()
    fields["model"] = str(model.pk)
    with reporting(request):
        return redirect(monitoring.start_recalibration(gate, scope.hospital_id, fields))
    return redirect(model)


@require_POST
def check(request: HttpRequest, model_id: int) -> HttpResponse:
    with reporting(request):
        return redirect(monitoring.start_check(gate_of(request), model_id))
    return redirect("risk-model", model_id)
