"""REST resources: a patient's admissions, their stages and their follow-up contacts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from core.errors import NotFound, UserError
from patients.api.admission_serializers import (
    AdmissionSerializer,
    ContactSerializer,
    MoveSerializer,
    StageSerializer,
)
from patients.api.editing import KEY, PATIENT, RecordEdit, refusal_of, view_record
from patients.api.visits import reading_of, value_fields
from patients.catalogue.current import current_catalogue
from patients.forms.admission.draft import AdmissionDraft, EncounterDraft, Reading, deletion_of, moved_to
from patients.forms.admission.follow_up import ContactDraft, status_at
from patients.forms.admission.times import read_typed_time
from patients.forms.dates import format_day_and_time, format_when
from patients.models import Patient
from patients.records import stages
from patients.records.admission_course import delays_of, values_by_moment
from patients.records.encounters import ARRIVED_AT, DIED, Encounter
from patients.records.entries import DEATH_CAUSE, HEART_ATTACK, Entry
from patients.records.errors import InvalidValue
from patients.records.follow_ups import FOLLOW_UPS, FollowUp
from patients.records.read import read_record
from patients.records.record import Record
from patients.records.times import is_time

_STAGE = OpenApiParameter("stage", str, "path", enum=list(stages.STAGES))
_FOLLOW_UP = OpenApiParameter("after", str, "path", enum=list(FOLLOW_UPS))


@extend_schema(parameters=[PATIENT], tags=["admissions"])
class AdmissionViewSet(viewsets.GenericViewSet[Any]):
    """A patient's admissions, oldest first. A change names only what it adds, replaces or removes."""

    serializer_class = AdmissionSerializer
    filter_backends: Sequence[Any] = ()
    lookup_field = "id"

    def list(self, request: Request, patient_id: str) -> Response:
        patient, record = view_record(request, patient_id)
        answers = _Answers(patient, record)
        shown = self.paginate_queryset(record.admissions) or []
        return self.get_paginated_response([answers.admission(admission) for admission in shown])

    @extend_schema(parameters=[KEY])
    def retrieve(self, request: Request, patient_id: str, id: str) -> Response:
        patient, record = view_record(request, patient_id)
        return Response(_Answers(patient, record).admission(_admission(record, id)))

    def create(self, request: Request, patient_id: str) -> Response:
        edit = RecordEdit(request, patient_id, AdmissionSerializer)
        record, admission = _save(edit, None)
        return Response(_Answers(edit.patient, record).admission(admission), 201)

    @extend_schema(parameters=[KEY])
    def partial_update(self, request: Request, patient_id: str, id: str) -> Response:
        edit = RecordEdit(request, patient_id, AdmissionSerializer)
        admission = _admission(edit.seen, id)
        if edit.fields.get("date") not in (None, "", format_when(admission.when)):
            raise ValidationError({"date": [f"Correct {ARRIVED_AT}, or send the whole admission to move/."]})
        record, admission = _save(edit, admission)
        return Response(_Answers(edit.patient, record).admission(admission))

    @extend_schema(parameters=[KEY])
    def destroy(self, request: Request, patient_id: str, id: str) -> Response:
        edit = RecordEdit(request, patient_id)
        edit.save(deletion_of(_admission(edit.seen, id)))
        return Response(status=204)

    @extend_schema(parameters=[KEY], request=MoveSerializer, responses=AdmissionSerializer)
    @action(detail=True, methods=["post"])
    def move(self, request: Request, patient_id: str, id: str) -> Response:
        """Puts the whole admission on another day, with its times and results."""
        edit = RecordEdit(request, patient_id, MoveSerializer)
        admission = _admission(edit.seen, id)
        try:
            record = edit.save(moved_to(edit.seen, admission, edit.fields["date"]))
        except UserError as refusal:
            raise ValidationError({"date": [str(refusal)]}) from None
        return Response(_Answers(edit.patient, record).admission(_admission(record, id)))

    @extend_schema(parameters=[KEY, _STAGE], request=StageSerializer, responses=StageSerializer)
    @action(detail=True, methods=["get", "patch"], url_path="stages/(?P<stage>[a-z]+)")
    def stage(self, request: Request, patient_id: str, id: str, stage: str) -> Response:
        """One stage. In the stay and at discharge, a measurement other than LVEF and LDL needs `at`."""
        if stage not in stages.STAGES:
            raise NotFound
        if request.method == "PATCH":
            edit = RecordEdit(request, patient_id, StageSerializer)
            patient, (record, admission) = edit.patient, _save(edit, _admission(edit.seen, id), stage)
        else:
            patient, record = view_record(request, patient_id)
            admission = _admission(record, id)
        return Response(_Answers(patient, record).stage(admission, stage))

    @extend_schema(parameters=[KEY, _FOLLOW_UP], request=ContactSerializer, responses=ContactSerializer)
    @action(detail=True, methods=["get", "patch"], url_path="follow-ups/(?P<after>[a-z0-9-]+)")
    def follow_up(self, request: Request, patient_id: str, id: str, after: str) -> Response:
        """The contact at 30 days or a year. It also records that the patient is alive, or the death."""
        if after not in FOLLOW_UPS:
            raise NotFound
        if request.method == "PATCH":
            edit = RecordEdit(request, patient_id, ContactSerializer)
            patient, record = edit.patient, _save_contact(edit, _admission(edit.seen, id), FOLLOW_UPS[after])
        else:
            patient, record = view_record(request, patient_id)
        return Response(_Answers(patient, record).contact(_admission(record, id), FOLLOW_UPS[after]))


