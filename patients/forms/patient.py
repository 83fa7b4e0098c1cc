"""The form that registers a patient and corrects their details."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from django import forms

from core.errors import UserError
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.forms.base import RecordForm
from patients.forms.dates import counts_days
from patients.forms.patient_search import doctors_of
from patients.models import Patient
from patients.models.variable import UNKNOWN
from patients.records import batches
from patients.records import entries as fields
from patients.records.dates import DAYS_PER_YEAR, ESTIMATED, EXACT, When
from patients.records.entries import Entry
from patients.records.errors import InvalidValue
from patients.records.read import read_record
from patients.records.record import Record
from patients.records.save import register_patient
from patients.records.values import read_entry
from patients.search.duplicates import Match, similar_patients

_TEXTS = (fields.GIVEN_NAME, fields.FAMILY_NAME, fields.RECORD_NUMBER, fields.SEX)


class LikelyDuplicate(UserError):
    def __init__(self, matches: list[Match]) -> None:
        super().__init__("This patient may already be registered. Nothing was saved yet.")
        self.matches = matches


def new_record_number() -> str:
    return f"R{secrets.randbelow(9 * 10**8) + 10**8}"


class DetailsForm(RecordForm):
    given_name = forms.CharField(required=False, widget=forms.TextInput({"dir": "auto"}))
    family_name = forms.CharField(required=False, widget=forms.TextInput({"dir": "auto"}))
    sex = forms.CharField(required=False, widget=forms.Select(choices=[("", ""), *fields.SEXES.items()]))
    record_number = forms.CharField(error_messages={"required": "A patient needs a record number."})
    age = forms.CharField(
        label="or age",
        required=False,
        widget=forms.TextInput({"inputmode": "numeric", "placeholder": "Years"}),
    )
    doctor = forms.ChoiceField(required=False)
    made_up_number: str | None = None  # It alone identifies nobody.

    def __init__(self, hospital: Hospital, record: Record, data: Mapping[str, Any] | None = None) -> None:
        super().__init__(hospital, record, data)
        self.initial = {key: record.text(key) for key in (*_TEXTS, fields.DOCTOR)}
        self.add_date(fields.BIRTH, "Birth date", self.stored_date(fields.BIRTH))
        self.add_date("age_on", "Age on", help_text="Today, if blank.")
        doctors = {str(doctor.pk): str(doctor) for doctor in doctors_of(hospital)}
        if record.doctor_id:
            doctors.setdefault(str(record.doctor_id), "A doctor who has left")
        self.fields["doctor"].choices = [("", "Nobody"), *doctors.items()]  # type: ignore[attr-defined]

    def clean(self) -> None:
        if self.cleaned_data.get(fields.SEX) == UNKNOWN and not self.record.field(fields.SEX):
            self.cleaned_data[fields.SEX] = ""  # It reads as unknown already.
        has_name = self.cleaned_data.get(fields.GIVEN_NAME) or self.cleaned_data.get(fields.FAMILY_NAME)
        if (
            self.made_up_number
            and self.cleaned_data.get(fields.RECORD_NUMBER) == self.made_up_number
            and not has_name
        ):
            self.add_error(fields.FAMILY_NAME, "Give a name or a record number.")
        self.add_text_entries(*_TEXTS)
        doctor = Entry(fields.DOCTOR, text=self.cleaned_data.get("doctor", ""))
        self.add_entry("doctor", doctor if doctor.text else doctor.removal())
        born = self.read_date(fields.BIRTH, self.stored_date(fields.BIRTH))
        if self.cleaned_data.get("age"):
            born = self._born_by_age(born)
        self.add_date_entry(fields.BIRTH, born)
        self.check_record()

    def _born_by_age(self, born: When | None) -> When | None:
        """The middle of the year of birth dates that the age allows."""
        on = self.read_date("age_on") or When(EXACT, self.today)
        try:
            years = read_entry(Catalogue([]), fields.AGE, self.cleaned_data["age"]).value
        except InvalidValue as refusal:
            self.add_error("age", str(refusal))
            return born
        assert years is not None and on.day is not None
        if counts_days(self.record):
            self.add_error("age", "In this record, the age is entered with each visit.")
        elif on.day > self.today:
            self.add_error("age_on", f"{on} is in the future.")
        elif born and born.basis == EXACT:
            age = Record().after([Entry(fields.BIRTH, *born)]).age_on(on.day)
            if age != int(years):
                self.add_error(
                    "age", f"The birth date makes the patient {age} on {on}. Clear one of the two."
                )
            return born
        return When(ESTIMATED, on.day - round((int(years) + 0.5) * DAYS_PER_YEAR))

    @property
    def person(self) -> Record:
        """As far as the form could be read."""
        self.is_valid()
        return self.record.after(self.entries)


def register(gate: Gate, hospital: Hospital, entries: Sequence[Entry], *, is_not_duplicate: bool) -> Patient:
    """Refuses a likely duplicate until the doctor says that it is none. Sent twice, it registers once."""
    gate.hospital(hospital.pk, Use.RECORDS)
    record = Record().after(entries)
    with batches.locked(hospital.pk):
        patients = Patient.objects.visible_to(gate).filter(hospital=hospital)
        same_number = patients.filter(record_number=record.text(fields.RECORD_NUMBER)).first()
        if same_number and not read_record(same_number.pk).difference_to(record):
            return same_number
        matches = [] if is_not_duplicate or same_number else similar_patients(gate, hospital, record)
        if not matches:
            return register_patient(gate, hospital, entries)
    raise LikelyDuplicate(matches)
