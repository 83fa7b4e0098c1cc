"""REST resources: a patient's visits, and their single observations."""

from collections.abc import Mapping, Sequence
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from core.errors import NotFound
from hospitals.models import Hospital
from patients.api.editing import KEY, PATIENT, RecordEdit, as_form_data, refusal_of, view_record
from patients.api.serializers import ObservationSerializer, VisitSerializer
from patients.catalogue.current import Catalogue, current_catalogue
from patients.forms.dates import format_when
from patients.forms.values import CheckedValue, TypedValue
from patients.forms.visit import VisitDraft, values_of_the_day
from patients.records.display import grade_of
from patients.records.encounters import RESULTS, Encounter
from patients.records.entries import CLINIC_VISIT, FIELD_LABELS, Entry, key_of
from patients.records.placement import place
from patients.records.record import Record


def visit_draft(
    hospital: Hospital,
    record: Record,
    catalogue: Catalogue,
    fields: Mapping[str, Any],
    day: Encounter | None = None,
    kind: str = CLINIC_VISIT,
) -> VisitDraft:
    """A valid one. What `day` holds and the values do not mention stays as it is."""
    given = [reading_of(value, catalogue) for value in fields.get("values", [])]
    mentioned = {reading.typed.place for reading in given}
    stored = [TypedValue.of(entry) for entry in values_of_the_day(day)] if day else []
    readings = [*(CheckedValue(typed) for typed in stored if typed.place not in mentioned), *given]
    date = fields.get("date") or (format_when(day.when) if day else "")
    draft = VisitDraft(record, catalogue, hospital.time_zone, date, readings, day, kind)
    refused: dict[str, list[str]] = {}
    for reading in (reading for reading in readings if reading.refusal):
        refused.setdefault(reading.typed.variable, []).append(refusal_of(reading))
    if not draft.is_valid:
        errors: dict[str, Any] = {"date": [draft.date_error] if draft.date_error else [], "values": refused}
        raise ValidationError({name: found for name, found in errors.items() if found})
    return draft


def reading_of(value: Mapping[str, Any], catalogue: Catalogue) -> CheckedValue:
    said, name = as_form_data(value), value["variable"]
    variable = None if name in catalogue or name in FIELD_LABELS else catalogue.named(name)
    parts = (said.get(part, "") for part in ("value", "unit", "time", "until", "source_id"))
    return CheckedValue(TypedValue(variable.key if variable else name, *parts), said["confirmed"])


def value_fields(entry: Entry, record: Record, catalogue: Catalogue) -> dict[str, Any]:
    typed, variable = TypedValue.of(entry), catalogue.get(entry.variable)
    return {
        "id": key_of(record.patient_id, entry.slot),
        "variable": entry.variable,
        "value": typed.text,
        "unit": entry.unit,
        "time": entry.time,
        "until": typed.until or None,
        "source_id": entry.source_id,
        "comparator": entry.comparator,
        "canonical_value": entry.value,
        "canonical_unit": variable.unit if variable else "",
        "grade": grade_of(entry, record, catalogue).label.replace(" ", "_") or None,
    }


def _visit(day: Encounter, record: Record, catalogue: Catalogue) -> dict[str, Any]:
    derived = [e for e in record.derived if e.day == day.when.day]
    return {
        "id": day.key,
        "date": format_when(day.when) or None,
        "date_in_words": str(day.when),
        "kind": day.kind or "clinic_visit",
        "is_visit": day.header is not None,
        "age": record.age_on(day.when.day),
        "values": [value_fields(entry, record, catalogue) for entry in day.values],
        "derived": [value_fields(entry, record, catalogue) for entry in derived],
        "version": record.version,
    }


def _saved_visit(edit: RecordEdit, draft: VisitDraft, status: int) -> Response:
    record = edit.save(draft.entries)
    day = draft.encounter and record.encounter(draft.encounter.id)
    if not day:
        day = next(filter(None, map(record.encounter_of, place(record, draft.entries[::-1]))), None)
    return Response(_visit(day, record, edit.catalogue), status) if day else Response(status=204)


