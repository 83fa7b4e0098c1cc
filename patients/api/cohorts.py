"""REST resource: saved cohorts."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import mixins, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from hospitals.gate import Use
from hospitals.workplace import gate_of, scope_of
from patients.forms.cohort import CohortForm, as_query, check_forms
from patients.models import SavedCohort
from patients.warehouse.saved_cohorts import save_cohort


class CohortSerializer(serializers.ModelSerializer[SavedCohort]):
    filters = serializers.DictField(
        help_text="Any of date_from, date_to, age_min, age_max, sex, had_attack, findings and hospitals."
    )

    class Meta:
        model = SavedCohort
        fields = ["id", "name", "hospital", "filters"]
        read_only_fields = ["hospital"]


class CohortViewSet(
    mixins.CreateModelMixin, mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet[SavedCohort]
):
    """Named filters. Wherever a cohort is asked for, `saved_cohort` takes the id of one."""

    queryset = SavedCohort.objects.none()
    serializer_class = CohortSerializer

    def get_queryset(self) -> QuerySet[SavedCohort]:
        return SavedCohort.objects.visible_to(gate_of(self.request))

    def create(self, request: Request, *arguments: Any, **path: Any) -> Response:
        self.scope = scope_of(request, Use.CHARTS)
        return super().create(request)

    def perform_create(self, serializer: Any) -> None:
        name, filters = serializer.validated_data["name"], serializer.validated_data["filters"]
        form = CohortForm(self.scope, as_query(filters))
        check_forms([form], filters)
        serializer.instance = save_cohort(gate_of(self.request), self.scope, name, form.cohort)
