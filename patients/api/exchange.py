"""Imports, exports and saved mappings in the REST API."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of
from hospitals.gate import Use
from hospitals.workplace import gate_of, hospital_of
from patients.exchange import exporting, importing
from patients.exchange.downloads import download_response
from patients.exchange.mapping import Mapping
from patients.forms.cohort import read_cohort
from patients.models import SavedMapping, StoredFile, Transfer


class TransferSerializer(serializers.ModelSerializer[Transfer]):
    state = serializers.CharField()
    downloads = serializers.SerializerMethodField()

    class Meta:
        model = Transfer
        fields = [
            "id",
            "hospital",
            "created_at",
            "state",
            "job",
            "file_names",
            "options",
            "counts",
            "downloads",
        ]
        read_only_fields = fields

    def get_downloads(self, transfer: Transfer) -> list[str]:
        offered = (file for file in transfer.files.all() if file.role != StoredFile.Role.UPLOAD)
        return [reverse("api:download-detail", args=[file.pk]) for file in offered if transfer.counts]


class ImportSerializer(TransferSerializer):
    report = serializers.SerializerMethodField(help_text="What `cardiomine import --json` prints.")

    class Meta(TransferSerializer.Meta):
        fields = [*TransferSerializer.Meta.fields, "report"]

    def get_report(self, transfer: Transfer) -> dict[str, Any]:
        return importing.read_report(gate_of(self.context["request"]), transfer)


class ImportStepSerializer(serializers.Serializer[Any]):
    mapping = serializers.JSONField(
        default=dict, help_text="Laid over the profile, or over the last mapping."
    )
    dry_run = serializers.BooleanField(default=False)
    skip_invalid = serializers.BooleanField(default=False)
    save_as = serializers.CharField(default="", max_length=120, help_text="A name to keep the mapping under.")
    replace_mapping = serializers.BooleanField(
        default=False, help_text="Let it replace another of that name."
    )
    reviewed = serializers.CharField(
        default="", max_length=64, help_text="A dry run's digest. If it no longer holds, nothing is saved."
    )
    answers = serializers.DictField(
        child=serializers.CharField(allow_blank=True),
        default=dict,
        help_text="For the number in each of the report's questions: the stored record number of the same "
        'person, or "" for a new patient. "*" stands for every unknown number.',
    )


class UndoSerializer(serializers.Serializer[Any]):
    dry_run = serializers.BooleanField(default=False, help_text="Only write the account to the report.")
    previewed = serializers.CharField(
        default="", max_length=64, help_text="An account's digest. If it no longer holds, nothing is undone."
    )


class NewImportSerializer(ImportStepSerializer):
    files = serializers.ListField(child=serializers.FileField())
    profile = serializers.CharField(default="", help_text="A built-in profile or a saved mapping.")


class NewExportSerializer(serializers.Serializer[Any]):
    format = serializers.ChoiceField(list(exporting.FORMATS))
    cohort = serializers.DictField(default=dict, help_text="The filters of a cohort, or its saved_cohort.")


class _TransferViewSet(viewsets.ReadOnlyModelViewSet[Transfer]):
    kind: str
    queryset = Transfer.objects.none()
    serializer_class = TransferSerializer

    def get_queryset(self) -> QuerySet[Transfer]:
        rows = Transfer.objects.visible_to(gate_of(self.request)).filter(kind=self.kind).defer("details")
        return rows.select_related("job", "batch").prefetch_related("files", "batch__undone_by")

    def accepted(self, transfer: Transfer) -> Response:
        return Response(TransferSerializer(transfer).data, status.HTTP_202_ACCEPTED)


class ImportViewSet(_TransferViewSet):
    """Send files, follow the job, then read the report here. After a dry run, `run` imports them."""

    kind = Transfer.Kind.IMPORT
    parser_classes = [MultiPartParser, JSONParser]

    def get_serializer_class(self) -> type[TransferSerializer]:
        return ImportSerializer if self.action == "retrieve" else TransferSerializer

    @extend_schema(request={"multipart/form-data": NewImportSerializer}, responses={202: TransferSerializer})
    def create(self, request: Request) -> Response:
        gate, hospital = gate_of(request), hospital_of(request, Use.RECORDS)
        stated = body_of(request, NewImportSerializer)
        base = importing.mapping_named(hospital, name) if (name := stated.pop("profile")) else Mapping()
        mapping = base.overlaid(Mapping.from_json(stated.pop("mapping")))
        transfer = importing.upload(gate, hospital, stated.pop("files"), mapping)
        importing.start(gate, transfer, **stated)
        return self.accepted(transfer)

    @extend_schema(request=ImportStepSerializer, responses={202: TransferSerializer})
    @action(detail=True, methods=["post"])
    def run(self, request: Request, **path: Any) -> Response:
        transfer = self.get_object()
        stated = body_of(request, ImportStepSerializer)
        mapping = Mapping.from_json(transfer.options).overlaid(Mapping.from_json(stated.pop("mapping")))
        importing.start(gate_of(request), transfer, mapping, **stated)
        return self.accepted(transfer)

    @extend_schema(request=UndoSerializer, responses={202: TransferSerializer})
    @action(detail=True, methods=["post"])
    def undo(self, request: Request, **path: Any) -> Response:
        transfer = self.get_object()
        importing.start_undo(gate_of(request), transfer, **body_of(request, UndoSerializer))
        return self.accepted(transfer)

    def destroy(self, request: Request, **path: Any) -> Response:
        """Remove its files. Imported records stay."""
        importing.discard(gate_of(request), self.get_object())
        return Response(status=status.HTTP_204_NO_CONTENT)


class ExportViewSet(_TransferViewSet):
    """Your exports. When the job is done, `downloads` has the file's address."""

    kind = Transfer.Kind.EXPORT

    @extend_schema(request=NewExportSerializer, responses={202: TransferSerializer})
    def create(self, request: Request) -> Response:
        gate, hospital = gate_of(request), hospital_of(request, Use.RESEARCH_TABLE)
        stated = body_of(request, NewExportSerializer)
        cohort = read_cohort(gate.scope(hospital.pk, Use.RESEARCH_TABLE), stated["cohort"])
        return self.accepted(exporting.start_export(gate, hospital, stated["format"], cohort))


class DownloadViewSet(viewsets.GenericViewSet[StoredFile]):
    """An export, or the refused rows of an import."""

    queryset = StoredFile.objects.none()
    lookup_value_regex = r"\d{1,18}"

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def retrieve(self, request: Request, pk: str) -> HttpResponseBase:
        return download_response(gate_of(request), int(pk))


class SavedMappingSerializer(serializers.ModelSerializer[SavedMapping]):
    class Meta:
        model = SavedMapping
        fields = ["id", "hospital", "name", "mapping", "saved_at"]


class MappingViewSet(mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet[SavedMapping]):
    """The mappings that imports have saved with `save_as`."""

    queryset = SavedMapping.objects.none()
    serializer_class = SavedMappingSerializer

    def get_queryset(self) -> QuerySet[SavedMapping]:
        return gate_of(self.request).narrow(SavedMapping.objects.all(), Use.RECORDS)
