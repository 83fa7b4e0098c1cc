"""REST resource: patients, with their outcomes, history and duplicates."""

from collections.abc import Sequence
from typing import Any

from django.utils.http import urlencode
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from core.api import body_of
from core.errors import NotFound
from hospitals.gate import Use
from hospitals.workplace import gate_of, hospital_of
from patients.api import serializers
from patients.api.editing import (
    HOSPITAL,
    ID,
    EditConflict,
    RecordEdit,
    as_form_data,
    valid_entries,
    validation_error,
    view_record,
)
from patients.api.visits import visit_draft
from patients.catalogue.current import current_catalogue
from patients.forms.dates import format_when
from patients.forms.outcomes import OutcomesForm, attack_entries, record_follow_up
from patients.forms.patient import DetailsForm, LikelyDuplicate, register
from patients.forms.patient_search import PatientSearchForm
from patients.models import Patient
from patients.records import delete
from patients.records import entries as fields
from patients.records.dates import ESTIMATED, EXACT, RELATIVE, When
from patients.records.display import PatientDisplay
from patients.records.errors import InvalidRecord
from patients.records.history import disagreements_in_words, history_page, stayed_in_words
from patients.records.history import revert as revert_step
from patients.records.merge import merge_patients, plan_merge
from patients.records.read import open_record
from patients.records.record import Record
from patients.search.duplicates import Match, similar_patients, tell_apart
from patients.warehouse.erase import erasable_patient, erase_after_confirmation

PAGE_SIZE = 100
_FILTERS = [
    OpenApiParameter(
        name,
        description=str(field.help_text),
        enum=[key for key, _ in getattr(field, "choices", []) if key] or None,
    )
    for name, field in PatientSearchForm.base_fields.items()
]


def patient_summary(patient: Patient) -> dict[str, Any]:
    birth, basis = PatientDisplay(patient, 0).birth, EXACT if patient.is_calendar else RELATIVE
    return {
        "id": patient.pk,
        "hospital": patient.hospital_id,
        "state": patient.state,
        "record_number": patient.record_number,
        "given_name": patient.given_name,
        "family_name": patient.family_name,
        "sex": patient.sex,
        "birth_date": format_when(birth) or None,
        "estimated_birth_year": birth.date.year
        if birth and birth.date and birth.basis == ESTIMATED
        else None,
        "doctor": patient.doctor_id,
        "last_visit": format_when(When(basis, patient.last_visit_day)) or None,
        "followed_to": format_when(When(basis, patient.followed_to_day)) or None,
        "heart_attacks": patient.attacks,
        "has_died": patient.is_dead,
    }


def _whole(patient: Patient, record: Record) -> dict[str, Any]:
    return patient_summary(patient) | {
        "merged_into": int(record.text(fields.MERGED_INTO) or 0) or None,
        "version": record.version,
    }


def _matches(matches: list[Match]) -> list[dict[str, Any]]:
    return [{"patient": patient_summary(match.patient), "reason": match.reason} for match in matches]


def _outcomes(patient: Patient, record: Record) -> Response:
    stored = OutcomesForm(patient.hospital, record).initial
    return Response(
        {name: value or None for name, value in stored.items() if not name.startswith("attack_")}
        | {
            "has_died": stored["has_died"],
            "heart_attacks": [
                {"date": format_when(e.when) or None, "type": e.text} for e in attack_entries(record)
            ],
            "version": record.version,
        }
    )


def _attack_rows(record: Record, attacks: list[dict[str, Any]]) -> dict[str, str]:
    """The form's rows for a whole list: a stored attack that is not in it gets a blank type."""
    new = [as_form_data({"date": None} | attack) for attack in attacks]
    rows, removed = [], {"date": "", "type": ""}
    for stored in attack_entries(record):
        same = next((attack for attack in new if attack["date"] == format_when(stored.when)), None)
        rows.append(new.pop(new.index(same)) if same else removed)
    if rows.count(removed) == len(new) == 1:  # A corrected date, which its admission follows.
        rows[rows.index(removed)] = new.pop()
    return {
        f"attack_{row}_{part}": text for row, attack in enumerate(rows + new) for part, text in attack.items()
    }