def _admission(record: Record, key: str) -> Encounter:
    if not (encounter := record.encounter_with_key(key)).is_admission:
        raise NotFound
    return encounter


def _save(edit: RecordEdit, admission: Encounter | None, stage: str = "") -> tuple[Record, Encounter]:
    fields, times = edit.fields, edit.fields.get("times", {})
    if others := [key for key in times if not edit.catalogue.is_time(key)]:
        raise ValidationError({"times": {key: ["There is no such time."] for key in others}})
    given = [{"variable": key, "value": at, "confirmed": fields["confirmed"]} for key, at in times.items()]
    readings = [_reading(edit, value, admission, stage) for value in [*given, *fields.get("values", [])]]
    draft = AdmissionDraft(
        edit.seen,
        read_record(edit.patient.pk),
        edit.catalogue,
        edit.patient.hospital.time_zone,
        readings,
        admission,
        number=fields.get("number") or "" if "number" in fields else None,
        date=fields.get("date") or "",
    )
    if (
        not admission
        and fields.get("date")
        and fields["date"] != format_when(draft.when)
        and ARRIVED_AT in draft.times
    ):
        draft.date_error = f"{fields['date']} is not the day of the arrival ({draft.times[ARRIVED_AT]})."
    _require_valid(draft, times, number=draft.number_error)
    record = edit.save(draft.entries)
    if saved := draft.saved_in(record):
        return record, saved
    raise NotFound


def _save_contact(edit: RecordEdit, admission: Encounter, follow_up: FollowUp) -> Record:
    seen, fields = edit.seen, edit.fields
    contact = follow_up.contact(seen, admission)
    draft = ContactDraft(
        seen,
        read_record(edit.patient.pk),
        edit.catalogue,
        edit.patient.hospital.time_zone,
        [_reading(edit, value, contact) for value in fields.get("values", [])],
        admission,
        follow_up,
        date=fields.get("date") or format_when(contact.when if contact else None),
        status=fields.get("status") or (status_at(seen, contact) if contact else ""),
        cause=fields.get("death_cause", seen.text(DEATH_CAUSE)) or "",
    )
    _require_valid(draft, {}, status=draft.status_error)
    return edit.save(draft.entries)


def _reading(
    edit: RecordEdit, value: Mapping[str, Any], encounter: Encounter | None, stage: str = ""
) -> Reading:
    """It corrects the stored value that has its variable, day, time and sender's id."""
    checked, zone = reading_of(value, edit.catalogue), edit.patient.hospital.time_zone
    typed, at = checked.typed, value.get("at") or None
    variable = edit.catalogue.get(typed.variable)
    if edit.catalogue.is_time(typed.variable):
        at = None
    elif at is None and variable and stages.is_serial(variable, stage):
        at = ""
    reading = Reading(typed, checked.is_confirmed, at=at)
    results = (
        [e for e in encounter.results(typed.variable) if e.source_id == typed.source_id] if encounter else []
    )
    if encounter and at is None:
        same = [e for e in results if is_time(e) or (e.day, e.time) == (encounter.when.day, typed.time)]
        reading.stored = next(iter(same), None)
    elif encounter and at:
        with suppress(InvalidValue):  # The draft says what is wrong with it.
            taken = read_typed_time(at, zone, None, encounter.when.day)
            same = [e for e in results if taken and (e.day, e.time) == (taken.day, taken.clock)]
            reading.stored = next(iter(same), None)
    return reading


