"""The buttons and the API actions that recalibrate a model and check its calibration."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of, post_action
from core.views import reporting
from hospitals.gate import Use
from hospitals.workplace import gate_of, scope_of
from jobs.api import JobSerializer
from mining.models import CalibrationCheck
from mining.prediction import monitoring
from mining.prediction.services import open_model


@require_POST
def recalibrate(request: HttpRequest, model_id: int) -> HttpResponse:
    gate, scope = gate_of(request), scope_of(request, Use.ANALYSES)
    model, fields = open_model(gate, model_id), request.POST.copy()
    fields["model"] = str(model.pk)
    with reporting(request):
        return redirect(monitoring.start_recalibration(gate, scope.hospital_id, fields))
    return redirect(model)


@require_POST
def check(request: HttpRequest, model_id: int) -> HttpResponse:
    with reporting(request):
        return redirect(monitoring.start_check(gate_of(request), model_id))
    return redirect("risk-model", model_id)


class CalibrationCheckSerializer(serializers.ModelSerializer[CalibrationCheck]):
    has_drifted = serializers.BooleanField()

    class Meta:
        model = CalibrationCheck
        fields = ["model", "hospital", "checked_at", "verdict", "has_drifted", "figures"]


class RecalibrationSerializer(serializers.Serializer[Any]):
    cohort = serializers.DictField(default=dict, help_text="The filters of a cohort, or its saved_cohort.")


class MonitoringActions(viewsets.GenericViewSet[Any]):
    @post_action(RecalibrationSerializer, {202: JobSerializer})
    def recalibrate(self, request: Request, pk: str) -> Response:
        """Start a job that makes a new model, whose risks fit this cohort."""
        model, scope = self.get_object(), scope_of(request, Use.ANALYSES)
        fields = body_of(request, RecalibrationSerializer)["cohort"] | {"model": model.pk}
        job = monitoring.start_recalibration(gate_of(request), scope.hospital_id, fields)
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)

    @post_action(responses={202: JobSerializer})
    def check(self, request: Request, pk: str) -> Response:
        """Start this month's check of its calibration now."""
        job = monitoring.start_check(gate_of(request), self.get_object().pk)
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)

    @extend_schema(responses=CalibrationCheckSerializer(many=True))
    @action(detail=True)
    def checks(self, request: Request, pk: str) -> Response:
        """The checks of its calibration, the latest first."""
        page = self.paginate_queryset(monitoring.checks_of(gate_of(request), self.get_object()))
        return self.get_paginated_response(CalibrationCheckSerializer(page, many=True).data)
