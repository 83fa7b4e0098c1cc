"""Applies corrected and cancelled results to earlier ones, in the same files or the stored record.

Messages can arrive out of order, so a cancellation of a result that has not yet come is stored for later.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from core.bulk_sql import in_chunks
from patients.exchange.parse_rows import ParsedRow, Status
from patients.models import Cancellation, Patient, Transfer
from patients.records.entries import Entry, Reference
from patients.records.read import replaced_by_imports
from patients.records.record import Record


def apply_corrections(lines: list[ParsedRow], stored: Record) -> None:
    """Takes superseded results off their lines, and adds the removals of stored ones."""
    if {line.status for line in lines} == {Status.FINAL}:
        return
    standing: dict[str, dict[Entry, list[ParsedRow]]] = defaultdict(dict)
    for line in sorted(lines, key=lambda line: line.status):
        result = line.result
        if result is None or line.faults:
            continue
        known = stored.by_reference.get(result.reference)
        if line.status is Status.PRELIMINARY and known and result.changes(known):
            line.entries = [entry for entry in line.entries if entry is not result]
            line.left_out.append(("Preliminary, where a result is already stored", result.variable))
            continue
        sent = standing[result.variable]
        for earlier in _superseded(result, line.status, sent):
            if line.status is not Status.FINAL or sent[earlier][0].status is Status.PRELIMINARY:
                for other in sent.pop(earlier):
                    other.entries = [entry for entry in other.entries if entry != earlier]
                    other.left_out.append(("Replaced by a later result", result.variable))
        if line.status is not Status.CANCELLED:
            sent.setdefault(result, []).append(line)
        if line.status >= Status.CORRECTED:
            kept = _superseded(result, line.status, stored.by_variable.get(result.variable, []))
            line.entries += [
                entry.removal()
                for entry in kept
                if line.status is Status.CANCELLED or entry.reference != result.reference
            ]


def leave_out_resent(lines: list[ParsedRow], stored: Record) -> None:
    """A message that arrives late or again must not bring back a corrected or cancelled result."""
    if not stored.entries:
        return
    changes = [
        (line, line.result)
        for line in lines
        if line.layout.sheet.holds_messages and line.status <= Status.FINAL
        if line.result and line.result in line.entries
        if line.result.changes(stored.by_reference.get(line.result.reference))
    ]
    if not changes:
        return
    replaced = replaced_by_imports(stored.patient_id, {result.variable for _, result in changes})
    cancelled = cancelled_early(stored.patient_id)
    for line, result in changes:
        known = stored.by_variable.get(result.variable, [])
        if any(not result.changes(value) for value in replaced.get(result.reference, ())):
            reason = "Sent before, and corrected or cancelled since"
        elif any(_corrects(entry, result, known) for entry in known if entry.is_correction):
            reason = "Its correction arrived first"
        elif any(cancels(cancellation, result) for cancellation in cancelled):
            reason = "Its cancellation arrived first"
        else:
            continue
        line.entries = [entry for entry in line.entries if entry is not result]
        line.left_out.append((reason, result.variable))


def _corrects(correction: Entry, result: Entry, known: list[Entry]) -> bool:
    """Whether the correction would have replaced the result, had the two come in order."""
    earlier = [result, *(entry for entry in known if entry is not correction)]
    return result in _superseded(correction, Status.CORRECTED, earlier)


def _superseded(result: Entry, status: Status, candidates: Iterable[Entry]) -> list[Entry]:
    same_slot, same_id, same_moment = list[Entry](), list[Entry](), list[Entry]()
    for other in candidates:
        if other[1:3] == result[1:3] and other.time == result.time:
            (same_slot if other.source_id == result.source_id else same_moment).append(other)
        elif result.source_id and other.source_id == result.source_id:
            same_id.append(other)
    # A correction may move the time, or come under a new id. Among several, none is singled out.
    if status is Status.CORRECTED and result.time and len(same_moment) == 1:
        return same_slot + same_moment
    may_have_moved = status is Status.CORRECTED or (status is Status.CANCELLED and result.day is None)
    return same_slot or (same_id if may_have_moved and len(same_id) == 1 else [])


_SLOT = ("variable", "day", "time", "source_id")


class EarlyCancellations:
    def __init__(self) -> None:
        self._slots: dict[str, set[Reference]] = {}  # By record number.

    def add(self, record_number: str, lines: Sequence[ParsedRow]) -> None:
        """Without a sender's id, a later result could as well be the repeat of a cancelled test."""
        for line in lines:
            result = line.result
            is_cancelled = line.status is Status.CANCELLED and line.layout.sheet.holds_messages
            if is_cancelled and result and result.source_id and not line.faults:
                self._slots.setdefault(record_number, set()).add(result.reference)

    def remember(self, transfer: Transfer) -> None:
        for numbers in in_chunks(self._slots):
            patients = Patient.objects.filter(hospital=transfer.hospital, record_number__in=numbers)
            ids = dict(patients.values_list("record_number", "pk"))
            known = set(_standing(list(ids.values())))
            Cancellation.objects.bulk_create(
                Cancellation(patient_id=patient, transfer=transfer, **dict(zip(_SLOT, slot, strict=True)))
                for number, patient in ids.items()
                for slot in self._slots[number]
                if (patient, *slot) not in known
            )


def _standing(patient_ids: list[int]) -> list[tuple]:
    rows = Cancellation.objects.filter(patient_id__in=patient_ids)
    return list(rows.exclude(transfer__batch__undone_by__number__gt=0).values_list("patient_id", *_SLOT))


def cancelled_early(patient_id: int) -> list[Reference]:
    return [row[1:] for row in _standing([patient_id])]


def cancels(cancellation: Reference, result: Entry) -> bool:
    """One without a date is known by its id alone."""
    variable, day, _, source_id = cancellation
    return cancellation == result.reference or (
        day is None and (variable, source_id) == (result.variable, result.source_id)
    )
