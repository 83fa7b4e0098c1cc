"""REST resources: the figures of each page, releases, saved reports and their files."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of
from hospitals.gate import Use
from hospitals.workplace import gate_of, scope_of
from jobs.api import JobSerializer
from patients.forms.cohort import CohortForm
from reports import releases, saved_reports
from reports.export import files
from reports.models import Release, ReportFile, SavedReport
from reports.topics import TOPICS

_HOSPITAL = OpenApiParameter("hospital", description='An id, or "all" for a site admin.')
_COHORT = [OpenApiParameter(name, description="Narrows the cohort.") for name in CohortForm.base_fields]
_DRILL = {
    "period": "Narrows to a year, quarter or month, such as 2021, 2021-Q3 or 2021-08.",
    "band": "Narrows to a ten-year band, by its first age, or to a half such as 55-59.",
    "gender": "Narrows to female, male, other or unknown.",
    "grade": "Narrows to the grade of a first result, such as ldl:very_high. It can be repeated.",
    "group": "The key of a group of measurements.",
    "variable": "The key of a measurement.",
    "unit": "One of the measurement's units.",
    "rows": "Of the pivot table: age, sex, year, hospital, heart_attack, death_cause or a variable's key.",
    "columns": "As rows.",
    "measure": "Of the pivot table: patients, heart_attacks, deaths, attack_share or death_rate.",
    "moment": "Of the pivot table's findings: index, arrival or discharge.",
}
_FOCUS = [OpenApiParameter(name, description=text) for name, text in _DRILL.items()]
_TOPIC = OpenApiParameter("topic", location="path", enum=list(TOPICS))


class HeadlineSerializer(serializers.Serializer[Any]):
    label = serializers.CharField()  # type: ignore[assignment]
    value = serializers.CharField()
    note = serializers.CharField()


class ReportFindingSerializer(serializers.Serializer[Any]):
    claim = serializers.CharField()
    evidence = serializers.CharField()


class TableSerializer(serializers.Serializer[Any]):
    title = serializers.CharField()
    note = serializers.CharField()
    columns = serializers.ListField(child=serializers.CharField())
    rows = serializers.ListField(child=serializers.ListField(), help_text='Numbers, text, "hidden" or null.')


class FiguresSerializer(serializers.Serializer[Any]):
    title = serializers.CharField()
    cohort = serializers.CharField()
    freshness = serializers.CharField()
    notes = serializers.ListField(child=serializers.CharField())
    findings = ReportFindingSerializer(many=True)
    headlines = HeadlineSerializer(many=True)
    tables = TableSerializer(many=True)


class FileOrderSerializer(serializers.Serializer[Any]):
    format = serializers.ChoiceField(ReportFile.Format.choices)


def _order_response(request: Request, source: Any, topic: str = "overview") -> Response:
    file_format = body_of(request, FileOrderSerializer)["format"]
    job = files.order_file(gate_of(request), source, file_format, request.GET.urlencode(), topic)
    return Response(JobSerializer(job).data, 202)


class ReportViewSet(viewsets.ViewSet):
    """A dashboard page's exact, live figures."""

    lookup_field = "topic"

    @extend_schema(parameters=[_TOPIC, _HOSPITAL, *_COHORT, *_FOCUS], responses=FiguresSerializer)
    def retrieve(self, request: Request, topic: str) -> Response:
        from reports.pages import api_figures
        from reports.selection import select_live

        with select_live(scope_of(request, Use.CHARTS), request.GET) as (figures, focus):
            return Response(FiguresSerializer(api_figures(figures, focus, topic)).data)

    @extend_schema(
        parameters=[_TOPIC, _HOSPITAL, *_COHORT, *_FOCUS],
        request=FileOrderSerializer,
        responses={202: JobSerializer},
    )
    @action(detail=True, methods=["post"])
    def order(self, request: Request, topic: str) -> Response:
        """Start a job that makes the whole report as a file. Its result names the file."""
        return _order_response(request, scope_of(request, Use.CHARTS), topic)


class ReleaseSerializer(serializers.ModelSerializer[Release]):
    class Meta:
        model = Release
        read_only_fields = ["id", "state", "created_at", "published_at"]
        fields = [*read_only_fields, "title"]
        extra_kwargs = {"title": {"required": False}}


class ReleaseViewSet(viewsets.ReadOnlyModelViewSet[Release]):
    """Frozen, protected figures. Site admins prepare, publish and withdraw them."""

    queryset = Release.objects.none()
    serializer_class = ReleaseSerializer

    def get_queryset(self) -> QuerySet[Release]:
        return Release.objects.visible_to(gate_of(self.request))

    @extend_schema(responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        gate_of(request).require_site_admin()
        job = releases.prepare_release(gate_of(request), **body_of(request, ReleaseSerializer))
        return Response(JobSerializer(job).data, 202)

    @extend_schema(parameters=[_TOPIC, *_FOCUS[:7]], responses=FiguresSerializer)
    @action(detail=True, url_path="figures/(?P<topic>[a-z-]+)")
    def figures(self, request: Request, topic: str, **path: Any) -> Response:
        from reports.pages import api_figures
        from reports.selection import select_release

        figures, focus = select_release(gate_of(request), self.get_object(), request.GET)
        return Response(FiguresSerializer(api_figures(figures, focus, topic)).data)

    @extend_schema(request=FileOrderSerializer, responses={202: JobSerializer})
    @action(detail=True, methods=["post"])
    def order(self, request: Request, **path: Any) -> Response:
        return _order_response(request, self.get_object())

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def publish(self, request: Request, **path: Any) -> Response:
        releases.publish_release(gate_of(request), self.get_object())
        return self.retrieve(request)

    @extend_schema(request=None, responses={204: None})
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, **path: Any) -> Response:
        releases.withdraw_release(gate_of(request), self.get_object())
        return Response(status=204)


