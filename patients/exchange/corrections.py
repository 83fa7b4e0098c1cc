"""Applies a table's corrected and cancelled results to earlier ones, in the same files or the record."""

from collections import defaultdict
from collections.abc import Iterable

from patients.exchange.messages.message import Status
from patients.exchange.parse_rows import ParsedRow
from patients.records.entries import Entry, Reference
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
        for earlier in superseded(result, line.status, sent):
            if line.status is not Status.FINAL or sent[earlier][0].status is Status.PRELIMINARY:
                for other in sent.pop(earlier):
                    other.entries = [entry for entry in other.entries if entry != earlier]
                    other.left_out.append(("Replaced by a later result", result.variable))
        if line.status is not Status.CANCELLED:
            sent.setdefault(result, []).append(line)
        if line.status >= Status.CORRECTED:
            kept = superseded(result, line.status, stored.by_variable.get(result.variable, []))
            line.entries += [
                entry.removal()
                for entry in kept
                if line.status is Status.CANCELLED or entry.reference != result.reference
            ]


def superseded(result: Entry, status: Status, candidates: Iterable[Entry]) -> list[Entry]:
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


def cancels(cancellation: Reference, result: Entry) -> bool:
    """One without a date is known by its id alone."""
    variable, day, _, source_id = cancellation
    return cancellation == result.reference or (
        day is None and (variable, source_id) == (result.variable, result.source_id)
    )
