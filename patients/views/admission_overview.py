"""Prepares an admission's page: its path, its values by moment, and what each stage has and lacks."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import unit_label
from patients.forms.admission.follow_up import status_at
from patients.forms.admission.sheet import ANOTHER_ATTACK
from patients.forms.admission.times import short_day
from patients.models import Variable
from patients.models.variable import NO
from patients.notes.stored import Link, Note, links_in
from patients.records import admission_course as course
from patients.records import stages
from patients.records.admission_times import unusual_times
from patients.records.dates import CALENDAR, EXACT, When, today_in
from patients.records.display import (
    DIAGNOSIS,
    Grade,
    amount_in,
    grade_of,
    label_in_admission,
    usual_unit,
    value_of,
)
from patients.records.encounters import DIED, DISCHARGE_STATUS, Encounter
from patients.records.entries import HEART_ATTACK, LETTER, SOURCES, Entry, Slot
from patients.records.follow_ups import FOLLOW_UPS, FollowUp
from patients.records.highlights import Highlight, highlights_of, procedures_of
from patients.records.record import Record
from patients.records.times import instant_of

RECENT_DAYS = 365


class Fact(NamedTuple):
    label: str
    value: str
    grade: Grade
    source: str
    note: str = ""
    link: Link | None = None  # To the sentence that it was read from.


class Card(NamedTuple):
    """A stage or a follow-up, as its tab and its card show it."""

    key: str
    label: str
    facts: list[Fact]
    missing: list[tuple[str, str]]  # The key and label of each.
    status: str = ""
    is_due: bool = False
    can_be_done: bool = False  # A follow-up that is due, and that a contact made today would settle.
    is_follow_up: bool = False
    contact_key: str = ""

    @property
    def findings(self) -> list[Fact]:
        return [fact for fact in self.facts if fact not in self.absent]

    @property
    def absent(self) -> list[Fact]:
        """A plain "no" needs no line of its own, except at discharge, where it may be missed care."""
        return [
            fact
            for fact in self.facts
            if fact.value == NO and not fact.grade.distance and self.key != stages.DISCHARGE
        ]

    @property
    def shared_source(self) -> str:
        """Empty unless all its values came one way."""
        sources = {fact.source for fact in self.facts}
        return sources.pop() if len(sources) == 1 else ""


class MomentRow(NamedTuple):
    label: str
    unit: str
    cells: list[Fact | None]


class Overview:
    def __init__(
        self,
        hospital: Hospital,
        record: Record,
        admission: Encounter,
        catalogue: Catalogue,
        keys: Mapping[str, Sequence[str]],
    ) -> None:
        self._hospital, self._record, self._admission = hospital, record, admission
        self._catalogue, self._keys, self._today = catalogue, keys, today_in(hospital.time_zone)
        self.title, self.state = course.title_of(admission), course.state_of(record, admission, self._today)
        self.key, self.when = admission.key, admission.when
        self.is_in_hospital = course.is_in_hospital(record, admission, self._today)
        self.path = [(step, short_day(step.instant.day)) for step in course.path_of(admission)]
        self.delays, self.doubts = course.headline_delays(admission), unusual_times(admission)

    @property
    def procedures(self) -> list[str]:
        return procedures_of(self._admission, self._catalogue)

    @property
    def highlights(self) -> list[Highlight]:
        return highlights_of(
            self._record, self._admission, self._catalogue, is_in_hospital=self.is_in_hospital
        )

    @property
    def is_recent(self) -> bool:
        """Recent enough for its gaps to be somebody's work."""
        return self.when.basis == EXACT and self._today - (self.when.day or 0) <= RECENT_DAYS

    @property
    def moment_headings(self) -> list[str]:
        is_discharged = self._admission.answer(DISCHARGE_STATUS) not in ("", DIED)
        headings = ("Before", "On arrival", "Peak", "At discharge" if is_discharged else "Latest")
        return [headings[column] for column in self._filled_columns]

    @property
    def moments(self) -> list[MomentRow]:
        """Without the columns that would be empty."""
        return [
            row._replace(cells=[row.cells[each] for each in self._filled_columns]) for row in self._moments
        ]

    @cached_property
    def _filled_columns(self) -> list[int]:
        return sorted({column for row in self._moments for column, cell in enumerate(row.cells) if cell})

    @cached_property
    def _moments(self) -> list[MomentRow]:
        rows = []
        for variable, *entries in course.values_by_moment(self._record, self._admission, self._catalogue):
            unit = usual_unit(variable, self._hospital.usual_units)
            cells = [self._amount(entry, variable, unit) if entry else None for entry in entries]
            if cells[2] and variable.concern == Variable.Concern.LOW:
                cells[2] = cells[2]._replace(note=f"lowest, {cells[2].note}".removesuffix(", "))
            rows.append(MomentRow(variable.label, unit_label(unit), cells))
        return rows

    @property
    def moments_source(self) -> str:
        """Empty unless all the measurements came one way."""
        sources = {cell.source for row in self._moments for cell in row.cells if cell}
        return sources.pop() if len(sources) == 1 else ""

    @cached_property
    def cards(self) -> list[Card]:
        follow_ups = [each for each in FOLLOW_UPS.values() if each.applies(self._record, self._admission)]
        return [*map(self._stage, stages.STAGES), *map(self._follow_up, follow_ups)]

    @property
    def letters(self) -> list[Note]:
        return [Note(self._record.patient_id, entry) for entry in self._admission.results(LETTER)]

    @cached_property
    def _links(self) -> dict[Slot, Link]:
        return links_in(self._record, self._hospital.pk)

    def _stage(self, stage: str) -> Card:
        admission, catalogue, keys = self._admission, self._catalogue, self._keys
        own = [e for e in admission.values if stages.stage_of(e, admission, catalogue, keys) == stage]
        listed = [entry for entry in own if entry.value is None or entry.variable not in catalogue]
        lacking = [
            (key, label_in_admission(key, catalogue))
            for key in stages.missing(stage, admission, catalogue, keys)
        ]
        return Card(stage, stages.STAGES[stage], self._facts(listed, keys[stage]), lacking)

    def _follow_up(self, follow_up: FollowUp) -> Card:
        record, admission = self._record, self._admission
        contact, due = follow_up.contact(record, admission), follow_up.due(admission)
        card = Card(follow_up.key, follow_up.label, [], [], is_follow_up=True)
        if contact:
            status = f"{'Died' if status_at(record, contact) == DIED else 'Alive'} on {contact.when}"
            facts = self._facts(contact.values, self._keys["follow_up"])
            facts = [
                fact._replace(label=ANOTHER_ATTACK) if fact.label == DIAGNOSIS else fact for fact in facts
            ]
            return card._replace(facts=facts, status=status, contact_key=contact.key)
        if follow_up.covers(admission, record.death):
            return card._replace(status=f"Died on {record.death}")
        has_come = due.basis in CALENDAR and due.day is not None and due.day <= self._today
        is_due = has_come and not self.is_in_hospital
        can_be_done = is_due and not record.death and follow_up.covers(admission, When(EXACT, self._today))
        status = f"{'Was due' if is_due else 'Due'} on {due}"
        return card._replace(status=status, is_due=is_due, can_be_done=can_be_done)

    def _facts(self, entries: Sequence[Entry], order: Sequence[str]) -> list[Fact]:
        ordered = sorted(
            (entry for entry in entries if entry.variable != LETTER),
            key=lambda e: order.index(e.variable) if e.variable in order else len(order),
        )
        return [
            Fact(
                label_in_admission(entry.variable, self._catalogue),
                self._words(entry),
                self._grade(entry),
                SOURCES.get(entry.source, ""),
                link=self._links.get(entry.slot),
            )
            for entry in ordered
        ]

    def _words(self, entry: Entry) -> str:
        if entry.variable == HEART_ATTACK and entry.text == NO:
            return "no heart attack" if entry.encounter == self._admission.id else NO
        if (instant := instant_of(entry)) and instant.clock:
            return f"{short_day(instant.day)}, {'about ' * instant.is_approximate}{instant.clock}"
        return value_of(entry, self._catalogue)

    def _grade(self, entry: Entry) -> Grade:
        is_treatment = entry.variable in self._catalogue and (
            self._catalogue.section(entry.variable) == Variable.Section.TREATMENTS
        )
        return Grade() if is_treatment else grade_of(entry, self._record, self._catalogue)

    def _amount(self, entry: Entry, variable: Variable, unit: str) -> Fact:
        note = ""
        if entry not in self._admission.results(entry.variable):
            note = str(entry.when)
        elif stages.has_own_time(entry, self._admission):
            on = entry.when.date
            note = f"{f'{on.day} {on:%b}' if on else entry.when} {entry.time}".strip()
        grade = grade_of(entry, self._record, self._catalogue)
        return Fact(
            variable.label,
            amount_in(entry, variable, unit),
            grade,
            SOURCES.get(entry.source, ""),
            note,
            self._links.get(entry.slot),
        )
