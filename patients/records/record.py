"""A patient's record at one version, and what follows from it. Pages, lists and snapshots all read this."""

from collections.abc import Iterable
from typing import NamedTuple

# Before Python 3.12, the one in functools takes a lock that all records share.
from django.utils.functional import cached_property

from core.errors import NotFound
from patients.models import Patient
from patients.models.variable import UNKNOWN
from patients.records import entries as fields
from patients.records.dates import CALENDAR, DAYS_PER_YEAR, ESTIMATED, EXACT, RELATIVE, When, age_from
from patients.records.derived import derive
from patients.records.encounters import (
    ARRIVED_AT,
    DIED,
    DISCHARGE_STATUS,
    DISCHARGED_AT,
    Encounter,
    encounters_of,
    makes_admission,
)
from patients.records.entries import (
    ATTACK_TYPES,
    FIELD_LABELS,
    Entry,
    Reference,
    Slot,
    in_time_order,
    key_of,
    picker,
    slot_of,
    slots_of,
)
from patients.records.placement import place
from patients.records.times import instant_of

SAME_EVENT_DAYS = 28
_when_of = picker("basis", "day")


class Attack(NamedTuple):
    when: When
    type: str
    has_reinfarction: bool = False

    @property
    def type_label(self) -> str:
        return ATTACK_TYPES[self.type]


