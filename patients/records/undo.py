"""Undo is a new batch that puts back what an earlier one replaced. Later edits are spared."""

from collections.abc import Callable, Iterator, Sequence

from django.db import transaction

from core.bulk_sql import in_chunks
from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from patients.models import Batch
from patients.records.bulk import bulk_batch
from patients.records.entries import IDENTITY, Entry
from patients.records.read import read_records
from patients.records.record import Record
from patients.records.save import save_records
from patients.records.validation import InvalidRecord


def undo_for_patients(gate: Gate, batch: Batch, patient_ids: Sequence[int] = ()) -> Batch:
    """Take back an edit or a merge, or what an import did to the given patients."""
    reversals = {
        now.patient_id: entries for now, entries in _reversals(batch, patient_ids or _touched(batch))
    }
    undone = save_records(gate, batch.hospital_id, reversals, Batch.Kind.UNDO, None if patient_ids else batch)
    if not undone:
        raise UserError("There is nothing left to undo: all of it has been changed since.")
    return undone


def undo_import(gate: Gate, batch: Batch, progress: Callable[[float], object] = lambda share: None) -> Batch:
    hospital = gate.hospital(batch.hospital_id, Use.RECORDS)
    if batch.undone_by.exclude(number=None).exists():
        raise UserError("This import is already undone.")
    chunks = list(in_chunks(_touched(batch)))
    with bulk_batch(gate, hospital, Batch.Kind.UNDO, batch) as bulk:
        for done, ids in enumerate(chunks):
            progress(done / len(chunks))
            plans = [bulk.plan_one(now, entries) for now, entries in _reversals(batch, ids)]
            if problems := [problem for plan in plans for problem in plan.problems]:
                raise InvalidRecord(problems)
            bulk.write(plans)
        with transaction.atomic():
            bulk.commit()
            audit(gate, "import.undone", hospital.pk, batch=batch.pk)
    assert bulk.batch is not None
    return bulk.batch


def _touched(batch: Batch) -> list[int]:
    return list(batch.changes.values_list("patient_id", flat=True).distinct())


def _reversals(batch: Batch, patient_ids: Sequence[int]) -> Iterator[tuple[Record, list[Entry]]]:
    assert batch.number is not None
    before = {record.patient_id: record for record in read_records(patient_ids, version=batch.number - 1)}
    after = {record.patient_id: record for record in read_records(patient_ids, version=batch.number)}
    for now in read_records(list(after)):
        was, became = before.get(now.patient_id, Record()), after[now.patient_id]
        edited_since = {entry.slot for entry in became.difference_to(now)}
        entries = [entry for entry in became.difference_to(was) if entry.slot not in edited_since]
        if not was.entries and (left := now.after(entries).entries):
            # What was added later still needs its patient, and the visit that it belongs to.
            days = {day for variable, day, *_ in left if day is not None}
            entries = [
                entry
                for entry in entries
                if entry.variable not in IDENTITY
                and not (entry.variable in ("visit", "age") and entry.day in days)
            ]
        yield now, entries
