"""Marking a rule from its page."""

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from core.errors import UserError
from hospitals.workplace import gate_of
from mining.analyses.rules.marks import mark_rule
from mining.analyses.views import analysis_of
from mining.models import RuleMark


@require_POST
def mark(request: HttpRequest, analysis_id: int, number: int) -> HttpResponse:
    analysis = analysis_of(request, analysis_id)
    try:
        pattern = mark_rule(gate_of(request), analysis, number, request.POST.get("mark", ""))
    except UserError as refusal:
        return HttpResponseBadRequest(str(refusal), content_type="text/plain")
    if "HX-Request" not in request.headers:
        return redirect(analysis)
    context = {"analysis": analysis, "pattern": pattern, "verdicts": RuleMark.Verdict.choices}
    return render(request, "analyses/rules/marks.html", context)
