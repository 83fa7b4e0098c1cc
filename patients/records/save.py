"""Saves that fit one transaction: what a form or an API call changes."""

from collections.abc import Mapping, Sequence

from core.errors import NotFound, UserError
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.models import Batch, Ledger, Patient
from patients.records import batches
from patients.records.dates import today_in
from patients.records.entries import RECORD_NUMBER, Entry
from patients.records.list_index import list_new, relist
from patients.records.read import read_record
from patients.records.record import Record
from patients.records.validation import InvalidRecord, Problem, find_problems


class Conflict(UserError):
    """Somebody else changed the same visit, or the patient's details, since the form was opened."""

    def __init__(self, current: Record, mine: list[Entry], theirs: list[Entry]) -> None:
        super().__init__(
            "Somebody else changed this record while you were editing it. Nothing was saved yet."
        )
        self.current, self.mine, self.theirs = current, mine, theirs


def register_patient(gate: Gate, hospital: Hospital, entries: Sequence[Entry]) -> Patient:
    gate.hospital(hospital.pk, Use.RECORDS)
    entries = Record().changed_by(entries)
    record = Record().after(entries)
    if not record.text(RECORD_NUMBER):
        raise InvalidRecord([Problem(Entry(RECORD_NUMBER), "A patient needs a record number.")])
    with batches.locked(hospital.pk) as ledger:
        same_number = Patient.objects.filter(hospital=hospital, record_number=record.text(RECORD_NUMBER))
        half_imported = same_number.filter(created_in__number=None).first()
        record.patient_id = half_imported.pk if half_imported else 0
        _check(hospital, record, entries)
        batch = batches.open_batch(gate, hospital.pk, Batch.Kind.EDIT)
        if half_imported:
            batches.adopt(batch, [half_imported.pk])
            relist([record])
        else:
            list_new(batch, [record])
        _commit(gate, batch, ledger, {record.patient_id: entries}, "patient.registered")
    return Patient.objects.get(pk=record.patient_id)


def save_record(
    gate: Gate, patient: Patient, entries: Sequence[Entry], *, seen_version: int | None = None
) -> Batch | None:
    """Save what differs from the version that the editor saw. None if that changes nothing."""
    with batches.locked(patient.hospital_id):
        if seen_version is not None:
            entries = _own_changes(patient, entries, seen_version)
        return save_records(gate, patient.hospital_id, {patient.pk: entries})


def save_records(
    gate: Gate,
    hospital_id: int,
    entries: Mapping[int, Sequence[Entry]],
    kind: str = Batch.Kind.EDIT,
    undoes: Batch | None = None,
) -> Batch | None:
    """Change a few patients in one batch, which one undo takes back."""
    hospital = gate.hospital(hospital_id, Use.RECORDS)
    with batches.locked(hospital_id) as ledger:
        if Patient.objects.known_to(gate).filter(hospital=hospital, pk__in=entries).count() != len(entries):
            raise NotFound
        changed = {}
        for patient_id, wanted in entries.items():
            current = read_record(patient_id)
            if differing := current.changed_by(wanted):
                record = current.after(differing)
                _check(hospital, record, differing)
                relist([record])
                changed[patient_id] = differing
        if not changed:
            return None
        batch = batches.open_batch(gate, hospital_id, kind, undoes)
        _commit(gate, batch, ledger, changed, "patient.changed")
        return batch


def _own_changes(patient: Patient, entries: Sequence[Entry], seen_version: int) -> list[Entry]:
    seen, current = read_record(patient.pk, version=seen_version), read_record(patient.pk)
    mine = current.changed_by(seen.changed_by(entries))
    my_days = {entry.slot[1] for entry in mine}
    theirs = [entry for entry in seen.difference_to(current) if entry.slot[1] in my_days]
    if theirs:
        raise Conflict(current, mine, theirs)
    return mine


def _check(hospital: Hospital, record: Record, changed: Sequence[Entry]) -> None:
    problems = find_problems(record, changed, today_in(hospital.time_zone))
    others = Patient.objects.filter(hospital=hospital).exclude(pk=record.patient_id)
    for entry in changed:
        if entry.variable == RECORD_NUMBER and others.filter(record_number=entry.text).exists():
            problems.append(Problem(entry, f"Record number {entry.text} belongs to another patient."))
    if problems:
        raise InvalidRecord(problems)


def _commit(
    gate: Gate, batch: Batch, ledger: Ledger, entries: Mapping[int, Sequence[Entry]], action: str
) -> None:
    batches.add_revisions(batch, entries, is_listed=True)
    batches.commit(batch, ledger)
    for patient_id in entries:
        audit(gate, action, batch.hospital_id, patient_id=patient_id, batch=batch.pk)
