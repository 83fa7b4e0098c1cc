"""Finds the written reports among an order's OBX segments: lines of text (TX, FT) and documents (ED)."""

from collections.abc import Sequence
from itertools import groupby

from core.csv_files import UnreadableFile
from patients.exchange import codes
from patients.exchange.messages.message import RESULT, NotLoaded
from patients.exchange.messages.vocabulary import Vocabulary
from patients.exchange.readers.attachments import attached_text, from_base64
from patients.exchange.readers.documents import plain_text
from patients.exchange.readers.hl7_segments import Segment
from patients.records.entries import LETTER

FEWEST_WORDS = 3  # Fewer are an answer, such as "not detected", whose code may yet be mapped.
_FILE_STARTS = ("JVBER", "UEsDB")  # Of a PDF and a Word file, in Base64.


def reports_in(results: Sequence[Segment], vocabulary: Vocabulary) -> list[list[Segment]]:
    """All the lines of text are one report. Each document is another, and may come in several pieces."""
    lines, documents = lines_and_documents(
        [each for each in results if each.field(2) in ("TX", "FT", "ED") and _is_free_text(each, vocabulary)]
    )
    words = sum(len(segment.text(5).split()) for segment in lines)
    is_withdrawn = any(segment.field(11) in ("D", "W", "X") for segment in lines)
    return [lines, *documents] if words >= FEWEST_WORDS or is_withdrawn else documents


def lines_and_documents(written: Sequence[Segment]) -> tuple[list[Segment], list[list[Segment]]]:
    lines: list[Segment] = []
    documents: list[list[Segment]] = []
    for segment in written:
        if segment.field(2) != "ED":
            lines.append(segment)
        elif documents and _continues(documents[-1][-1], segment):
            documents[-1].append(segment)
        else:
            documents.append([segment])
    return lines, documents


def text_of_report(segments: Sequence[Segment]) -> str:
    """Where the lines have several codes, the name of each heads its lines."""
    first = segments[0]
    if first.field(2) != "ED":
        sections = [(name, list(lines)) for name, lines in groupby(segments, lambda each: each.field(3, 2))]
        return plain_text(
            "\n\n".join(
                f"{name}:\n" * bool(name and len(sections) > 1) + "\n".join(each.text(5) for each in lines)
                for name, lines in sections
            )
        )
    pieces, encoding = [segment.field(5, 5) for segment in segments], first.field(5, 4).upper()
    if encoding == "A":
        return plain_text("\n".join(pieces))
    if encoding != "BASE64":
        raise UnreadableFile("It is not sent as Base64 or as text.")
    # Senders cut the document before they encode it, or after.
    content = b"".join(map(from_base64, pieces if "=" in pieces[0] else ["".join(pieces)]))
    return attached_text(content, first.field(5, 3) or first.field(5, 2))


def _is_free_text(segment: Segment, vocabulary: Vocabulary) -> bool:
    try:
        coding, (concept, *_) = vocabulary.concepts(segment.codings(3), RESULT)
    except NotLoaded as reason:
        return reason.args[0] != "Ignored" and not segment.field(6)
    is_description = coding.code in codes.MORPHOLOGY and not segment.field(6)
    return concept.key == LETTER or segment.field(2) == "ED" or is_description


def _continues(last: Segment, segment: Segment) -> bool:
    is_same = all(last.field(number) == segment.field(number) for number in (3, 4))
    return is_same and not segment.field(5, 5).startswith(_FILE_STARTS)
