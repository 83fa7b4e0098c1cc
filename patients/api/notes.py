"""REST resources: a patient's notes, reading a text, and accepting what it proposes."""

from collections.abc import Mapping, Sequence
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of
from core.errors import UserError
from hospitals.workplace import gate_of
from patients.api.editing import KEY, PATIENT, EditConflict, view_record
from patients.api.serializers import StrictSerializer, ValueField
from patients.catalogue.current import current_catalogue
from patients.exchange.readers.documents import LARGEST_BYTES, text_of
from patients.forms.dates import format_when
from patients.forms.from_text import MOST_PROPOSALS, Choice, Line, TextReview
from patients.models import Patient
from patients.notes.json_lines import as_json
from patients.notes.stored import Note, note_with_key, notes_of, remove_note, sources_in
from patients.records.entries import key_of
from patients.records.read import open_record, read_record
from patients.records.record import Record


class TextSerializer(StrictSerializer):
    text = serializers.CharField(required=False, trim_whitespace=False)
    target = serializers.CharField(
        help_text="The id of a visit or admission, or for a new one: visit, follow-up or admission."
    )
    date = serializers.CharField(required=False, default="", help_text="Of a new visit.")
    date_order = serializers.ChoiceField(
        ["dmy", "mdy"], required=False, help_text="For dates such as 03/04/2025."
    )


class ReadingRequestSerializer(TextSerializer):
    file = serializers.FileField(required=False, help_text="A PDF, Word or text file, in place of `text`.")


class ChoiceSerializer(StrictSerializer):
    id = serializers.CharField(help_text="A proposal's id.")
    value = ValueField(required=False, help_text="A correction.")
    at = serializers.CharField(
        required=False, allow_blank=True, help_text="The day and time of a result in a stay."
    )
    replaces = serializers.CharField(default="", help_text="In a conflict, the proposal's `recorded`.")
    confirmed = serializers.BooleanField(default=False, help_text="An unlikely value is right.")


class AcceptanceSerializer(TextSerializer):
    accept = ChoiceSerializer(many=True, max_length=MOST_PROPOSALS)  # type: ignore[call-arg]
    same_patient = serializers.BooleanField(
        default=False, help_text="Needed if the reading had `other_patient`."
    )


class ProposalSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    variable = serializers.CharField()
    value = serializers.CharField()
    dose = serializers.CharField()
    at = serializers.CharField(allow_null=True)
    start = serializers.IntegerField(allow_null=True)
    end = serializers.IntegerField(allow_null=True)
    state = serializers.CharField(help_text="ready, to_decide, conflict or recorded.")
    recorded = serializers.CharField(help_text="What the record has in its place.")
    remark = serializers.CharField(help_text="Why it is not ready.")


class TextReadingSerializer(serializers.Serializer[Any]):
    text = serializers.CharField(help_text="As it would be stored. Send this to accept.")
    date = serializers.CharField()
    other_patient = serializers.ListField(child=serializers.CharField())
    findings = serializers.ListField(
        child=serializers.DictField(), help_text="As from `cardiomine mine notes`."
    )
    proposals = ProposalSerializer(many=True)


class CitationSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(help_text="The observation's id.")
    variable = serializers.CharField()
    dose = serializers.CharField(help_text='Of a medicine, such as "atorvastatin 80 mg". Otherwise empty.')
    start = serializers.IntegerField()
    end = serializers.IntegerField()


class NoteSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    date = serializers.CharField()
    encounter = serializers.CharField(help_text="The id of its visit or admission.")
    text = serializers.CharField()
    values = CitationSerializer(many=True, help_text="The values that were accepted from it.")


