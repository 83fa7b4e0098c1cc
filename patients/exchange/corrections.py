"""A later word on a result replaces the earlier one, in the same files or in the stored record."""

from collections import defaultdict
from collections.abc import Iterable

from patients.exchange.cancellations import cancelled_early, is_of
from patients.exchange.lines import Line
from patients.exchange.results import Status
from patients.records.entries import Entry
from patients.records.read import replaced_by_imports
from patients.records.record import Record


def apply_corrections(lines: list[Line], stored: Record) -> None:
    """Takes superseded results off their lines, and adds the removals of stored ones."""
    if {line.status for line in lines} == {Status.FINAL}:
        return
    standing: dict[str, dict[Entry, list[Line]]] = defaultdict(dict)
    for line in sorted(lines, key=lambda line: line.status):
        result = line.result
        if result is None or line.faults:
            continue
        known = stored.entries.get(result.slot)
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
                if line.status is Status.CANCELLED or entry.slot != result.slot
            ]


def leave_out_resent(lines: list[Line], stored: Record) -> None:
    """A message that arrives late or again must not bring back a corrected or cancelled result."""
    if not stored.entries:
        return
    changes = [
        (line, line.result)
        for line in lines
        if line.layout.sheet.holds_messages and line.status <= Status.FINAL
        if line.result and line.result in line.entries
        if line.result.changes(stored.entries.get(line.result.slot))
    ]
    if not changes:
        return
    replaced = replaced_by_imports(stored.patient_id, {result.variable for _, result in changes})
    cancelled = cancelled_early(stored.patient_id)
    for line, result in changes:
        known = stored.by_variable.get(result.variable, [])
        if any(not result.changes(value) for value in replaced.get(result.slot, ())):
            reason = "Sent before, and corrected or cancelled since"
        elif any(_corrects(entry, result, known) for entry in known if entry.is_correction):
            reason = "Its correction arrived first"
        elif any(is_of(cancellation, result) for cancellation in cancelled):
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
