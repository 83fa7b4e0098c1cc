"""Undo: a new batch that puts back what an earlier one replaced, and spares what was changed since."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from django.db import transaction

from core.bulk_sql import in_chunks
from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from patients.models import Batch
from patients.records import batches
from patients.records.bulk import bulk_batch
from patients.records.conflicts import Rebase
from patients.records.entries import AGE, IDENTITY, VISIT, Entry, slot_of
from patients.records.errors import InvalidRecord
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


def undo_import(gate: Gate, batch: Batch, progress: Callable[[float], object] = lambda share: None) -> Batch:
    hospital = gate.hospital(batch.hospital_id, Use.RECORDS)
    if batch.undone_by.exclude(number=None).exists():
        raise UserError("This import is already undone.")
    chunks = list(in_chunks(touched_by(batch)))
    with bulk_batch(gate, hospital, Batch.Kind.UNDO, batch) as bulk:
        for done, ids in enumerate(chunks):
            progress(done / len(chunks))
            plans = [bulk.plan_one(now, entries) for now, entries, _ in reversals(batch, ids)]
            if problems := [problem for plan in plans for problem in plan.problems]:
                raise InvalidRecord(problems)
            bulk.write(plans)
        with transaction.atomic():
            bulk.commit()
            audit(gate, "import.undone", hospital.pk, batch=batch.pk)
    assert bulk.batch is not None
    return bulk.batch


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
    rebase = Rebase(became, now, _step_back(was, became, zone), zone)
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


def _step_back(was: Record, became: Record, zone: str) -> list[Entry]:
    """A move goes back as one change, and so takes along whatever the encounter has gained since."""
    entries = {entry.slot: entry for entry in became.difference_to(was)}
    for encounter_id in days_moved(was, became):
        encounter, header = became.encounter(encounter_id), was.entries[slot_of(VISIT, encounter_id)]
        assert encounter is not None
        along = taken_along(became, encounter, header.when, zone)
        if not was.changed_by(entry for entry in along if entry.slot in was.entries):
            for slot in {entry.slot for entry in along} & was.entries.keys():
                entries.pop(slot, None)
    return list(entries.values())
