"""REST resource: the quality of a hospital's records."""

from collections.abc import Sequence
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.lists import page_number
from hospitals.gate import Use
from hospitals.models import Hospital
from hospitals.workplace import gate_of, hospital_of, use_for_settings
from patients.api.editing import HOSPITAL
from patients.api.patients import patient_summary
from patients.api.serializers import ListedPatientSerializer, StrictSerializer
from patients.search.duplicates import likely_duplicates
from patients.warehouse.quality import completeness, outliers


class CompletenessSerializer(StrictSerializer):
    variable = serializers.CharField(source="key", help_text="List those who lack it with patients/?lacks=.")
    name = serializers.CharField(source="label")
    recorded = serializers.IntegerField()
    missing = serializers.IntegerField()


class OutlierSerializer(StrictSerializer):
    patient = serializers.IntegerField(source="patient.pk")
    visit = serializers.CharField(source="visit_key")
    variable = serializers.CharField(source="variable.key")
    date = serializers.CharField()
    value = serializers.CharField()
    likely = serializers.CharField()


class OutlierPageSerializer(StrictSerializer):
    count = serializers.IntegerField()
    results = OutlierSerializer(many=True)


class DuplicatePairSerializer(StrictSerializer):
    first = ListedPatientSerializer()
    second = ListedPatientSerializer()
    reason = serializers.CharField()


@extend_schema(parameters=[HOSPITAL])
class QualityViewSet(viewsets.GenericViewSet[Any]):
    """What a hospital's records lack, which values look wrong, and who may be registered twice."""

    filter_backends: Sequence[Any] = ()
    pagination_class = None

    def _hospital(self) -> Hospital:
        return hospital_of(self.request, Use.RECORDS)

    @extend_schema(responses=CompletenessSerializer(many=True))
    @action(detail=False)
    def completeness(self, request: Request) -> Response:
        rows = completeness(gate_of(request), hospital_of(request, use_for_settings(gate_of(request))))
        return Response(CompletenessSerializer(rows, many=True).data)

    @extend_schema(parameters=[OpenApiParameter("page", int)], responses=OutlierPageSerializer)
    @action(detail=False)
    def outliers(self, request: Request) -> Response:
        rows, count = outliers(gate_of(request), self._hospital(), page_number(request.GET))
        return Response(OutlierPageSerializer({"count": count, "results": rows}).data)

    @extend_schema(responses=DuplicatePairSerializer(many=True))
    @action(detail=False)
    def duplicates(self, request: Request) -> Response:
        pairs = likely_duplicates(gate_of(request), self._hospital())
        return Response(
            [
                {"first": patient_summary(a), "second": patient_summary(b), "reason": why}
                for a, b, why in pairs
            ]
        )
