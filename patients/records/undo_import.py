"""Undoes an import, and gives an account of what goes, what stays and why.

A record's history is replayed without the imports that are undone. What the import wrote or sent again then
gets the value that the replay gives it, so the order in which imports are undone does not matter.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from hashlib import sha256
from typing import Any, NamedTuple

from django.db import transaction

from core.bulk_sql import in_chunks
from core.errors import UserError
from hospitals.gate import Gate, Use
from patients.models import Batch, Patient, Repeat
from patients.records.bulk import BulkBatch, bulk_batch, repeated_entries
from patients.records.entries import (
    AGE,
    DELETED,
    DOCTOR,
    IDENTITY,
    MERGED_INTO,
    RECORD_NUMBER,
    VISIT,
    Entry,
    Slot,
    slot_of,
)
from patients.records.errors import InvalidValue
from patients.records.merge import origin_of
from patients.records.moves import with_moves
from patients.records.read import read_records, revisions_by_version
from patients.records.record import Record
from patients.records.undo import as_intended, touched_by
from patients.records.validation import Plan

MOST_LISTED = 200
# Why a value stays.
EDITED, SENT_AGAIN, NEEDED = "edited", "sent_again", "needed"
_ABOUT_THE_RECORD = frozenset({DELETED, DOCTOR, MERGED_INTO})


class Replay(NamedTuple):
    """One record as it is, and as it would be without the import."""

    real: Record
    without: Record
    slots: set[Slot]  # Those that the import wrote or sent again.
    last_said: dict[Slot, Batch]  # The batch that gave each slot of `without` its value.


class Replayer:
    def __init__(self, undone: Batch) -> None:
        self._undone, self._zone = undone, undone.hospital.time_zone
        self._batches: dict[int, Batch] = {}

    def replays(self, patient_ids: Sequence[int], until: int | None = None) -> Iterator[Replay]:
        written = revisions_by_version(patient_ids)
        repeats: dict[int, dict[int, bytes]] = {}
        rows = Repeat.objects.filter(patient_id__in=patient_ids, batch__number__isnull=False)
        for patient_id, number, slots in rows.values_list("patient_id", "batch__number", "slots"):
            repeats.setdefault(patient_id, {})[number or 0] = bytes(slots)
        self._load(set().union(*written.values(), *repeats.values()))
        for patient_id, steps in written.items():
            yield self._replay(patient_id, steps, repeats.get(patient_id, {}), until)

    def _load(self, numbers: set[int]) -> None:
        batches = Batch.objects.filter(hospital_id=self._undone.hospital_id).select_related("undoes")
        for some in in_chunks(numbers - self._batches.keys()):
            found = batches.filter(number__in=some).prefetch_related("undone_by")
            self._batches |= {batch.number or 0: batch for batch in found}

    def _is_left_out(self, batch: Batch) -> bool:
        if batch.kind == Batch.Kind.IMPORT:
            return batch == self._undone or any(undo.number for undo in batch.undone_by.all())
        return batch.undoes is not None and batch.undoes.kind == Batch.Kind.IMPORT

    def _replay(
        self, patient_id: int, written: dict[int, list[Entry]], repeats: dict[int, bytes], until: int | None
    ) -> Replay:
        real, without = Record(patient_id), Record(patient_id)
        slots: set[Slot] = set()
        made: set[Slot] = set()
        last_said: dict[Slot, Batch] = {}
        earlier: dict[int, tuple[Record, Record]] = {}
        for number in sorted(written.keys() | repeats.keys()):
            if until is not None and number >= until:
                break
            batch, before = self._batches[number], real
            real = before.after(written.get(number, []))
            real.version, earlier[batch.pk] = number, (before, without)
            said = [*written.get(number, []), *repeated_entries(real, repeats.get(number, b""))]
            if batch == self._undone:
                slots |= {entry.slot for entry in said}
            if self._is_left_out(batch):
                continue
            authors: dict[Slot, Batch] = {}
            if batch.kind == Batch.Kind.MERGE:
                said, authors = self._merged(batch, said, real, slots)
            elif batch.kind != Batch.Kind.IMPORT:
                said = as_intended(before, real, self._zone)
                # A corrected date alone brings back no encounter.
                gone = before.entries.keys() - without.entries.keys()
                said = [entry for entry in said if not (entry.variable == VISIT and entry.slot in gone)]
                if batch.undoes_id in earlier:
                    said = [_as_it_was(entry, *earlier[batch.undoes_id]) for entry in said]
            is_edit = batch.kind != Batch.Kind.IMPORT
            made |= {entry.slot for entry in said if not (is_edit and entry.slot in before.entries)}
            without = _without_empty_encounters(self._applied(without, said, real, is_move=is_edit), made)
            last_said |= {entry.slot: authors.get(entry.slot, batch) for entry in said}
        return Replay(real, without, slots, last_said)

    def _merged(
        self, merge: Batch, said: list[Entry], real: Record, slots: set[Slot]
    ) -> tuple[list[Entry], dict[Slot, Batch]]:
        """What the merge would have brought from the other record, and who had said it there."""
        others = [pk for pk in touched_by(merge) if pk != real.patient_id]
        other = None if real.field(MERGED_INTO) else next(self.replays(others, until=merge.number), None)
        if other is None:
            return said, {}
        brought, authors = [], {}
        for entry in said:
            origin = origin_of(entry, real, other.real)
            if origin is None:
                brought.append(entry)
                continue
            if origin.slot in other.slots:
                slots.add(entry.slot)
            if value := other.without.entries.get(origin.slot):
                brought.append(value.replacing(entry))
                authors[entry.slot] = other.last_said.get(origin.slot, merge)
        return brought, authors

    def _applied(self, without: Record, said: list[Entry], real: Record, *, is_move: bool) -> Record:
        homes = {entry.encounter for entry in said if not entry.is_removal}
        headers = [real.entries.get(slot_of(VISIT, each)) for each in homes]
        said = [*(header for header in headers if header and header.slot not in without.entries), *said]
        try:
            return without.after(with_moves(without, said, self._zone) if is_move else said)
        except InvalidValue:  # A time that only the replay holds fell into a clock change.
            return without.after(said)


def _without_empty_encounters(record: Record, made: set[Slot]) -> Record:
    """An encounter that only an undone import made lasts as long as some value needs it."""
    homes = {entry.encounter for entry in record.entries.values() if entry.variable != VISIT}
    empty = [each for each in record.visits if each.slot not in made and each.encounter not in homes]
    return record.after(header.removal() for header in empty) if empty else record


def _as_it_was(entry: Entry, real: Record, without: Record) -> Entry:
    """A revert that put back an undone import's value puts back what would have been there instead."""
    if entry.changes(real.entries.get(entry.slot)):
        return entry
    return without.entries.get(entry.slot) or entry.removal()


