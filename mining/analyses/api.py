"""The API for analyses, and for the files that some of them take."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, parsers, serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of, post_action
from core.downloads import download
from hospitals.gate import Use
from hospitals.workplace import gate_of, scope_of
from jobs.api import JobSerializer
from mining.analyses.export import AnalysisResultSerializer, AnalysisSerializer, download_analysis
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.analyses.listing import PatternFilter
from mining.analyses.members import download_marked, save_as_cohort
from mining.analyses.services import delete_analysis, repeat_analysis, start_analysis
from mining.analyses.uploads import receive_files
from mining.models import Analysis
from patients.api.cohorts import CohortSerializer


class AnalysisChangesSerializer(serializers.Serializer[Any]):
    parameters = serializers.DictField(
        default=dict, help_text="Cohort, outcome and the kind's own settings, named as on the page."
    )


class AnalysisOrderSerializer(AnalysisChangesSerializer):
    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"kind": serializers.ChoiceField(list(KINDS))}


class PatternSerializer(serializers.Serializer[Any]):
    """What every pattern has. Each kind adds figures of its own."""

    number = serializers.IntegerField(help_text="Its place in the result, from 0.")
    text = serializers.CharField()
    items = serializers.ListField(child=serializers.CharField())
    patients = serializers.IntegerField()
    marked = serializers.IntegerField(allow_null=True, help_text="The patients that its cohort would hold.")
    verdict = serializers.BooleanField(allow_null=True)
    folded = serializers.BooleanField()


class PatternCohortSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=120, default="", help_text="By default, the pattern's words.")


class SavedPatternSerializer(CohortSerializer):
    patients = serializers.IntegerField(read_only=True)

    class Meta(CohortSerializer.Meta):
        fields = [*CohortSerializer.Meta.fields, "patients"]


_PATTERN = "patterns/(?P<number>[0-9]{1,9})"
_NUMBER = OpenApiParameter("number", int, OpenApiParameter.PATH)


@extend_schema_view(
    retrieve=extend_schema(
        parameters=[OpenApiParameter("patterns", enum=["none"], description="Leaves the patterns out.")]
    )
)
class AnalysisViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet[Analysis]):
    """Stored results. Creating one starts a job, whose result names the analysis."""

    queryset = Analysis.objects.none()
    filterset_fields = ["kind"]

    def get_queryset(self) -> QuerySet[Analysis]:
        analyses = Analysis.objects.visible_to(gate_of(self.request))
        return analyses.defer("blocks") if self.action == "list" else analyses

    def get_serializer_class(self) -> type[AnalysisSerializer]:
        return AnalysisSerializer if self.action == "list" else AnalysisResultSerializer

    def get_serializer_context(self) -> dict[str, Any]:
        omits_patterns = self.request.query_params.get("patterns") == "none"
        return {**super().get_serializer_context(), "omits_patterns": omits_patterns}

    @extend_schema(
        request=AnalysisOrderSerializer,
        responses={202: JobSerializer},
        parameters=[OpenApiParameter("hospital", description='A hospital\'s id, or "all".')],
    )
    def create(self, request: Request) -> Response:
        scope = scope_of(request, Use.ANALYSES)
        body = body_of(request, AnalysisOrderSerializer)
        form = AnalysisForm(KINDS[body["kind"]], scope, body["parameters"])
        return Response(JobSerializer(start_analysis(gate_of(request), form)).data, status.HTTP_202_ACCEPTED)

    @post_action(AnalysisChangesSerializer, {202: JobSerializer})
    def repeat(self, request: Request, **path: Any) -> Response:
        """Run it again on today's records, with some settings changed."""
        earlier, body = self.get_object(), body_of(request, AnalysisChangesSerializer)
        job = repeat_analysis(gate_of(request), earlier, body["parameters"])
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)

    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})
    @action(detail=True, url_path="download/(?P<extension>[a-z]+)")
    def download(self, request: Request, extension: str, **path: Any) -> HttpResponseBase:
        return download(*download_analysis(gate_of(request), self.get_object(), extension))

    @extend_schema(
        parameters=[OpenApiParameter(name) for name in PatternFilter.base_fields],
        responses=PatternSerializer(many=True),
    )
    @action(detail=True, filter_backends=[])
    def patterns(self, request: Request, **path: Any) -> Response:
        """A page of the short list, or with `show=all` of every pattern. It takes the page's filters."""
        analysis = self.get_object()
        rows = PatternFilter(analysis, request.query_params).rows()
        numbers: Any = rows.values_list("number", flat=True)
        on_page: Any = self.paginate_queryset(numbers)
        patterns = KINDS[analysis.kind].patterns(analysis, rows.filter(number__in=on_page))
        for pattern in patterns:
            del pattern["fingerprint"]
        return self.get_paginated_response(patterns)

    @extend_schema(parameters=[_NUMBER])
    @post_action(PatternCohortSerializer, {201: SavedPatternSerializer}, url_path=f"{_PATTERN}/cohort")
    def pattern_cohort(self, request: Request, number: str, **path: Any) -> Response:
        """Save the patients whom a pattern marks as a cohort."""
        analysis, body = self.get_object(), body_of(request, PatternCohortSerializer)
        saved, marked = save_as_cohort(gate_of(request), analysis, int(number), body["name"])
        answer = CohortSerializer(saved).data | {"patients": len(marked.members.patients)}
        return Response(answer, status.HTTP_201_CREATED)

    @extend_schema(parameters=[_NUMBER], responses={(200, "text/csv"): OpenApiTypes.BINARY})
    @action(detail=True, url_path=f"{_PATTERN}/patients")
    def pattern_patients(self, request: Request, number: str, **path: Any) -> HttpResponseBase:
        """The patients whom a pattern marks, by name, as CSV. For their hospital's doctors."""
        return download(*download_marked(gate_of(request), self.get_object(), int(number)))

    def perform_destroy(self, instance: Analysis) -> None:
        delete_analysis(gate_of(self.request), instance)


class UploadSerializer(serializers.Serializer[Any]):
    file = serializers.FileField(write_only=True)
    id = serializers.UUIDField(read_only=True)


class UploadViewSet(viewsets.ViewSet):
    """Send a file for an analysis, then give its id among the parameters. It is kept for a day."""

    parser_classes = [parsers.MultiPartParser, parsers.JSONParser]

    @extend_schema(request=UploadSerializer, responses={201: UploadSerializer})
    def create(self, request: Request) -> Response:
        gate_of(request).require(Use.ANALYSES)
        body = body_of(request, UploadSerializer)
        (upload,) = receive_files(gate_of(request), [body["file"]])
        return Response({"id": upload}, status.HTTP_201_CREATED)
