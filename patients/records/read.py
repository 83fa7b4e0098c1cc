"""Records out of their revisions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from operator import attrgetter, itemgetter, le
from typing import Any, NamedTuple

from core.bulk_sql import in_chunks
from core.column_reads import Column, select_by_rows, select_columns
from core.shortcuts import get_or_not_found
from hospitals.gate import Gate
from patients.models import Batch, Patient, Revision
from patients.records.entries import LETTER, RECORD_NUMBER, TYPED_NOTE, Entry, Reference, Slot
from patients.records.record import Record

PATIENTS_PER_QUERY = 500
_FEWEST_JOINED = 25  # For fewer patients, PostgreSQL takes longer to plan the joining than it saves.
_UNCOMMITTED = 2**31 - 1
# SQLite uses the index of notes only where a query repeats its condition, without parameters.
IS_NOTE = f"variable IN ('{TYPED_NOTE}', '{LETTER}')"
_SPARSE = {
    "comparator",
    "time",
    "source_id",
    "end_day",
    "is_removal",
    "is_correction",
    "item",
    "has_own_date",
}
REVISION_COLUMNS = {
    "id": Column("r.id", int),
    "patient": Column("r.patient_id", int),
    "version": Column(f"COALESCE(b.number, {_UNCOMMITTED})", int),
} | {
    name: Column(f'r."{name}"', kind, name in _SPARSE)
    for name, kind in (Entry.__annotations__ | {"item": str}).items()
}
_is_removal = attrgetter("is_removal")


class _Revisions(NamedTuple):
    """Columns, in order of patient and then as they were written."""

    patients: Sequence[int]
    versions: Sequence[int]
    slots: Sequence[Slot]
    entries: Sequence[Entry]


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
    for ids in in_chunks(sorted(patient_ids), PATIENTS_PER_QUERY):
        written, start = _revisions(ids, version, verified, pending), 0
        for patient_id, count in Counter(written.patients).items():
            end = start + count
            slots, entries = written.slots[start:end], written.entries[start:end]
            yield Record(patient_id, _standing(slots, entries), written.versions[end - 1])
            start = end


def _standing(slots: Sequence[Slot], written: Sequence[Entry]) -> dict[Slot, Entry]:
    """The last entry of each slot, unless that removed it."""
    if not any(map(_is_removal, written)):
        return dict(zip(slots, written, strict=True))
    entries: dict[Slot, Entry] = {}
    for slot, entry in zip(slots, written, strict=True):
        if entry.is_removal:
            entries.pop(slot, None)
        else:
            entries[slot] = entry
    return entries


def revisions_by_version(patient_ids: Sequence[int]) -> dict[int, dict[int, list[Entry]]]:
    """What each committed batch wrote, by patient and version."""
    written: dict[int, dict[int, list[Entry]]] = {}
    for patient_id, version, _, entry in zip(*_revisions(patient_ids), strict=True):
        written.setdefault(patient_id, {}).setdefault(version, []).append(entry)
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


def entries_of(columns: Sequence[Sequence[Any]]) -> Iterator[Entry]:
    """From a column for each field."""
    return map(tuple.__new__, repeat(Entry), zip(*columns, strict=True))


def revisions_of(
    patient_ids: Sequence[int], version: int | None, verified: bool = False, pending: Batch | None = None
) -> tuple[str, list[int]]:
    """The query from FROM onwards, and its parameters."""
    condition, parameters = "b.number <= %s", [_UNCOMMITTED if version is None else version]
    if verified:
        condition += (
            " AND b.number <= (SELECT verified_version FROM patients_patient WHERE id = r.patient_id)"
        )
    if pending:
        condition, parameters = f"({condition} OR b.id = %s)", [*parameters, pending.pk]
    ids = sorted(set(map(int, patient_ids)))
    is_range = ids and ids[-1] - ids[0] == len(ids) - 1  # Then one scan of the index finds them all.
    whose = f"BETWEEN {ids[0]} AND {ids[-1]}" if is_range else f"IN ({', '.join(map(str, ids)) or 'NULL'})"
    tables = "patients_revision r JOIN patients_batch b ON b.id = r.batch_id"
    return f"FROM {tables} WHERE r.patient_id {whose} AND {condition}", parameters


def _revisions(
    patient_ids: Sequence[int],
    version: int | None = None,
    verified: bool = False,
    pending: Batch | None = None,
) -> _Revisions:
    # No Python statement runs for each row here, since a hospital has tens of millions.
    query = revisions_of(patient_ids, version, verified, pending)
    select = select_columns if len(patient_ids) >= _FEWEST_JOINED else select_by_rows
    ids, patients, versions, *columns = select([*REVISION_COLUMNS.values()], *query)
    cells = dict(zip(Entry._fields, columns, strict=True))
    slots = list(zip(cells["variable"], cells["encounter"], cells["item"], strict=True))
    entries = list(entries_of(columns))
    revisions = _Revisions(patients, versions, slots, entries)
    places = list(zip(patients, versions, ids, strict=True))
    if all(map(le, places, places[1:])):
        return revisions
    return _Revisions(*map(itemgetter(*sorted(range(len(places)), key=places.__getitem__)), revisions))
