"""The pages about one patient's risks: the panel, other values, and the handout."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from core.downloads import download
from core.errors import UserError
from hospitals.workplace import gate_of
from mining.prediction.charts import history_chart
from mining.prediction.stages import STAGES, first_risk_at

MOST_RAISING, MOST_LOWERING = 5, 3


@require_safe
def patient_risk(request: HttpRequest, patient_id: int) -> HttpResponse:
    from mining.prediction.assessment import assess

    assessment = assess(gate_of(request), patient_id)
    answers, scores = assessment.answers, assessment.stage_scores
    chosen = [one for one in answers if str(one.model.pk) == request.GET.get("model")]
    shown = next(iter(chosen + answers), None)
    given = [score for score in scores if score.risk is not None]
    refusals: dict[str, list[str]] = {}
    for score in scores:
        if score.risk is None:
            refusals.setdefault(score.note, []).append(score.name)
    # A starter model that does not apply says nothing about this patient.
    declined = [
        one for one in assessment.estimates if one.stage == assessment.stage and not one.model.starter
    ]
    context: dict[str, Any] = {
        "patient": assessment.patient,
        "stage": STAGES.get(assessment.stage or ""),
        "is_suspected": assessment.is_suspected,
        "shown": shown,
        "others": [one for one in answers if one is not shown],
        "scores": given,
        "refusals": list(refusals.items()),
        "assumed": list(dict.fromkeys(name for score in given for name in score.assumed)),
        "disagreement": assessment.widest_disagreement,
        "declined": None if shown else next(iter(declined), None),
        "risk_to_train": first_risk_at(assessment.stage),
        "has_handout": any(assessment.for_handout),
    }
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
    is_panel = "HX-Request" in request.headers
    context["is_unfolded"] = "estimate" in request.GET or not is_panel
    return render(request, f"prediction/{'estimate' if is_panel else 'risk'}.html", context)


@require_POST
def what_if(request: HttpRequest, patient_id: int, model_id: int) -> HttpResponse:
    from mining.prediction.assessment import try_values

    typed = {key: text for key, text in request.POST.dict().items() if key != "csrfmiddlewaretoken"}
    try:
        context: dict[str, Any] = {"scenario": try_values(gate_of(request), patient_id, model_id, typed)}
    except UserError as refusal:
        context = {"refusal": refusal}
    return render(request, "prediction/what_if.html", context)


@require_safe
def handout(request: HttpRequest, patient_id: int, as_pdf: bool = False) -> HttpResponseBase:
    from mining.prediction.handout import handout_for

    try:
        sheet = handout_for(gate_of(request), patient_id)
    except UserError as refusal:
        messages.error(request, str(refusal))
        return redirect("patient", patient_id)
    if as_pdf:
        return download(sheet.pdf(), "your-heart-risk.pdf")
    context = {"handout": sheet, "patient_id": patient_id, "risk": sheet.people / 100}
    return render(request, "prediction/handout.html", context)
