"""The form for a patient's follow-up, heart attacks and death."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.forms.boundfield import BoundField

from core.errors import UserError
from hospitals.gate import Gate
from hospitals.models import Hospital
from patients.forms.admission.draft import moved_to
from patients.forms.base import RecordForm
from patients.forms.dates import counts_days, read_required_when, read_when
from patients.records import batches
from patients.records import entries as fields
from patients.records.dates import EXACT, NO_DATE, When, today_in
from patients.records.delete import require_active
from patients.records.entries import ATTACK_TYPES, DEATH_CAUSES, Entry
from patients.records.errors import InvalidValue
from patients.records.read import open_record, read_record
from patients.records.record import Record
from patients.records.save import save_record

_ICD10 = re.compile(r"[A-Z][0-9][0-9A-Z](\.?[0-9A-Z]{1,4})?")


def attack_entries(record: Record) -> list[Entry]:
    return [entry for entry in record.by_variable.get(fields.HEART_ATTACK, []) if entry.text in ATTACK_TYPES]


class OutcomesForm(RecordForm):
    """It has a row for each stored heart attack, and `new_attacks` blank ones."""

    has_died = forms.BooleanField(label="The patient has died", required=False)
    death_cause = forms.CharField(
        label="Underlying cause",
        required=False,
        widget=forms.Select(choices=[("", ""), *DEATH_CAUSES.items()]),
        help_text="Not every death after a heart attack is caused by it.",
    )
    death_code = forms.CharField(label="ICD-10 code", required=False)

    def __init__(
        self, hospital: Hospital, record: Record, data: Mapping[str, Any] | None = None, new_attacks: int = 1
    ) -> None:
        super().__init__(hospital, record, data)
        self.initial = {key: record.text(key) for key in (fields.DEATH_CAUSE, fields.DEATH_CODE)}
        self.initial["has_died"] = record.death is not None
        self.add_date(fields.LAST_ALIVE, "Last known alive", self.stored_date(fields.LAST_ALIVE))
        self.add_date(
            fields.ATTACK_FOLLOW_UP,
            "Heart attacks known up to",
            self.stored_date(fields.ATTACK_FOLLOW_UP),
            "Up to this date there were none but those below. Risk models need it.",
        )
        self.add_date(fields.DEATH, "Date of death", record.death, "Leave it blank if it is not known.")
        self._attacks: list[Entry | None] = [*attack_entries(record), *[None] * new_attacks]
        for row, attack in enumerate(self._attacks):
            self.add_date(f"attack_{row}_date", "Date of onset", attack.when if attack else None)
            choices = [("", "None: remove it" if attack else ""), *ATTACK_TYPES.items()]
            self.fields[f"attack_{row}_type"] = forms.ChoiceField(
                label="Type", required=False, choices=choices
            )
            self.initial[f"attack_{row}_type"] = attack.text if attack else ""

    def attack_rows(self) -> list[tuple[BoundField, BoundField]]:
        return [(self[f"attack_{row}_date"], self[f"attack_{row}_type"]) for row in range(len(self._attacks))]

    def clean_death_code(self) -> str:
        code = self.cleaned_data["death_code"]
        if code and code != self.initial["death_code"] and not _ICD10.fullmatch(code := code.upper()):
            raise forms.ValidationError("An ICD-10 code is a letter and digits, such as I21.4.")
        return code

    def clean(self) -> None:
        for key in fields.FOLLOW_UP:
            self.add_date_entry(key, self.read_date(key, self.stored_date(key)))
        self._say_death()
        for row, attack in enumerate(self._attacks):
            self._say_attack(f"attack_{row}_date", self.cleaned_data.get(f"attack_{row}_type", ""), attack)
        self.check_record()

    def _say_death(self) -> None:
        said = self.cleaned_data
        is_taken_back = self.record.death and not said["has_died"]
        stay = self.record.fatal_admission
        if is_taken_back and stay:
            self.add_error(
                "has_died", f"The admission of {stay.when} ended in death. Correct its discharge instead."
            )
            return
        if is_taken_back:
            said |= {fields.DEATH_CAUSE: "", fields.DEATH_CODE: ""}
        died = None if is_taken_back else self.read_date(fields.DEATH, self.record.death)
        has_cause = said.get(fields.DEATH_CAUSE) or said.get(fields.DEATH_CODE)
        # A death that only the discharge states is not stored again, or it would outlast the admission.
        if not stay or has_cause or (died or NO_DATE) != self.record.death:
            self.add_date_entry(fields.DEATH, died or (NO_DATE if said["has_died"] or has_cause else None))
        self.add_text_entries(fields.DEATH_CAUSE, fields.DEATH_CODE)

    def _say_attack(self, name: str, attack_type: str, stored: Entry | None) -> None:
        typed = self.cleaned_data.get(name, "")
        if not attack_type and (stored or not typed):
            self.entries += [stored.removal()] if stored else []
            return
        try:
            when = read_required_when(typed, self.record, stored.when if stored else None)
        except InvalidValue as refusal:
            self.add_error(name, str(refusal))
            return
        attack = (stored or Entry(fields.HEART_ATTACK))._replace(
            basis=when.basis, day=when.day, text=attack_type or "unspecified"
        )
        if attack.reference in self._field_of:
            self.add_error(name, f"There is already a heart attack on {when}.")
        if stored and when != stored.when:
            stay = self.record.encounter_of(stored)
            if stay and stay.is_admission and stay.when.day == stored.day:
                try:
                    self.add_entry(name, *moved_to(self.record, stay, typed))
                except UserError as refusal:
                    self.add_error(name, str(refusal))
            if not (stay and stay.id == stored.encounter and stay.header and stay.when.day == stored.day):
                attack = attack._replace(has_own_date=True)
        self.add_entry(name, attack)


def record_follow_up(gate: Gate, patient_id: int, date: str = "") -> tuple[bool, str]:
    """The patient was alive on that date, today if blank, with no heart attack but those recorded.

    Gives whether that stored anything, and what happened in words. A later follow-up stands.
    """
    patient, record = open_record(gate, patient_id)
    when = read_when(date, record)
    if when is None and counts_days(record):
        raise UserError("Give the day since entry.")
    when = when or When(EXACT, today_in(patient.hospital.time_zone))
    with batches.locked(patient.hospital_id):
        record = read_record(patient_id)
        require_active(record)
        if record.death:
            raise UserError("This patient is recorded as having died. Correct that under Outcomes first.")
        stored = {key: record.field(key) or Entry(key) for key in fields.FOLLOW_UP}
        later = [key for key, entry in stored.items() if entry.day is None or entry.day < (when.day or 0)]
        save_record(gate, patient, [Entry(key, *when) for key in later])
    standing = [entry for entry in stored.values() if entry.day is not None and entry.day > (when.day or 0)]
    if len(standing) == len(stored):
        last = min(standing, key=lambda entry: entry.day or 0).when
        return False, (
            f"Nothing was changed: the later follow-up of {last} stands. "
            "If that date is wrong, correct it under Outcomes."
        )
    kept = "".join(f" {fields.FIELD_LABELS[entry.variable]} stays at {entry.when}." for entry in standing)
    return True, f"Recorded: alive, with no new heart attack, on {when}.{kept}"
