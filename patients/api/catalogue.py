"""REST resources: the catalogue, a hospital's usual units, and the quality of its records."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError as InvalidVariable
from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of
from hospitals.gate import Use
from hospitals.models import Hospital
from hospitals.workplace import gate_of, hospital_of
from patients.api.editing import HOSPITAL
from patients.api.patients import patient_summary
from patients.api.serializers import ListedPatientSerializer, StrictSerializer
from patients.catalogue.current import current_catalogue
from patients.forms.patient_search import page_number
from patients.models import Variable
from patients.records.display import usual_unit
from patients.records.edit_catalogue import choose_units, save_variable, use_for_units
from patients.search.duplicates import likely_duplicates
from patients.warehouse.quality import completeness, outliers


def _words() -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(max_length=120), required=False)


class AnswerSerializer(StrictSerializer):
    code = serializers.CharField()
    label = serializers.CharField(max_length=120)  # type: ignore[assignment]
    abnormal = serializers.BooleanField(required=False)
    synonyms = _words()


class VariableSerializer(StrictSerializer, serializers.ModelSerializer[Variable]):
    key = serializers.CharField(max_length=60)
    parent = serializers.CharField(source="parent_id", allow_null=True, max_length=60)  # type: ignore[assignment]
    synonyms = _words()
    codes = serializers.DictField(child=_words(), required=False)
    units = serializers.DictField(
        child=serializers.ListField(child=serializers.FloatField(), min_length=2, max_length=2),
        required=False,
        help_text="Other units, each with [factor, offset] to the canonical one.",
    )
    cuts = serializers.DictField(
        child=serializers.DictField(child=serializers.FloatField()),
        required=False,
        help_text="Under any, female or male: the cut point of each grade, such as very_high.",
    )
    choices = serializers.ListField(child=AnswerSerializer(), required=False)

    def validate_choices(self, choices: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if not all({"code", "label"} <= choice.keys() for choice in choices):  # A PATCH waives `required`.
            raise serializers.ValidationError("A code and a label are required for each answer.")
        return choices

    class Meta:
        model = Variable
        fields = [field.name for field in Variable._meta.fields]
        read_only_fields = ["hospital"]


@extend_schema_view(
    list=extend_schema(parameters=[OpenApiParameter("q", description="Name, synonym or code.")])
)
class VariableViewSet(viewsets.ReadOnlyModelViewSet[Variable]):
    """What can be recorded, and its hierarchy. Staff read it, and site admins change it."""

    queryset = Variable.objects.none()
    serializer_class = VariableSerializer
    filterset_fields = ["kind", "parent"]

    def get_queryset(self) -> QuerySet[Variable]:
        gate_of(self.request).require(Use.CHARTS)
        found = current_catalogue().search(self.request.GET.get("q", ""))
        return Variable.objects.filter(key__in=[variable.key for variable in found])

    def create(self, request: Request) -> Response:
        return self._save(None, 201)

    def partial_update(self, request: Request, pk: str) -> Response:
        return self._save(self.get_object().key, 200)

    def _save(self, key: str | None, status: int) -> Response:
        gate = gate_of(self.request)
        gate.require_site_admin()
        said = VariableSerializer(data=self.request.data, partial=bool(key))
        said.is_valid(raise_exception=True)
        try:
            return Response(VariableSerializer(save_variable(gate, key, said.validated_data)).data, status)
        except InvalidVariable as refusal:
            raise serializers.ValidationError(refusal.message_dict) from None


class UsualUnitsSerializer(StrictSerializer):
    units = serializers.DictField(child=serializers.CharField(), help_text="By catalogue key.")


@extend_schema(parameters=[HOSPITAL])
class UnitsViewSet(viewsets.GenericViewSet[Any]):
    """The units that a hospital's forms offer first."""

    serializer_class = UsualUnitsSerializer

    @action(detail=False, methods=["get", "patch"])
    def usual(self, request: Request) -> Response:
        gate = gate_of(request)
        hospital = hospital_of(request, use_for_units(gate))
        if request.method == "PATCH":
            hospital = choose_units(gate, hospital.pk, body_of(request, UsualUnitsSerializer)["units"])
        variables = [variable for variable in current_catalogue().recordable if variable.unit]
        return Response({"units": {v.key: usual_unit(v, hospital.usual_units) for v in variables}})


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
        return Response(
            CompletenessSerializer(completeness(gate_of(request), self._hospital()), many=True).data
        )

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