def _require_valid(draft: EncounterDraft, times: Mapping[str, Any], **others: str) -> None:
    errors: dict[str, Any] = {
        name: [said] for name, said in (others | {"date": draft.date_error}).items() if said
    }
    named = set()
    for reading in draft.readings:
        key, refusal = reading.typed.variable, refusal_of(reading)
        if (reading.typed.place, reading.at) in named:
            refusal = "It is given twice."
        named.add((reading.typed.place, reading.at))
        if refusal:
            errors.setdefault("times" if key in times else "values", {}).setdefault(key, []).append(refusal)
    if errors or draft.errors:
        raise ValidationError(errors | ({"detail": " ".join(draft.errors)} if draft.errors else {}))


class _Answers:
    """Turns parts of one record into the bodies of responses."""

    def __init__(self, patient: Patient, record: Record) -> None:
        self._record, self._catalogue = record, current_catalogue(patient.hospital_id)
        self._keys = stages.asked_keys(patient.hospital_id, self._catalogue)

    def admission(self, admission: Encounter) -> dict[str, Any]:
        record, catalogue = self._record, self._catalogue
        moments = [
            {"variable": each.variable.key}
            | {name: self._value(getattr(each, name), admission) for name in each._fields[1:]}
            for each in values_by_moment(record, admission, catalogue)
        ]
        return {
            "id": admission.key,
            "number": admission.number or None,
            "date": format_when(admission.when) or None,
            "date_in_words": str(admission.when),
            "diagnosis": admission.answer(HEART_ATTACK) or None,
            "is_open": admission.is_open and not record.death,
            **self._entries(admission.values, admission),
            "delays": {delay.key: delay.minutes for delay in delays_of(admission)},
            "moments": moments,
            "missing": {
                stage: stages.missing(stage, admission, catalogue, self._keys) for stage in stages.STAGES
            },
            "follow_ups": {
                key: self.contact(admission, each)
                for key, each in FOLLOW_UPS.items()
                if each.applies(record, admission)
            },
        }

    def stage(self, admission: Encounter, stage: str) -> dict[str, Any]:
        own = [entry for entry in admission.values if self._stage_of(entry, admission) == stage]
        missing = stages.missing(stage, admission, self._catalogue, self._keys)
        return self._entries(own, admission) | {"missing": missing}

    def contact(self, admission: Encounter, follow_up: FollowUp) -> dict[str, Any]:
        record, contact = self._record, follow_up.contact(self._record, admission)
        status = status_at(record, contact) if contact else None
        return {
            "id": contact.key if contact else None,
            "due": format_when(follow_up.due(admission)) or None,
            "date": format_when(contact.when) if contact else None,
            "status": status,
            "death_cause": (status == DIED and record.text(DEATH_CAUSE)) or None,
            "values": [value_fields(e, record, self._catalogue) for e in (contact.values if contact else [])],
            "version": record.version,
        }

    def _entries(self, entries: Sequence[Entry], admission: Encounter) -> dict[str, Any]:
        return {
            "times": {entry.variable: entry.comparator + entry.text for entry in entries if is_time(entry)},
            "values": [self._value(entry, admission) for entry in entries if not is_time(entry)],
            "version": self._record.version,
        }

    def _stage_of(self, entry: Entry, admission: Encounter) -> str:
        return stages.stage_of(entry, admission, self._catalogue, self._keys)

    def _value(self, entry: Entry | None, admission: Encounter) -> dict[str, Any] | None:
        if entry is None:
            return None
        at = format_day_and_time(entry) if stages.has_own_time(entry, admission) else None
        stage = self._stage_of(entry, admission) if entry in admission.results(entry.variable) else ""
        return value_fields(entry, self._record, self._catalogue) | {
            "at": at,
            "stage": stage,
            "source": entry.source,
        }