@extend_schema(parameters=[PATIENT], tags=["visits"])
class VisitViewSet(viewsets.GenericViewSet[Any]):
    """A patient's days, oldest first: visits, and results that came without one.

    A change names only the values that it adds, replaces or removes. A visit keeps its id when it moves.
    """

    serializer_class = VisitSerializer
    filter_backends: Sequence[Any] = ()
    lookup_field = "id"

    def list(self, request: Request, patient_id: str) -> Response:
        patient, record = view_record(request, patient_id)
        catalogue = current_catalogue(patient.hospital_id)
        days = self.paginate_queryset(record.encounters) or []
        return self.get_paginated_response([_visit(day, record, catalogue) for day in days])

    @extend_schema(parameters=[KEY])
    def retrieve(self, request: Request, patient_id: str, id: str) -> Response:
        patient, record = view_record(request, patient_id)
        return Response(_visit(record.encounter_with_key(id), record, current_catalogue(patient.hospital_id)))

    def create(self, request: Request, patient_id: str) -> Response:
        edit = RecordEdit(request, patient_id, VisitSerializer)
        return _saved_visit(
            edit, visit_draft(edit.patient.hospital, edit.seen, edit.catalogue, edit.fields), 201
        )

    @extend_schema(parameters=[KEY])
    def partial_update(self, request: Request, patient_id: str, id: str) -> Response:
        edit = RecordEdit(request, patient_id, VisitSerializer)
        day = edit.seen.encounter_with_key(id)
        draft = visit_draft(edit.patient.hospital, edit.seen, edit.catalogue, edit.fields, day)
        return _saved_visit(edit, draft, 200)

    @extend_schema(parameters=[KEY])
    def destroy(self, request: Request, patient_id: str, id: str) -> Response:
        edit = RecordEdit(request, patient_id)
        edit.save([entry.removal() for entry in edit.seen.encounter_with_key(id).entries])
        return Response(status=204)


@extend_schema(parameters=[PATIENT], tags=["observations"])
class ObservationViewSet(viewsets.GenericViewSet[Any]):
    """A patient's values one by one, oldest first. One that is added here needs no visit."""

    serializer_class = ObservationSerializer
    filter_backends: Sequence[Any] = ()
    lookup_field = "id"

    @extend_schema(parameters=[OpenApiParameter("variable", description="Only this catalogue key.")])
    def list(self, request: Request, patient_id: str) -> Response:
        patient, record = view_record(request, patient_id)
        catalogue = current_catalogue(patient.hospital_id)
        key = request.GET.get("variable")
        entries = [
            entry for day in record.encounters for entry in day.values if key in (None, entry.variable)
        ]
        shown = self.paginate_queryset(entries) or []
        return self.get_paginated_response([_observation(entry, record, catalogue) for entry in shown])

    def create(self, request: Request, patient_id: str) -> Response:
        edit = RecordEdit(request, patient_id, ObservationSerializer)
        fields = {"date": edit.fields.get("date"), "values": [edit.fields]}
        draft = visit_draft(edit.patient.hospital, edit.seen, edit.catalogue, fields, kind=RESULTS)
        if not draft.entries:
            raise ValidationError({"value": ["Give a value."]})
        record = edit.save(draft.entries)
        return Response(_observation(place(record, draft.entries)[0], record, edit.catalogue), 201)

    @extend_schema(parameters=[KEY])
    def destroy(self, request: Request, patient_id: str, id: str) -> Response:
        edit = RecordEdit(request, patient_id)
        values = (entry for day in edit.seen.encounters for entry in day.values)
        entry = next((entry for entry in values if key_of(edit.patient.pk, entry.slot) == id), None)
        if entry is None:
            raise NotFound
        edit.save([entry.removal()])
        return Response(status=204)


def _observation(entry: Entry, record: Record, catalogue: Catalogue) -> dict[str, Any]:
    return value_fields(entry, record, catalogue) | {"date": format_when(entry.when) or None}
