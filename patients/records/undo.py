"""Reverts one step of a history. A new batch puts back what it replaced, and spares later changes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from core.errors import UserError
from hospitals.gate import Gate
from patients.models import Batch
from patients.records import batches
from patients.records.conflicts import Rebase
from patients.records.entries import AGE, IDENTITY, VISIT, Entry, slot_of
from patients.records.moves import days_moved, taken_along
from patients.records.read import read_records
from patients.records.record import Record
from patients.records.save import save_records


class Reversal(NamedTuple):
    """How one batch is taken back from one record."""

    now: Record
    entries: list[Entry]
    stayed: list[Entry]  # As they stand. They were changed since, or later entries need them.


class Undone(NamedTuple):
    batch: Batch
    stayed: list[Entry]


def undo_for_patients(gate: Gate, batch: Batch, patient_ids: Sequence[int] = ()) -> Undone:
    """Take back an edit, or what an import did to the given patients."""
    with batches.locked(batch.hospital_id):
        found = list(reversals(batch, patient_ids or touched_by(batch)))
        entries = {reversal.now.patient_id: reversal.entries for reversal in found}
        undone = save_records(
            gate, batch.hospital_id, entries, Batch.Kind.UNDO, None if patient_ids else batch
        )
    if not undone:
        raise UserError("There is nothing left to undo: all of it has been changed since.")
    return Undone(undone, [entry for reversal in found for entry in reversal.stayed])


def touched_by(batch: Batch) -> list[int]:
    return list(batch.changes.values_list("patient_id", flat=True).distinct())


def reversals(batch: Batch, patient_ids: Sequence[int]) -> Iterator[Reversal]:
    assert batch.number is not None
    before = {record.patient_id: record for record in read_records(patient_ids, version=batch.number - 1)}
    after = {record.patient_id: record for record in read_records(patient_ids, version=batch.number)}
    for now in read_records(list(after)):
        was, became = before.get(now.patient_id, Record()), after[now.patient_id]
        yield reverse(was, became, now, batch.hospital.time_zone)


def reverse(was: Record, became: Record, now: Record, zone: str) -> Reversal:
    """Takes the step from `was` to `became` out of `now`."""
    rebase = Rebase(became, now, as_intended(became, was, zone), zone)
    spared = set(rebase.clashes) - {slot_of(VISIT, each) for each in rebase.deletions}
    deleted_since = {
        slot[1] for slot, entry in rebase.theirs.items() if slot[0] == VISIT and entry.is_removal
    }
    entries = {
        slot: entry
        for slot, entry in rebase.mine.items()
        if slot not in spared and slot[1] not in deleted_since
        if not (slot[1] in rebase.deletions and slot[0] != VISIT and slot in rebase.theirs)
    }
    left = now.after(entries.values()).entries.values()
    # What stays still needs its encounter, and its patient.
    homes = {entry.encounter for entry in left if entry.variable != AGE}
    for slot, entry in list(entries.items()):
        is_needed = (
            slot[0] in (VISIT, AGE) and slot[1] in homes and slot_of(VISIT, slot[1]) not in was.entries
        )
        if entry.is_removal and (is_needed or (slot[0] in IDENTITY and not was.entries and left)):
            del entries[slot]
    stayed = [now.entries[slot] for slot in rebase.mine if slot not in entries and slot in now.entries]
    return Reversal(now, list(entries.values()), stayed)


def as_intended(before: Record, after: Record, zone: str) -> list[Entry]:
    """The changes from one record to the other, with each move as the one change that it is."""
    entries = {entry.slot: entry for entry in before.difference_to(after)}
    for encounter_id in days_moved(before, after):
        encounter, header = before.encounter(encounter_id), after.entries[slot_of(VISIT, encounter_id)]
        assert encounter is not None
        along = [
            each for each in taken_along(before, encounter, header.when, zone) if each.slot in after.entries
        ]
        if not after.changed_by(along):
            for entry in along:
                entries.pop(entry.slot, None)
    return list(entries.values())
