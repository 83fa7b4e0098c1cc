"""The typed result of reading an HL7 v2 message or FHIR resources: statements, each about one person."""

from dataclasses import dataclass, field
from enum import IntEnum
from hashlib import blake2b
from typing import NamedTuple

from patients.exchange.identity import Number, Person
from patients.records.entries import Entry

PATIENT = "patient"  # The key of all that is said of the person, such as the name or a death.
STAY = "stay"  # The `encounter` of the entries of a statement that describes an encounter.
# How a statement treats the earlier ones of its key. An UPDATE is a PART that revives nothing cancelled.
WHOLE, PART, UPDATE = "whole", "part", "update"
DIAGNOSIS, PROCEDURE, MEDICINE, RESULT = "diagnosis", "procedure", "medicine", "result"


class Status(IntEnum):
    """A later one supersedes an earlier one."""

    PRELIMINARY = 0
    FINAL = 1
    CORRECTED = 2
    CANCELLED = 3


class Statement(NamedTuple):
    """One version of what a sender says under one id: a resource, a result of an order, or a visit.

    A withdrawal is a statement whose entries are removals, or a WHOLE one without entries.
    """

    key: str
    entries: tuple[Entry, ...] = ()
    status: Status = Status.FINAL
    scope: str = WHOLE
    kind: str = ""  # DIAGNOSIS, PROCEDURE, MEDICINE or RESULT.
    code: str = ""  # The sender's, for what was measured or found.
    source_id: str = ""
    changed_at: float | None = None  # When the sender made this version, as a POSIX time.
    sent_at: float | None = None
    version: str = ""  # Shared by the statements of one report.
    within: str = ""  # The key of its encounter.
    in_stay: tuple[Entry, ...] = ()  # What it says in place of `entries`, if that encounter is an admission.
    diagnoses: tuple[str, ...] = ()  # Of an encounter: the keys of its diagnoses.
    is_emergency: bool = False  # Of an encounter: in the emergency department.
    may_echo_attack: bool = False
    is_exported: bool = False  # It comes from a CardioMine export, and is taken as it stands.
    as_written: tuple[int, str] | None = None  # Its day and time, if the hospital's zone shifts them.


class Item(NamedTuple):
    row: int  # The resource's place, or the segment's line.
    person: Person
    statement: Statement
    file: str = ""
    is_revised: bool = False  # Its sender numbers it as a later version than the first.


class LeftOut(NamedTuple):
    row: int
    reason: str
    code: str


class Refusal(NamedTuple):
    row: int
    message: str


class Merge(NamedTuple):
    person: Person
    prior_numbers: tuple[Number, ...]  # Of the record that the sender has merged into this person's.


@dataclass
class Message:
    items: list[Item] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    references: dict[str, Person] = field(default_factory=dict)  # Their names in later FHIR resources.
    merges: list[Merge] = field(default_factory=list)  # Only feeds read them.

    def by_person(self) -> dict[Person, list[Item]]:
        grouped: dict[Person, list[Item]] = {}
        for item in self.items:
            grouped.setdefault(item.person, []).append(item)
        return grouped


class NotLoaded(Exception):
    """Raised while an item is read. Its arguments are the reason and the code to list it under."""


def short_hash(text: str) -> str:
    """Stands for content that has no id or version of its own."""
    return blake2b(text.encode("utf-8", "replace"), digest_size=8).hexdigest()
