"""Reads HL7 v2 messages as statements: results (ORU), stays (ADT) and letters (MDM). A row is a line.

A time without an offset has that of MSH-7. Training and debugging messages, animals, pre-admissions and
control specimens are left out. A message that is continued in another is refused.
"""

from collections.abc import Callable, Iterator
from functools import partial

from django.utils import timezone

from patients.exchange.identity import Number, Person
from patients.exchange.messages.clock import posix_time
from patients.exchange.messages.message import (
    PART,
    PATIENT,
    Item,
    LeftOut,
    Merge,
    Message,
    NotLoaded,
    Refusal,
    Statement,
)
from patients.exchange.messages.vocabulary import Vocabulary
from patients.exchange.readers import hl7_segments
from patients.exchange.readers.hl7_documents import DOCUMENT_EVENTS, Document
from patients.exchange.readers.hl7_results import Order
from patients.exchange.readers.hl7_segments import DELETED, Lines, Segment
from patients.exchange.readers.hl7_visits import EVENTS, PERSON_EVENTS, Visit
from patients.exchange.readers.record_numbers import NOT_RECORD_NUMBERS, person_with
from patients.records.entries import DEATH, Entry
from patients.records.errors import InvalidValue

_SEXES = {"A": "other", "X": "other", "U": "", "N": ""}
_FORMER_NAMES = ("M", "B", "N", "A", "NOUSE", "BAD")  # Maiden, birth, nickname, alias, no longer used, wrong.
_LISTED = ("NTE", "AL1", "PR1", "DG1", "MRG")
_MERGES = ("A40", "A34", "A18")  # The last two are those of versions before 2.3.
_HUMAN = ("", "337915000", "HUMAN", "HOMO SAPIENS", "L-85B00")


def read_message(content: bytes, vocabulary: Vocabulary) -> Message:
    """One message, without its MLLP frame or with it. Raises `UnreadableFile` if it is not HL7 v2."""
    return read_lines(hl7_segments.lines_of(content), vocabulary, _MERGES)


def read_lines(lines: Lines, vocabulary: Vocabulary, merges: tuple[str, ...] = ()) -> Message:
    header, *segments = hl7_segments.parse(lines)
    message = Message()
    kind = header.field(9)
    event = header.field(9, 2) or _first(segments, "EVN").field(1)
    events = {"ADT": (*EVENTS, *PERSON_EVENTS, *merges), "MDM": DOCUMENT_EVENTS}
    if header.field(11) in ("T", "D"):
        message.left_out.append(LeftOut(header.row, "A training or debugging message", kind))
    elif not kind:
        message.refusals.append(Refusal(header.row, "It has no type in MSH-9, so it may be damaged."))
    elif kind != "ORU" and event not in events.get(kind, ()):
        name = f"{kind}^{event}" if kind in events else kind
        message.left_out.append(LeftOut(header.row, "Kind of message not imported", name))
    elif header.field(14) or any(segment.name in ("ADD", "DSC") for segment in segments):
        message.refusals.append(Refusal(header.row, "It is one piece of a longer message. Send it whole."))
    else:
        happened = _first(segments, "EVN")
        for group in _groups(segments, "PID"):
            reader = _PatientReader(header, happened, event if kind == "ADT" else "", vocabulary, message)
            reader.read(group, event if kind == "MDM" else "")
    return message


def _first(segments: list[Segment], name: str) -> Segment:
    return next((segment for segment in segments if segment.name == name), Segment(0))


def _groups(segments: list[Segment], opener: str) -> Iterator[list[Segment]]:
    starts = [place for place, segment in enumerate(segments) if segment.name == opener or not place]
    return (segments[start:end] for start, end in zip(starts, [*starts[1:], len(segments)], strict=False))


