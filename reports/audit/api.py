"""The audit of care in the REST API."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from hospitals.gate import Use
from hospitals.workplace import scope_of
from reports.audit.query import PARAMETERS, selection_of

_FILTERS = [
    OpenApiParameter("hospital", description='An id, or "all" for a site admin.'),
    *(OpenApiParameter(name, description=text) for name, text in PARAMETERS.items()),
]


class CareIntervalSerializer(serializers.Serializer[Any]):
    value = serializers.FloatField(allow_null=True)
    low = serializers.FloatField(allow_null=True)
    high = serializers.FloatField(allow_null=True)


class CareCountsSerializer(serializers.Serializer[Any]):
    met = serializers.IntegerField()
    missed = serializers.IntegerField()
    unknown = serializers.IntegerField()
    excluded = serializers.IntegerField()
    rate = CareIntervalSerializer(help_text="In percent, with its 95% interval.")
    unknown_share = serializers.FloatField(allow_null=True, help_text="From 0 to 1, of those not excluded.")
    items = serializers.DictField(
        child=serializers.IntegerField(), allow_null=True, help_text="What a rate of items counts."
    )


class CareIndicatorSerializer(CareCountsSerializer):
    key = serializers.CharField()
    name = serializers.CharField()
    target = serializers.IntegerField(help_text="In percent.")
    source = serializers.CharField(help_text="What it is based on.")  # type: ignore[assignment]
    is_default = serializers.BooleanField(help_text="Its definition was not checked against the source.")


class CareDeathsSerializer(serializers.Serializer[Any]):
    scored = serializers.IntegerField(help_text="Admissions with a known outcome and a risk.")
    deaths = serializers.IntegerField()
    expected = serializers.FloatField()
    unscored = serializers.IntegerField()
    unscored_deaths = serializers.IntegerField()
    ratio = CareIntervalSerializer()


class CareAuditSerializer(serializers.Serializer[Any]):
    admissions = serializers.IntegerField()
    is_unfinished = serializers.BooleanField(help_text="The period is not over.")
    indicators = CareIndicatorSerializer(many=True)
    in_hospital = CareDeathsSerializer()


class CareAuditViewSet(viewsets.ViewSet):
    """The audit of care: exact, live figures, the same as those of `cardiomine audit`."""

    @extend_schema(parameters=_FILTERS, responses=CareAuditSerializer)
    def list(self, request: Request) -> Response:
        from reports.audit.engine import open_audit
        from reports.audit.summary import summarise

        with open_audit(scope_of(request, Use.CHARTS), selection_of(request.GET)) as audit:
            return Response(CareAuditSerializer(summarise(audit)).data)
