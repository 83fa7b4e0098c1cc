"""A record's encounters (clinic visits, admissions, follow-up contacts), and an admission's values by moment.

A result that came alone belongs to the admission that spans its time, or else to that day's encounter.
That is decided on reading, so it does not matter which of the two was recorded first.
"""

from collections.abc import Iterable
from typing import Any

from django.utils.functional import cached_property

from patients.records.dates import CALENDAR, NO_DATE, When
from patients.records.entries import (
    ADMISSION,
    ADMITTED_ATTACKS,
    CLINIC_VISIT,
    FOLLOW_UP_CONTACT,
    HEART_ATTACK,
    ONCE_PER_PATIENT,
    VISIT,
    Entry,
    in_time_order,
    key_of,
    slot_of,
)
from patients.records.times import Instant, instant_of

RESULTS = "results"  # The kind of a day whose values came with no encounter.
KIND_LABELS = {
    CLINIC_VISIT: "Visit",
    ADMISSION: "Admission",
    FOLLOW_UP_CONTACT: "Follow-up contact",
    RESULTS: "Recorded",
}

# The variables of the catalogue that give an admission its course.
ONSET_AT, CALL_AT, FIRST_CONTACT_AT, ECG_AT = "onset_at", "call_at", "first_contact_at", "ecg_at"
FIRST_HOSPITAL_AT, LEFT_FIRST_HOSPITAL_AT = "first_hospital_at", "left_first_hospital_at"
ARRIVED_AT, LYSIS_AT, ANGIOGRAPHY_AT, WIRE_AT = "arrived_at", "lysis_at", "angiography_at", "wire_at"
DISCHARGED_AT, DISCHARGE_STATUS, DIED, ARRIVAL_ROUTE = (
    "discharged_at",
    "discharge_status",
    "died",
    "arrival_route",
)
TIME_LABELS = {
    ONSET_AT: "onset",
    CALL_AT: "call for help",
    FIRST_CONTACT_AT: "first medical contact",
    ECG_AT: "diagnostic ECG",
    FIRST_HOSPITAL_AT: "arrival at the first hospital",
    LEFT_FIRST_HOSPITAL_AT: "departure from the first hospital",
    ARRIVED_AT: "arrival",
    LYSIS_AT: "thrombolysis",
    ANGIOGRAPHY_AT: "angiography",
    WIRE_AT: "wire crossing",
    DISCHARGED_AT: "discharge",
}
# Without a time of its own, one of these was measured during the stay and not on arrival.
MEASURED_IN_STAY = frozenset({"lvef", "ldl"})
ARRIVAL_MINUTES = 6 * 60  # A first result that is later than this is no arrival value.
LONGEST_OPEN_DAYS = 90  # So that a discharge that nobody recorded does not claim years of results.


class Encounter:
    """`header` is its VISIT entry, and `values` all the others, in time order."""

    def __init__(self, patient_id: int, header: Entry | None, values: list[Entry]) -> None:
        first = header or values[0]
        self.patient_id, self.header, self.values = patient_id, header, values
        self.id, self.when = first.encounter, first.when
        self.number = header.source_id if header else ""

    @cached_property
    def key(self) -> str:
        return key_of(self.patient_id, slot_of(VISIT, self.id))

    @property
    def entries(self) -> list[Entry]:
        return [self.header, *self.values] if self.header else self.values

    @property
    def kind(self) -> str:
        """A visit with a heart attack or a time of arrival is an admission."""
        if self.header is None:
            return RESULTS
        is_admitted = self.header.text == CLINIC_VISIT and any(map(makes_admission, self.values))
        return ADMISSION if is_admitted else self.header.text

    @property
    def is_admission(self) -> bool:
        return self.kind == ADMISSION

    @property
    def label(self) -> str:
        return KIND_LABELS[self.kind]

    def results(self, variable: str) -> list[Entry]:
        return self.by_variable.get(variable, [])

    def last(self, variable: str) -> Entry | None:
        """The latest value, which in an admission is the one at discharge."""
        return results[-1] if (results := self.results(variable)) else None

    def answer(self, variable: str) -> str:
        """The code of the latest answer. Empty if there is none."""
        return entry.text if (entry := self.last(variable)) else ""

    def instant(self, variable: str) -> Instant | None:
        return instant_of(self.last(variable))

    def minutes(self, start: str, end: str) -> int | None:
        """Between two of its times. None unless both are known to the minute."""
        first, second = self.instant(start), self.instant(end)
        return first.minutes_to(second) if first and second else None

    def on_arrival(self, variable: str) -> Entry | None:
        """The value given for the arrival, or else the first result, if that came soon enough."""
        if not (results := self.results(variable)):
            return None
        for entry in results:
            if not (entry.time or entry.has_own_date or entry.day != self.when.day):
                return None if variable in MEASURED_IN_STAY else entry
        arrived = self.instant(ARRIVED_AT)
        first, days = results[0], (results[0].day or 0) - (self.when.day or 0)
        if not (arrived and arrived.at and first.time):
            return first if days <= 0 else None
        waited = 24 * 60 * days + _minutes_of(first.time) - _minutes_of(arrived.clock)
        return first if waited <= ARRIVAL_MINUTES else None

    def peak(self, variable: str, *, is_lowest: bool = False) -> Entry | None:
        """The highest measurement, or the lowest. "<5" is under 5, and ">90" over 90."""
        measured = [entry for entry in self.results(variable) if entry.value is not None]
        return (min if is_lowest else max)(measured, key=_size, default=None)

    @property
    def discharged_on(self) -> When:
        return discharged.when if (discharged := self.instant(DISCHARGED_AT)) else NO_DATE

    @property
    def is_open(self) -> bool:
        """Begun as an admission on the calendar, and not yet discharged."""
        is_begun = self.header is not None and self.header.text == ADMISSION and self.when.basis in CALENDAR
        return is_begun and not (self.results(DISCHARGED_AT) or self.results(DISCHARGE_STATUS))

    @property
    def last_day(self) -> int | None:
        """The last day that it may span."""
        if self.when.day is None or self.discharged_on.day is not None:
            return self.discharged_on.day
        return self.when.day + LONGEST_OPEN_DAYS if self.is_open else self.when.day

    @cached_property
    def by_variable(self) -> dict[str, list[Entry]]:
        grouped: dict[str, list[Entry]] = {}
        for entry in self.values:
            grouped.setdefault(entry.variable, []).append(entry)
        return grouped

    def _take(self, entries: list[Entry]) -> None:
        self.values = sorted(self.values + entries, key=in_time_order)
        self.__dict__.pop("by_variable", None)