def _wanted(replay: Replay) -> list[Entry]:
    """The value, or the removal, of each slot of the import."""
    real, without, slots, _ = replay
    wanted = {slot: without.entries.get(slot) for slot in slots}
    left = [entry for slot, entry in (real.entries | wanted).items() if entry]
    homes = {entry.encounter for entry in left if entry.variable not in (VISIT, AGE)}
    if homes <= {""} and all(e.variable in _ABOUT_THE_RECORD for e in left):
        return [entry.removal() for entry in real.entries.values()]
    # What stays still needs its patient, its encounter, and the age that stood for a birth date.
    is_described = RECORD_NUMBER in without.by_variable
    return [
        entry or real.entries[slot].removal()
        for slot, entry in wanted.items()
        if entry or slot in real.entries
        if entry or not (slot[0] == VISIT and slot[1] in homes)
        if entry or is_described or not (slot[0] in IDENTITY or (slot[0] == AGE and slot[1] in homes))
    ]


class Account:
    """What an undo does. It holds ids and keys, and no value, so it outlives the import's files."""

    def __init__(self, undone: Batch) -> None:
        self._undone, self._digest = undone, sha256()
        self.counts: Counter[str] = Counter()
        self.removed: list[int] = []
        self.stays: list[dict[str, Any]] = []
        self.blocked: list[int] = []

    def add(self, replay: Replay, plan: Plan) -> None:
        patient_id, after = plan.before.patient_id, plan.after
        self._digest.update(repr((patient_id, sorted(map(repr, plan.changed)))).encode())
        if plan.problems:
            self.counts["patients_blocked"] += 1
            if len(self.blocked) < MOST_LISTED:
                self.blocked.append(patient_id)
        if plan.before.field(MERGED_INTO):  # Its values are counted in the record that was kept.
            return
        values = [entry for entry in plan.changed if entry.variable not in (VISIT, *IDENTITY)]
        self.counts["values_removed"] += sum(entry.is_removal for entry in values)
        self.counts["values_restored"] += sum(not entry.is_removal for entry in values)
        if not after.entries:
            self.counts["patients_removed"] += bool(plan.changed)
            if plan.changed and len(self.removed) < MOST_LISTED:
                self.removed.append(patient_id)
        elif reasons := self._reasons(replay, plan):
            self.counts["patients_staying"] += 1
            if len(self.stays) < MOST_LISTED:
                goes = sorted({entry.variable for entry in values if entry.is_removal})
                self.stays.append({"patient": patient_id, "reasons": reasons, "removed": goes})
        else:
            self.counts["patients_restored"] += bool(plan.changed)

    def _reasons(self, replay: Replay, plan: Plan) -> list[dict[str, Any]]:
        """Why the import's values stay, or the patient whom it brought does."""
        is_brought = (
            slot_of(RECORD_NUMBER) in replay.slots and RECORD_NUMBER not in replay.without.by_variable
        )
        found: dict[tuple[str, int | None], set[str]] = {}
        for slot in plan.after.entries:
            batch = replay.last_said.get(slot)
            is_later = batch is not None and (batch.number or 0) > (self._undone.number or 0)
            if batch and is_later and slot[0] != VISIT and (is_brought or slot in replay.slots):
                reason = (
                    (SENT_AGAIN, batch.pk)
                    if batch.kind in (Batch.Kind.IMPORT, Batch.Kind.MESSAGE)
                    else (EDITED, None)
                )
                found.setdefault(reason, set()).add(slot[0])
        if is_brought and not found:
            found[NEEDED, None] = set()
        return [{"reason": key[0], "batch": key[1], "variables": sorted(keys)} for key, keys in found.items()]

    def as_json(self) -> dict[str, Any]:
        names = ("patients_removed", "patients_restored", "patients_staying", "patients_blocked")
        counts = {name: self.counts[name] for name in (*names, "values_removed", "values_restored")}
        lists = {"removed": self.removed, "stays": self.stays, "blocked": self.blocked}
        return counts | lists | {"digest": self._digest.hexdigest()}


