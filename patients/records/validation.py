"""What must hold across a whole record. Every save and import checks it, by way of `plan_changes`.

An import spares it the new records that `screen` finds plain, so a new rule needs a look at that.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import NamedTuple

from patients.records import entries as fields
from patients.records.admission_times import time_problems
from patients.records.dates import CALENDAR, DAYS_PER_YEAR, EXACT, RELATIVE, When, today_in
from patients.records.encounters import ARRIVED_AT, DISCHARGE_STATUS, DISCHARGED_AT
from patients.records.entries import FORM, Entry, picker, variable_of
from patients.records.errors import InvalidValue, Problem
from patients.records.moves import with_moves
from patients.records.placement import place
from patients.records.record import Record, by_slot
from patients.records.values import OLDEST_AGE

# An estimated birth may be a year out, either way.
_ESTIMATE_SLACK = 366
_ENDS_STAY = (DISCHARGED_AT, DISCHARGE_STATUS)
_is_removal = picker("is_removal")
_reading_of = picker("encounter", "day", "time", "source_id")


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
    if not before.entries and not (any(map(_is_removal, placed)) or ARRIVED_AT in map(variable_of, placed)):
        # A new record has nothing to compare or to move, and a large import makes thousands.
        after = Record(before.patient_id, by_slot(placed), before.version)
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
    written = list(filterfalse(_is_removal, changed))
    if RELATIVE in record.bases and record.is_calendar:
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
    for when in record.whens:
        if _fault_of_day(*when, birth, death, today):
            break
    else:
        return  # Nothing is to blame, so nothing needs sorting by day.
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
        if fault := _fault_of_day(entries[0].basis, day, birth, death, today):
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


def _fault_of_day(
    basis: str, day: int | None, birth: Entry | None, death: When | None, today: int
) -> tuple[str, str] | None:
    if day is None:
        return None
    if basis in CALENDAR and day > today + (0 if basis == EXACT else _ESTIMATE_SLACK):
        return "", f"{When(basis, day)} is in the future."
    if birth and birth.day is not None:
        if day < birth.day - (0 if birth.basis == EXACT else _ESTIMATE_SLACK):
            return fields.BIRTH, f"{When(basis, day)} is before the birth date ({birth.when})."
        if day - birth.day > (OLDEST_AGE + 1) * DAYS_PER_YEAR:
            message = f"On {When(basis, day)} the patient would be over {OLDEST_AGE} (born {birth.when})."
            return fields.BIRTH, message
    if death and death.day is not None and day > death.day:
        return fields.DEATH, f"{When(basis, day)} is after the date of death ({death})."
    return None


def _end_problems(record: Record, written: list[Entry]) -> Iterator[Problem]:
    for entry in record.entries.values():
        if entry.end_day is not None and entry.day is not None and entry.end_day < entry.day:
            own = by_slot(written)
            if blamed := own.get(entry.slot) or own.get(fields.slot_of(fields.VISIT, entry.encounter)):
                yield Problem(
                    blamed, f"It cannot end on {When(entry.basis, entry.end_day)}, before it starts."
                )


def _pressure_problems(record: Record, written: list[Entry]) -> Iterator[Problem]:
    if not (diastolic := record.by_variable.get("dbp")):
        return
    systolic = {_reading_of(entry): entry for entry in record.by_variable.get("sbp", ())}
    readings = None
    for lower in diastolic:
        upper = systolic.get(_reading_of(lower))
        if upper and (lower.value or 0) > (upper.value or 0):
            readings = readings or {_reading_of(e): e for e in written if e.variable in ("sbp", "dbp")}
            if entry := readings.get(_reading_of(lower)):
                yield Problem(
                    entry, f"The diastolic pressure ({lower.text}) is above the systolic ({upper.text})."
                )
