"""The pages and the API that score a file of patients."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status, viewsets
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of
from core.shortcuts import get_or_not_found
from core.views import form_page, posted, refusal_on
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from hospitals.workplace import gate_of, hospital_of
from mining.models import RiskModel
from mining.prediction.file_scoring import discard_scoring, scorings, start_file_scoring
from mining.prediction.wording import INTENDED_USE
from patients.api.exchange import TransferSerializer
from patients.exchange.importing import mapping_named
from patients.exchange.mapping import Mapping
from patients.forms.exchange import FileFormatForm, UploadForm
from patients.models import StoredFile, Transfer

AT_THE_TIME = "Also score patients who have since gone home, had the event or died"


class ScoringForm(UploadForm):
    model = forms.TypedChoiceField(coerce=int)
    at_the_time = forms.BooleanField(label=AT_THE_TIME, required=False)
    columns = forms.CharField(
        label="Columns that it does not know",
        required=False,
        max_length=20_000,
        widget=forms.Textarea({"rows": 3}),
        help_text='One on each line, such as "Chol = total_cholesterol:mmol/L" or "Ward = ignore".',
    )

    def __init__(self, gate: Gate, hospital: Hospital, *arguments: Any) -> None:
        super().__init__(hospital, *arguments)
        usable = RiskModel.objects.visible_to(gate).able_to_score(hospital).defer("card", "scorecard_data")
        in_use = RiskModel.objects.in_use_at(hospital)
        groups = {"In use": in_use, "Others": [model for model in usable if model not in in_use]}
        field: Any = self.fields["model"]
        field.choices = [
            (name, [(m.pk, str(m)) for m in models]) for name, models in groups.items() if models
        ]

    def clean_columns(self) -> dict[str, dict[str, str]]:
        columns = {}
        for line in filter(str.strip, self.cleaned_data["columns"].splitlines()):
            name, _, target = (part.strip() for part in line.rpartition("="))
            if not (name and target):
                raise forms.ValidationError(f'Write a heading, "=" and what it holds, not "{line[:60]}".')
            to, _, unit = target.partition(":")
            columns[name] = {"to": to.strip(), "unit": unit.strip()}
        return columns


@form_page
def score_file(request: HttpRequest) -> HttpResponse:
    gate, hospital = gate_of(request), hospital_of(request, Use.RISKS)
    form = ScoringForm(gate, hospital, posted(request), request.FILES or None)
    form.initial["model"] = request.GET.get("model")
    file_format = FileFormatForm(Mapping(), posted(request))
    if form.is_valid() and file_format.is_valid():
        with refusal_on(form):
            typed = form.cleaned_data
            stated = Mapping.from_json({"columns": typed["columns"], "must_find": list(typed["columns"])})
            mapping = _mapping(hospital, typed["profile"], file_format.applied_to(stated))
            scoring = start_file_scoring(
                gate, hospital.pk, typed["model"], typed["upload"], mapping, typed["at_the_time"]
            )
            return redirect(scoring.job or scoring)
    kept = scorings(gate).filter(hospital=hospital, has_contents=True)[:20]
    context = {"form": form, "file_format": file_format, "hospital": hospital, "scorings": kept}
    return render(request, "prediction/score_file.html", context)


def _mapping(hospital: Hospital, profile: str, stated: Mapping) -> Mapping:
    return mapping_named(hospital, profile).overlaid(stated) if profile else stated


@require_safe
def scoring(request: HttpRequest, scoring_id: int) -> HttpResponse:
    transfer = get_or_not_found(scorings(gate_of(request)), pk=scoring_id)
    context = {
        "transfer": transfer,
        "model": RiskModel.objects.filter(pk=transfer.options.get("model")).first(),
        "risks": transfer.files.filter(role=StoredFile.Role.EXPORT).first(),
        "left_out": transfer.counts.get("left_out", {}).items(),
    }
    return render(request, "prediction/scoring.html", context)


@require_POST
def discard(request: HttpRequest, scoring_id: int) -> HttpResponse:
    discard_scoring(gate_of(request), scoring_id)
    messages.success(request, "The risks were deleted.")
    return redirect("scoring", scoring_id)


class FileScoringSerializer(TransferSerializer):
    details = serializers.DictField(help_text="The errors that stopped it, or warnings about the files.")
    intended_use = serializers.CharField(default=INTENDED_USE, read_only=True)

    class Meta(TransferSerializer.Meta):
        fields = [*TransferSerializer.Meta.fields, "details", "intended_use"]


class NewFileScoringSerializer(serializers.Serializer[Any]):
    files = serializers.ListField(child=serializers.FileField())
    model = serializers.IntegerField(default=None, help_text="The default is the hospital's leading model.")
    profile = serializers.CharField(default="", help_text="A built-in profile or a saved mapping.")
    mapping = serializers.JSONField(default=dict, help_text="Laid over the profile, as for an import.")
    at_the_time = serializers.BooleanField(default=False, help_text=f"{AT_THE_TIME}.")


class FileScoringViewSet(viewsets.ReadOnlyModelViewSet[Transfer]):
    """Score files without importing them. When the job is done, `downloads` has the risks."""

    queryset = Transfer.objects.none()
    serializer_class = FileScoringSerializer
    parser_classes = [MultiPartParser, JSONParser]
    lookup_value_regex = r"\d{1,17}"

    def get_queryset(self) -> QuerySet[Transfer]:
        gate_of(self.request).require(Use.RISKS)
        return scorings(gate_of(self.request)).prefetch_related("files")

    @extend_schema(
        request={"multipart/form-data": NewFileScoringSerializer}, responses={202: FileScoringSerializer}
    )
    def create(self, request: Request) -> Response:
        hospital, body = hospital_of(request, Use.RISKS), body_of(request, NewFileScoringSerializer)
        mapping = _mapping(hospital, body["profile"], Mapping.from_json(body["mapping"]))
        started = start_file_scoring(
            gate_of(request), hospital.pk, body["model"], body["files"], mapping, body["at_the_time"]
        )
        return Response(FileScoringSerializer(started).data, status.HTTP_202_ACCEPTED)

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete the risks now. Otherwise they go after 48 hours."""
        discard_scoring(gate_of(request), int(pk))
        return Response(status=status.HTTP_204_NO_CONTENT)
