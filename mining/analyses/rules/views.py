"""Marking a rule, from its page and through the API."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of
from core.errors import UserError
from hospitals.workplace import gate_of
from mining.analyses.rules.marks import mark_rule, rules_of, with_marks
from mining.analyses.views import analysis_of
from mining.models import RuleMark


@require_POST
def mark(request: HttpRequest, analysis_id: int, number: int) -> HttpResponse:
    analysis = analysis_of(request, analysis_id)
    try:
        pattern = mark_rule(gate_of(request), analysis, number, request.POST.get("mark", ""))
    except UserError as refusal:
        return HttpResponseBadRequest(str(refusal), content_type="text/plain; charset=utf-8")
    if "HX-Request" not in request.headers:
        return redirect(analysis)
    context = {"analysis": analysis, "pattern": pattern, "verdicts": RuleMark.Verdict.choices}
    return render(request, "analyses/rules/marks.html", context)


class RuleMarkSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField(
        min_value=0, help_text="The rule's place in the result's patterns, from 0."
    )
    mark = serializers.ChoiceField(RuleMark.Verdict.choices, allow_blank=True, help_text="Blank removes it.")
    rule = serializers.CharField(read_only=True)
    marked_by = serializers.CharField(read_only=True)


@extend_schema(parameters=[OpenApiParameter("analysis_id", int, OpenApiParameter.PATH)])
class RuleMarkViewSet(viewsets.ViewSet):
    """The marks on a result's rules, whichever result they were made in."""

    serializer_class = RuleMarkSerializer

    def list(self, request: Request, analysis_id: str) -> Response:
        analysis = analysis_of(request, int(analysis_id))
        marked = [rule for rule in with_marks(analysis, rules_of(analysis).as_dicts()) if rule["mark"]]
        return Response(RuleMarkSerializer(marked, many=True).data)

    def create(self, request: Request, analysis_id: str) -> Response:
        analysis, body = analysis_of(request, int(analysis_id)), body_of(request, RuleMarkSerializer)
        rule = mark_rule(gate_of(request), analysis, body["number"], body["mark"])
        return Response(RuleMarkSerializer(rule).data)
