"""Reads the letter of an HL7 v2 MDM message: its header (TXA) and its content (OBX)."""

from patients.exchange.messages.clock import posix_time
from patients.exchange.messages.message import PART, RESULT, NotLoaded, Statement, Status
from patients.exchange.messages.vocabulary import Vocabulary, checked_id
from patients.exchange.readers.attachments import dated_letter, leaving_out_unreadable
from patients.exchange.readers.hl7_reports import lines_and_documents, text_of_report
from patients.exchange.readers.hl7_segments import Segment, version_of
from patients.records.entries import LETTER

DOCUMENT_EVENTS = tuple(f"T{number:02}" for number in range(1, 12))
_ADDENDA, _REPLACEMENTS, _CANCELLATION = ("T05", "T06"), ("T09", "T10"), "T11"
_TEXT_TYPES = ("TX", "FT", "ST", "ED")
_UNSIGNED = ("DI", "DO", "IP", "IN", "PA")  # Of TXA-17.
_WITHDRAWN = ("CA", "OB")  # Of TXA-19: cancelled, obsolete.


class Document:
    def __init__(
        self, event: str, txa: Segment, segments: list[Segment], sent: str, vocabulary: Vocabulary
    ) -> None:
        self._event, self._txa, self._vocabulary = event, txa, vocabulary
        results = [each for each in segments if each.name == "OBX" and each.field(11) not in ("D", "W", "X")]
        written = [each for each in results if each.field(2) in _TEXT_TYPES]
        lines, documents = lines_and_documents(written)
        self.parts = [lines, *documents] if any(each.text(5).strip() for each in lines) else documents
        self.others = [each for each in results if each.field(2) not in _TEXT_TYPES]
        digest = version_of(written)
        self._number, self._parent = _number(txa, 12) or digest, _number(txa, 13)
        # Some senders give an addendum the number of its letter, which it must not replace.
        self._is_added = event in _ADDENDA and self._parent in ("", self._number)
        self._id = f"{self._number}.{digest}" if self._is_added else self._number
        self._outline = Statement(
            f"document/{self._number}",
            status=Status.PRELIMINARY if txa.field(17) in _UNSIGNED else Status.FINAL,
            changed_at=posix_time(sent, vocabulary.zone),
            version=digest,
        )
        self.is_withdrawn = event == _CANCELLATION or txa.field(19) in _WITHDRAWN

    def whole(self) -> Statement | None:
        """Withdraws what its number said before. A notice without content leaves that as it is."""
        if self.is_withdrawn:
            return self._outline._replace(status=Status.CANCELLED)
        if not self.parts:
            raise NotLoaded("A notice of a document, without its text", f"MDM^{self._event}")
        return None if self._is_added else self._outline

    def replaced(self) -> Statement | None:
        if self._event not in _REPLACEMENTS or self._parent in ("", self._number):
            return None
        return self._outline._replace(key=f"document/{self._parent}", status=Status.CANCELLED)

    def letter(self, number: int) -> Statement:
        """One of `parts`."""
        if self.is_withdrawn:
            raise NotLoaded("Cancelled or entered in error", "Letter or report")
        part, txa = self.parts[number], self._txa
        with leaving_out_unreadable():
            written = text_of_report(part)
        moment = self._vocabulary.moment(txa.time(4) or txa.time(6) or txa.time(7) or part[0].time(14))
        source_id = checked_id(f"{self._id}.{number + 1}")
        entry = dated_letter(written, moment, source_id, Status.FINAL, self._vocabulary)
        return self._outline._replace(
            entries=(entry,), scope=PART, kind=RESULT, code=LETTER, source_id=source_id
        )


def _number(txa: Segment, place: int) -> str:
    """Some senders give only the universal id."""
    return txa.field(place) or txa.field(place, 3)