class PatientViewSet(viewsets.GenericViewSet[Patient]):
    """The patients of a hospital where you are a doctor. Deleting one can be undone; erasing cannot."""

    queryset = Patient.objects.none()
    serializer_class = serializers.PatientSerializer
    filter_backends: Sequence[Any] = ()
    pagination_class = None
    lookup_value_regex = ID

    @extend_schema(
        parameters=[HOSPITAL, *_FILTERS],
        responses=serializers.PatientPageSerializer,
    )
    def list(self, request: Request) -> Response:
        """In order of id, unless you search or sort. Follow `next`; the patients are not counted."""
        query = request.GET.dict()
        search = PatientSearchForm(gate_of(request), hospital_of(request, Use.RECORDS), query)
        if not search.is_valid():
            raise ValidationError(dict(search.errors))
        page = search.results(PAGE_SIZE, "id")
        following = None
        if page.has_next:
            is_by_id = not any(query.get(name) for name in ("q", "sort", "due", "page"))
            step = {"after": page.object_list[-1].pk} if is_by_id else {"page": page.next_page_number}
            following = request.build_absolute_uri(f"?{urlencode(query | step)}")
        return Response({"next": following, "results": [patient_summary(patient) for patient in page]})

    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(_whole(*view_record(request, pk)))

    @extend_schema(parameters=[HOSPITAL], request=serializers.NewPatientSerializer)
    def create(self, request: Request) -> Response:
        """A likely duplicate is answered with 409 and the similar records."""
        gate, hospital = gate_of(request), hospital_of(request, Use.RECORDS)
        said = body_of(request, serializers.NewPatientSerializer)
        form = DetailsForm(hospital, Record(), as_form_data(said))
        entries = valid_entries(form)
        if "visit" in said:
            entries += visit_draft(
                hospital, form.person, current_catalogue(hospital.pk), said["visit"]
            ).entries
        try:
            patient = register(gate, hospital, entries, is_not_duplicate=said["is_not_duplicate"])
        except LikelyDuplicate as refusal:
            raise EditConflict(refusal, similar=_matches(refusal.matches)) from None
        except InvalidRecord as refusal:
            form.show(refusal.problems)
            raise validation_error(form) from None
        return Response(_whole(*open_record(gate, patient.pk)), 201)

    def partial_update(self, request: Request, pk: str) -> Response:
        edit = RecordEdit(request, pk, serializers.PatientSerializer)
        stored = DetailsForm(edit.patient.hospital, edit.seen).initial
        form = DetailsForm(edit.patient.hospital, edit.seen, as_form_data({**stored, **edit.fields}))
        record = edit.save(valid_entries(form), form)
        return Response(_whole(edit.patient, record))

    def destroy(self, request: Request, pk: str) -> Response:
        delete.delete_patient(gate_of(request), int(pk))
        return Response(status=204)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def restore(self, request: Request, pk: str) -> Response:
        delete.restore_patient(gate_of(request), int(pk))
        return self.retrieve(request, pk)

    @extend_schema(request=serializers.ErasureSerializer, responses={204: None})
    @action(detail=True, methods=["post"])
    def erase(self, request: Request, pk: str) -> Response:
        """Final. It also erases the records that were merged with this one."""
        erasable_patient(gate_of(request), int(pk))
        erase_after_confirmation(
            gate_of(request), int(pk), self._sent(pk, serializers.ErasureSerializer)["record_number"]
        )
        return Response(status=204)

    @action(detail=True, methods=["get", "patch"], serializer_class=serializers.OutcomesSerializer)
    def outcomes(self, request: Request, pk: str) -> Response:
        """Follow-up, heart attacks and death."""
        if request.method != "PATCH":
            return _outcomes(*view_record(request, pk))
        edit = RecordEdit(request, pk, serializers.OutcomesSerializer)
        hospital, attacks = edit.patient.hospital, edit.fields.pop("heart_attacks", None)
        typed = {**OutcomesForm(hospital, edit.seen).initial, **edit.fields}
        typed |= {} if attacks is None else _attack_rows(edit.seen, attacks)
        form = OutcomesForm(hospital, edit.seen, as_form_data(typed), new_attacks=len(attacks or []))
        return _outcomes(edit.patient, edit.save(valid_entries(form), form))

    @extend_schema(request=serializers.FollowUpSerializer, responses=serializers.OutcomesSerializer)
    @action(detail=True, methods=["post"], url_path="follow-up")
    def follow_up(self, request: Request, pk: str) -> Response:
        """The patient was alive on a date, with no heart attack but those recorded."""
        record_follow_up(
            gate_of(request), int(pk), self._sent(pk, serializers.FollowUpSerializer).get("date") or ""
        )
        return _outcomes(*view_record(request, pk))

    @extend_schema(
        parameters=[OpenApiParameter("page", int)], responses=serializers.HistoryStepSerializer(many=True)
    )
    @action(detail=True)
    def history(self, request: Request, pk: str) -> Response:
        """Every change, newest first. With `page`, 200 at a time, and the `Link` header has the next."""
        patient, record = view_record(request, pk)
        number = request.GET.get("page")
        versions, page = history_page(patient, record, current_catalogue(patient.hospital_id), number)
        if number is not None and number != str(page.number):
            raise NotFound
        response = Response(serializers.HistoryStepSerializer(versions, many=True).data)
        if page.has_next():
            following = request.build_absolute_uri(f"?page={page.number + 1}")
            response["Link"] = f'<{following}>; rel="next"'
        return response

    @extend_schema(request=serializers.RevertSerializer, responses=serializers.RevertedSerializer)
    @action(detail=True, methods=["post"])
    def revert(self, request: Request, pk: str) -> Response:
        """Take back one step of the history, such as an edit or a merge. Later changes are spared."""
        undone = revert_step(
            gate_of(request), int(pk), self._sent(pk, serializers.RevertSerializer)["version"]
        )
        patient, record = view_record(request, pk)
        stayed = stayed_in_words(undone, current_catalogue(patient.hospital_id))
        return Response(
            {**_whole(patient, record), "stayed": serializers.StayedSerializer(stayed, many=True).data}
        )

    @extend_schema(responses=serializers.MatchSerializer(many=True))
    @action(detail=True)
    def similar(self, request: Request, pk: str) -> Response:
        """Records that may be the same person's."""
        patient, record = view_record(request, pk)
        return Response(_matches(similar_patients(gate_of(request), patient.hospital, record)))

    @extend_schema(
        request=serializers.OtherPatientSerializer, responses=serializers.DisagreementSerializer(many=True)
    )
    @action(detail=True, methods=["post"])
    def compare(self, request: Request, pk: str) -> Response:
        """Where this record and another disagree. Nothing is changed."""
        other_id = self._sent(pk, serializers.OtherPatientSerializer)["other"]
        kept, _, merge = plan_merge(gate_of(request), int(pk), other_id)
        catalogue = current_catalogue(kept.hospital_id)
        for patient_id in (pk, other_id):
            view_record(request, patient_id)
        return Response([row._asdict() for row in disagreements_in_words(merge, catalogue)])

    @extend_schema(request=serializers.MergeSerializer)
    @action(detail=True, methods=["post"])
    def merge(self, request: Request, pk: str) -> Response:
        """Merge the other record into this one."""
        said = self._sent(pk, serializers.MergeSerializer)
        merge_patients(gate_of(request), int(pk), said["other"], said["take_from_other"])
        return self.retrieve(request, pk)

    @extend_schema(request=serializers.OtherPatientSerializer, responses={204: None})
    @action(detail=True, methods=["post"], url_path="tell-apart")
    def tell_apart(self, request: Request, pk: str) -> Response:
        """The other record is somebody else's, so the two are no longer listed as likely duplicates."""
        tell_apart(gate_of(request), int(pk), self._sent(pk, serializers.OtherPatientSerializer)["other"])
        return Response(status=204)

    def _sent(self, pk: str, serializer: type[serializers.StrictSerializer]) -> dict[str, Any]:
        open_record(gate_of(self.request), int(pk))
        return body_of(self.request, serializer)
