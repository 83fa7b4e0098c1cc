"""Opens and saves a record for the API's views, and turns form errors and conflicts into responses."""

from collections.abc import Mapping, Sequence
from typing import Any

from drf_spectacular.utils import OpenApiParameter
from rest_framework.exceptions import APIException, ValidationError
from rest_framework.request import Request
from rest_framework.serializers import Serializer

from core.api import body_of
from core.errors import UserError
from hospitals.audit import audit
from hospitals.workplace import gate_of
from patients.catalogue.current import current_catalogue
from patients.forms.base import RecordForm
from patients.forms.conflicts import compare_edits
from patients.forms.values import CheckedValue
from patients.models import Patient
from patients.records.conflicts import Conflict
from patients.records.delete import require_active
from patients.records.display import label_of, words_for
from patients.records.entries import Entry
from patients.records.errors import InvalidRecord
from patients.records.history import changed_by_others
from patients.records.read import open_record, read_record
from patients.records.record import Record
from patients.records.save import save_record

HOSPITAL = OpenApiParameter("hospital", int, description="Needed if you work at several.")
PATIENT = OpenApiParameter("patient_id", int, "path")
KEY = OpenApiParameter("id", str, "path")
ID = "[0-9]{1,18}"


class EditConflict(APIException):
    status_code = 409

    def __init__(self, refusal: Exception, **particulars: Any) -> None:
        super().__init__()
        self.detail = {"detail": str(refusal), **particulars}  # type: ignore[assignment]


def as_form_data(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Null is a form's blank."""
    return {name: "" if value is None else value for name, value in fields.items()}


def valid_entries(form: RecordForm) -> list[Entry]:
    if not form.is_valid():
        raise validation_error(form)
    return form.entries


def validation_error(form: RecordForm) -> ValidationError:
    errors: dict[str, list[str]] = {}
    for name, messages in form.errors.items():
        name = "heart_attacks" if name.startswith("attack_") else name.replace("__all__", "detail")
        errors.setdefault(name, []).extend(map(str, messages))
    return ValidationError(errors)


def view_record(request: Request, patient_id: str | int) -> tuple[Patient, Record]:
    patient, record = open_record(gate_of(request), int(patient_id))
    audit(gate_of(request), "patient.viewed", patient.hospital_id, patient_id=patient.pk)
    return patient, record


class RecordEdit:
    """One change to one record. The gate is passed before the body is read."""

    def __init__(
        self, request: Request, patient_id: str, serializer: type[Serializer[Any]] | None = None
    ) -> None:
        self.gate = gate_of(request)
        self.patient, current = open_record(self.gate, int(patient_id))
        require_active(current)
        self.catalogue = current_catalogue(self.patient.hospital_id)
        self.fields = body_of(request, serializer) if serializer else {}
        version = self.fields.pop("version", None)
        self.seen = read_record(self.patient.pk, version=version) if version else current
        if not self.seen.entries or (version or 0) > current.version:
            raise ValidationError({"version": ["This record has no such version."]})
        self._is_blind = request.method == "PATCH" and not version
        self._checks_version = bool(version) or self._is_blind

    def save(self, entries: Sequence[Entry], form: RecordForm | None = None) -> Record:
        if self._is_blind:
            self._spare_others_values(entries)
        seen_version = self.seen.version if self._checks_version else None
        try:
            save_record(self.gate, self.patient, entries, seen_version=seen_version)
        except Conflict as conflict:
            versions = compare_edits(conflict.rebase, self.catalogue)
            values = [{"what": v.label, "theirs": v.theirs, "yours": v.mine} for v in versions]
            raise EditConflict(conflict, version=conflict.rebase.current.version, values=values) from None
        except InvalidRecord as refusal:
            if not form:
                raise
            form.show(refusal.problems)
            raise validation_error(form) from None
        self.patient.refresh_from_db()
        return read_record(self.patient.pk)

    def _spare_others_values(self, entries: Sequence[Entry]) -> None:
        """Without a version, nothing shows that the caller has seen what a colleague wrote."""
        values = [
            {
                "what": label_of(stored.variable, self.catalogue),
                "theirs": words_for(stored, self.catalogue),
                "yours": words_for(entry, self.catalogue),
            }
            for stored, entry in changed_by_others(
                self.seen, entries, self.gate.user.pk if self.gate.user else None
            )
        ]
        if values:
            refusal = UserError('Somebody else wrote these values. To replace them, send this "version" too.')
            raise EditConflict(refusal, version=self.seen.version, values=values)


def refusal_of(reading: CheckedValue) -> str:
    """With the way to confirm a value that is only unlikely. Empty if it is accepted."""
    is_doubt = reading.refusal and not reading.error
    return reading.refusal + (' If it is right, send it with "confirmed": true.' if is_doubt else "")