def undo_plans(bulk: BulkBatch, batch: Batch, patient_ids: Sequence[int]) -> Iterator[tuple[Replay, Plan]]:
    for replay in Replayer(batch).replays(patient_ids):
        yield replay, bulk.plan_one(replay.real, _wanted(replay))


def undo_import(
    gate: Gate,
    batch: Batch,
    progress: Callable[[float], object] = lambda share: None,
    *,
    dry_run: bool = False,
    previewed: str = "",
    store: Callable[[dict[str, Any]], object] = lambda account: None,
) -> dict[str, Any]:
    """Returns the account, whose "done" says whether the import is now undone.

    It is not, if that would make a record impossible, or if the account is no longer the one whose digest
    was `previewed`. `store` gets the account in the transaction that commits.
    """
    hospital = gate.hospital(batch.hospital_id, Use.RECORDS)
    if batch.undone_by.exclude(number=None).exists():
        raise UserError("This import is already undone.")
    chunks, account = list(in_chunks(_reached_by(batch))), Account(batch)
    opened = (
        nullcontext(BulkBatch(gate, hospital))
        if dry_run
        else bulk_batch(gate, hospital, Batch.Kind.UNDO, batch)
    )
    with opened as bulk:
        for done, ids in enumerate(chunks):
            progress(done / len(chunks))
            plans = []
            for replay, plan in undo_plans(bulk, batch, ids):
                account.add(replay, plan)
                plans.append(plan)
            if not (dry_run or account.blocked):
                bulk.write(plans)
        told = account.as_json()
        told["is_changed"] = previewed not in ("", told["digest"])
        told["done"] = not (dry_run or account.blocked or told["is_changed"])
        if told["done"]:
            bulk.count_patients()
        with transaction.atomic():
            store(told)
            if told["done"]:
                bulk.commit()
                batch.answered_numbers.all().delete()  # A wrong answer may be the reason for the undo.
    return told


def _reached_by(batch: Batch) -> list[int]:
    """The import's patients, and the records that any of them has since been merged into."""
    ids = {*touched_by(batch), *batch.repeats.values_list("patient_id", flat=True)}
    merged = Patient.objects.filter(hospital_id=batch.hospital_id, state=Patient.State.MERGED)
    records = read_records(list(merged.values_list("pk", flat=True)))
    kept = {record.patient_id: int(record.text(MERGED_INTO)) for record in records}
    while more := {kept[pk] for pk in ids & kept.keys()} - ids:
        ids |= more
    return sorted(ids)