class _PatientReader:
    """Reads a PID segment and those that follow it into the message."""

    def __init__(
        self, header: Segment, happened: Segment, event: str, vocabulary: Vocabulary, message: Message
    ) -> None:
        self._header, self._happened, self._event = header, happened, event
        self._vocabulary, self._message = vocabulary, message
        self._sent_at = posix_time(header.time(7), vocabulary.zone)
        self._person: Person | None = None

    def read(self, segments: list[Segment], document_event: str) -> None:
        pid = segments[0]
        if pid.name != "PID":
            if orphan := _first(segments, "OBX") or _first(segments, "PV1"):
                self._message.refusals.append(Refusal(orphan.row, "No PID segment says whose this is."))
            return
        self._add(pid, partial(self._patient, pid))
        if self._person is None:
            return
        read = set()
        if self._event in EVENTS:
            pv1, pv2 = _first(segments, "PV1"), _first(segments, "PV2")
            visit = Visit(self._event, self._header, self._happened, pid, pv1, pv2, self._vocabulary)
            self._add(pv1 or pid, visit.encounter)
            if diagnoses := [segment for segment in segments if segment.name == "DG1"]:
                self._add(diagnoses[0], partial(visit.list_of_diagnoses, diagnoses))
                for segment in diagnoses:
                    self._add(segment, partial(visit.diagnosis, segment, diagnoses))
            read.add("DG1")
        elif self._event in _MERGES:
            self._merge(self._person, _first(segments, "MRG") or Segment(pid.row))
            read.add("MRG")
        if document_event:
            self._document(document_event, segments)
        else:
            self._orders(segments)
        self._message.left_out += [
            LeftOut(segment.row, "Kind of segment not imported", segment.name)
            for segment in segments
            if segment.name in _LISTED and segment.name not in read
        ]

    def _merge(self, person: Person, mrg: Segment) -> None:
        """A prior number without an issuer has that of the number that stays."""
        issuer = person.numbers[0].issuer
        prior = [Number(value, own or issuer) for value, own in _numbers(mrg, places=(1, 4))]
        try:
            self._message.merges.append(
                Merge(person, tuple(person_with(prior, (), self._vocabulary).numbers))
            )
        except InvalidValue as refusal:
            self._message.refusals.append(Refusal(mrg.row, f"In MRG-1: {refusal}"))

    def _document(self, event: str, segments: list[Segment]) -> None:
        if not (txa := _first(segments, "TXA")):
            self._message.refusals.append(Refusal(segments[0].row, "No TXA segment describes the document."))
            return
        document = Document(event, txa, segments, self._header.time(7), self._vocabulary)
        self._add(txa, document.whole)
        self._add(txa, document.replaced)
        for number, part in enumerate(document.parts):
            self._add(part[0], partial(document.letter, number))
        self._message.left_out += [
            LeftOut(each.row, "Not the text of its document", each.field(3)) for each in document.others
        ]

    def _orders(self, segments: list[Segment]) -> None:
        common = Segment(0)  # An ORC stands before its OBR.
        for group in _groups(segments, "OBR"):
            request = group[0] if group[0].name == "OBR" else Segment(0)
            order = Order(common, request, group, self._vocabulary, self._sent_at, self._fallback_time())
            common = _first(group[::-1], "ORC")
            if order.is_complete:
                self._add(request, order.whole)
            for number, report in enumerate(order.reports):
                self._add(report[0], partial(order.report, number), partial(order.report_withdrawal, number))
            for segment in order.values:
                self._add(segment, partial(order.result, segment), partial(order.withdrawal, segment))

    def _fallback_time(self) -> str:
        """An ADT message's own measurements, such as weight, are as of its event."""
        return (
            (self._happened.time(6) or self._happened.time(2) or self._header.time(7)) if self._event else ""
        )

    def _add(
        self,
        segment: Segment,
        read: Callable[[], Statement | None],
        instead: Callable[[], Statement | None] | None = None,
    ) -> None:
        """`instead` gives what a segment still says when it is left out."""
        message = self._message
        try:
            try:
                statement = read()
            except NotLoaded as reason:
                message.left_out.append(LeftOut(segment.row, *reason.args))
                statement = instead() if instead else None
        except InvalidValue as refusal:
            message.refusals.append(Refusal(segment.row, str(refusal)))
            return
        if statement and self._person:
            message.items.append(Item(segment.row, self._person, statement))

    def _patient(self, pid: Segment) -> Statement | None:
        if pid.field(35).upper() not in _HUMAN and pid.field(35, 2).upper() not in _HUMAN[1:]:
            raise NotLoaded("Not about a patient", "Animal")
        names = sorted(
            pid.repeats(5), key=lambda n: (pid.field(5, 7, n) in _FORMER_NAMES, pid.field(5, 7, n) != "L")
        )
        family, given = (pid.field(5, part, names[0]) if names else "" for part in (1, 2))
        sex, born = _SEXES.get(pid.field(8), pid.field(8)), pid.time(7)
        if pid.field(31) == "Y":  # Nobody knows who this is, so the name and birth date are made up.
            family = given = born = ""
        entries = self._vocabulary.person_details(family, given, sex, born)
        if pid.time(29) or pid.field(30) == "Y":
            entries.append(Entry(DEATH, *self._vocabulary.moment(pid.time(29)).when))
        elif self._event and (
            pid.field(30) == "N" or pid.raw(29) == DELETED
        ):  # A laboratory may not have heard.
            entries.append(Entry(DEATH).removal())
        self._person = person_with(_numbers(pid), entries, self._vocabulary)
        if not (entries or pid.field(31) == "Y"):
            return None
        changed_at = posix_time(self._happened.time(2), self._vocabulary.zone) or self._sent_at
        return Statement(PATIENT, tuple(entries), scope=PART, changed_at=changed_at)


def _numbers(pid: Segment, places: tuple[int, ...] = (3, 2, 4)) -> list[Number]:
    """Those of type MR in PID-3, or else its others, or else PID-2 or PID-4. One that has expired is none."""
    for place in places:
        usable = [
            (
                pid.field(place, 5, n) == "MR",
                Number(value, pid.field(place, 4, n) or pid.field(place, 4, n, 2)),
            )
            for n in pid.repeats(place)
            if (value := pid.field(place, 1, n)) and pid.field(place, 5, n) not in NOT_RECORD_NUMBERS
            if pid.name == "MRG" or not _has_expired(pid.field(place, 8, n))
        ]
        if usable:
            return [number for is_record, number in usable if is_record] or [number for _, number in usable]
    return []


def _has_expired(day: str) -> bool:
    return "" < day[:8] < f"{timezone.now():%Y%m%d}"
