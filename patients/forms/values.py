"""Checks typed values, refusing the impossible and querying the unlikely, and turns them into entries."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import fold_unit, unit_label
from patients.forms.dates import read_time, read_when, with_iso_day
from patients.models import Variable
from patients.records import entries as fields
from patients.records.dates import When
from patients.records.display import rounded
from patients.records.encounters import Encounter
from patients.records.entries import Entry
from patients.records.errors import InvalidValue, Problem, UnitNeeded
from patients.records.placement import place
from patients.records.record import Record
from patients.records.values import read_entry, read_number

LONGEST_SOURCE_ID = 200


class TypedValue(NamedTuple):
    variable: str
    text: str = ""
    unit: str = ""
    time: str = ""
    until: str = ""
    source_id: str = ""

    @property
    def place(self) -> tuple[str, str, str]:
        """What tells it from the other values of its day."""
        return (
            self.variable,
            self.time.removesuffix(":00") if len(self.time) > 5 else self.time.zfill(5),
            self.source_id,
        )

    @classmethod
    def of(cls, entry: Entry) -> "TypedValue":
        until = "" if entry.end_day is None else str(When(entry.basis, entry.end_day).date or entry.end_day)
        return cls(
            entry.variable, entry.comparator + entry.text, entry.unit, entry.time, until, entry.source_id
        )


@dataclass
class CheckedValue:
    typed: TypedValue
    is_confirmed: bool = False
    entry: Entry | None = None
    error: str = ""
    doubt: str = ""

    @property
    def refusal(self) -> str:
        return self.error or ("" if self.is_confirmed else self.doubt)

    def read(self, when: When, record: Record, catalogue: Catalogue, zone: str) -> None:
        typed, variable = self.typed, catalogue.get(self.typed.variable)
        try:
            if typed.variable in fields.ONCE_PER_PATIENT or typed.variable == fields.VISIT:
                raise InvalidValue(f'"{typed.variable}" is not a value of a visit.')
            text = with_iso_day(typed.text, when) if catalogue.is_time(typed.variable) else typed.text
            entry = read_entry(catalogue, typed.variable, text, when, typed.unit, zone=zone)
        except InvalidValue as refusal:
            is_about_size = (
                variable and variable.kind == Variable.Kind.NUMBER and type(refusal) is not UnitNeeded
            )
            self.error = (
                f"{refusal} {_other_unit(variable, typed) if variable and is_about_size else ''}".strip()
            )
            return
        try:
            until = read_when(typed.until, record)
            if until and not (variable and variable.is_lasting):
                raise InvalidValue("Only a condition or a treatment has an end date.")
            if len(typed.source_id) > LONGEST_SOURCE_ID or "\0" in typed.source_id:
                raise InvalidValue(f"The sender's id is plain text of up to {LONGEST_SOURCE_ID} characters.")
            time = read_time(typed.time)
        except InvalidValue as refusal:
            self.error = str(refusal)
            return
        self.entry = entry._replace(
            time=time, source_id=typed.source_id, end_day=until.day if until else None
        )
        if variable and entry.value is not None and not variable.is_likely(entry.value, entry.comparator):
            self.doubt = f"{_unlikely(variable, entry)} {_other_unit(variable, typed)}".strip()


def read_values(
    readings: Iterable[CheckedValue],
    stored: Iterable[Entry],
    when: When,
    record: Record,
    catalogue: Catalogue,
    zone: str,
) -> None:
    """Gives each reading its entry or its error. An untouched one keeps its stored entry, unchecked."""
    untouched: dict[TypedValue, list[Entry]] = {}
    for entry in stored:
        untouched.setdefault(TypedValue.of(entry), []).append(entry)
    changed, places = [], set()
    for reading in readings:
        if same := untouched.get(reading.typed):
            reading.entry = same.pop(0)
            places.add(reading.typed.place)
        elif reading.typed.text:
            changed.append(reading)
    for reading in changed:
        reading.read(when, record, catalogue, zone)
        if reading.entry and reading.typed.place in places:
            reading.error, reading.entry = "Give each result of the day its own time.", None
        elif reading.entry:
            places.add(reading.typed.place)


def corrections(
    readings: Sequence[CheckedValue], stored: Sequence[Entry], encounter: Encounter, *, is_moved: bool = False
) -> list[Entry]:
    """The entries that turn the encounter's `stored` values into the readings, once those are read."""
    kept = {reading.entry for reading in readings if reading.entry in stored}
    left = [entry for entry in stored if entry not in kept]
    changed = [
        (reading, reading.entry) for reading in readings if reading.entry and reading.entry not in kept
    ]

    def take(matches: Iterable[Entry]) -> Entry | None:
        if found := next(iter(matches), None):
            left.remove(found)
        return found

    # A value keeps its slot when it is corrected, and so it does when only its time is.
    in_place = [take(e for e in left if TypedValue.of(e).place == each.typed.place) for each, _ in changed]
    entries = []
    for (reading, new), same_place in zip(changed, in_place, strict=True):
        earlier = same_place or take(entry for entry in left if entry.variable == new.variable)
        entry = new.replacing(earlier) if earlier else new._replace(encounter=encounter.id)
        is_alone = encounter.header is None or entry.encounter != encounter.id
        reading.entry = entry._replace(has_own_date=True) if is_moved and is_alone else entry
        entries.append(reading.entry)
    return entries + [entry.removal() for entry in left]


def show_problems(
    readings: Iterable[CheckedValue], record: Record, entries: Sequence[Entry], problems: Iterable[Problem]
) -> list[str]:
    """Puts each problem of saving `entries` beside its reading, and returns those that have none."""
    slots = {entry: placed.slot for entry, placed in zip(entries, place(record, entries), strict=True)}
    messages = {problem.entry.slot: problem.message for problem in problems}
    for reading in readings:
        if reading.entry and not reading.error:
            reading.error = messages.pop(slots.get(reading.entry, reading.entry.slot), "")
    return list(messages.values())


def _unlikely(variable: Variable, entry: Entry) -> str:
    assert entry.value is not None
    is_low = variable.likely_min is not None and entry.value < variable.likely_min
    limit = variable.in_unit((variable.likely_min if is_low else variable.likely_max) or 0, entry.unit)
    amount = f"{rounded(limit)} {unit_label(entry.unit)}".strip()
    return f"{variable.label} is rarely {'under' if is_low else 'over'} {amount}."


def _other_unit(variable: Variable, typed: TypedValue) -> str:
    """Asks about the unit that would put the number nearest the middle of the likely range."""
    try:
        comparator, number, unit = read_number(typed.text)
    except InvalidValue:
        return ""
    if variable.likely_min is None or variable.likely_max is None:
        return ""
    middle = math.sqrt(max(variable.likely_min, 0) * max(variable.likely_max, 0))
    gaps = {}
    for other in variable.distinct_units(unit or typed.unit)[1:]:
        factor, offset = variable.conversions[fold_unit(other)]
        if variable.is_likely(value := float(number * factor + offset)):
            gaps[other] = abs(value - middle)
    if not gaps:
        return ""
    return f"Did you mean {comparator}{number:f} {unit_label(min(gaps, key=lambda other: gaps[other]))}?"
