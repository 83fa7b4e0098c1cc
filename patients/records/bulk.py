"""A batch too long for one transaction. Nothing of it shows until it commits, and doctors save meanwhile."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from zlib import crc32

from django.utils import timezone

from core.bulk_sql import in_chunks, insert_rows
from core.errors import UserError
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.models import Batch, Change, Delivery, Patient, Repeat, Revision
from patients.records import batches
from patients.records.entries import IMPORT, RECORD_NUMBER, Entry, Slot
from patients.records.list_index import list_new, relist
from patients.records.read import read_records
from patients.records.record import Record
from patients.records.validation import Plan, plan_changes


class BulkBatch:
    def __init__(self, gate: Gate, hospital: Hospital, batch: Batch | None = None) -> None:
        """Without a batch it can only plan, as a preview does."""
        self.hospital = gate.hospital(hospital.pk, Use.RECORDS)
        self.batch, self._gate = batch, gate
        self._patients = Patient.objects.filter(hospital=hospital)

    def stored(self, record_numbers: Sequence[str]) -> dict[str, Record]:
        ids = dict(self._patients.filter(record_number__in=record_numbers).values_list("pk", "record_number"))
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
        """One short transaction: pass some hundreds of patients, or some ten thousand entries."""
        batch = self.batch
        assert batch is not None
        repeats = [
            (plan.before.patient_id, batch.pk, _repeated_slots(plan)) for plan in plans if plan.before.entries
        ]
        repeats = [row for row in repeats if row[2] and batch.kind == Batch.Kind.IMPORT]
        plans = [plan for plan in plans if plan.changed]
        with batches.locked(self.hospital.pk):
            if not Batch.objects.filter(pk=batch.pk, number=None).update(written_at=timezone.now()):
                raise UserError("This batch is already committed.")
            insert_rows(Repeat, ["patient_id", "batch_id", "slots"], repeats)
            new = self._place(batch, [plan.after for plan in plans if not plan.before.patient_id])
            # Lists may show a change to an existing patient only after the commit.
            for is_new in (True, False):
                entries = {
                    p.after.patient_id: p.changed for p in plans if (p.after.patient_id in new) == is_new
                }
                batches.add_revisions(batch, entries, is_listed=is_new)

    def _place(self, batch: Batch, records: list[Record]) -> set[int]:
        """Find a `Patient` row for each record that had no revisions. Returns the rows that it now lists."""
        by_number = {record.text(RECORD_NUMBER): record for record in records}
        taken = self._patients.filter(record_number__in=by_number)
        adopted = []
        for number, patient_id, version in taken.values_list("record_number", "pk", "created_in__number"):
            record = by_number.pop(number)
            record.patient_id = patient_id
            if version is None:
                adopted.append(record)
        if adopted:
            batches.adopt(batch, [record.patient_id for record in adopted])
            relist(adopted)
        list_new(batch, list(by_number.values()))
        return {record.patient_id for record in [*adopted, *by_number.values()]}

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
            batches.commit(
                self._gate, batch, ledger, "import.undone" if batch.undoes_id else "import.finished"
            )


def _checksum(slot: Slot) -> bytes:
    return crc32("\0".join(slot).encode()).to_bytes(4)


def _repeated_slots(plan: Plan) -> bytes:
    slots = {entry.slot for entry in plan.sent if not entry.is_removal} - {
        entry.slot for entry in plan.changed
    }
    return b"".join(map(_checksum, slots))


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
    try:
        yield bulk
    finally:
        batches.discard(batch)
    batches.catch_up_lists(hospital.pk)
