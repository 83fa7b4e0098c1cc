"""Erases a patient for good: from the database and its log, and from every file in the data folder."""

from collections.abc import Sequence

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Q

from core.errors import UserError
from core.shortcuts import get_or_not_found
from hospitals.gate import Gate, Use
from jobs.scratch import remove_abandoned_scratch
from patients.catalogue.current import current_catalogue
from patients.models import (
    Batch,
    Change,
    Delivery,
    HeldMessage,
    NoteProposal,
    Patient,
    PatientNumber,
    Revision,
    Transfer,
)
from patients.records import batches
from patients.records.entries import MERGED_INTO, RECORD_NUMBER

_WAIT_FOR_READERS_MS = 3000


def erasable_patient(gate: Gate, patient_id: int) -> Patient:
    return get_or_not_found(gate.narrow(Patient.objects.known_to(gate), Use.ERASURE), pk=patient_id)


def erase_after_confirmation(gate: Gate, patient_id: int, record_number: str) -> None:
    """Pages and the API ask for the record number, so that nobody erases by a slip."""
    patient = erasable_patient(gate, patient_id)
    if record_number.strip() != patient.record_number:
        raise UserError("That is not this patient's record number. Nothing was erased.")
    erase_patient(gate, patient_id)


def erase_patient(gate: Gate, patient_id: int) -> None:
    """Remove the patient, and the records merged with theirs. Later apps' rows go by cascade."""
    from patients.warehouse.files import forget_patients  # Its libraries are slow to load.

    patient = erasable_patient(gate, patient_id)
    with batches.locked(patient.hospital_id) as ledger:
        ids = _same_person(patient.pk)
        if former_hosts := _remove_copies_in_other_records(ids):
            # A verified version of theirs may have held the copies.
            batches.touch(gate, ledger, Batch.Kind.VERIFICATION, "patient.merged_copy_erased", former_hosts)
            NoteProposal.objects.filter(patient_id__in=former_hosts).delete()
        HeldMessage.objects.about(patient.hospital_id, _numbers_of(ids)).delete()
        Patient.objects.filter(pk__in=ids).delete()
        Transfer.objects.filter(hospital_id=patient.hospital_id).drop_contents()
        Transfer.objects.filter(hospital_id=patient.hospital_id).update(file_names=[])
        batches.touch(gate, ledger, Batch.Kind.ERASURE, "patient.erased", ids)
        transaction.on_commit(_remove_stale_files, robust=True)
    forget_patients(patient.hospital_id, current_catalogue(patient.hospital_id))


def finish_erasures() -> None:
    """Removes this machine's stale files, if there has been an erasure since that last succeeded."""
    last = Batch.objects.filter(kind=Batch.Kind.ERASURE).order_by("pk").last()
    finished = settings.HOME / "last-erasure"
    is_due = last and (not finished.exists() or finished.read_text() != str(last.pk))
    if last and is_due and _remove_stale_files():
        finished.write_text(str(last.pk))


def _same_person(patient_id: int) -> list[int]:
    standing_merges = Change.objects.filter(batch__kind=Batch.Kind.MERGE, batch__undone_by=None)
    ids: set[int] = set()
    found = {patient_id}
    while found - ids:
        ids |= found
        merges = standing_merges.filter(patient_id__in=ids).values("batch_id")
        found = set(Change.objects.filter(batch_id__in=merges).values_list("patient_id", flat=True))
    return sorted(ids)


def _numbers_of(patient_ids: Sequence[int]) -> set[str]:
    """Every record number that they have had, and those that they were sent under."""
    own = Revision.objects.filter(patient_id__in=patient_ids, variable=RECORD_NUMBER)
    sent = PatientNumber.objects.filter(patient_id__in=patient_ids)
    return {*own.values_list("text", flat=True), *sent.values_list("value", flat=True)}


def _remove_copies_in_other_records(patient_ids: Sequence[int]) -> list[int]:
    """An undone merge leaves a copy in the history of the record that was kept. Returns those records."""
    merges = Revision.objects.filter(variable=MERGED_INTO, is_removal=False, batch__kind=Batch.Kind.MERGE)
    hosts = set()
    waiting = list(merges.filter(patient_id__in=patient_ids).select_related("batch"))
    while waiting:
        merged = waiting.pop()
        host, undo = int(merged.text), merged.batch.undone_by.first()
        if undo is None or host in patient_ids:
            continue
        hosts.add(host)
        meanwhile = Q(batch__number__gt=merged.batch.number, batch__number__lte=undo.number)
        revisions = Revision.objects.filter(patient_id=host)
        for slot in list(revisions.filter(batch=undo).values("variable", "encounter", "item")):
            # What the undo put back is the kept record's own.
            revisions.filter(meanwhile, **slot).exclude(batch=undo, is_removal=False).delete()
        revisions.filter(batch=merged.batch).delete()
        Delivery.objects.filter(batch=merged.batch).delete()
        waiting += merges.filter(meanwhile, patient_id=host).select_related("batch")
    return sorted(hosts)


def _remove_stale_files() -> bool:
    """False if a long reader, such as a backup, keeps SQLite from emptying its log."""
    remove_abandoned_scratch()
    settings.MOVED_DATABASE.unlink(missing_ok=True)
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        (patience,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        # Writers wait while this does.
        cursor.execute(f"PRAGMA busy_timeout = {_WAIT_FOR_READERS_MS}")
        try:
            is_busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {patience}")
    return not is_busy
