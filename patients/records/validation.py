"""What must hold across a whole record. Every save and import checks it, by way of `plan_changes`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from patients.records import entries as fields
from patients.records.admission_times import time_problems
from patients.records.dates import CALENDAR, DAYS_PER_YEAR, EXACT, RELATIVE, When, today_in
from patients.records.encounters import ARRIVED_AT, DISCHARGE_STATUS, DISCHARGED_AT
from patients.records.entries import FORM, Entry
from patients.records.errors import InvalidValue, Problem
from patients.records.moves import with_moves
from patients.records.placement import place
from patients.records.record import Record
from patients.records.values import OLDEST_AGE

# An estimated birth may be a year out, either way.
_ESTIMATE_SLACK = 366
_ENDS_STAY = (DISCHARGED_AT, DISCHARGE_STATUS)


class Plan(NamedTuple):
    """What some entries would do to one patient. A new patient's `before` is empty."""

    before: Record
    after: Record
    changed: list[Entry]
    problems: list[Problem]
    sent: Sequence[Entry] = ()  # Placed, whether or not they change anything.


def plan_changes(before: Record, entries: Iterable[Entry], zone: str, source: str = FORM) -> Plan:
    """Places the entries, adds what their dates take along, and checks the result. Writes nothing."""
    placed = place(before, entries, source)
    if not before.entries and not any(entry.is_removal or entry.variable == ARRIVED_AT for entry in placed):
        # A new record has nothing to compare or to move, and a large import makes thousands.
        after = Record(before.patient_id, {entry.slot: entry for entry in placed}, before.version)
        changed = list(after.entries.values())
        return Plan(before, after, changed, find_problems(after, changed, today_in(zone)), placed)
    try:
        changed = with_moves(before, placed, zone)
    except InvalidValue as refusal:  # A moved time fell into an hour that the clocks skipped or repeated.
        moved = [entry for entry in placed if entry.variable == fields.VISIT]
        return Plan(before, before, [], [Problem(entry, str(refusal)) for entry in moved])
    after = before.after(changed) if changed else Record(before.patient_id, before.entries, before.version)
    changed = [after.entries.get(entry.slot, entry) for entry in changed]
    return Plan(
        before, after, changed, find_problems(after, changed, today_in(zone)) if changed else [], placed
    )


def find_problems(record: Record, changed: Sequence[Entry], today: int) -> list[Problem]:
    """`record` already holds the changed entries, which are placed."""
    written = [entry for entry in changed if not entry.is_removal]
    if record.is_calendar and RELATIVE in record.bases:
        mixed = "A record has either calendar dates or days since entry, not both."
        return [Problem(entry, mixed) for entry in written if entry.day is not None]
    return [
        *_date_problems(record, written, today),
        *_end_problems(record, written),
        *_pressure_problems(record, written),
        *time_problems(record, written),
    ]


def _date_problems(record: Record, written: list[Entry], today: int) -> Iterator[Problem]:
    birth, death = record.field(fields.BIRTH), record.death
    # A new birth or death date must also fit what was there before.
    moved_ends = {
        entry.variable: entry for entry in written if entry.variable in (fields.BIRTH, fields.DEATH)
    }
    if stay := record.fatal_admission:
        for entry in written:
            if entry.encounter == stay.id and entry.variable in _ENDS_STAY:
                moved_ends.setdefault(fields.DEATH, entry)
    by_day: dict[int | None, list[Entry]] = {}
    for entry in record.entries.values() if moved_ends else written:
        # The letter that reports a death is written after it.
        if not (entry.variable == fields.LETTER and death and (death.day or 0) < (entry.day or 0) <= today):
            by_day.setdefault(entry.day, []).append(entry)

    for day, entries in by_day.items():
        fault = None if day is None else _fault_of_day(When(entries[0].basis, day), birth, death, today)
        if fault:
            end, message = fault
            if to_blame := [entry for entry in written if entry.day == day]:
                yield from (Problem(entry, message) for entry in to_blame)
            elif end in moved_ends:
                yield Problem(moved_ends[end], f"{_what_is_on(entries)}: {message}")


def _what_is_on(entries: list[Entry]) -> str:
    variables = {entry.variable for entry in entries}
    is_contact = any(e.variable == fields.VISIT and e.text == fields.FOLLOW_UP_CONTACT for e in entries)
    if is_contact or variables & set(fields.FOLLOW_UP):
        return "The patient is recorded as alive at follow-up"
    if fields.HEART_ATTACK in variables and any(entry.text in fields.ATTACK_TYPES for entry in entries):
        return "The record has a heart attack"
    if variables <= fields.ONCE_PER_PATIENT:
        return fields.FIELD_LABELS[entries[0].variable]
    return "The record has a visit" if fields.VISIT in variables else "The record has a result"


def _fault_of_day(when: When, birth: Entry | None, death: When | None, today: int) -> tuple[str, str] | None:
    assert when.day is not None
    if when.basis in CALENDAR and when.day > today + (0 if when.basis == EXACT else _ESTIMATE_SLACK):
        return "", f"{when} is in the future."
    if birth and birth.day is not None:
        if when.day < birth.day - (0 if birth.basis == EXACT else _ESTIMATE_SLACK):
            return fields.BIRTH, f"{when} is before the birth date ({birth.when})."
        if when.day - birth.day > (OLDEST_AGE + 1) * DAYS_PER_YEAR:
            return fields.BIRTH, f"On {when} the patient would be over {OLDEST_AGE} (born {birth.when})."
    if death and death.day is not None and when.day > death.day:
        return fields.DEATH, f"{when} is after the date of death ({death})."
    return None


def _end_problems(record: Record, written: list[Entry]) -> Iterator[Problem]:
    for entry in record.entries.values():
        if entry.end_day is not None and entry.day is not None and entry.end_day < entry.day:
            by_slot = {each.slot: each for each in written}
            if blamed := by_slot.get(entry.slot) or by_slot.get(
                fields.slot_of(fields.VISIT, entry.encounter)
            ):
                yield Problem(
                    blamed, f"It cannot end on {When(entry.basis, entry.end_day)}, before it starts."
                )


def _pressure_problems(record: Record, written: list[Entry]) -> Iterator[Problem]:
    def reading_of(entry: Entry) -> tuple[object, ...]:
        return (entry.encounter, entry.day, entry.time, entry.source_id)

    readings = {reading_of(entry): entry for entry in written if entry.variable in ("sbp", "dbp")}
    if not readings:
        return
    systolic = {reading_of(entry): entry for entry in record.by_variable.get("sbp", [])}
    for lower in record.by_variable.get("dbp", []):
        upper, entry = systolic.get(reading_of(lower)), readings.get(reading_of(lower))
        if entry and upper and (lower.value or 0) > (upper.value or 0):
            yield Problem(
                entry, f"The diastolic pressure ({lower.text}) is above the systolic ({upper.text})."
            )
