"""The form of a clinic visit or a follow-up contact: its date, and its rows in clinical sections."""

from collections.abc import Mapping
from typing import Any

from hospitals.models import Hospital
from patients.catalogue.current import SECTIONS, Catalogue
from patients.catalogue.occasions import keys_for
from patients.forms.base import date_attributes
from patients.forms.dates import counts_days, format_when
from patients.forms.value_rows import FIELD_VARIABLES, Row, ValueRows
from patients.forms.visit import VisitDraft, values_of_the_day
from patients.models import Occasion, Variable
from patients.records.dates import EXACT, date_of, today_in
from patients.records.encounters import Encounter
from patients.records.entries import AGE, CLINIC_VISIT, FOLLOW_UP_CONTACT, HEART_ATTACK
from patients.records.record import Record


class VisitSheet:
    """Edits `encounter`, or else makes a new one of that `kind`."""

    def __init__(
        self,
        hospital: Hospital,
        record: Record,
        catalogue: Catalogue,
        data: Mapping[str, Any] | None,
        encounter: Encounter | None = None,
        kind: str = CLINIC_VISIT,
    ) -> None:
        self._catalogue, self._data = catalogue, data or {}
        self.is_follow_up = (encounter.kind if encounter else kind) == FOLLOW_UP_CONTACT
        occasion = Occasion.FOLLOW_UP if self.is_follow_up else Occasion.CLINIC_VISIT
        # While registering, the age is asked with the name, and the visit is optional.
        is_registering = not record.patient_id
        asks_age = not is_registering and not (record.birth and record.birth.basis == EXACT)
        keys = [*([AGE] if asks_age else []), HEART_ATTACK, *keys_for(hospital.pk, occasion, catalogue)]
        stored = values_of_the_day(encounter) if encounter else []
        self.rows = ValueRows(hospital, record, catalogue, keys, stored, data)

        today = today_in(hospital.time_zone)
        self.date_attributes, self.counts_days = date_attributes(record, today), counts_days(record)
        offered = "" if self.counts_days or is_registering else str(date_of(today))
        of_today = (each for each in record.encounters if each.kind == kind and each.when.day == today)
        self.saved_today = None if encounter else next(of_today, None)
        self.offered_date = self._data.get("offered_date", offered)
        if data is None:
            self.date = format_when(encounter.when) if encounter else offered
        else:
            self.date = data.get("date", "").strip()
        if is_registering:
            self.date_attributes["placeholder"] = "Today, if blank"
        date = self.date or (str(date_of(today)) if is_registering else "")

        zone = hospital.time_zone
        self.draft = VisitDraft(record, catalogue, zone, date, self.rows.readings, encounter, kind)
        self.date_error = self.draft.date_error if data is not None else ""
        self.rows.add_notes(self.draft.after, self.draft.when.day)

    @property
    def is_untouched(self) -> bool:
        """No value and no date was entered, as on the blank form that Back returns to."""
        return not self.rows.readings and self.date == self.offered_date and "is_empty" not in self._data

    @property
    def header(self) -> list[Row]:
        return self.rows.of(*FIELD_VARIABLES)

    @property
    def sections(self) -> list[tuple[str, str, list[Row]]]:
        by_section: dict[str, list[Row]] = {}
        rows = [row for row in self.rows if row.variable.key not in FIELD_VARIABLES]
        # Tests of one kind stay together, in the order of the hierarchy.
        for row in sorted(rows, key=lambda row: self._place(row.variable)):
            by_section.setdefault(self._catalogue.section(row.variable.key), []).append(row)
        return [
            (key or "other", label, by_section[key]) for key, label in SECTIONS.items() if key in by_section
        ]

    def _place(self, variable: Variable) -> tuple[int, int, str]:
        group = self._catalogue.get(variable.parent_id or "")
        return (group.position if group else 0, variable.position, variable.key)
