"""The base class of the forms for a patient's details and outcomes."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import forms

from core.dates import DATE_ATTRIBUTES
from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.forms.dates import counts_days, format_when, read_when
from patients.records.dates import ESTIMATED, UNDATED, When, date_of, today_in
from patients.records.entries import Entry
from patients.records.errors import InvalidValue, Problem
from patients.records.record import Record
from patients.records.validation import plan_changes
from patients.records.values import read_entry


def date_attributes(record: Record, today: int) -> dict[str, str]:
    if counts_days(record):
        return {"placeholder": "Days since entry"}
    return DATE_ATTRIBUTES | {"data-latest": str(date_of(today))}


class RecordForm(forms.Form):
    """Once it is valid, `entries` holds what it says."""

    def __init__(self, hospital: Hospital, record: Record, data: Mapping[str, Any] | None = None) -> None:
        super().__init__(data)
        self.hospital, self.record, self.today = hospital, record, today_in(hospital.time_zone)
        self.entries: list[Entry] = []
        self._field_of: dict[object, str] = {}

    def add_date(self, name: str, label: str, stored: When | None = None, help_text: str = "") -> None:
        if stored and stored.basis in (ESTIMATED, UNDATED):
            help_text = f"{stored}. Leave it blank to keep that."
        widget = forms.TextInput(date_attributes(self.record, self.today))
        self.fields[name] = forms.CharField(label=label, required=False, widget=widget, help_text=help_text)
        self.initial[name] = format_when(stored)

    def stored_date(self, key: str) -> When | None:
        entry = self.record.field(key)
        return entry.when if entry else None

    def read_date(self, name: str, stored: When | None = None) -> When | None:
        try:
            return read_when(self.cleaned_data.get(name, ""), self.record, stored)
        except InvalidValue as refusal:
            self.add_error(name, str(refusal))
            return None

    def add_entry(self, name: str, entry: Entry) -> None:
        self.entries.append(entry)
        self._field_of[entry.reference] = name

    def add_date_entry(self, key: str, when: When | None) -> None:
        self.add_entry(key, Entry(key, *when) if when else Entry(key).removal())

    def add_text_entries(self, *keys: str) -> None:
        for key in keys:
            try:
                typed = self.cleaned_data.get(key, "")
                self.add_entry(key, read_entry(Catalogue([]), key, typed) if typed else Entry(key).removal())
            except InvalidValue as refusal:
                self.add_error(key, str(refusal))

    def check_record(self) -> None:
        if not self.errors:
            self.show(plan_changes(self.record, self.entries, self.hospital.time_zone).problems)

    def show(self, problems: Iterable[Problem]) -> None:
        """The first problem of each field."""
        for problem in problems:
            name = self._field_of.get(problem.entry.reference)
            if name not in self.errors:
                self.add_error(name, problem.message)
