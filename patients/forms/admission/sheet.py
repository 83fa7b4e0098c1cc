"""The form of one stage of an admission, or of a follow-up contact: its rows, in groups, with their hints."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.utils.text import capfirst

from hospitals.models import Hospital
from patients.catalogue.current import Catalogue
from patients.forms.admission.draft import AdmissionDraft, EncounterDraft, Reading
from patients.forms.admission.follow_up import ALIVE, ContactDraft, status_at
from patients.forms.admission.times import short_day
from patients.forms.base import date_attributes
from patients.forms.dates import counts_days, format_when
from patients.forms.value_rows import Row, ValueRows, by_row_name
from patients.forms.values import TypedValue
from patients.models import Occasion, Variable
from patients.models.variable import NO
from patients.records import encounters as course
from patients.records import stages
from patients.records.admission_times import duration
from patients.records.dates import EXACT, NO_DATE, When, date_of, today_in
from patients.records.display import DIAGNOSIS, value_of
from patients.records.encounters import ARRIVED_AT, DIED, DISCHARGED_AT, Encounter
from patients.records.entries import (
    ADMITTED_ATTACKS,
    ATTACK_TYPES,
    DEATH_CAUSE,
    DEATH_CAUSES,
    HEART_ATTACK,
    LETTER,
    Entry,
)
from patients.records.follow_ups import FollowUp
from patients.records.record import Record
from patients.records.stages import ARRIVAL, DISCHARGE, REPERFUSION, STAY
from patients.records.times import Instant

_SERIES = "Serial results"
# The groups of each stage, in order. A name takes a variable by its key, its parent or its kind.
_GROUPS: dict[str, dict[str, tuple[str, ...]]] = {
    ARRIVAL: {
        "Admission": (HEART_ATTACK, course.ARRIVAL_ROUTE, "referring_hospital"),
        "Times": ("time",),
        "On arrival": (),
        "History": ("lasting",),
    },
    REPERFUSION: {
        "Strategy": ("reperfusion", "no_reperfusion_reason", course.LYSIS_AT, "lytic_agent"),
        "Angiography and PCI": ("angiography", "pci", "time", "reperfusion_care"),
        "Findings": (),
    },
    STAY: {_SERIES: (), "Measurements": ("number",), "Care": (), "Complications": ("complications",)},
    DISCHARGE: {
        "Discharge": (DISCHARGED_AT, course.DISCHARGE_STATUS, "mode_of_death"),
        "Medicines at discharge": ("discharge_medicines",),
        "Care": (),
    },
    Occasion.FOLLOW_UP: {
        "Since discharge": (),
        "Measurements": ("number",),
        "Medicines": ("medicines",),
        "Other": ("note",),
    },
}
ANOTHER_ATTACK = "Another heart attack"


def attack_variable(is_admission: bool, stored: Sequence[Entry]) -> Variable:
    """A contact cannot add an attack, which needs its own date. A stored answer is always offered."""
    kept = {entry.text for entry in stored if entry.variable == HEART_ATTACK}
    offered = kept | ADMITTED_ATTACKS if is_admission else kept
    answers = {code: label for code, label in ATTACK_TYPES.items() if code in offered}
    answers[NO] = "Not a heart attack" if is_admission else "None but those recorded"
    choices = [{"code": code, "label": label} for code, label in answers.items()]
    name = DIAGNOSIS if is_admission else ANOTHER_ATTACK
    return Variable(key=HEART_ATTACK, name=name, kind=Variable.Kind.CHOICE, choices=choices)


@dataclass
class StageRow(Row):
    reading: Reading
    hint: str = ""  # How a time was understood.
    conditions: str = ""  # As JSON, for the browser to fold it away by.
    is_folded: bool = False

    @property
    def typed(self) -> TypedValue:
        return self.reading.typed._replace(time=self.reading.at or self.reading.typed.time)

    @property
    def has_note(self) -> bool:
        return super().has_note or bool(self.hint)

    @property
    def hour_choices(self) -> list[tuple[str, str]]:
        labels = ("The first, before the clocks changed", "The second, after")
        return [(label, at.isoformat()) for label, at in zip(labels, self.reading.hours, strict=False)]

    @property
    def placeholder(self) -> str:
        return "today 1400" if self.variable.key == DISCHARGED_AT else "hhmm"


@dataclass
class Group:
    title: str
    rows: list[StageRow] = field(default_factory=list)

    @property
    def series(self) -> list[list[StageRow]]:
        """The rows of each variable, in the group of serial results."""
        keys = dict.fromkeys(row.variable.key for row in self.rows) if self.title == _SERIES else {}
        return [[row for row in self.rows if row.variable.key == key] for key in keys]


class StageRows(ValueRows):
    """Rows whose readings know the stored value that they correct, and may have a day of their own."""

    def __init__(
        self,
        hospital: Hospital,
        record: Record,
        catalogue: Catalogue,
        keys: Sequence[str],
        encounter: Encounter | None,
        stored: Sequence[Entry],
        data: Mapping[str, Any] | None,
        stage: str,
    ) -> None:
        super().__init__(hospital, record, catalogue, keys, stored, data)
        self._stage, self._data, self._is_admission = stage, data, stage in stages.STAGES
        self._variables[HEART_ATTACK] = attack_variable(self._is_admission, stored)
        shown = {}
        for name, entry in by_row_name(stored).items():
            is_timed = bool(self._is_admission and encounter and stages.has_own_time(entry, encounter))
            shown[name] = Reading.of(entry, hospital.time_zone, is_timed)
        order = {row.variable.key: position for position, row in enumerate(self._rows)}
        posted = {row.name: row for row in self._rows}
        for name, reading in shown.items():  # A row that was emptied has to remove its value.
            posted.setdefault(
                name, replace(self._blank_row(self._variables[reading.typed.variable]), name=name)
            )
        self.all = [self._bound(row, shown.get(name)) for name, row in posted.items()]
        self.all.sort(key=lambda row: (order[row.variable.key], int(row.name.partition("~")[2] or 1)))
        self._rows = list(self.all)

    def _bound(self, row: Row, shown: Reading | None) -> StageRow:
        variable, typed = self._variables[row.variable.key], row.typed
        if shown and self._data is None:
            return StageRow(row.name, variable, shown, row.counts_days)
        reading = replace(shown, typed=typed) if shown else Reading(typed)
        is_serial = stages.is_serial(variable, self._stage) and not shown
        is_timed = is_serial or typed.time or reading.at is not None
        if is_timed and self._is_admission and variable.kind != Variable.Kind.TIME:
            reading.typed, reading.at = typed._replace(time=""), typed.time.strip()
        reading.is_confirmed = row.reading.is_confirmed
        reading.chosen_hour = (self._data or {}).get(f"{row.name}.hour", "")
        return StageRow(row.name, variable, reading, row.counts_days)


class Sheet:
    """What the forms of a stage and of a contact share."""

    stage: str
    rows: StageRows
    draft: EncounterDraft

    @property
    def others(self) -> list[StageRow]:
        """The rows that are folded away under the form."""
        return []

    @property
    def groups(self) -> list[Group]:
        named = _GROUPS[self.stage]
        groups = {title: Group(title) for title in named}
        rest = next(title for title, names in named.items() if not names and title != _SERIES)
        ranks = {}
        others = {row.name for row in self.others}
        for row in (row for row in self.rows.all if row.name not in others):
            variable = row.variable
            marks = (variable.key, variable.parent_id, variable.kind, "lasting" * variable.is_lasting)
            title, ranks[row.name] = next(
                (
                    (title, names.index(mark))
                    for mark in marks
                    for title, names in named.items()
                    if mark in names
                ),
                (rest, 0),
            )
            groups[_SERIES if self.stage == STAY and stages.is_serial(variable, STAY) else title].rows.append(
                row
            )
        for group in groups.values():
            group.rows.sort(key=lambda row: ranks[row.name])
        return [group for group in groups.values() if group.rows]

    @property
    def has_folded(self) -> bool:
        return any(row.conditions or row.is_folded for row in self.rows.all)


class StageSheet(Sheet):
    draft: AdmissionDraft

    def __init__(
        self,
        hospital: Hospital,
        seen: Record,
        current: Record,
        catalogue: Catalogue,
        keys: Mapping[str, Sequence[str]],
        admission: Encounter | None,
        stage: str,
        data: Mapping[str, Any] | None,
    ) -> None:
        self.stage, self._catalogue, self._admission, self._keys = stage, catalogue, admission, keys
        stored = [entry for entry in admission.values if self._is_shown(entry)] if admission else []
        asked = [key for key in keys[stage] if not (counts_days(seen) and key in course.TIME_LABELS)]
        self.rows = StageRows(hospital, seen, catalogue, asked, admission, stored, data, stage)
        self.asks_day = admission is None and counts_days(seen)
        self.date = (data or {}).get("date", "")
        self.number = (data or {}).get("number", admission.number if admission else "")
        readings = [row.reading for row in self.rows.all]
        self.draft = AdmissionDraft(
            seen,
            current,
            catalogue,
            hospital.time_zone,
            readings,
            admission,
            number=self.number,
            date=self.date,
        )
        self.date_error = self.draft.date_error if data is not None else ""
        self.rows.add_notes(self.draft.after, self.draft.when.day)
        for row in self.rows.all:
            self._fold(row)
            self._explain(row)

    @property
    def others(self) -> list[StageRow]:
        """Stored values that the arrival does not ask for. An import can bring dozens."""
        unasked = [row for row in self.rows.all if row.variable.key not in self._keys[self.stage]]
        return [row for row in unasked if row.reading.stored] if self.stage == ARRIVAL else []

    @property
    def single_keys(self) -> list[str]:
        """The measurements that need no time in this stage."""
        numbers = [each for each in self._catalogue.recordable if each.kind == Variable.Kind.NUMBER]
        return [each.key for each in numbers if not stages.is_serial(each, self.stage)]

    @property
    def is_arrival_moved(self) -> bool:
        return self._admission is not None and self.draft.when.day != self._admission.when.day

    def _is_shown(self, entry: Entry) -> bool:
        assert self._admission is not None
        if entry.variable == LETTER:
            return False
        if stages.stage_of(entry, self._admission, self._catalogue, self._keys) == self.stage:
            return True
        variable = self._catalogue.get(entry.variable)
        is_asked = entry.variable in self._keys[self.stage] and variable is not None
        if not (is_asked and variable) or stages.has_own_time(entry, self._admission):
            return False
        return not stages.is_serial(variable, self.stage)

    def _fold(self, row: StageRow) -> None:
        """The browser follows the answers on this form. Those of other stages are settled here."""
        conditions = stages.conditions_of(row.variable.key, self._catalogue)
        on_form = {each.variable.key for each in self.rows.all}
        here = [(key, answers) for key, answers in conditions if key in on_form]
        if not any(self.draft.answer(key) in answers for key, answers in conditions if key not in on_form):
            row.conditions = json.dumps(here) if here else ""
            applies = stages.applies(row.variable.key, self.draft.answer, self._catalogue)
            row.is_folded = not (applies or row.typed.text)

    def _explain(self, row: StageRow) -> None:
        reading, key, admission = row.reading, row.variable.key, self._admission
        if reading.instant:
            row.hint = self._time_in_words(key, reading.instant, is_result=reading.at is not None)
        elif row.variable.kind == Variable.Kind.TIME and reading.entry:
            row.hint = "Not known"
        if admission is None or reading.stored:
            return
        there = admission.on_arrival(key) if row.variable.kind == Variable.Kind.NUMBER else None
        if (
            there
            and not reading.typed.text
            and stages.has_own_time(there, admission) == (self.stage == ARRIVAL)
        ):
            row.hint = f"On arrival: {value_of(there, self._catalogue)}"
        # A value that was added by search may already be in another stage.
        for there in admission.results(key) if reading.entry and reading.at is None else []:
            if not stages.has_own_time(there, admission) and not any(
                each.reading.stored == there for each in self.rows.all
            ):
                stage = stages.STAGES[stages.stage_of(there, admission, self._catalogue, self._keys)]
                reading.error = f"{stage} already has {value_of(there, self._catalogue)}. Correct it there."

    def _time_in_words(self, key: str, instant: Instant, is_result: bool) -> str:
        arrived = None if key == ARRIVED_AT else self.draft.times.get(ARRIVED_AT)
        clock = f"{'about ' * instant.is_approximate}{instant.clock or 'time not known'}"
        if arrived is None:
            return f"{short_day(instant.day)} {date_of(instant.day).year}, {clock}"
        days, minutes = instant.day - arrived.day, arrived.minutes_to(instant)
        if day := {1: "Next day", -1: "The day before"}.get(days):
            clock = f"{day}, {short_day(instant.day)}, {clock}"
        elif days or is_result:
            clock = f"{short_day(instant.day)}, {clock}" + (f" · day {days + 1}" if days > 0 else "")
        if minutes and not is_result and (key != DISCHARGED_AT or minutes < 0):
            clock += f" · {duration(abs(minutes))} {'before' if minutes < 0 else 'after arrival'}"
        return capfirst(clock)


class ContactSheet(Sheet):
    stage = Occasion.FOLLOW_UP
    draft: ContactDraft
    statuses = {ALIVE: "Alive", DIED: "Died"}
    causes = DEATH_CAUSES

    def __init__(
        self,
        hospital: Hospital,
        seen: Record,
        current: Record,
        catalogue: Catalogue,
        keys: Mapping[str, Sequence[str]],
        admission: Encounter,
        follow_up: FollowUp,
        data: Mapping[str, Any] | None,
    ) -> None:
        self.contact = contact = follow_up.contact(seen, admission)
        asked = [HEART_ATTACK, *keys[self.stage]]
        stored = [entry for entry in contact.values if entry.variable != LETTER] if contact else []
        self.rows = StageRows(hospital, seen, catalogue, asked, contact, stored, data, self.stage)
        today = today_in(hospital.time_zone)
        self.date_attributes, self.due = date_attributes(seen, today), follow_up.due(admission)
        if contact:
            when, status = contact.when, status_at(seen, contact)
        elif follow_up.covers(admission, seen.death):
            when, status = seen.death or NO_DATE, DIED
        else:
            is_today = admission.when.basis == EXACT and follow_up.covers(admission, When(EXACT, today))
            when, status = When(EXACT, today) if is_today else NO_DATE, ""
        offered = {"date": format_when(when), "status": status, "cause": seen.text(DEATH_CAUSE)}
        said = {name: (offered if data is None else data).get(name, "") for name in offered}
        self.date, self.status, self.cause = said.values()
        readings = [row.reading for row in self.rows.all]
        self.is_untouched = said == offered and not any(reading.is_changed for reading in readings)
        self.draft = ContactDraft(
            seen, current, catalogue, hospital.time_zone, readings, admission, follow_up, **said
        )
        self.date_error = self.draft.date_error if data is not None else ""
        self.status_error = self.draft.status_error if data is not None else ""
        self.rows.add_notes(self.draft.after, self.draft.when.day)
        for row in self.rows.all:
            row.conditions = json.dumps([("status", ("", ALIVE))])
            row.is_folded = self.status == DIED and not row.typed.text
