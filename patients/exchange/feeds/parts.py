"""Splits what a feed sends into parts, each about one person, and reads them with the importer's readers.

A part can be held, replayed and erased without touching anybody else's data.
"""

import json
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from enum import IntEnum
from functools import cached_property

from core.bulk_sql import in_chunks
from core.csv_files import UnreadableFile
from patients.catalogue.current import Catalogue
from patients.exchange import codes
from patients.exchange.codes import Concept
from patients.exchange.descriptions import Description, differences
from patients.exchange.identity import Person
from patients.exchange.mapping import Mapping, Rule
from patients.exchange.messages.message import (
    DIAGNOSIS,
    PATIENT,
    RESULT,
    Item,
    Message,
    NotLoaded,
    Refusal,
    Status,
)
from patients.exchange.messages.sent import Sent, resource_of
from patients.exchange.messages.vocabulary import Coding, Vocabulary
from patients.exchange.readers import fhir, hl7v2
from patients.exchange.readers.fhir_deletions import deleted_by
from patients.exchange.readers.fhir_elements import MALFORMED, codings
from patients.exchange.readers.fhir_links import Links
from patients.exchange.readers.fhir_patient import read_person
from patients.exchange.readers.fhir_stream import Json, Resource, resources_in
from patients.models import Feed, HeldCode, HeldMessage
from patients.records.entries import ADMISSION, HEART_ATTACK, VISIT
from patients.records.errors import InvalidValue

HL7, FHIR = "hl7", "fhir"
ADMITTED, CARDIAC = "admitted", "cardiac"  # The two signs that enrol somebody.
MOST_PEOPLE = 200
_UNKNOWN = "Not in the catalogue"
_CARDIAC_VARIABLES = (HEART_ATTACK, "coronary_disease", "angina", "heart_failure", "atrial_fibrillation")
# Rheumatic, hypertensive, ischaemic and other heart disease, but not an old infarction.
_CARDIAC_CODES = {
    codes.ICD10: re.compile(r"I(0[5-9]|1[13]|2[0-4]|25(?!\.?2)|[34]\d|5[0-2])", re.I),
    codes.ICD9: re.compile(r"39[3-8]|40[24]|41[0134]|42\d"),
    codes.SNOMED: re.compile(r"(394659003|4557003|410429000)$"),  # ACS, unstable angina, cardiac arrest.
}
_BEFORE_PID = re.compile(rb"(?<=[\r\n])(?=PID\W)")


class Outcome(IntEnum):
    """Of a message's parts, the highest speaks for the whole."""

    LEFT_OUT = 0
    DROPPED = 1
    EARLY = 2
    UNCHANGED = 3
    STORED = 4
    UNMAPPED = 5
    HELD = 6
    NOT_ENROLLED = 7  # Unlike DROPPED, it is not acknowledged.
    REFUSED = 8


IN_RECORD = (Outcome.UNCHANGED, Outcome.STORED, Outcome.UNMAPPED)
NOT_KEPT = (Outcome.DROPPED, Outcome.NOT_ENROLLED)


@dataclass
class Part:
    format: str
    content: bytes
    message: Message
    unknown_codes: list[Coding]
    signs: set[str]
    rows: Sequence[int] = ()  # Of FHIR: the place of each of its resources in the bundle.
    held: HeldMessage | None = None  # If this is a replay.
    is_from_file: bool = False  # Nobody can be asked to send it again.
    outcome: Outcome = Outcome.LEFT_OUT
    refusals: list[Refusal] = field(default_factory=list)

    @cached_property
    def person(self) -> Person | None:
        """The fullest description. A message that names nobody has nothing to store."""
        people = [*self.message.by_person(), *(merge.person for merge in self.message.merges)]
        return max(people, key=lambda person: len(person.details), default=None)

    @cached_property
    def numbers(self) -> set[str]:
        prior = [number for merge in self.message.merges for number in merge.prior_numbers]
        return {number.value for number in [*(self.person.numbers if self.person else ()), *prior]}

    @property
    def resources(self) -> set[str]:
        """Those that it sends, by which a later deletion finds it while it is held."""
        said = (item.statement for item in self.message.items if self.format == FHIR)
        return {resource_of(each.key) for each in said if each.status is not Status.CANCELLED} - {PATIENT}

    @property
    def describes_person(self) -> bool:
        return any(item.statement.key == PATIENT for item in self.message.items)

    def refuse(self, refusals: list[Refusal]) -> None:
        self.outcome, self.refusals = Outcome.REFUSED, refusals


class _NotingVocabulary(Vocabulary):
    """Notes the tests that it does not know, and whether it has met a cardiac diagnosis."""

    unknown: list[Coding]
    has_met_cardiac: bool

    def concepts(self, codings: Sequence[Coding], kind: str) -> tuple[Coding, list[Concept]]:
        if kind == DIAGNOSIS and any(map(_is_cardiac, codings)):
            self.has_met_cardiac = True
        try:
            coding, concepts = super().concepts(codings, kind)
        except NotLoaded:
            self.unknown += codings[:1] if kind == RESULT else ()
            raise
        self.has_met_cardiac |= kind == DIAGNOSIS and concepts[0].key in _CARDIAC_VARIABLES
        return coding, concepts


def _is_cardiac(coding: Coding) -> bool:
    # HL7 senders often leave out the system, and no other has codes of ICD-10's shape.
    pattern = _CARDIAC_CODES.get(coding.system, _CARDIAC_CODES[codes.ICD10])
    return bool(pattern.match(coding.code))