class SavedReportSerializer(serializers.ModelSerializer[SavedReport]):
    is_monthly = serializers.BooleanField(required=False, help_text='The same as a frequency of "monthly".')
    readers = serializers.ListField(
        child=serializers.IntegerField(),
        source="reader_ids",
        required=False,
        max_length=1000,
        help_text="The ids of people, as `saved-reports/readers/` lists them.",
    )

    class Meta:
        model = SavedReport
        read_only_fields = ["id", "hospital"]
        fields = [*read_only_fields, "name", "topic", "query", "is_monthly", "frequency", "readers"]
        extra_kwargs = {"topic": {"required": False}}

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs.pop("is_monthly", False) and attrs.setdefault("frequency", "monthly") != "monthly":
            raise serializers.ValidationError("Give either is_monthly or frequency.")
        return {"readers": attrs.pop("reader_ids", [])} | attrs


class SavedReportChangeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=120, required=False)
    frequency = serializers.ChoiceField(SavedReport.Frequency.choices, required=False)
    readers = serializers.ListField(child=serializers.IntegerField(), required=False, max_length=1000)


class ReaderSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    name = serializers.CharField(source="__str__")


class AuditReportOrderSerializer(serializers.Serializer[Any]):
    period = serializers.CharField(
        required=False, help_text="Such as 2025-Q3 or 2025-11. By default, the last quarter that is over."
    )


class AuditReportViewSet(viewsets.ViewSet):
    """The quarterly report on the audit of care."""

    @extend_schema(parameters=[_HOSPITAL], request=AuditReportOrderSerializer, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        """Start a job that makes the PDF. Its result names the file."""
        scope = scope_of(request, Use.CHARTS)
        query = request.GET.dict() | body_of(request, AuditReportOrderSerializer)
        return Response(JobSerializer(files.order_audit_file(gate_of(request), scope, query)).data, 202)


class SavedReportViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet[SavedReport]):
    """Dashboard pages under a name, or the quarterly report as the topic `audit`.

    `query` is the page's query string.
    """

    queryset = SavedReport.objects.none()
    serializer_class = SavedReportSerializer

    def get_queryset(self) -> QuerySet[SavedReport]:
        return saved_reports.saved_visible_to(gate_of(self.request))

    @extend_schema(parameters=[_HOSPITAL])
    def create(self, request: Request) -> Response:
        scope = scope_of(request, Use.CHARTS)
        saved = saved_reports.save_report(gate_of(request), scope, **body_of(request, SavedReportSerializer))
        return Response(self.get_serializer(saved).data, 201)

    @extend_schema(request=SavedReportChangeSerializer)
    def partial_update(self, request: Request, **path: Any) -> Response:
        saved = self.get_object()
        readers = [reader.pk for reader in saved_reports.current_readers(saved)]
        stored = {"name": saved.name, "frequency": saved.frequency, "readers": readers}
        wanted: dict[str, Any] = stored | body_of(request, SavedReportChangeSerializer)
        saved_reports.change_saved_report(gate_of(request), saved, **wanted)
        return Response(self.get_serializer(saved).data)

    @extend_schema(parameters=[_HOSPITAL], responses=ReaderSerializer(many=True))
    @action(detail=False, pagination_class=None)
    def readers(self, request: Request) -> Response:
        """Those who may be chosen as readers."""
        people = saved_reports.possible_readers(scope_of(request, Use.CHARTS))
        return Response(ReaderSerializer(people, many=True).data)

    def perform_destroy(self, instance: SavedReport) -> None:
        saved_reports.remove_saved_report(gate_of(self.request), instance)


class ReportFileSerializer(serializers.ModelSerializer[ReportFile]):
    class Meta:
        model = ReportFile
        fields = ["id", "title", "format", "created_at", "hospital", "release", "saved_report"]


class ReportFileViewSet(viewsets.ReadOnlyModelViewSet[ReportFile]):
    """PDFs and workbooks that jobs have made."""

    queryset = ReportFile.objects.none()
    serializer_class = ReportFileSerializer

    def get_queryset(self) -> QuerySet[ReportFile]:
        return files.files_visible_to(gate_of(self.request))

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    @action(detail=True)
    def download(self, request: Request, **path: Any) -> HttpResponseBase:
        return files.download(gate_of(request), self.get_object())
