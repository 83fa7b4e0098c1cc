"""The REST API of prediction."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of, post_action
from core.downloads import download
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.workplace import gate_of, hospital_of, scope_of
from jobs.api import JobSerializer
from mining.models import Prediction, RiskModel, WorkList
from mining.prediction import monitoring, serializers, services
from mining.prediction.work_list_file import work_list_file
from patients.models import Patient


def _gate_for(request: Request, use: Use) -> Gate:
    gate = gate_of(request)
    gate.require(use)
    return gate


def _page_of(view: viewsets.GenericViewSet[Any], rows: QuerySet[Any], serializer: Any) -> Response:
    return view.get_paginated_response(serializer(view.paginate_queryset(rows), many=True).data)


class RiskModelViewSet(viewsets.ReadOnlyModelViewSet[RiskModel]):
    """Risk models and their cards. Posting starts a job that trains one."""

    queryset = RiskModel.objects.none()
    lookup_value_regex = r"\d{1,17}"

    def get_queryset(self) -> QuerySet[RiskModel]:
        return RiskModel.objects.visible_to(_gate_for(self.request, Use.ANALYSES))

    def get_serializer_class(self) -> Any:
        return serializers.RiskModelSerializer if self.action == "list" else serializers.ModelCardSerializer

    def get_serializer_context(self) -> dict[str, Any]:
        return {"gate": gate_of(self.request)} if self.request else {}

    @extend_schema(request=serializers.TrainingSerializer, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        scope = scope_of(request, Use.ANALYSES)
        body = body_of(request, serializers.TrainingSerializer)
        # Unknown names pass through, so that a misspelt filter is refused and not ignored.
        fields: dict[str, Any] = dict.fromkeys(request.data) | body
        activate = fields.pop("activate")
        job = services.start_training(gate_of(request), scope.hospital_id, fields, activate)
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)

    @post_action(responses=serializers.RiskModelSerializer)
    def activate(self, request: Request, pk: str) -> Response:
        model = services.activate_model(gate_of(request), int(pk))
        return Response(serializers.RiskModelSerializer(model).data)

    @post_action(responses=serializers.RiskModelSerializer)
    def withdraw(self, request: Request, pk: str) -> Response:
        """Go back to the model that was activated before this one."""
        model = services.withdraw_model(gate_of(request), int(pk))
        return Response(serializers.RiskModelSerializer(model).data)

    @post_action(serializers.RecalibrationSerializer, {202: JobSerializer})
    def recalibrate(self, request: Request, pk: str) -> Response:
        """Start a job that makes a new model, whose risks fit this cohort."""
        model, scope = self.get_object(), scope_of(request, Use.ANALYSES)
        fields = body_of(request, serializers.RecalibrationSerializer)["cohort"] | {"model": model.pk}
        job = monitoring.start_recalibration(gate_of(request), scope.hospital_id, fields)
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)

    @post_action(responses={202: JobSerializer})
    def check(self, request: Request, pk: str) -> Response:
        """Start this month's check of its calibration now."""
        job = monitoring.start_check(gate_of(request), self.get_object().pk)
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)

    @extend_schema(responses=serializers.CalibrationCheckSerializer(many=True))
    @action(detail=True)
    def checks(self, request: Request, pk: str) -> Response:
        """The checks of its calibration, the latest first."""
        checks = monitoring.checks_of(gate_of(request), self.get_object())
        return _page_of(self, checks, serializers.CalibrationCheckSerializer)


class RiskViewSet(viewsets.GenericViewSet[Patient]):
    """A patient's risks, by the patient's id. Risks are fractions."""

    queryset = Patient.objects.none()
    serializer_class = serializers.AssessmentSerializer
    lookup_value_regex = r"\d{1,17}"

    def get_queryset(self) -> QuerySet[Patient]:
        gate = gate_of(self.request)
        return gate.narrow(Patient.objects.visible_to(gate), Use.RISKS)

    def retrieve(self, request: Request, pk: str) -> Response:
        from mining.prediction.assessment import assess

        return Response(self.get_serializer(assess(gate_of(request), int(pk))).data)

    @post_action(serializers.WhatIfSerializer, serializers.ScenarioSerializer, url_path="what-if")
    def what_if(self, request: Request, pk: str) -> Response:
        """The risk of patients who are alike but for these values. It shows association, not effect."""
        from mining.prediction.assessment import try_values

        patient, body = self.get_object(), body_of(request, serializers.WhatIfSerializer)
        scenario = try_values(gate_of(request), patient.pk, body["model"], body["values"])
        return Response(serializers.ScenarioSerializer(scenario).data)

    @extend_schema(responses=serializers.PredictionSerializer(many=True))
    @action(detail=True)
    def shown(self, request: Request, pk: str) -> Response:
        """Every prediction that has been shown for the patient, with its model or score, and inputs.

        A published score has no interval, so its `low` and `high` are 0 and 1.
        """
        patient = self.get_object()
        audit(gate_of(request), "patient.risk_viewed", patient.hospital_id, patient_id=patient.pk)
        return _page_of(self, Prediction.objects.filter(patient=patient), serializers.PredictionSerializer)

    @extend_schema(responses={(200, "application/pdf"): OpenApiTypes.BINARY})
    @action(detail=True)
    def handout(self, request: Request, pk: str) -> HttpResponseBase:
        """One page for the patient, in lay words."""
        from mining.prediction.handout import handout_for

        return download(handout_for(gate_of(request), int(pk)).pdf(), "your-heart-risk.pdf")


class WorkListViewSet(viewsets.ReadOnlyModelViewSet[WorkList]):
    """A hospital's patients at highest risk. Posting starts a job that scores them all."""

    queryset = WorkList.objects.none()
    serializer_class = serializers.WorkListSerializer
    lookup_value_regex = r"\d{1,17}"

    def get_queryset(self) -> QuerySet[WorkList]:
        return services.work_lists(_gate_for(self.request, Use.RISKS))

    @extend_schema(request=serializers.ScoringSerializer, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        hospital, body = hospital_of(request, Use.RISKS), body_of(request, serializers.ScoringSerializer)
        job = services.start_scoring(gate_of(request), hospital.pk, body["model"], body["size"])
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)

    @extend_schema(responses=serializers.WorkListEntrySerializer(many=True))
    @action(detail=True)
    def entries(self, request: Request, pk: str) -> Response:
        """By rank. Those whose data is stale come after all the others."""
        entries = services.read_work_list(gate_of(request), self.get_object())
        return _page_of(self, entries, serializers.WorkListEntrySerializer)

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    @action(detail=True)
    def download(self, request: Request, pk: str) -> HttpResponseBase:
        """The whole list as CSV, with the patients' names."""
        return download(*work_list_file(gate_of(request), self.get_object()))
