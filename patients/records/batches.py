"""The steps of every write: open a batch, add revisions, commit."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from django.db import connection, transaction
from django.utils import timezone

from core.bulk_sql import in_chunks, insert_one, insert_rows, update_one
from hospitals.audit import ACTIONS_ON_MANY, audit
from hospitals.gate import Gate
from patients.catalogue.current import current_catalogue
from patients.models import Batch, Change, Delivery, Ledger, Patient, Repeat, Revision
from patients.records.entries import Entry
from patients.records.list_index import Listing, listing_of, replace_listings
from patients.records.read import PATIENTS_PER_QUERY, read_records

ABANDONED_AFTER = timedelta(hours=6)


@contextmanager
def locked(hospital_id: int) -> Iterator[Ledger]:
    """A transaction in which nobody else writes this hospital's records. Keep it short."""
    with transaction.atomic():
        # Plain SQL, because a feed takes this lock for every message.
        lock = " FOR UPDATE" if connection.features.has_select_for_update else ""
        found = list(
            Ledger.objects.raw(f"SELECT * FROM patients_ledger WHERE hospital_id = %s{lock}", [hospital_id])
        )
        if found:
            yield found[0]
        else:
            yield Ledger.objects.select_for_update().get_or_create(hospital_id=hospital_id)[0]


def patients_per_lock() -> int:
    """How many to write in one go. On SQLite, every other writer waits meanwhile."""
    return 125 if connection.vendor == "sqlite" else PATIENTS_PER_QUERY


def open_batch(gate: Gate, hospital_id: int, kind: str, undoes: Batch | None = None) -> Batch:
    batch = Batch(hospital_id=hospital_id, kind=kind, author=gate.user, undoes=undoes)
    insert_one(batch)
    return batch


def add_revisions(batch: Batch, entries: Mapping[int, Sequence[Entry]], *, is_listed: bool) -> None:
    batch_id = batch.pk
    rows = ((patient_id, batch_id, *entry) for patient_id, written in entries.items() for entry in written)
    insert_rows(Revision, ["patient_id", "batch_id", *Entry._fields], rows)
    changes = ((batch_id, patient_id, is_listed) for patient_id in entries)
    insert_rows(Change, ["batch_id", "patient_id", "is_listed"], changes)


def adopt(batch: Batch, patient_ids: Sequence[int]) -> None:
    """Take over patients that only another, uncommitted batch has made, so that it never blocks this one."""
    Patient.objects.filter(pk__in=patient_ids).update(created_in=batch)
    mark_unlisted(patient_ids)


def mark_unlisted(patient_ids: Sequence[int]) -> None:
    Change.objects.filter(patient_id__in=patient_ids, batch__number=None).update(is_listed=False)


def commit(gate: Gate, batch: Batch, ledger: Ledger, action: str, patient_ids: Sequence[int] | int) -> None:
    """Makes the batch count, and writes its audit entries, so that no way of changing a record can miss them.

    Each of `patient_ids` gets an entry. Given only their count, one entry stands for all the batch's
    patients, and each of their trails finds it by the batch.
    """
    batch.number = ledger.version = ledger.version + 1
    batch.written_at = ledger.committed_at = timezone.now()
    update_one(batch, "number", "written_at")
    update_one(ledger, "version", "committed_at")
    if isinstance(patient_ids, int):
        assert action in ACTIONS_ON_MANY
        audit(gate, action, batch.hospital_id, batch=batch.pk, patients=patient_ids)
        return
    for patient_id in patient_ids:
        audit(gate, action, batch.hospital_id, patient_id=patient_id, batch=batch.pk)


def touch(gate: Gate, ledger: Ledger, kind: str, action: str, patient_ids: Sequence[int]) -> Batch:
    """Commit a batch without revisions, so that snapshots read these patients again."""
    batch = open_batch(gate, ledger.hospital_id, kind)
    add_revisions(batch, dict.fromkeys(patient_ids, ()), is_listed=True)
    is_one_entry = action in ACTIONS_ON_MANY and len(patient_ids) > 1
    commit(gate, batch, ledger, action, len(set(patient_ids)) if is_one_entry else patient_ids)
    return batch


class Relisting(NamedTuple):
    """Listings that were worked out without the lock."""

    change_ids: list[int]
    listings: dict[int, Listing]  # By patient.


def version_of(hospital_id: int) -> int:
    return Ledger.objects.filter(hospital_id=hospital_id).values_list("version", flat=True).first() or 0


def catch_up_lists(hospital_id: int) -> None:
    """Bring lists up to the committed imports, a few patients at a time."""
    behind = Change.objects.filter(
        is_listed=False, batch__hospital_id=hospital_id, batch__number__isnull=False
    )
    change_ids = array("q", behind.values_list("pk", flat=True).iterator())
    for some in in_chunks(change_ids, patients_per_lock()):
        version = version_of(hospital_id)
        patient_ids = set(Change.objects.filter(pk__in=some).values_list("patient_id", flat=True))
        store_listings(hospital_id, Relisting(some, _listings(patient_ids)), version)


def store_listings(hospital_id: int, relisting: Relisting, version: int, batch: Batch | None = None) -> None:
    """The listings know of `version` and of `batch`. A record that was saved since is read again."""
    change_ids, listings = relisting
    with locked(hospital_id):
        changes = Change.objects.filter(patient_id__in=listings, batch__number__gt=version)
        saved = {
            pk for pk, by in changes.values_list("patient_id", "batch_id") if not batch or by != batch.pk
        }
        replace_listings({pk: each for pk, each in listings.items() if pk not in saved} | _listings(saved))
        Change.objects.filter(pk__in=change_ids).update(is_listed=True)


def _listings(patient_ids: set[int]) -> dict[int, Listing]:
    catalogue = current_catalogue() if patient_ids else None
    return {record.patient_id: listing_of(record, catalogue) for record in read_records(list(patient_ids))}


def discard(batch: Batch) -> None:
    """Remove what an uncommitted batch wrote."""
    if not Batch.objects.filter(pk=batch.pk, number=None).exists():
        return
    for model in (Repeat, Delivery):
        for ids in in_chunks(array("q", model.objects.filter(batch=batch).values_list("pk", flat=True))):
            model.objects.filter(pk__in=ids).delete()
    patient_ids = Change.objects.filter(batch=batch).values_list("patient_id", flat=True).distinct()
    for ids in in_chunks(array("q", patient_ids.iterator()), patients_per_lock()):
        with locked(batch.hospital_id):
            Revision.objects.filter(patient_id__in=ids, batch=batch).delete()
            Change.objects.filter(patient_id__in=ids, batch=batch).delete()
            still_wanted = Change.objects.filter(patient_id__in=ids).values("patient_id")
            Patient.objects.filter(pk__in=ids).exclude(pk__in=still_wanted).delete()


def tidy_batches() -> None:
    """Finish or remove what killed imports left behind."""
    for batch in Batch.objects.filter(number=None, written_at__lt=timezone.now() - ABANDONED_AFTER):
        discard(batch)
    for hospital_id in Ledger.objects.values_list("hospital_id", flat=True):
        catch_up_lists(hospital_id)
