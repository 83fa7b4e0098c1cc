"""Two records of one person become one. Reverting that step of the history parts them again."""

from collections.abc import Collection

from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from patients.models import Batch, Patient
from patients.models.variable import UNKNOWN
from patients.records import batches
from patients.records import entries as fields
from patients.records.dates import EXACT
from patients.records.days import key_of
from patients.records.delete import require_active
from patients.records.entries import Entry
from patients.records.read import open_record, read_record
from patients.records.record import Record, in_time_order
from patients.records.save import save_records


class Merge:
    """What `other` brings to `kept`: entries that it lacks, and those on which the two disagree."""

    def __init__(self, kept: Record, other: Record) -> None:
        self.additions: list[Entry] = []
        self.disagreements: dict[str, tuple[Entry, Entry]] = {}
        for entry in sorted(kept.changed_by(other.entries.values()), key=in_time_order):
            own = kept.entries.get(entry.slot)
            if own is None or _says_more(entry, own):
                self.additions.append(entry)
            elif entry.variable != fields.RECORD_NUMBER and not _says_more(own, entry):
                self.disagreements[key_of(kept.patient_id, entry.slot)] = (own, entry)


def _says_more(entry: Entry, other: Entry) -> bool:
    if entry.variable in fields.FOLLOW_UP:
        return in_time_order(entry) > in_time_order(other)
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
        if not batch.changes.filter(patient_id=kept_id).exists():
            # Erasure finds both records through the batch, even if one had nothing to add.
            batches.add_revisions(batch, {kept_id: ()}, is_listed=True)
        audit(gate, "patient.merged", hospital_id, patient_id=other_id, into=kept_id)