class _SentByFeed(Sent):
    """With what the feed still holds, so that a deletion waits beside what it deletes."""

    def __init__(self, feed: Feed, read: Callable[[str, bytes, Sequence[int], Sent], Part]) -> None:
        super().__init__(feed.hospital, feed.pk)
        self._feed, self._read = feed, read

    def _find(self, resources: Collection[str]) -> list[Item]:
        feed, held = self._feed, dict[int, HeldMessage]()
        for some in in_chunks(resources, 200):
            held |= HeldMessage.objects.about(feed.hospital_id, some).filter(feed=feed).in_bulk()
        stored = Sent(feed.hospital, feed.pk)
        parts = (self._read(FHIR, held[pk].content, (), stored) for pk in sorted(held))
        items = (item for part in parts for item in part.message.items)
        return super()._find(resources) + [i for i in items if resource_of(i.statement.key) in resources]


class PartReader:
    def __init__(self, feed: Feed, catalogue: Catalogue) -> None:
        rules = {code: [Rule(**rule)] for code, rule in feed.codes.items()}
        self.vocabulary = _NotingVocabulary(catalogue, feed.hospital.time_zone, Mapping(columns=rules))
        self._feed, self._hospital = feed, feed.hospital

    def split(self, file_format: str, content: bytes) -> list[Part]:
        """Raises `UnreadableFile`. FHIR has to be a list of a bundle's entries."""
        pieces: Sequence[tuple[bytes, Sequence[int]]]
        sent = _SentByFeed(self._feed, self.read)
        if file_format == FHIR:
            pieces = self._split_entries(json.loads(content), sent)
        else:
            head, *people = _BEFORE_PID.split(content)
            pieces = [(head + person, ()) for person in people or [b""]]
        if len(pieces) > MOST_PEOPLE:
            raise UnreadableFile(f"It is about more than {MOST_PEOPLE} people. Send fewer at a time.")
        return [self.read(file_format, piece, rows, sent) for piece, rows in pieces]

    def read(
        self, file_format: str, content: bytes, rows: Sequence[int] = (), sent: Sent | None = None
    ) -> Part:
        vocabulary = self.vocabulary
        if file_format == FHIR:
            entries = json.loads(content, parse_float=Decimal)
            sent = sent or _SentByFeed(self._feed, self.read)
            sent.look_up(filter(None, map(deleted_by, entries)))  # First, since it may read held messages.
        vocabulary.unknown, vocabulary.has_met_cardiac = [], False
        if file_format == FHIR:
            message = fhir.read_fhir(_bundle(entries), self._hospital, vocabulary, sent)
            self._note_reasons(entries)
        else:
            message = hl7v2.read_message(content, vocabulary)
        said = (entry for item in message.items for entry in item.statement.entries)
        is_admitted = any(entry.variable == VISIT and entry.text == ADMISSION for entry in said)
        signs = {
            sign
            for sign, is_met in [(ADMITTED, is_admitted), (CARDIAC, vocabulary.has_met_cardiac)]
            if is_met
        }
        missed = {each.code for each in message.left_out if each.reason == _UNKNOWN}
        unknown = {
            c.code: c for c in vocabulary.unknown if str(c) in missed and len(c.code) <= HeldCode.LONGEST
        }
        part = Part(file_format, content, message, list(unknown.values()), signs, rows)
        if refusals := message.refusals or _two_people(part):
            part.refuse(refusals)
        return part

    def _note_reasons(self, entries: list[Json]) -> None:
        """An Encounter may give its diagnosis as its reason, without a Condition."""
        for body in (entry["resource"] for entry in entries if "resource" in entry):
            with suppress(*MALFORMED):
                for reason in body.get("reasonCode", []) if body["resourceType"] == "Encounter" else ():
                    with suppress(NotLoaded, InvalidValue):
                        self.vocabulary.concepts(codings(reason), DIAGNOSIS)

    def _split_entries(self, entries: list[Json], sent: Sent) -> list[tuple[bytes, list[int]]]:
        resources = list(resources_in(_bundle(entries)))
        links = Links(self._hospital, self.vocabulary, [resources], sent)
        self.vocabulary.unknown, self.vocabulary.has_met_cardiac = [], False
        by_number: dict[object, list[int]] = {}
        shared = []
        for resource in resources:
            if resource.container:
                continue
            if resource.body["resourceType"] == "Medication":
                shared.append(resource.number)
            else:
                person = self._subject(resource, links, resources)
                by_number.setdefault(person and person.numbers[0], []).append(resource.number)
        groups = [rows + shared for rows in by_number.values()]
        return [(json.dumps([entries[row - 1] for row in rows]).encode(), rows) for rows in groups]

    def _subject(self, resource: Resource, links: Links, resources: list[Resource]) -> Person | None:
        body, file = resource.body, id(resources)
        try:
            if body["resourceType"] == "Patient":
                return read_person(body, self.vocabulary)
            if body["resourceType"] == "request" and deleted_by(body):
                return fhir.FhirReader(resources, links, self.vocabulary).deletion(resource)[0]
            report = links.report_of(file, resource)
            return links.person(
                file, resource, body.get("subject") or body.get("patient") or report.get("subject")
            )
        except (NotLoaded, InvalidValue, *MALFORMED):
            return None  # Reading it says why.


def _bundle(entries: list[Json]) -> Json:
    return {"resourceType": "Bundle", "entry": entries}


def _two_people(part: Part) -> list[Refusal]:
    people = part.message.by_person()
    if len(people) < 2 or not part.person:
        return []
    first, known = part.person.numbers[0], Description(part.person.details)
    return [
        Refusal(items[0].row, "Two different people are sent as one. Send each in a message of their own.")
        for person, items in people.items()
        if person.numbers[0] != first or differences(Description(person.details), known)
    ]
