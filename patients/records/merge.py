"""Merges two records of one person into one, and parts them again."""

from collections.abc import Collection

from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from patients.models import Batch, Delivery, Patient
from patients.models.variable import UNKNOWN
from patients.records import batches
from patients.records import entries as fields
from patients.records.dates import EXACT, When
from patients.records.delete import require_active
from patients.records.entries import Entry, in_time_order, key_of, slot_of
from patients.records.moves import days_moved, move, shifted, taken_along
from patients.records.read import open_record, read_record
from patients.records.record import Record
from patients.records.save import save_records
from patients.records.undo import Undone, touched_by


class Merge:
    """What `other` brings to `kept`: entries that it lacks, and those on which the two disagree.

    Two encounters become one if they have the same number, or the same day and kind.
    """

    def __init__(self, kept: Record, other: Record) -> None:
        self.additions: list[Entry] = []
        self.disagreements: dict[str, tuple[Entry, Entry]] = {}
        ids = {header.encounter for header in other.visits}
        brought = [
            entry._replace(encounter=f"other {entry.encounter}" if entry.encounter in ids else "", item=None)
            for entry in other.entries.values()
        ]
        for entry in sorted(kept.changed_by(brought), key=in_time_order):
            own = kept.entries.get(entry.slot)
            if own is None or _says_more(entry, own):
                self.additions.append(entry)
            elif entry.variable != fields.RECORD_NUMBER and not _says_more(own, entry):
                self.disagreements[key_of(kept.patient_id, entry.slot)] = (own, entry)


def _says_more(entry: Entry, other: Entry) -> bool:
    if entry.variable in fields.FOLLOW_UP:
        return in_time_order(entry) > in_time_order(other)
    if entry.variable == fields.VISIT:
        return entry.day == other.day
    if entry.variable in (fields.BIRTH, fields.DEATH):
        return entry.basis == EXACT != other.basis
    return other.text == UNKNOWN and entry.variable != fields.RECORD_NUMBER


def plan_merge(gate: Gate, kept_id: int, other_id: int) -> tuple[Patient, Patient, Merge]:
    (kept, kept_record), (other, other_record) = open_record(gate, kept_id), open_record(gate, other_id)
    if kept == other or kept.hospital_id != other.hospital_id:
        raise UserError("Choose two different records of one hospital.")
    require_active(kept_record)
    require_active(other_record)
    return kept, other, Merge(kept_record, other_record)


def merge_patients(gate: Gate, kept_id: int, other_id: int, take_from_other: Collection[str] = ()) -> None:
    """Where the two disagree, the kept record stands, unless that disagreement's key is named."""
    hospital_id = open_record(gate, kept_id)[0].hospital_id
    with batches.locked(hospital_id):
        open_record(gate, other_id)
        if read_record(other_id).text(fields.MERGED_INTO) == str(kept_id):
            return
        merge = plan_merge(gate, kept_id, other_id)[2]
        taken = [theirs for key, (_, theirs) in merge.disagreements.items() if key in take_from_other]
        entries = {
            kept_id: [*merge.additions, *taken],
            other_id: [Entry(fields.MERGED_INTO, text=str(kept_id))],
        }
        batch = save_records(gate, hospital_id, entries, Batch.Kind.MERGE)
        assert batch is not None
        # So that senders can go on correcting what they sent for the other record.
        sent = (
            Delivery.objects.filter(patient_id=other_id)
            .exclude(batch__undone_by__number__gt=0)
            .order_by("pk")
        )
        Delivery.objects.bulk_create(
            Delivery(patient_id=kept_id, batch=batch, feed_id=each.feed_id, statements=each.statements)
            for each in sent
        )
        if not batch.changes.filter(patient_id=kept_id).exists():
            # Erasure finds both records through the batch, even if one had nothing to add.
            batches.add_revisions(batch, {kept_id: ()}, is_listed=True)
        audit(gate, "patient.merged", hospital_id, patient_id=other_id, into=kept_id)
        audit(gate, "patient.merged", hospital_id, patient_id=kept_id, absorbed=other_id)


