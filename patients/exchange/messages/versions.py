"""Works out what holds now from every version that senders have sent, whatever the order of arrival."""

from collections.abc import Iterable
from typing import NamedTuple

from patients.exchange.corrections import superseded
from patients.exchange.messages.message import RESULT, UPDATE, WHOLE, Statement, Status
from patients.records.entries import Entry


class Said(NamedTuple):
    entry: Entry
    statement: Statement
    replaces: tuple[Entry, ...] = ()  # Of a correction: what its own key said of the variable before.


def latest(statements: Iterable[Statement]) -> dict[str, list[Said]]:
    """By key, removals included. `statements` are in the order of arrival."""
    by_key: dict[str, list[Statement]] = {}
    for statement in dict.fromkeys(statements):  # One that comes again keeps its first place.
        by_key.setdefault(statement.key, []).append(statement)
    return {key: _fold(in_order(versions)) for key, versions in by_key.items()}


def in_order(versions: list[Statement]) -> list[Statement]:
    """By the sender's time of the change, then by status, then by the time of sending, then as they came."""
    if len(versions) == 1:
        return versions
    is_stamped = all(each.changed_at is not None for each in versions)
    is_dated = all(each.sent_at is not None for each in versions)
    return sorted(
        versions,
        key=lambda each: (
            each.status is not Status.PRELIMINARY,
            each.changed_at if is_stamped else 0,
            min(each.status, Status.CORRECTED),
            each.sent_at if is_dated else 0,
        ),
    )


def _fold(versions: list[Statement]) -> list[Said]:
    held: dict[object, Said] = {}
    earlier: dict[str, list[Entry]] = {}
    is_cancelled = False
    for statement in versions:
        if statement.scope == UPDATE and is_cancelled:
            continue
        is_cancelled = statement.scope == WHOLE and statement.status is Status.CANCELLED
        if statement.scope == WHOLE:
            held = {}
        for entry in statement.entries:
            before = earlier.setdefault(entry.variable, [])
            if statement.kind == RESULT and (entry.is_correction or entry.is_removal):
                rivals = [said.entry for said in held.values() if said.entry.variable == entry.variable]
                status = Status.CANCELLED if entry.is_removal else Status.CORRECTED
                for rival in superseded(entry, status, rivals):
                    held.pop(rival.reference, None)
            place = entry.variable if entry.encounter else entry.reference
            held[place] = Said(entry, statement, tuple(before) if entry.is_correction else ())
            before.append(entry)
    return list(held.values())
