"""A batch too long for one transaction. Nothing of it shows until it commits, and doctors save meanwhile."""

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple
from zlib import crc32

from django.db import connection, transaction
from django.utils import timezone

from core.bulk_sql import PackedRows, Rows, in_chunks, insert_numbered, insert_rows
from core.errors import UserError
from core.second_connection import Submit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.catalogue.current import Catalogue, current_catalogue
from patients.models import Batch, Change, Delivery, Patient, Repeat, Revision
from patients.records import batches
from patients.records.entries import IMPORT, RECORD_NUMBER, Entry, Slot, slots_of
from patients.records.list_index import Listing, add_listings, ids_by_number, listing_of, replace_listings
from patients.records.read import read_records
from patients.records.record import Record
from patients.records.validation import Plan, plan_changes

_BYTES_IN_MEMORY = 1_000_000
_ENTRIES_PER_PATIENT = 40  # With more, fewer patients are written in one go.


class PatientWrite(NamedTuple):
    """What is kept of a plan to write it."""

    patient_id: int  # 0 for a new patient.
    listing: Listing | None  # None if nothing changed.
    changed: Rows  # Of `Entry._fields`.
    repeated_slots: bytes

    @classmethod
    def of(cls, plan: Plan, catalogue: Catalogue) -> "PatientWrite":
        patient_id = plan.before.patient_id
        listing = listing_of(plan.after, catalogue) if plan.changed else None
        return cls(patient_id, listing, plan.changed, _repeated_slots(plan) if plan.before.entries else b"")


class Parcel:
    """What one short transaction writes, made ready without the lock and in any process."""

    def __init__(self, writes: Sequence[PatientWrite]) -> None:
        changing = [write for write in writes if len(write.changed)]
        self.patient_ids = [write.patient_id for write in changing]
        self.new = [write.listing for write in changing if write.listing and not write.patient_id]
        self.stored = {
            write.patient_id: write.listing for write in changing if write.listing and write.patient_id
        }
        self.revisions = PackedRows(Entry._fields, [write.changed for write in changing])
        self.repeats = [(write.patient_id, write.repeated_slots) for write in writes if write.repeated_slots]


def parcels_of(writes: Iterable[PatientWrite]) -> Iterator[Parcel]:
    most, entries = batches.patients_per_lock(), 0
    some: list[PatientWrite] = []
    for write in writes:
        some.append(write)
        entries += len(write.changed)
        if len(some) == most or entries >= most * _ENTRIES_PER_PATIENT:
            yield Parcel(some)
            some, entries = [], 0
    if some:
        yield Parcel(some)