@extend_schema(parameters=[PATIENT], tags=["notes"])
class NoteViewSet(viewsets.GenericViewSet[Any]):
    """A patient's notes and letters, oldest first."""

    serializer_class = NoteSerializer
    filter_backends: Sequence[Any] = ()
    lookup_field = "id"

    def list(self, request: Request, patient_id: str) -> Response:
        patient, record = view_record(request, patient_id)
        shown = self.paginate_queryset(notes_of(record)) or []
        return self.get_paginated_response(_described(patient, record, shown))

    @extend_schema(parameters=[KEY])
    def retrieve(self, request: Request, patient_id: str, id: str) -> Response:
        patient, record = view_record(request, patient_id)
        return Response(_described(patient, record, [note_with_key(record, id)])[0])

    @extend_schema(parameters=[KEY])
    def destroy(self, request: Request, patient_id: str, id: str) -> Response:
        patient, record = open_record(gate_of(request), int(patient_id))
        remove_note(gate_of(request), patient, record, note_with_key(record, id))
        return Response(status=204)

    @extend_schema(request=ReadingRequestSerializer, responses=TextReadingSerializer)
    @action(detail=False, methods=["post"])
    def read(self, request: Request, patient_id: str) -> Response:
        """Proposes values from a text or a file. Nothing is stored."""
        patient, record = view_record(request, patient_id)
        body = body_of(request, ReadingRequestSerializer)
        if "file" in body:
            body["text"] = text_of(body["file"].read(LARGEST_BYTES + 1))
        review = _review(patient, record, body)
        return Response(
            {
                "text": review.text,
                "date": review.date,
                "other_patient": review.strangers,
                "findings": [as_json(each) for each in review.findings],
                "proposals": [_proposal(line) for line in review.lines],
            }
        )

    @extend_schema(request=AcceptanceSerializer, responses={201: NoteSerializer})
    def create(self, request: Request, patient_id: str) -> Response:
        """Stores the text, with the proposals that are named in `accept` and no others."""
        patient, record = open_record(gate_of(request), int(patient_id))
        body = body_of(request, AcceptanceSerializer)
        choices = {
            each["id"]: Choice(True, each.get("value"), each.get("at"), each["replaces"], each["confirmed"])
            for each in body["accept"]
        }
        review = _review(patient, record, body, choices)
        if review.overtaken:
            refusal = UserError('The record has other values. To replace one, send it as "replaces".')
            raise EditConflict(refusal, proposals=[_proposal(line) for line in review.overtaken])
        if not review.is_valid:
            refused = {line.name: [line.reading.refusal] for line in review.accepted if line.reading.refusal}
            errors: dict[str, Any] = {"detail": review.errors, "accept": refused}
            raise ValidationError({name: each for name, each in errors.items() if each})
        _, note = review.save(gate_of(request), is_same_patient=body["same_patient"])
        return Response(_described(patient, read_record(patient.pk), [note])[0], 201)


def _review(
    patient: Patient, record: Record, body: Mapping[str, Any], choices: Mapping[str, Choice] | None = None
) -> TextReview:
    catalogue, order = current_catalogue(patient.hospital_id), body.get("date_order", "")
    return TextReview(
        patient,
        record,
        catalogue,
        body.get("text", ""),
        body["target"],
        choices,
        date=body["date"],
        date_order=order,
    )


def _proposal(line: Line) -> dict[str, Any]:
    start, end = line.proposal.span or (None, None)
    state = "recorded" if line.is_known else "conflict" if line.is_conflict else "to_decide"
    return {
        "id": line.name,
        "variable": line.variable.key,
        "value": line.text,
        "dose": line.proposal.dose,
        "at": line.at,
        "start": start,
        "end": end,
        "state": "ready" if line.is_accepted else state,
        "recorded": line.recorded or line.differs_from,
        "remark": "" if line.is_known else line.remark,
    }


def _described(patient: Patient, record: Record, notes: Sequence[Note]) -> list[dict[str, Any]]:
    sources = sources_in(record, patient.hospital_id)
    return [
        {
            "id": note.key,
            "date": format_when(note.entry.when),
            "encounter": home.key if (home := record.encounter_of(note.entry)) else "",
            "text": note.text,
            "values": [
                {
                    "id": key_of(patient.pk, slot),
                    "variable": slot[0],
                    "dose": source.dose_of(record.entries[slot]),
                    "start": source.span[0],
                    "end": source.span[1],
                }
                for slot, source in sources.items()
                if source.note == note
            ],
        }
        for note in notes
    ]
