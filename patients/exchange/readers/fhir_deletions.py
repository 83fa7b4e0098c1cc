"""Reads a bundle's DELETE entries as withdrawals of what the same sender has sent under that id."""

import re
from collections.abc import Iterable, Sequence

from patients.exchange.identity import Person
from patients.exchange.messages.clock import posix_time
from patients.exchange.messages.message import Item, NotLoaded, Statement, Status
from patients.exchange.messages.versions import latest
from patients.exchange.readers.fhir_elements import text
from patients.exchange.readers.fhir_stream import Json, is_deletion
from patients.records.errors import InvalidValue

NEVER_SENT = "A deletion of nothing that this sender has sent"
_ADDRESS = re.compile(r"(?:[^?]*/)?([A-Z][A-Za-z]+/[\w.-]{1,200}?)(?:/_history/[\w.-]+)?", re.ASCII)


def deleted_by(entry: Json) -> str:
    """Such as "Observation/1". Blank for any other entry, and for a deletion by a search."""
    found = is_deletion(entry) and _ADDRESS.fullmatch(str(entry["request"].get("url")))
    return found[1] if found else ""


def withdrawals(entry: Json, sent: Sequence[Item], zone: str) -> tuple[Person, list[Statement]]:
    """Whose the resource is, and what to tell their record. `sent` are its versions, in their order."""
    resource = deleted_by(entry)
    by_number: dict[str, list[Item]] = {}
    for item in sent:
        by_number.setdefault(item.person.numbers[0].value, []).append(item)
    if not by_number:
        raise NotLoaded(NEVER_SENT, resource.partition("/")[0])
    holders = [own for own in by_number.values() if _stands(item.statement for item in own)]
    if len(holders) > 1:
        raise InvalidValue(
            f"{resource} was sent for several patients. Send it as entered-in-error, with its patient."
        )
    items = (holders or list(by_number.values()))[-1]
    by_key: dict[str, list[Statement]] = {}
    for item in items:
        by_key.setdefault(item.statement.key, []).append(item.statement)
    deleted_at = stamp_of(entry, zone)
    return items[-1].person, [_after(versions, deleted_at) for versions in by_key.values()]


def stamp_of(entry: Json, zone: str) -> float | None:
    """A server's history says when it deleted the resource."""
    return posix_time(text(entry, "response", "lastModified"), zone)


def _stands(versions: Iterable[Statement]) -> bool:
    return any(not said.entry.is_removal for held in latest(versions).values() for said in held)


def _after(versions: list[Statement], deleted_at: float | None) -> Statement:
    """Without a time of its own it follows the versions so far, and a later one still replaces it."""
    last_change = max((each.changed_at for each in versions if each.changed_at is not None), default=None)
    return Statement(
        versions[0].key,
        status=Status.CANCELLED,
        changed_at=deleted_at or last_change,
        sent_at=max((each.sent_at for each in versions if each.sent_at is not None), default=None),
        # Or a second deletion, of a version that came since, would pass for a repeat of the first.
        version=str(len({each for each in versions if each.status is not Status.CANCELLED})),
    )