class BulkBatch:
    def __init__(self, gate: Gate, hospital: Hospital, batch: Batch | None = None) -> None:
        """Without a batch it can only plan, as a preview does."""
        self.hospital = gate.hospital(hospital.pk, Use.RECORDS)
        self.batch, self._gate = batch, gate
        self._patients = Patient.objects.filter(hospital=hospital)
        self._patient_count: int | None = None
        self.relistings: IO[bytes] | None = None  # Keeps what lists will show once the batch commits.

    def stored(self, record_numbers: Sequence[str]) -> dict[str, Record]:
        ids = {pk: number for number, pk in ids_by_number(self.hospital.pk, record_numbers).items()}
        return {ids[record.patient_id]: record for record in read_records(list(ids), pending=self.batch)}

    def plan(self, entries: Mapping[str, Sequence[Entry]]) -> dict[str, Plan]:
        """Compare entries, by record number, with what is stored or already in this batch. Writes nothing."""
        stored = self.stored(list(entries))
        return {
            number: self.plan_one(
                stored.get(number) or Record(), [Entry(RECORD_NUMBER, text=number), *wanted]
            )
            for number, wanted in entries.items()
        }

    def plan_one(self, before: Record, entries: Iterable[Entry]) -> Plan:
        return plan_changes(before, entries, self.hospital.time_zone, IMPORT)

    def write(self, plans: Sequence[Plan]) -> None:
        """Gives each new patient's record its id."""
        catalogue = current_catalogue()
        parcels = parcels_of(PatientWrite.of(plan, catalogue) for plan in plans)
        ids = [patient_id for parcel in parcels for patient_id in self.write_parcel(parcel)]
        for plan, patient_id in zip((plan for plan in plans if plan.changed), ids, strict=True):
            plan.after.patient_id = patient_id

    def write_parcel(self, parcel: Parcel, aside: Submit | None = None) -> list[int]:
        """Returns the ids of the patients whom it changes. `aside` must have finished before the commit."""
        batch, self._patient_count = self.batch, None
        assert batch is not None
        with _without_waiting_for_the_disk(), batches.locked(self.hospital.pk):
            if not Batch.objects.filter(pk=batch.pk, number=None).update(written_at=timezone.now()):
                raise UserError("This batch is already committed.")
            if parcel.repeats and batch.kind == Batch.Kind.IMPORT:
                rows = ((batch.pk, *repeat) for repeat in parcel.repeats)
                insert_rows(Repeat, ["batch_id", "patient_id", "slots"], rows)
            placed, listed = self._place(batch, parcel.new)
            ids = [patient_id or next(placed) for patient_id in parcel.patient_ids]
            add_revisions = partial(parcel.revisions.insert, Revision, "patient_id", ids, batch_id=batch.pk)
            if not aside:
                add_revisions()
            # Lists may show a change to an existing patient only after the commit.
            changes = [(pk, batch.pk, pk in listed) for pk in ids]
            change_ids = insert_numbered(Change, ["patient_id", "batch_id", "is_listed"], changes)
        if aside:  # Nobody reads them yet, so they need no lock. A discard finds them by the changes.
            aside(_without_waiting_for_the_disk()(add_revisions))
        if parcel.stored and self.relistings:
            own = [change_id for change_id, pk in zip(change_ids, ids, strict=True) if pk in parcel.stored]
            pickle.dump(batches.Relisting(own, parcel.stored), self.relistings)
        return ids

    def _place(self, batch: Batch, listings: list[Listing]) -> tuple[Iterator[int], set[int]]:
        """Find a `Patient` row for each new record. Returns their ids, and those that it now lists."""
        if not listings:
            return iter(()), set()
        by_number = {listing.record_number: listing for listing in listings}
        ids = ids_by_number(self.hospital.pk, by_number)
        unfinished = Patient.objects.filter(pk__in=ids.values(), created_in__number=None)
        adopted = {pk: by_number[number] for pk, number in unfinished.values_list("pk", "record_number")}
        if adopted:
            batches.adopt(batch, list(adopted))
            replace_listings(adopted)
        new = {number: listing for number, listing in by_number.items() if number not in ids}
        new_ids = add_listings(batch, list(new.values()))
        ids.update(zip(new, new_ids, strict=True))
        return (ids[listing.record_number] for listing in listings), {*adopted, *new_ids}

    def count_patients(self) -> int:
        """For the audit trail. Call it before the transaction that commits, to keep that short."""
        if self._patient_count is None:
            self._patient_count = (
                Change.objects.filter(batch=self.batch).values("patient_id").distinct().count()
            )
        return self._patient_count

    def commit(self) -> None:
        """Call it inside the transaction that stores the job's result, so that both happen or neither."""
        batch = self.batch
        assert batch is not None
        mine = Change.objects.filter(batch=batch, is_listed=False).values_list("patient_id", flat=True)
        with batches.locked(self.hospital.pk) as ledger:
            # While this batch was open, another may have adopted a patient, or a doctor erased one.
            others = Batch.objects.filter(hospital=self.hospital, number=None).exclude(pk=batch.pk)
            # As a list, so that no query runs in the usual case of no other open batch.
            strays = self._patients.filter(pk__in=mine, created_in__in=list(others))
            for ids in in_chunks(list(strays.values_list("pk", flat=True))):
                batches.adopt(batch, ids)
            # Lists too: with stale statistics, PostgreSQL runs a subquery again for each revision.
            erasures = list(Batch.objects.filter(hospital=self.hospital, kind=Batch.Kind.ERASURE))
            for some in in_chunks(erasures):
                erased = Change.objects.filter(batch__in=some).values_list("patient_id", flat=True)
                for ids in in_chunks(list(erased)):
                    Revision.objects.filter(patient_id__in=ids).delete()
                    Repeat.objects.filter(patient_id__in=ids).delete()
                    Delivery.objects.filter(patient_id__in=ids).delete()
            action = "import.undone" if batch.undoes_id else "import.finished"
            batches.commit(self._gate, batch, ledger, action, self.count_patients())


@contextmanager
def _without_waiting_for_the_disk() -> Iterator[None]:
    """For a write that counts only with the batch's commit, which flushes all that came before it."""
    if connection.in_atomic_block:
        yield
        return
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with transaction.atomic():
                cursor.execute("SET LOCAL synchronous_commit = off")
                yield
            return
        (usual,) = cursor.execute("PRAGMA synchronous").fetchone()
        cursor.execute(f"PRAGMA synchronous = {min(usual, 1)}")
        try:
            yield
        finally:
            cursor.execute(f"PRAGMA synchronous = {usual}")


def _checksum(slot: Slot) -> bytes:
    return crc32("\0".join(slot).encode()).to_bytes(4)


def _repeated_slots(plan: Plan) -> bytes:
    slots = set(slots_of(entry for entry in plan.sent if not entry.is_removal))
    return b"".join(map(_checksum, slots.difference(slots_of(plan.changed))))


def repeated_entries(record: Record, slots: bytes) -> list[Entry]:
    """The entries that a `Repeat` names, given the record at its version."""
    checksums = {slots[start : start + 4] for start in range(0, len(slots), 4)}
    return [entry for slot, entry in record.entries.items() if _checksum(slot) in checksums] if slots else []


@contextmanager
def bulk_batch(
    gate: Gate, hospital: Hospital, kind: str = Batch.Kind.IMPORT, undoes: Batch | None = None
) -> Iterator[BulkBatch]:
    """Plan, write and commit inside the block. What is left uncommitted is removed."""
    bulk = BulkBatch(gate, hospital)
    batch = bulk.batch = batches.open_batch(gate, hospital.pk, kind, undoes)
    version = batches.version_of(hospital.pk)
    with SpooledTemporaryFile(_BYTES_IN_MEMORY) as bulk.relistings:
        try:
            yield bulk
        finally:
            batches.discard(batch)
        is_committed = Batch.objects.filter(pk=batch.pk, number__isnull=False).exists()
        end = bulk.relistings.tell() if is_committed else 0
        bulk.relistings.seek(0)
        while bulk.relistings.tell() < end:
            batches.store_listings(hospital.pk, pickle.load(bulk.relistings), version, batch)
    batches.catch_up_lists(hospital.pk)
