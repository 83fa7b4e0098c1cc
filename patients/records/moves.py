"""What a corrected date takes along.

Moving an encounter is one change, to the date of its VISIT entry. Its times and its results with dates of
their own then move by as many days, as does a death that ended it. Correcting the time of arrival moves
nothing else, and the admission's date follows it.
"""

from collections.abc import Iterable

from patients.records.dates import When
from patients.records.encounters import ARRIVED_AT, Encounter
from patients.records.entries import DEATH, VISIT, Entry, slot_of
from patients.records.record import Record
from patients.records.times import instant_of


def move(encounter: Encounter, when: When) -> list[Entry]:
    """The change that puts a whole encounter on another date."""
    if encounter.header:
        return [encounter.header._replace(basis=when.basis, day=when.day)]
    return [_on_own_date(entry, when) for entry in encounter.values]


def with_moves(record: Record, entries: Iterable[Entry], zone: str) -> list[Entry]:
    """Those of the entries that would alter the record, and what follows from their dates."""
    changed = {entry.slot: entry for entry in record.changed_by(entries)}
    if not changed:
        return []
    arrivals = {
        entry.encounter: arrived
        for entry in changed.values()
        if entry.variable == ARRIVED_AT and (arrived := instant_of(entry))
    }
    for encounter_id, arrived in arrivals.items():
        slot = slot_of(VISIT, encounter_id)
        if (header := changed.get(slot) or record.entries.get(slot)) and not header.is_removal:
            changed[slot] = header._replace(basis=arrived.when.basis, day=arrived.day)
    for slot, header in list(changed.items()):
        is_moved = header.variable == VISIT and not header.is_removal and header.encounter not in arrivals
        if is_moved and slot in record.entries and (encounter := record.encounter(header.encounter)):
            changed = {
                each.slot: each for each in taken_along(record, encounter, header.when, zone)
            } | changed
    return record.changed_by(changed.values())


def taken_along(record: Record, encounter: Encounter, when: When, zone: str) -> list[Entry]:
    """The entries that change when the encounter moves, other than its own VISIT entry."""
    days = days_between(encounter.when, when)
    moved = [shifted(entry, encounter.id, days, zone) for entry in encounter.values]
    if encounter.when.day is None:
        moved = [e if e.encounter == encounter.id else _on_own_date(e, when) for e in moved]
    death = record.field(DEATH)
    if death and death.day is not None and encounter is record.fatal_admission:
        moved.append(death._replace(day=death.day + days))
    return record.changed_by(moved)


def _on_own_date(entry: Entry, when: When) -> Entry:
    return entry._replace(basis=when.basis, day=when.day, has_own_date=True)


def shifted(entry: Entry, encounter_id: str, days: int, zone: str) -> Entry:
    """A value of an encounter, as it is once the encounter has moved by so many days."""
    if not days:
        return entry
    if instant := instant_of(entry):
        entry = entry._replace(text=instant.moved(days, zone).iso)
    if entry.day is None:
        return entry
    is_own = entry.has_own_date or entry.encounter != encounter_id
    return entry._replace(day=entry.day + days, has_own_date=is_own)


def days_between(first: When, second: When) -> int:
    return 0 if first.day is None or second.day is None else second.day - first.day


def days_moved(before: Record, after: Record) -> dict[str, int]:
    """How far each encounter moved as a whole, by its id. A corrected time of arrival is no move."""
    moves = {}
    for header in before.visits:
        later = after.entries.get(header.slot)
        if later and (days := days_between(header.when, later.when)):
            slot = slot_of(ARRIVED_AT, header.encounter)
            was, became = instant_of(before.entries.get(slot)), instant_of(after.entries.get(slot))
            if (was and was.clock) == (became and became.clock):
                moves[header.encounter] = days
    return moves
