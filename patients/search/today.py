"""Today's lists: who is in hospital, and what recent admissions still need.

They are chosen and counted from the index of reminders. Only the records of the lines on show are read.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Exists, F, OuterRef, QuerySet, TextField, Value
from django.db.models.functions import Replace
from django.urls import reverse

from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import Hospital
from patients.catalogue.current import current_catalogue
from patients.models import Patient, Reminder
from patients.records import admission_course as course
from patients.records import stages
from patients.records.dates import today_in
from patients.records.display import PatientDisplay, label_in_admission
from patients.records.encounters import ARRIVED_AT, Encounter
from patients.records.follow_ups import FOLLOW_UPS, FollowUp
from patients.records.highlights import Highlight, highlights_of
from patients.records.read import read_records
from patients.records.record import Record
from patients.records.reminders import DAYS_OVERDUE, DAYS_TO_COMPLETE, marked

Kind = Reminder.Kind
TITLES: dict[str, str] = {
    Kind.IN_HOSPITAL: "In hospital",
    Kind.MEDICINES: "Discharge medicines unanswered",
    Kind.FOLLOW_UP: "Follow-up due",
    Kind.INCOMPLETE: "Incomplete admissions",
}
NOTES: dict[str, str] = {
    Kind.IN_HOSPITAL: "The latest day of arrival is first.",
    Kind.MEDICINES: f"Discharged in the last {DAYS_TO_COMPLETE} days, the latest first.",
    Kind.FOLLOW_UP: f"At 30 days and one year. Up to {DAYS_OVERDUE} days overdue, the longest first.",
    Kind.INCOMPLETE: f"Listed for {DAYS_TO_COMPLETE} days after the stay, the latest first.",
}


class Need(NamedTuple):
    """A blank value, and the address of its field."""

    stage: str
    key: str
    label: str
    url: str

    @property
    def stage_label(self) -> str:
        return "Discharge medicines" if self.key in stages.DISCHARGE_MEDICINES else stages.STAGES[self.stage]


@dataclass(frozen=True)
class Line:
    lists: "Today"
    reminder: Reminder
    record: Record
    admission: Encounter

    @property
    def who(self) -> PatientDisplay:
        return PatientDisplay(self.reminder.patient, self.lists.day)

    @property
    def title(self) -> str:
        return course.title_of(self.admission)

    @property
    def url(self) -> str:
        return reverse("admission", args=[self.record.patient_id, self.admission.key])

    def stage_url(self, stage: str) -> str:
        return reverse("admission-stage", args=[self.record.patient_id, self.admission.key, stage])

    @property
    def discharge_url(self) -> str:
        return self.stage_url(stages.DISCHARGE)

    @property
    def day_of_stay(self) -> int:
        return self.lists.day - (self.admission.when.day or 0) + 1

    @property
    def arrival_clock(self) -> str:
        return arrived.clock if (arrived := self.admission.instant(ARRIVED_AT)) else ""

    @property
    def state(self) -> str:
        if self.admission.is_open:
            return f"Arrived on {self.admission.when}, and no discharge is recorded"
        ending = "Died" if self.record.fatal_admission is self.admission else "Left"
        left = self.admission.discharged_on
        return f"Arrived on {self.admission.when}" if left.day is None else f"{ending} on {left}"

    @property
    def follow_up(self) -> FollowUp | None:
        return next((each for key, each in FOLLOW_UPS.items() if marked(key) == self.reminder.lacks), None)

    @property
    def follow_up_url(self) -> str:
        return self.stage_url(self.follow_up.key) if self.follow_up else ""

    @property
    def days_overdue(self) -> int | None:
        return self.day_of_stay - 1 - self.follow_up.days if self.follow_up else None

    @cached_property
    def needs(self) -> list[Need]:
        catalogue = self.lists.catalogue
        return [
            Need(stage, key, label_in_admission(key, catalogue), f"{self.stage_url(stage)}#v.{key}")
            for stage in stages.STAGES
            for key in stages.missing(stage, self.admission, catalogue, self.lists.asked)
            if self._asks_for(stage, key)
        ]

    @property
    def needs_now(self) -> list[Need]:
        """Without the discharge of a patient who is still in hospital."""
        is_in_hospital = self.reminder.kind == Kind.IN_HOSPITAL
        return [need for need in self.needs if not (is_in_hospital and need.stage == stages.DISCHARGE)]

    def _asks_for(self, stage: str, key: str) -> bool:
        if self.reminder.kind == Kind.IN_HOSPITAL:  # The discharge itself is still to come.
            return stage != stages.DISCHARGE or key in stages.DISCHARGE_MEDICINES
        return marked(key) in self.reminder.lacks

    @property
    def findings(self) -> list[Highlight]:
        is_in_hospital = self.reminder.kind == Kind.IN_HOSPITAL
        return highlights_of(self.record, self.admission, self.lists.catalogue, is_in_hospital=is_in_hospital)


class Card(NamedTuple):
    kind: str
    total: int
    lines: list[Line]

    @property
    def title(self) -> str:
        return TITLES[self.kind]

    @property
    def note(self) -> str:
        return NOTES[self.kind]


class Today:
    """One hospital's lists, on the day that it is there."""

    def __init__(self, gate: Gate, hospital: Hospital) -> None:
        self.gate, self.hospital, self.day = gate, hospital, today_in(hospital.time_zone)
        self.catalogue = current_catalogue(hospital.pk)
        self.asked = stages.asked_keys(hospital.pk, self.catalogue)

    @property
    def has_patients(self) -> bool:
        return Patient.objects.visible_to(self.gate).filter(hospital=self.hospital).has_any()

    def reminders(self, kind: str) -> QuerySet[Reminder]:
        rows = Reminder.objects.filter(
            Exists(Patient.objects.visible_to(self.gate).filter(pk=OuterRef("patient_id"))),
            hospital_id=self.hospital.pk,
            kind=kind,
            first_day__lte=self.day,
            last_day__gte=self.day,
        )
        if kind in (Kind.MEDICINES, Kind.INCOMPLETE):
            rows = rows.alias(asked=self._without_hidden_values()).exclude(asked="")
        if kind == Kind.FOLLOW_UP:
            return rows.order_by("last_day", "patient_id", "pk")
        return rows.order_by("-first_day", "-patient_id", "pk")

    def _without_hidden_values(self) -> Any:
        """A hospital may take a value off its forms after the reminder was written."""
        lacks: Any = F("lacks")
        for stage, keys in stages.NEEDED.items():
            for key in keys:
                if key not in self.asked[stage]:
                    lacks = Replace(lacks, Value(marked(key)), output_field=TextField())
        return lacks

    def cards(self, windows: Mapping[str, slice]) -> list[Card]:
        """Part of each list that is named. It adds one entry to the audit trail."""
        chosen = {
            kind: list(self.reminders(kind).prefetch_related("patient")[w]) for kind, w in windows.items()
        }
        ids = {reminder.patient_id for reminders in chosen.values() for reminder in reminders}
        records = {record.patient_id: record for record in read_records(list(ids))}
        audit(self.gate, "today.viewed", self.hospital.pk, shown=len(ids))
        return [
            Card(kind, self.reminders(kind).count(), self._lines(reminders, records))
            for kind, reminders in chosen.items()
        ]

    def _lines(self, reminders: list[Reminder], records: Mapping[int, Record]) -> list[Line]:
        """Just after an import, the index may still name an admission that has gone."""
        return [
            Line(self, reminder, record, admission)
            for reminder in reminders
            if (record := records.get(reminder.patient_id))
            and (admission := record.encounter(reminder.encounter))
        ]
