"""What must hold across a whole record. Every save and import checks it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from core.errors import UserError
from patients.records import entries as fields
from patients.records.dates import CALENDAR, DAYS_PER_YEAR, EXACT, RELATIVE, When
from patients.records.entries import Entry
from patients.records.record import Record
from patients.records.values import OLDEST_AGE

# An estimated birth may be a year out, either way.
_ESTIMATE_SLACK = 366


class Problem(NamedTuple):
    entry: Entry  # The changed entry that is to blame.
    message: str


class InvalidRecord(UserError):
    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(" ".join(dict.fromkeys(problem.message for problem in problems)))
        self.problems = problems


def find_problems(record: Record, changed: Sequence[Entry], today: int) -> list[Problem]:
    """`record` already holds the changed entries."""
    written = [entry for entry in changed if not entry.is_removal]
    if record.is_calendar and RELATIVE in record.bases:
        mixed = "A record has either calendar dates or days since entry, not both."
        return [Problem(entry, mixed) for entry in written if entry.day is not None]
    return [*_date_problems(record, written, today), *_pressure_problems(record, written)]


def _date_problems(record: Record, written: list[Entry], today: int) -> Iterator[Problem]:
    birth, death = record.field(fields.BIRTH), record.field(fields.DEATH)
    # A new birth or death date must also fit what was there before.
    moved_ends = {entry.variable: entry for entry in written if entry is birth or entry is death}
    is_written = {id(entry) for entry in written}
    by_day: dict[int | None, list[Entry]] = {}
    for entry in record.entries.values() if moved_ends else written:
        by_day.setdefault(entry.day, []).append(entry)
        if entry.end_day is not None and entry.day is not None and entry.end_day < entry.day:
            yield Problem(entry, f"It cannot end on {When(entry.basis, entry.end_day)}, before it starts.")

    for day, entries in by_day.items():
        fault = None if day is None else _fault_of_day(When(entries[0].basis, day), birth, death, today)
        if fault:
            end, message = fault
            to_blame = [entry for entry in entries if id(entry) in is_written]
            yield from (Problem(entry, message) for entry in to_blame or filter(None, [moved_ends.get(end)]))


def _fault_of_day(when: When, birth: Entry | None, death: Entry | None, today: int) -> tuple[str, str] | None:
    assert when.day is not None
    if when.basis in CALENDAR and when.day > today + (0 if when.basis == EXACT else _ESTIMATE_SLACK):
        return "", f"{when} is in the future."
    if birth and birth.day is not None:
        if when.day < birth.day - (0 if birth.basis == EXACT else _ESTIMATE_SLACK):
            return fields.BIRTH, f"{when} is before the birth date ({birth.when})."
        if when.day - birth.day > (OLDEST_AGE + 1) * DAYS_PER_YEAR:
            return fields.BIRTH, f"On {when} the patient would be over {OLDEST_AGE} (born {birth.when})."
    if death and death.day is not None and when.day > death.day:
        return fields.DEATH, f"{when} is after the date of death ({death.when})."
    return None


def _pressure_problems(record: Record, written: list[Entry]) -> Iterator[Problem]:
    readings = {entry.slot[1:]: entry for entry in written if entry.variable in ("sbp", "dbp")}
    for reading, entry in readings.items():
        upper, lower = record.entries.get(("sbp", *reading)), record.entries.get(("dbp", *reading))
        if upper and lower and (lower.value or 0) > (upper.value or 0):
            yield Problem(
                entry, f"The diastolic pressure ({lower.text}) is above the systolic ({upper.text})."
            )