class Record:
    """A patient's entries by slot, each with the date of its encounter unless it has its own."""

    def __init__(
        self, patient_id: int = 0, entries: dict[Slot, Entry] | None = None, version: int = 0
    ) -> None:
        self.patient_id = patient_id
        self.entries = _dated_by_encounters(entries) if entries else {}
        self.version = version  # The last batch that changed it. A form sends it back, to reveal a conflict.
        self._ages: dict[int | None, int | None] = {}

    def changed_by(self, entries: Iterable[Entry]) -> list[Entry]:
        """Those of the entries that would alter this record. Of two for one slot, the later counts."""
        latest = by_slot(place(self, entries))
        return [
            entry
            for slot, entry in latest.items()
            if entry != (stored := self.entries.get(slot)) and entry.changes(stored)
        ]

    def after(self, entries: Iterable[Entry]) -> "Record":
        """The record with these entries written. `moves.with_moves` adds what a new date takes along."""
        merged = self.entries | by_slot(place(self, entries))
        kept = {slot: entry for slot, entry in merged.items() if not entry.is_removal}
        return Record(self.patient_id, kept, self.version)

    def difference_to(self, other: "Record") -> list[Entry]:
        """The entries that turn this record into the other."""
        gone = [entry.removal() for slot, entry in self.entries.items() if slot not in other.entries]
        return gone + self.changed_by(other.entries.values())

    def field(self, name: str) -> Entry | None:
        return self.entries.get((name, "", ""))

    def text(self, name: str) -> str:
        entry = self.entries.get((name, "", ""))
        return entry.text if entry else ""

    @cached_property
    def by_variable(self) -> dict[str, list[Entry]]:
        """Each variable's stored entries, oldest first."""
        grouped: dict[str, list[Entry]] = {}
        for entry in self.entries.values():
            grouped.setdefault(entry.variable, []).append(entry)
        for group in grouped.values():
            if len(group) > 1:
                group.sort(key=in_time_order)
        return grouped

    @cached_property
    def by_reference(self) -> dict[Reference, Entry]:
        return {entry.reference: entry for entry in self.entries.values()}

    @cached_property
    def encounters(self) -> list[Encounter]:
        """Oldest first, with the days on which results came without one."""
        return encounters_of(self.patient_id, self.entries.values())

    @cached_property
    def admissions(self) -> list[Encounter]:
        signs = [*self.by_variable.get(fields.HEART_ATTACK, []), *self.by_variable.get(ARRIVED_AT, [])]
        if not any(map(makes_admission, signs)) and all(v.text != fields.ADMISSION for v in self.visits):
            return []  # Spares a snapshot the sorting of most records into encounters.
        return [encounter for encounter in self.encounters if encounter.is_admission]

    def encounter(self, encounter_id: str) -> Encounter | None:
        return next((encounter for encounter in self.encounters if encounter.id == encounter_id), None)

    def encounter_of(self, entry: Entry) -> Encounter | None:
        """None for what a patient has once."""
        return self._homes.get(entry.slot) or self._homes.get(entry.slot[1:])

    @cached_property
    def _homes(self) -> dict[tuple[str, ...], Encounter]:
        """By slot and, for a derived value, by the slot of its source less the variable."""
        homes: dict[tuple[str, ...], Encounter]
        homes = {entry.slot: encounter for encounter in self.encounters for entry in encounter.entries}
        return {slot[1:]: home for slot, home in homes.items()} | homes

    def encounter_with_key(self, key: str) -> Encounter:
        """The encounter that an address names. Results that have since joined one lead to it."""
        found = {entry.encounter: encounter for encounter in self.encounters for entry in encounter.entries}
        for encounter_id, encounter in (found | {each.id: each for each in self.encounters}).items():
            if key_of(self.patient_id, slot_of(fields.VISIT, encounter_id)) == key:
                return encounter
        raise NotFound

    @property
    def state(self) -> str:
        if not self.field(fields.RECORD_NUMBER):
            return Patient.State.EMPTY
        if self.field(fields.MERGED_INTO):
            return Patient.State.MERGED
        return Patient.State.DELETED if self.field(fields.DELETED) else Patient.State.ACTIVE

    @cached_property
    def sex(self) -> str:
        return self.text(fields.SEX) or UNKNOWN

    @property
    def doctor_id(self) -> int | None:
        return int(self.text(fields.DOCTOR) or 0) or None

    @cached_property
    def whens(self) -> set[tuple[str, int | None]]:
        """The basis and day of every entry."""
        return set(map(_when_of, self.entries.values()))

    @cached_property
    def bases(self) -> set[str]:
        return {basis for basis, _ in self.whens}

    @cached_property
    def is_calendar(self) -> bool:
        return not self.bases.isdisjoint(CALENDAR)

    @property
    def visits(self) -> list[Entry]:
        """The entries that date the encounters of every kind."""
        return self.by_variable.get(fields.VISIT, [])

    @cached_property
    def observations(self) -> list[Entry]:
        """Entries of catalogue variables, with BMI and eGFR worked out where they were not given."""
        stored = [
            entry for key, group in self.by_variable.items() if key not in FIELD_LABELS for entry in group
        ]
        return stored + self.derived

    @cached_property
    def derived(self) -> list[Entry]:
        return derive(self.by_variable, self.sex, self.age_on)

    @cached_property
    def birth(self) -> When | None:
        """As stated, or else the middle of the days that the stated ages allow."""
        stated = self.field(fields.BIRTH)
        if stated:
            return stated.when
        spans = [
            (
                age.day - (age.value + age.value.is_integer()) * DAYS_PER_YEAR,
                age.day - age.value * DAYS_PER_YEAR,
            )
            for age in self.by_variable.get(fields.AGE, [])
            if age.day is not None and age.value is not None
        ]
        if not spans:
            return None
        middle = (max(earliest for earliest, _ in spans) + min(latest for _, latest in spans)) / 2
        return When(ESTIMATED if self.is_calendar else RELATIVE, round(middle))

    def age_on(self, day: int | None) -> int | None:
        """In completed years. An age stated for that day stands, unless the birth date is exact."""
        if day not in self._ages:
            self._ages[day] = self._work_out_age(day)
        return self._ages[day]

    def _work_out_age(self, day: int | None) -> int | None:
        basis, born = self.birth or When()
        if basis != EXACT or born is None or day is None:
            stated = next((age for age in self.by_variable.get(fields.AGE, []) if age.day == day), None)
            if stated and stated.value is not None:
                return int(stated.value)
        return age_from(basis, born, day)

    @cached_property
    def death(self) -> When | None:
        """As stated, or else the day on which an admission ended in death."""
        stated, stay = self.field(fields.DEATH), self.fatal_admission
        if stay and not (stated and stated.day is not None):
            return stay.discharged_on
        return stated.when if stated else None

    @cached_property
    def fatal_admission(self) -> Encounter | None:
        for entry in reversed(self.by_variable.get(DISCHARGE_STATUS, ())):
            if entry.text == DIED:
                return self.encounter_of(entry)
        return None

    @cached_property
    def attacks(self) -> list[Attack]:
        """Records up to day 28 after an onset are that same event (ICD-10-CM, WHO MONICA)."""
        events: list[Attack] = []
        for entry in self.by_variable.get(fields.HEART_ATTACK, []):
            if entry.text not in ATTACK_TYPES:
                continue
            onset = events[-1].when.day if events else None
            if onset is None or entry.day is None or entry.day - onset > SAME_EVENT_DAYS:
                events.append(Attack(entry.when, entry.text))
                continue
            last = events[-1]
            known_type = entry.text if last.type == "unspecified" else last.type
            events[-1] = Attack(last.when, known_type, last.has_reinfarction or entry.day > onset)
        if self.death and self.text(fields.DEATH_CAUSE) == "mi" and self._died_of_another(events):
            events.append(Attack(self.death, "unspecified"))
        return events

    def _died_of_another(self, events: list[Attack]) -> bool:
        """Whether a death from a heart attack is certainly none of the recorded ones."""
        if not events:
            return True
        stay, died, onset = self.fatal_admission, self.death and self.death.day, events[-1].when.day
        if stay and any(entry.text in ATTACK_TYPES for entry in stay.results(fields.HEART_ATTACK)):
            return False
        return isinstance(died, int) and onset is not None and died - onset > SAME_EVENT_DAYS

    @cached_property
    def contact_days(self) -> list[int | None]:
        """The days of visits or, for a patient known only from results, the days of those.

        A letter counts only where there is nothing else, so that an old one does not move the baseline.
        """
        if not (contacts := self.visits):
            results = [entry for entry in self.observations if entry.variable != fields.LETTER]
            contacts = sorted(results or self.observations, key=in_time_order)
        days = list(dict.fromkeys(entry.day for entry in contacts))
        return [day for day in days if day is not None] or days

    @cached_property
    def last_day(self) -> int | None:
        """The last day on which anything is known of the patient."""
        if self.death and self.death.day is not None:
            return self.death.day
        days = {entry.day for entry in self.entries.values() if entry.variable != fields.BIRTH}
        for entry in self.by_variable.get(DISCHARGED_AT, ()):
            days.add(time.day if (time := instant_of(entry)) else None)
        days.discard(None)
        return max(days) if days else None  # type: ignore[type-var]

    @cached_property
    def attack_answers(self) -> list[Entry]:
        return [entry for entry in self.by_variable.get(fields.HEART_ATTACK, []) if entry.text != UNKNOWN]

    @cached_property
    def followed_for_attacks_to(self) -> int | None:
        """The day up to which heart attacks would have been recorded. None if nobody ever said."""
        stated = self.field(fields.ATTACK_FOLLOW_UP)
        days = [entry.day for entry in [*self.attack_answers, stated] if entry and entry.day is not None]
        died = self.death.day if self.death else None
        if died is None:
            return max(days, default=None)
        is_known_to_the_end = (days and not stated) or self.text(fields.DEATH_CAUSE) not in ("", UNKNOWN)
        return died if is_known_to_the_end else min(max(days), died) if days else None


def by_slot(placed: list[Entry]) -> dict[Slot, Entry]:
    """Of two for one slot, the later counts."""
    return dict(zip(slots_of(placed), placed, strict=True))


def _dated_by_encounters(entries: dict[Slot, Entry]) -> dict[Slot, Entry]:
    dates = {entry.encounter: entry[1:3] for entry in entries.values() if entry.variable == fields.VISIT}
    if not dates:
        return entries
    moved = {
        slot: entry._replace(basis=date[0], day=date[1])
        for slot, entry in entries.items()
        if (date := dates.get(slot[1]))
        and (date[1] != entry.day or date[0] != entry.basis)
        and not entry.has_own_date
    }
    return entries | moved if moved else entries