def undo_merge(gate: Gate, merge: Batch) -> Undone:
    """What came from the other record goes back to it, with any corrections made since.

    So does all that was added since to an encounter that came from it. The rest of what was added stays
    with the kept record, and is listed.
    """
    assert merge.number is not None
    with batches.locked(merge.hospital_id):
        if merge.undone_by.exists():
            raise UserError("This merge is already undone.")
        kept, other = sorted(
            map(read_record, touched_by(merge)), key=lambda r: r.state == Patient.State.MERGED
        )
        if other.state != Patient.State.MERGED:
            raise UserError("The other record came from an import that has since been undone.")
        if kept.field(fields.MERGED_INTO):
            raise UserError("The record that was kept has since been merged again. Undo that merge first.")
        was, became = (read_record(kept.patient_id, version=merge.number - step) for step in (1, 0))
        taken_back, returned, stayed = _part(was, became, kept, other, merge.hospital.time_zone)
        entries = {
            kept.patient_id: taken_back,
            other.patient_id: [*returned, Entry(fields.MERGED_INTO).removal()],
        }
        undone = save_records(gate, merge.hospital_id, entries, Batch.Kind.UNDO, merge)
    assert undone is not None
    return Undone(undone, stayed)


def _part(
    was: Record, became: Record, now: Record, other: Record, zone: str
) -> tuple[list[Entry], list[Entry], list[Entry]]:
    """The changes to the kept record and to the other, and the later entries that stay with the kept one."""
    merged_in = {entry.slot: entry for entry in was.difference_to(became)}
    origins = {slot: found for slot, entry in merged_in.items() if (found := origin_of(entry, became, other))}
    brought = {
        slot[1]: origin.encounter
        for slot, origin in origins.items()
        if slot[0] == fields.VISIT and slot not in was.entries
    }
    # An encounter that both had stays with the kept record, on the date that it has now.
    moves = {each: days for each, days in days_moved(became, now).items() if each not in brought}
    for encounter_id in moves:
        when = now.entries[slot_of(fields.VISIT, encounter_id)].when
        was, became = (_moved(record, encounter_id, when, zone) for record in (was, became))

    taken_back, returned, stayed = [], [], []
    since = {entry.slot: entry for entry in became.difference_to(now)}
    deleted = {slot[1] for slot, entry in since.items() if slot[0] == fields.VISIT and entry.is_removal}
    for slot in merged_in | since:
        entry, origin = since.get(slot), origins.get(slot)
        is_shared = slot[0] in fields.ONCE_PER_PATIENT or (slot[0] == fields.VISIT and slot[1] not in brought)
        if entry and (is_shared or not (origin or slot[1] in brought)):
            stayed += [] if entry.is_removal else [entry]
            continue
        if slot[1] not in deleted:
            taken_back.append(was.entries.get(slot) or (entry or merged_in[slot]).removal())
        if entry and origin:
            returned.append(shifted(entry, slot[1], -moves.get(slot[1], 0), zone).replacing(origin))
        elif entry:
            returned.append(entry._replace(encounter=brought[slot[1]], item=None))
    return taken_back, returned, stayed


def origin_of(entry: Entry, became: Record, other: Record) -> Entry | None:
    """The entry of the other record of which this one is the copy."""
    home = became.encounter_of(entry)
    copies = [each for each in other.by_variable.get(entry.variable, []) if each.reference == entry.reference]
    same = [each for each in copies if not each.changes(entry)]
    alike = (each for each in same if home and (own := other.encounter_of(each)) and own.kind == home.kind)
    return next(alike, same[0] if same else None)


def _moved(record: Record, encounter_id: str, when: When, zone: str) -> Record:
    encounter = record.encounter(encounter_id)
    return (
        record.after([*move(encounter, when), *taken_along(record, encounter, when, zone)])
        if encounter
        else record
    )
