"""REST resource: saved cohorts, and the count of any cohort."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.errors import UserError
from core.form_data import check_forms
from hospitals.gate import Use
from hospitals.workplace import gate_of, scope_of
from patients.forms.cohort import CohortForm, read_cohort
from patients.models import SavedCohort
from patients.warehouse.cohort_counts import count_steps
from patients.warehouse.saved_cohorts import NameTaken, delete_cohort, edit_cohort, save_cohort

_FILTERS = [name for name in CohortForm.base_fields if name != "saved_cohort"]


class CohortSerializer(serializers.ModelSerializer[SavedCohort]):
    filters = serializers.DictField(help_text=f"Any of {', '.join(_FILTERS)}.")

    class Meta:
        model = SavedCohort
        fields = ["id", "name", "hospital", "filters"]
        read_only_fields = ["hospital"]


class StepSerializer(serializers.Serializer[Any]):
    text = serializers.CharField()
    condition = serializers.CharField(allow_null=True)
    events = serializers.IntegerField(allow_null=True, help_text="Null where a small count is hidden.")
    patients = serializers.IntegerField(allow_null=True)


class CohortViewSet(viewsets.ModelViewSet[SavedCohort]):
    """Named cohorts. Wherever a cohort is asked for, `saved_cohort` takes the id of one."""

    queryset = SavedCohort.objects.none()
    serializer_class = CohortSerializer

    def get_queryset(self) -> QuerySet[SavedCohort]:
        return SavedCohort.objects.visible_to(gate_of(self.request))

    def create(self, request: Request, *arguments: Any, **path: Any) -> Response:
        """The name of one of your own cohorts replaces it. That of somebody else's is refused."""
        self.scope = scope_of(request, Use.CHARTS)
        return super().create(request)

    def perform_create(self, serializer: Any) -> None:
        gate, name = gate_of(self.request), serializer.validated_data["name"]
        cohort = read_cohort(self.scope, serializer.validated_data["filters"])
        is_own = SavedCohort.objects.of(self.scope).in_use().filter(name=name, author=gate.user).exists()
        try:
            serializer.instance = save_cohort(gate, self.scope, name, cohort, replace=is_own)
        except NameTaken as taken:
            raise UserError(f"{taken} Choose another name, or PUT to cohort {taken.existing.pk}.") from None

    def perform_update(self, serializer: Any) -> None:
        saved, stated = serializer.instance, serializer.validated_data
        scope = gate_of(self.request).scope(saved.hospital_id, Use.CHARTS)
        edit_cohort(
            saved, stated.get("name", saved.name), read_cohort(scope, stated.get("filters", saved.filters))
        )

    def perform_destroy(self, instance: SavedCohort) -> None:
        delete_cohort(instance)

    @extend_schema(
        parameters=[OpenApiParameter(name) for name in ("hospital", *CohortForm.base_fields)],
        responses=StepSerializer(many=True),
    )
    @action(detail=False, pagination_class=None)
    def count(self, request: Request) -> Response:
        """How many index events and patients remain after each condition."""
        form = CohortForm(scope_of(request, Use.CHARTS), request.query_params)
        check_forms([form], set(request.query_params) - {"hospital", "format"})
        return Response(StepSerializer(count_steps(form.scope, form.cohort), many=True).data)
