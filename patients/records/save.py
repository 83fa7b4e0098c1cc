"""Saves that fit one transaction: what a form or an API call changes."""

from collections.abc import Mapping, Sequence

from core.errors import NotFound
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.models import Batch, Ledger, Patient
from patients.records import batches
from patients.records.conflicts import Conflict, Rebase
from patients.records.entries import FORM, RECORD_NUMBER, Entry
from patients.records.errors import InvalidRecord, Problem
from patients.records.list_index import list_new, relist
from patients.records.read import read_record
from patients.records.record import Record
from patients.records.validation import Plan, plan_changes


def register_patient(gate: Gate, hospital: Hospital, entries: Sequence[Entry], source: str = FORM) -> Patient:
    gate.hospital(hospital.pk, Use.RECORDS)
    plan = plan_changes(Record(), entries, hospital.time_zone, source)
    record, entries = plan.after, plan.changed
    if not record.text(RECORD_NUMBER):
        raise InvalidRecord([Problem(Entry(RECORD_NUMBER), "A patient needs a record number.")])
    with batches.locked(hospital.pk) as ledger:
        same_number = Patient.objects.filter(hospital=hospital, record_number=record.text(RECORD_NUMBER))
        half_imported = same_number.filter(created_in__number=None).first()
        record.patient_id = half_imported.pk if half_imported else 0
        _check(hospital, plan)
        batch = batches.open_batch(gate, hospital.pk, Batch.Kind.EDIT)
        if half_imported:
            batches.adopt(batch, [half_imported.pk])
            relist([record])
        else:
            list_new(batch, [record])
        _commit(gate, batch, ledger, {record.patient_id: entries}, "patient.registered")
    return Patient.objects.get(pk=record.patient_id)


def save_record(
    gate: Gate,
    patient: Patient,
    entries: Sequence[Entry],
    *,
    seen_version: int | None = None,
    source: str = FORM,
) -> Batch | None:
    """Save what differs from the version that the editor saw. None if that changes nothing."""
    with batches.locked(patient.hospital_id):
        if seen_version is not None:
            entries = _own_changes(patient, entries, seen_version, source)
        return save_records(gate, patient.hospital_id, {patient.pk: entries}, source=source)


def save_records(
    gate: Gate,
    hospital_id: int,
    entries: Mapping[int, Sequence[Entry]],
    kind: str = Batch.Kind.EDIT,
    undoes: Batch | None = None,
    source: str = FORM,
) -> Batch | None:
    """Change a few patients in one batch, which one undo takes back."""
    hospital = gate.hospital(hospital_id, Use.RECORDS)
    with batches.locked(hospital_id) as ledger:
        if Patient.objects.known_to(gate).filter(hospital=hospital, pk__in=entries).count() != len(entries):
            raise NotFound
        changed = {}
        for patient_id, wanted in entries.items():
            plan = plan_changes(read_record(patient_id), wanted, hospital.time_zone, source)
            _check(hospital, plan)
            if plan.changed:
                relist([plan.after])
                changed[patient_id] = plan.changed
        if not changed:
            return None
        batch = batches.open_batch(gate, hospital_id, kind, undoes)
        _commit(gate, batch, ledger, changed, "patient.changed")
        return batch


def _own_changes(patient: Patient, entries: Sequence[Entry], seen_version: int, source: str) -> list[Entry]:
    seen, current = read_record(patient.pk, version=seen_version), read_record(patient.pk)
    rebase = Rebase(seen, current, entries, patient.hospital.time_zone, source)
    if rebase.needs_review:
        raise Conflict(rebase)
    return list(rebase.mine.values())


def _check(hospital: Hospital, plan: Plan) -> None:
    problems = list(plan.problems)
    others = Patient.objects.filter(hospital=hospital).exclude(pk=plan.after.patient_id)
    for entry in plan.changed:
        if entry.variable == RECORD_NUMBER and others.filter(record_number=entry.text).exists():
            problems.append(Problem(entry, f"Record number {entry.text} belongs to another patient."))
    if problems:
        raise InvalidRecord(problems)


def _commit(
    gate: Gate, batch: Batch, ledger: Ledger, entries: Mapping[int, Sequence[Entry]], action: str
) -> None:
    batches.add_revisions(batch, entries, is_listed=True)
    batches.commit(gate, batch, ledger, action, list(entries))
