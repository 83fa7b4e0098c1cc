"""The API for analyses, and for the files that some of them take."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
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
from mining.analyses.services import delete_analysis, repeat_analysis, start_analysis
from mining.analyses.uploads import receive_files
from mining.models import Analysis


class AnalysisChangesSerializer(serializers.Serializer[Any]):
    parameters = serializers.DictField(
        default=dict, help_text="Cohort, outcome and the kind's own settings, named as on the page."
    )


class AnalysisOrderSerializer(AnalysisChangesSerializer):
    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"kind": serializers.ChoiceField(list(KINDS))}


class AnalysisViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet[Analysis]):
    """Stored results. Creating one starts a job, whose result names the analysis."""

    queryset = Analysis.objects.none()
    filterset_fields = ["kind"]

    def get_queryset(self) -> QuerySet[Analysis]:
        analyses = Analysis.objects.visible_to(gate_of(self.request))
        return analyses.defer("blocks") if self.action == "list" else analyses

    def get_serializer_class(self) -> type[AnalysisSerializer]:
        return AnalysisSerializer if self.action == "list" else AnalysisResultSerializer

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