def makes_admission(entry: Entry) -> bool:
    return entry.variable == ARRIVED_AT or (entry.variable == HEART_ATTACK and entry.text in ADMITTED_ATTACKS)


def encounters_of(patient_id: int, entries: Iterable[Entry]) -> list[Encounter]:
    """Oldest first. Every entry is in exactly one, except for what a patient has once."""
    dated = sorted((entry for entry in entries if entry.variable not in ONCE_PER_PATIENT), key=in_time_order)
    held = {entry.encounter: Encounter(patient_id, entry, []) for entry in dated if entry.variable == VISIT}
    alone: list[Entry] = []
    for entry in dated:
        if entry.variable != VISIT:
            (held[entry.encounter].values if entry.encounter in held else alone).append(entry)
    encounters = sorted(held.values(), key=_order) if len(held) > 1 else list(held.values())
    if not alone:
        return encounters
    homes = _Homes(encounters)
    joining: dict[Encounter, list[Entry]] = {}
    by_day: dict[int | None, list[Entry]] = {}
    for entry in alone:
        home = homes.of(entry)
        (joining.setdefault(home, []) if home else by_day.setdefault(entry.day, [])).append(entry)
    for home, values in joining.items():
        home._take(values)
    days = [Encounter(patient_id, None, values) for values in by_day.values()]
    return sorted(encounters + days, key=_order)


class _Homes:
    """Finds the encounter of a result that came alone."""

    def __init__(self, encounters: list[Encounter]) -> None:
        self._by_day = {encounter.when.day: encounter for encounter in reversed(encounters)}
        self._stays: list[tuple[Encounter, int, int]] = []
        for position, stay in enumerate(encounters):
            if stay.is_admission and (first := stay.when.day) is not None:
                later = [each.when.day for each in encounters[position + 1 :] if each.when.day != first]
                is_cut_short = stay.is_open and later and later[0] is not None
                last = stay.last_day or first
                self._stays.append((stay, first, min(last, later[0] - 1) if is_cut_short else last))  # type: ignore[operator]

    def of(self, entry: Entry) -> Encounter | None:
        day, same_day = entry.day, self._by_day.get(entry.day)
        spanning = [stay for stay, first, last in self._stays if day is not None and first <= day <= last]
        for stay in reversed(spanning):
            arrived = stay.instant(ARRIVED_AT)
            if not (arrived and arrived.day == day and "" < entry.time < arrived.clock):
                return stay
        return same_day


def _order(encounter: Encounter) -> tuple[Any, ...]:
    arrived = instant_of(next((entry for entry in encounter.values if entry.variable == ARRIVED_AT), None))
    day = encounter.when.day
    return (day is not None, day or 0, encounter.is_admission, arrived.clock if arrived else "", encounter.id)


def _minutes_of(clock: str) -> int:
    return 60 * int(clock[:2]) + int(clock[3:5])


def _size(entry: Entry) -> tuple[float, int]:
    return (entry.value or 0, {"<": -1, ">": 1}.get(entry.comparator[:1], 0))
