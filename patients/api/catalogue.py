"""REST resources: the catalogue, and a hospital's own variables, forms and usual units."""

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
from core.errors import NotFound
from hospitals.gate import Use
from hospitals.models import Hospital
from hospitals.workplace import gate_of, hospital_of, own_hospital_of, use_for_settings
from patients.api.editing import HOSPITAL, EditConflict
from patients.api.serializers import StrictSerializer
from patients.catalogue.current import catalogue_for, current_catalogue
from patients.catalogue.occasions import default_keys, keys_by_occasion
from patients.models import Occasion, Variable
from patients.records.display import usual_unit
from patients.records.edit_catalogue import VariableChanged, choose_units, save_variable
from patients.records.edit_forms import change_form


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
    changed_at = serializers.DateTimeField(
        required=False, help_text="Send the one that you read. If it has changed since, the answer is 409."
    )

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
    """What all hospitals can record, and its hierarchy. Staff read it, and site admins change it."""

    queryset = Variable.objects.none()
    serializer_class = VariableSerializer
    filterset_fields = ["kind", "parent"]

    def owner_id(self) -> int | None:
        gate_of(self.request).require(Use.CHARTS)
        return None

    def get_queryset(self) -> QuerySet[Variable]:
        owner_id = self.owner_id()
        found = current_catalogue(owner_id).search(self.request.GET.get("q", ""))
        return Variable.objects.filter(key__in=[variable.key for variable in found], hospital=owner_id)

    def create(self, request: Request) -> Response:
        return self._save(None, 201)

    def partial_update(self, request: Request, pk: str) -> Response:
        return self._save(self.get_object().key, 200)

    def _save(self, key: str | None, status: int) -> Response:
        gate, owner_id = gate_of(self.request), self.owner_id()
        if owner_id is None:
            gate.require_site_admin()
        said = VariableSerializer(data=self.request.data, partial=bool(key))
        said.is_valid(raise_exception=True)
        seen_at = said.validated_data.pop("changed_at", None)
        try:
            saved = save_variable(gate, key, said.validated_data, hospital_id=owner_id, seen_at=seen_at)
        except InvalidVariable as refusal:
            raise serializers.ValidationError(refusal.message_dict) from None
        except VariableChanged as refusal:
            raise EditConflict(refusal) from None
        return Response(VariableSerializer(saved).data, status)


@extend_schema(parameters=[HOSPITAL])
class OwnVariableViewSet(VariableViewSet):
    """The variables that only your hospital sees. A new one's key gains a prefix such as `local7_`."""

    def owner_id(self) -> int:
        return own_hospital_of(self.request).pk


class FormLayoutSerializer(StrictSerializer):
    occasion = serializers.CharField(read_only=True)
    variables = serializers.ListField(child=serializers.CharField(), read_only=True, help_text="In order.")
    default = serializers.ListField(child=serializers.CharField(), read_only=True)
    add = serializers.ListField(child=serializers.CharField(), write_only=True, required=False)
    hide = serializers.ListField(child=serializers.CharField(), write_only=True, required=False)
    reset = serializers.BooleanField(write_only=True, default=False, help_text="Start from the default.")


_OCCASION = OpenApiParameter("occasion", str, "path", enum=Occasion.values)


@extend_schema(parameters=[HOSPITAL])
class FormLayoutViewSet(viewsets.GenericViewSet[Any]):
    """What each of a hospital's forms asks for, by catalogue key."""

    serializer_class = FormLayoutSerializer
    filter_backends: Sequence[Any] = ()
    pagination_class = None
    lookup_field = "occasion"

    def list(self, request: Request) -> Response:
        return Response([*self._forms(own_hospital_of(request)).values()])

    @extend_schema(parameters=[_OCCASION])
    def retrieve(self, request: Request, occasion: str) -> Response:
        return Response(self._forms(own_hospital_of(request))[self._known(occasion)])

    @extend_schema(parameters=[_OCCASION])
    def partial_update(self, request: Request, occasion: str) -> Response:
        hospital, known = own_hospital_of(request), self._known(occasion)
        change_form(gate_of(request), hospital.pk, known, **body_of(request, FormLayoutSerializer))
        return self.retrieve(request, occasion)

    def _known(self, occasion: str) -> Occasion:
        if occasion not in Occasion.values:
            raise NotFound
        return Occasion(occasion)

    def _forms(self, hospital: Hospital) -> dict[Occasion, dict[str, Any]]:
        catalogue = current_catalogue(hospital.pk)
        return {
            occasion: {"occasion": occasion, "variables": keys, "default": default_keys(occasion, catalogue)}
            for occasion, keys in keys_by_occasion(hospital.pk, catalogue).items()
        }


class UsualUnitsSerializer(StrictSerializer):
    units = serializers.DictField(child=serializers.CharField(), help_text="By catalogue key.")


@extend_schema(parameters=[HOSPITAL])
class UnitsViewSet(viewsets.GenericViewSet[Any]):
    """The units that a hospital's forms offer first."""

    serializer_class = UsualUnitsSerializer

    @action(detail=False, methods=["get", "patch"])
    def usual(self, request: Request) -> Response:
        gate = gate_of(request)
        hospital = hospital_of(request, use_for_settings(gate))
        if request.method == "PATCH":
            hospital = choose_units(gate, hospital.pk, body_of(request, UsualUnitsSerializer)["units"])
        catalogue = catalogue_for(gate.scope(hospital.pk, use_for_settings(gate)))
        variables = [variable for variable in catalogue.recordable if variable.unit]
        return Response({"units": {v.key: usual_unit(v, hospital.usual_units) for v in variables}})
