"""Records out of their revisions."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from django.db import connection

from core.bulk_sql import in_chunks
from core.shortcuts import get_or_not_found
from hospitals.gate import Gate
from patients.models import Batch, Patient, Revision
from patients.records.entries import RECORD_NUMBER, Entry, Reference, Slot
from patients.records.record import Record

PATIENTS_PER_QUERY = 500
_UNCOMMITTED = 2**31 - 1


class Step(NamedTuple):
    """What one batch did to one record: each slot's entry before and after, None where it had none."""

    batch: Batch
    changes: list[tuple[Entry | None, Entry | None]]

    @property
    def creates_record(self) -> bool:
        return any(not before and after and after.variable == RECORD_NUMBER for before, after in self.changes)


def open_record(gate: Gate, patient_id: int) -> tuple[Patient, Record]:
    """The way to one patient's record, also a deleted or merged one. NotFound for anybody but its doctors."""
    patient = get_or_not_found(Patient.objects.known_to(gate).select_related("hospital"), pk=patient_id)
    return patient, read_record(patient.pk)


def read_record(patient_id: int, **options: Any) -> Record:
    return next(read_records([patient_id], **options), Record(patient_id))


def read_records(
    patient_ids: Sequence[int],
    *,
    version: int | None = None,
    verified: bool = False,
    pending: Batch | None = None,
) -> Iterator[Record]:
    """Records as of a version, in order of id. The ids must have come through the gate.

    `verified` stops at each patient's verified version. `pending` adds a batch that is still being written.
    """
    condition, parameters = "b.number <= %s", [_UNCOMMITTED if version is None else version]
    if verified:
        condition += (
            " AND b.number <= (SELECT verified_version FROM patients_patient WHERE id = r.patient_id)"
        )
    if pending:
        condition, parameters = f"({condition} OR b.id = %s)", [*parameters, pending.pk]
    for ids in in_chunks(sorted(patient_ids)):
        for patient_id, rows in groupby(_revisions(ids, condition, parameters), itemgetter(0)):
            entries: dict[Slot, Entry] = {}
            for row in rows:
                entry = Entry._make(row[2:])
                if entry.is_removal:
                    entries.pop(entry.slot, None)
                else:
                    entries[entry.slot] = entry
            yield Record(patient_id, entries, row[1])


def revisions_by_version(patient_ids: Sequence[int]) -> dict[int, dict[int, list[Entry]]]:
    """What each committed batch wrote, by patient and version."""
    written: dict[int, dict[int, list[Entry]]] = {}
    for row in _revisions(patient_ids, "b.number IS NOT NULL", []) if patient_ids else ():
        written.setdefault(row[0], {}).setdefault(row[1], []).append(Entry._make(row[2:]))
    return written


def history(patient: Patient) -> list[Step]:
    """Oldest first."""
    written = revisions_by_version([patient.pk]).get(patient.pk, {})
    # A merge that added nothing to this record is a step all the same, which can be undone.
    touched = Batch.objects.filter(changes__patient_id=patient.pk, number__isnull=False).distinct()
    record, steps = Record(), []
    for batch in touched.select_related("author", "undoes").order_by("number"):
        if (entries := written.get(batch.number or 0, [])) or (
            batch.undoes or batch
        ).kind == Batch.Kind.MERGE:
            before, record = record, record.after(entries)
            slots = dict.fromkeys(entry.slot for entry in entries)
            steps.append(
                Step(batch, [(before.entries.get(slot), record.entries.get(slot)) for slot in slots])
            )
    return steps


def replaced_by_imports(patient_id: int, variables: Iterable[str]) -> dict[Reference, list[Entry]]:
    """The values that an import replaced or removed, and that nobody has put back."""
    revisions = Revision.objects.filter(
        patient=patient_id, variable__in=variables, batch__number__isnull=False
    )
    standing: dict[Reference, Entry] = {}
    replaced: dict[Reference, list[Entry]] = {}
    for kind, *row in revisions.order_by("batch__number", "pk").values_list("batch__kind", *Entry._fields):
        entry = Entry._make(row)
        earlier, before = replaced.get(entry.reference, []), standing.pop(entry.reference, None)
        if before and kind == Batch.Kind.IMPORT:
            earlier = [*earlier, before]
        replaced[entry.reference] = [value for value in earlier if entry.changes(value)]
        if not entry.is_removal:
            standing[entry.reference] = entry
    return replaced


def _revisions(patient_ids: Sequence[int], condition: str, parameters: list[int]) -> list[tuple[Any, ...]]:
    # Plain SQL, because the ORM's work per row would double the time of a snapshot.
    columns = ", ".join(f'r."{name}"' for name in Entry._fields)
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT r.patient_id, COALESCE(b.number, {_UNCOMMITTED}), {columns}"
            " FROM patients_revision r JOIN patients_batch b ON b.id = r.batch_id"
            f" WHERE r.patient_id IN ({', '.join(['%s'] * len(patient_ids))}) AND {condition}"
            " ORDER BY 1, 2, r.id",
            [*patient_ids, *parameters],
        )
        return cursor.fetchall()
