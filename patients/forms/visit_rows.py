"""Builds the visit form's rows from the catalogue, in clinical order, and reads them from a POST."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import unit_label
from patients.forms.base import date_attributes
from patients.forms.dates import counts_days, format_when
from patients.forms.values import CheckedValue, TypedValue, distinct_units
from patients.forms.visit import VisitDraft, values_of_the_day
from patients.models import Variable
from patients.models.variable import UNKNOWN
from patients.records import entries as fields
from patients.records.dates import EXACT, date_of, today_in
from patients.records.derived import DERIVED
from patients.records.display import ATTACK_ANSWERS, Grade, grade_of, usual_unit, value_of
from patients.records.encounters import Encounter
from patients.records.entries import Entry, in_time_order
from patients.records.record import Record

# A row is "v.KEY", and a further result of the day "v.KEY~2". Its other inputs add ".unit" and so on.
_ROW_NAME = re.compile(r"v\.([\w-]+)(~[0-9]{1,3})?")
_HEADER = {
    fields.AGE: Variable(key=fields.AGE, name="Age at this visit", kind=Variable.Kind.NUMBER),
    fields.HEART_ATTACK: Variable(
        key=fields.HEART_ATTACK,
        name="Heart attack on this date",
        kind=Variable.Kind.CHOICE,
        choices=[{"code": code, "label": label} for code, label in ATTACK_ANSWERS.items()],
    ),
}
_OTHER_SECTION = ("", "Other")


@dataclass
class Row:
    name: str
    variable: Variable
    reading: CheckedValue
    grade: Grade = field(default_factory=Grade)
    derived: str = ""
    before: str = ""  # The last value before this visit.

    @property
    def typed(self) -> TypedValue:
        return self.reading.typed

    @property
    def has_note(self) -> bool:
        return bool(self.reading.error or self.reading.doubt or self.grade.label or self.derived)

    @property
    def answers(self) -> list[tuple[str, str]]:
        return list((self.variable.levels | {UNKNOWN: self.variable.levels.get(UNKNOWN, UNKNOWN)}).items())

    @property
    def units(self) -> list[tuple[str, str]]:
        return [(unit, unit_label(unit)) for unit in distinct_units(self.variable, self.typed.unit)]

    @property
    def confirmation(self) -> str:
        """A tick holds for one amount, so that a changed value is queried again."""
        return f"{self.typed.text} {self.typed.unit}".strip()


class VisitSheet:
    def __init__(
        self,
        hospital: Hospital,
        record: Record,
        catalogue: Catalogue,
        data: Mapping[str, Any] | None,
        day: Encounter | None = None,
    ) -> None:
        self._hospital, self._record, self._catalogue, self._day = hospital, record, catalogue, day
        self._variables = {variable.key: variable for variable in catalogue.recordable} | _HEADER
        today = today_in(hospital.time_zone)
        self.date_attributes, self.counts_days = date_attributes(record, today), counts_days(record)
        if data is None:
            self.date = format_when(day.when) if day else "" if self.counts_days else str(date_of(today))
            self.rows = self._stored_rows(values_of_the_day(day) if day else [])
        else:
            self.date, self.rows = data.get("date", ""), self._posted_rows(data)
        self._added = catalogue.named(data.get("add", "")) if data else None
        readings = [row.reading for row in self.rows.values()]
        self.draft = VisitDraft(record, catalogue, hospital.time_zone, self.date, readings, day)
        self.date_error = self.draft.date_error if data is not None else ""
        self._add_blank_rows()
        self._add_notes()

    @property
    def is_empty(self) -> bool:
        return not any(row.typed.text for row in self.rows.values())

    @property
    def focus(self) -> str:
        return f"v.{self._added.key}" if self._added else ""

    @property
    def refused(self) -> list[Row]:
        return [row for row in self.rows.values() if row.reading.refusal]

    @property
    def header(self) -> list[Row]:
        return [row for key in _HEADER for row in self.rows.values() if row.variable.key == key]

    @property
    def sections(self) -> list[tuple[str, str, list[Row]]]:
        by_section: dict[str, list[Row]] = {}
        rows = [row for row in self.rows.values() if row.variable.key not in _HEADER]
        # Tests of one kind stay together, in the order of the hierarchy.
        for row in sorted(rows, key=lambda row: self._place(row.variable)):
            by_section.setdefault(self._catalogue.section(row.variable.key), []).append(row)
        sections = [*Variable.Section.choices, _OTHER_SECTION]
        return [(key or "other", label, by_section[key]) for key, label in sections if key in by_section]

    @property
    def all_variables(self) -> list[Variable]:
        return self._catalogue.recordable

    def _place(self, variable: Variable) -> tuple[int, int, str]:
        group = self._catalogue.get(variable.parent_id or "")
        return (group.position if group else 0, variable.position, variable.key)

    def _stored_rows(self, entries: list[Entry]) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        for entry in entries:
            earlier = sum(row.variable.key == entry.variable for row in rows.values())
            name = f"v.{entry.variable}" + (f"~{earlier + 1}" if earlier else "")
            rows[name] = Row(name, self._variables[entry.variable], CheckedValue(TypedValue.of(entry)))
        return rows

    def _posted_rows(self, data: Mapping[str, Any]) -> dict[str, Row]:
        rows = {}
        for name in data:
            found = _ROW_NAME.fullmatch(name)
            text = data[name].replace("\r\n", "\n").strip() if found else ""
            if found and text and (variable := self._variables.get(found[1])):
                rest = (data.get(f"{name}.{part}", "") for part in ("unit", "time", "until", "source"))
                row = rows[name] = Row(name, variable, CheckedValue(TypedValue(variable.key, text, *rest)))
                row.reading.is_confirmed = data.get(f"{name}.confirm") == row.confirmation
        return rows

    def _add_blank_rows(self) -> None:
        birth, present = self._record.birth, {row.variable.key for row in self.rows.values()}
        # While registering, the age is asked with the name.
        asks_age = bool(self._record.patient_id) and not (birth and birth.basis == EXACT)
        stored = {entry.variable for entry in self._day.values} if self._day else set()
        for key, variable in self._variables.items():
            is_offered = variable.is_on_form and (key != fields.AGE or asks_age)
            if key not in present and (is_offered or key in stored or variable is self._added):
                unit = usual_unit(variable, self._hospital.usual_units)
                self.rows[f"v.{key}"] = Row(f"v.{key}", variable, CheckedValue(TypedValue(key, unit=unit)))

    def _add_notes(self) -> None:
        after, day = self.draft.after, self.draft.when.day
        derived = {e.variable: e for e in after.observations if e.source_id == DERIVED and e.day == day}
        earlier = {
            entry.variable: entry
            for entry in sorted(self._record.observations, key=in_time_order)
            if entry.day is not None and (day is None or entry.day < day) and not (self._day and day is None)
        }
        for row in self.rows.values():
            key = row.variable.key
            if entry := row.reading.entry or (None if row.typed.text else derived.get(key)):
                row.grade = grade_of(entry, after, self._catalogue)
                row.derived = "" if row.reading.entry else entry.text
            if key in earlier and (row.variable.is_lasting or row.variable.kind == Variable.Kind.NUMBER):
                row.before = f"{value_of(earlier[key], self._catalogue)} · {earlier[key].when}"
