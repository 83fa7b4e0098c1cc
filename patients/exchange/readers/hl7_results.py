"""Reads an HL7 v2 order (ORC, OBR) and its results (OBX)."""

import re
from contextlib import suppress

from patients.exchange.codes import Concept
from patients.exchange.messages.clock import Moment, posix_time
from patients.exchange.messages.message import PART, RESULT, NotLoaded, Statement, Status
from patients.exchange.messages.vocabulary import Coding, Vocabulary, checked_id, dated
from patients.exchange.readers.attachments import dated_letter, leaving_out_unreadable
from patients.exchange.readers.hl7_reports import reports_in, text_of_report
from patients.exchange.readers.hl7_segments import DELETED, Segment, version_of
from patients.models.variable import YES
from patients.records.entries import LETTER, Entry, Reference
from patients.records.errors import InvalidValue

_STATUSES = {  # Of OBX-11, table 0085.
    **dict.fromkeys("PRSIO", Status.PRELIMINARY),
    **dict.fromkeys(["F", "U", "V", ""], Status.FINAL),
    **dict.fromkeys("CAB", Status.CORRECTED),
    **dict.fromkeys("XDWN", Status.CANCELLED),
}
_CANCELLED_ORDER = ("CA", "OC", "CR")  # Of ORC-1.
_NOT_PATIENTS = ("B", "C", "E", "F", "O", "Q", "R", "V")  # Of SPM-11: calibrators, controls and the like.
_NUMBER = re.compile(r"(<=|>=|<|>|=)?\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


class Order:
    def __init__(
        self,
        common: Segment,
        request: Segment,
        segments: list[Segment],
        vocabulary: Vocabulary,
        sent_at: float | None,
        fallback_time: str,
    ) -> None:
        self.results = [segment for segment in segments if segment.name == "OBX"]
        self.reports = reports_in(self.results, vocabulary)
        written = {segment.row for report in self.reports for segment in report}
        self.values = [segment for segment in self.results if segment.row not in written]
        self._request, self._vocabulary = request, vocabulary
        self._specimen = next((segment for segment in segments if segment.name == "SPM"), Segment(0))
        self._number = request.field(3) or request.field(2) or common.field(3) or common.field(2)
        self._time = request.time(7) or self._specimen.time(17) or fallback_time
        self._is_cancelled = request.field(25) == "X" or common.field(1) in _CANCELLED_ORDER
        # A final or corrected report holds all of its order's results. Any other adds to them.
        is_report = request.field(25) in ("F", "C") and bool(self.results)
        self.is_complete = bool(self._number) and (is_report or self._is_cancelled)
        self._seen: dict[Reference, Entry] = {}
        self._outline = Statement(
            f"order/{self._number or self._time}/{request.field(4)}",
            changed_at=posix_time(request.time(22), vocabulary.zone),
            sent_at=sent_at,
            version=version_of([request, *self.results]),
        )

    def whole(self) -> Statement:
        """Withdraws what the order said before."""
        return self._outline._replace(status=self._status_of_report())

    def _status_of_report(self) -> Status:
        if self._is_cancelled:
            return Status.CANCELLED
        statuses = [_STATUSES.get(segment.field(11), Status.FINAL) for segment in self.results]
        return (
            Status.CORRECTED
            if self._request.field(25) == "C" or max(statuses) > Status.FINAL
            else Status.FINAL
        )

    def result(self, segment: Segment) -> Statement:
        if self._specimen and segment.row > self._specimen.row > self.results[0].row:
            raise NotLoaded("About the specimen", segment.field(3))
        if self._specimen.field(11) in _NOT_PATIENTS:
            raise NotLoaded("Not about a patient", "Control specimen")
        coding, concept = self._concept(segment)
        status = self._status(segment)
        if status is Status.CANCELLED:
            raise NotLoaded("Cancelled or entered in error", str(coding))
        said = self._value(segment, coding, concept)._replace(is_correction=status is Status.CORRECTED)
        moment = self._moment(segment)
        if moment.when.day is None:
            raise InvalidValue("The date is missing.")
        statement = self._statement(segment, coding, concept, said, moment, status)
        (entry,) = statement.entries
        if status is Status.FINAL and entry.changes(first := self._seen.setdefault(entry.reference, entry)):
            raise InvalidValue(
                f"The order gives {first.text[:60]} and {entry.text[:60]} for one test and time. "
                "Tell them apart in OBX-4 or OBX-14."
            )
        return statement

    def withdrawal(self, segment: Segment) -> Statement | None:
        with suppress(NotLoaded):
            coding, concept = self._concept(segment)
            if self._status(segment) is Status.CANCELLED:
                removal = Entry(concept.key).removal()
                return self._statement(
                    segment, coding, concept, removal, self._moment(segment), Status.CANCELLED
                )
        return None

    def report(self, number: int) -> Statement:
        """One of `reports`, as a letter."""
        if self._specimen.field(11) in _NOT_PATIENTS:
            raise NotLoaded("Not about a patient", "Control specimen")
        standing = [each for each in self.reports[number] if self._status(each) is not Status.CANCELLED]
        if not standing:
            raise NotLoaded("Cancelled or entered in error", "Letter or report")
        with leaving_out_unreadable():
            written = text_of_report(standing)
        status, moment = max(map(self._status, standing)), self._moment(standing[0])
        letter = dated_letter(written, moment, self._report_id(number), status, self._vocabulary)
        return self._of_letter(letter, status)

    def report_withdrawal(self, number: int) -> Statement | None:
        segments = self.reports[number]
        if any(self._status(segment) is not Status.CANCELLED for segment in segments):
            return None
        removal = dated(Entry(LETTER), self._moment(segments[0]), self._report_id(number)).removal()
        return self._of_letter(removal, Status.CANCELLED)

    def _report_id(self, number: int) -> str:
        """Without an order's number, its time tells the reports of one day apart."""
        first = self.reports[number][0]
        parts = [self._number or self._time, self._request.field(4), first.field(3)]
        if first.field(2) == "ED":
            parts.append(f"file {sum(each[0].field(2) == 'ED' for each in self.reports[: number + 1])}")
        return checked_id(".".join(filter(None, parts)))

    def _of_letter(self, letter: Entry, status: Status) -> Statement:
        return self._outline._replace(
            entries=(letter,),
            status=self._status_of_report() if self.is_complete else status,
            scope=PART,
            kind=RESULT,
            code=LETTER,
            source_id=letter.source_id,
        )

    def _concept(self, segment: Segment) -> tuple[Coding, Concept]:
        coding, concepts = self._vocabulary.concepts(segment.codings(3), RESULT)
        return coding, concepts[0]

    def _moment(self, segment: Segment) -> Moment:
        return self._vocabulary.moment(segment.time(14) or self._time)

    def _status(self, segment: Segment) -> Status:
        if self._is_cancelled or segment.raw(5) == DELETED:
            return Status.CANCELLED
        stated = segment.field(11).upper()
        if stated not in _STATUSES:
            raise InvalidValue(f'"{stated[:60]}" in OBX-11 is not a status. Use F, P, C, D, W or X.')
        of_order = {"P": Status.PRELIMINARY, "R": Status.PRELIMINARY, "C": Status.CORRECTED}
        return _STATUSES[stated] if stated else of_order.get(self._request.field(25), Status.FINAL)

    def _statement(
        self, segment: Segment, coding: Coding, concept: Concept, said: Entry, moment: Moment, status: Status
    ) -> Statement:
        source_id = checked_id(".".join(filter(None, [self._number, segment.field(4)])))
        return self._outline._replace(
            entries=(dated(said, moment, source_id, is_timed=not concept.answer),),
            status=self._status_of_report() if self.is_complete else status,
            scope=PART,
            kind=RESULT,
            code=coding.code,
            source_id=source_id,
            as_written=moment.as_written,
        )

    def _value(self, segment: Segment, coding: Coding, concept: Concept) -> Entry:
        kind, vocabulary = segment.field(2), self._vocabulary
        values = [value for repeat in segment.repeats(5) if (value := segment.field(5, repeat=repeat))]
        variable = vocabulary.catalogue.get(concept.key)
        if len(segment.repeats(5)) > 1 and len(values) > 1 and not (variable and variable.kind == "text"):
            raise InvalidValue(
                f'OBX-5 holds several values ("{"~".join(values)[:60]}") where one is expected.'
            )
        if kind in ("CE", "CWE", "CNE"):
            return vocabulary.answer(coding, concept, segment.codings(5))
        typed = " ".join(values)
        if kind == "SN":
            sign, number, separator, second = (segment.field(5, part) for part in range(1, 5))
            if separator or second or sign == "<>":
                raise NotLoaded("Its value is not one number or answer", str(coding))
            typed = number and sign.removeprefix("=") + number
        elif kind == "NM" and typed and (segment.field(5, 2) or not _NUMBER.fullmatch(typed)):
            raise InvalidValue(f'"{typed[:60]}" in OBX-5 is not one number, as its type NM requires.')
        elif kind not in ("NM", "ST", "TX", "FT", "ID", "IS", ""):
            raise NotLoaded("Its value is not one number or answer", str(coding))
        off_scale = {segment.field(8, repeat=repeat) for repeat in segment.repeats(8)} & {"<", ">"}
        if off_scale and typed[:1].isdigit():
            typed = off_scale.pop() + typed
        typed = typed.removeprefix("=") or (YES if concept.answer else "")
        unit, words = segment.field(6), segment.field(6, 2)
        if unit and words and words != unit:  # A local code for the unit may come with its usual spelling.
            with suppress(InvalidValue):
                return vocabulary.result(coding, concept, typed, unit)
            with suppress(InvalidValue):
                return vocabulary.result(coding, concept, typed, words)
        return vocabulary.result(coding, concept, typed, unit or words)
