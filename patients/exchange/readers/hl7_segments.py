"""Splits HL7 v2 files into messages, decodes each by its MSH-18, and reads the fields of its segments."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import hl7

from core.csv_files import UnreadableFile, read_lines
from patients.exchange import codes, limits
from patients.exchange.messages.message import short_hash
from patients.exchange.messages.vocabulary import Coding
from patients.exchange.readers.sheets import Source

Lines = dict[int, str]  # By number.
DELETED = '""'  # An empty field means "unchanged", and this one "no longer so".
_CHARACTER_SETS = {
    **{f"8859/{part}": f"iso8859-{part}" for part in (*range(2, 10), 15)},
    "8859/1": "cp1252",  # Which is what its senders mean.
    "UNICODE UTF-8": "utf-8",
    "GB 18030-2000": "gb18030",
    "KS X 1001": "euc-kr",
    "BIG-5": "big5",
    "ISO IR87": "iso2022-jp",
}
_SYSTEMS = {
    **dict.fromkeys(("LN", "LOINC"), codes.LOINC),
    **dict.fromkeys(("SCT", "SNM", "SNOMEDCT", "SNOMED-CT"), codes.SNOMED),
    **dict.fromkeys(
        ("I10", "I10C", "ICD10", "ICD-10", "ICD10CM", "ICD-10-CM", "ICD10AM", "ICD10GM"), codes.ICD10
    ),
    **dict.fromkeys(("I9", "I9C", "I9CDX", "ICD9", "ICD-9", "ICD9CM"), codes.ICD9),
    "HL70136": "",  # Yes and no.
}
_TIMESTAMP = re.compile(r"(\d{4})(\d\d)?(\d\d)?(?:(\d\d)(\d\d)?(\d\d)?(?:\.\d+)?)?([+-]\d{4})?", re.ASCII)
_SEGMENT = re.compile(r"[A-Z][A-Z0-9]{2}(\W|$)")
_FRAMING = "\x0b\x1c\r\n\t \ufeff"
hl7.util.logger.disabled = True  # Its warnings quote the fields.


class Segment:
    """A field is split only when it is asked for, since building all of them was a fifth of a feed's work."""

    def __init__(self, row: int, line: str = "", marks: str = "|^~\\&", offset: str = "") -> None:
        """Without `line`, a segment that the message lacks. `marks` are MSH-1 and 2, and `offset` MSH-7's."""
        self.row, self._line, self._marks, self._offset = row, line, marks, offset
        self._fields = line.split(marks[0])
        self.name = self._fields[0]
        if self.name == "MSH":  # Its first field is the separator itself.
            self._fields.insert(1, marks[0])

    def __bool__(self) -> bool:
        return bool(self._line)

    def __str__(self) -> str:
        return self._line

    def raw(self, number: int, component: int = 1, repeat: int = 1, part: int = 1) -> str:
        if number >= len(self._fields) or not (text := self._fields[number]):
            return ""
        _, caret, tilde, escape, ampersand = tuple(self._marks)
        try:
            text = text.split(tilde)[repeat - 1].split(caret)[component - 1].split(ampersand)[part - 1]
        except IndexError:
            return ""
        return (self._unescaped(text) if escape in text else text).strip()

    def _unescaped(self, text: str) -> str:
        # A formatting escape may ask for any number of blanks, and the library would make them all.
        text = re.sub(rf"({re.escape(self._marks[3])}\.[a-z]{{2}})[\d\s+_-]+", r"\1", text)
        try:
            return hl7.parse(f"MSH{self._marks}{self._marks[0]}").unescape(text)
        except ValueError:
            raise UnreadableFile("An escape sequence in a field is not valid HL7 v2.", self.row) from None

    def field(self, number: int, component: int = 1, repeat: int = 1, part: int = 1) -> str:
        text = self.raw(number, component, repeat, part)
        return "" if text == DELETED else text

    def text(self, number: int) -> str:
        """Free text, with a line for each repeat. A separator that its sender did not escape stays text."""
        written = self._fields[number] if number < len(self._fields) else ""
        mark = re.escape(self._marks[3])
        escape = rf"{mark}(?:[FSTRE]|X(?:[0-9A-Fa-f]{{2}})+|\.[a-z]{{2}}[\d +-]*|([HN])){mark}"
        unescaped = cache(self._unescaped)
        lines = "" if written == DELETED else written.replace(self._marks[2], "\n")
        return re.sub(escape, lambda found: "" if found[1] else unescaped(found[0]), lines)

    def repeats(self, number: int) -> range:
        return range(1, self._fields[number].count(self._marks[2]) + 2 if number < len(self._fields) else 1)

    def time(self, number: int) -> str:
        """In ISO 8601. A time without an offset has that of the message's own time."""
        if not (match := _TIMESTAMP.fullmatch(timestamp := self.field(number))):
            return timestamp
        year, month, day, hour, minute, second, offset = match.groups()
        date = "-".join(filter(None, [year, month, day]))
        return f"{date}T{hour}:{minute or '00'}:{second or '00'}{offset or self._offset}" if hour else date

    def codings(self, number: int, system: str = "") -> list[Coding]:
        """The code and its alternative. `system` is the one that another field states."""
        return [
            Coding(
                code, _system_of(code, self.field(number, start + 2) or system), self.field(number, start + 1)
            )
            for start in (1, 4)
            if (code := self.field(number, start) or self.field(number, start + 1))
        ]


def version_of(segments: list[Segment]) -> str:
    return short_hash("\r".join(map(str, segments)))


def _system_of(code: str, stated: str) -> str:
    is_loinc_shaped = re.fullmatch(r"\d{3,7}-\d", code) and not re.fullmatch(r"L|99\w+", stated)
    return _SYSTEMS.get(stated.upper(), codes.LOINC if is_loinc_shaped else codes.LOCAL)


def messages_of_file(source: Source, encoding: str, is_stated: bool) -> Iterator[Lines]:
    """An encoding that the user states wins over MSH-18, which wins over a guess."""
    if is_stated or encoding.startswith("utf"):
        return split(read_lines(source.path, encoding))
    return (_decoded(lines, encoding) for lines in split(read_lines(source.path, "latin-1")))


def lines_of(content: bytes) -> Lines:
    """Of one message, as a feed receives it."""
    messages = list(split(iter(re.split("\r\n|\r|\n", content.decode("latin-1").removeprefix("ï»¿")))))
    if len(messages) != 1 or b"\0" in content:
        raise UnreadableFile("It is not one HL7 v2 message.")
    return _decoded(messages[0], "utf-8")


def split(lines: Iterator[str]) -> Iterator[Lines]:
    message: Lines = {}
    for number, line in enumerate(lines, 1):
        line = line.strip(_FRAMING)
        if not line or line.startswith(("FHS", "BHS", "BTS", "FTS")):
            continue
        if not _SEGMENT.match(line):
            raise UnreadableFile("This line is not an HL7 segment. A line break may have split one.", number)
        if line.startswith("MSH") and message:
            yield message
            message = {}
        message[number] = line
        if len(message) > limits.SEGMENTS_PER_MESSAGE:
            raise UnreadableFile(f"A message has more than {limits.SEGMENTS_PER_MESSAGE:,} segments.", number)
    if message:
        yield message


def _decoded(lines: Lines, usual: str) -> Lines:
    """The lines hold bytes, read as Latin-1. Text that is valid UTF-8 is hardly ever anything else."""
    first, header = next(iter(lines.items()))
    stated = [*header.split(header[3:4] or "|")[17:18], ""][0].split("~")[0].strip().upper()
    encoding = _CHARACTER_SETS.get(stated, usual)
    for attempt in dict.fromkeys([encoding if encoding == "iso2022-jp" else "utf-8", encoding]):
        with suppress(UnicodeError):
            return {number: line.encode("latin-1").decode(attempt) for number, line in lines.items()}
    raise UnreadableFile(f"This message is not {encoding} text. State its character set in MSH-18.", first)


def parse(lines: Lines) -> list[Segment]:
    first, header = next(iter(lines.items()))
    if not header.startswith("MSH") or len(set(header[3:8])) != 5 or re.search(r"\w", header[3:8]):
        raise UnreadableFile("A message must begin with MSH and its separators, as MSH|^~\\&.", first)
    sent = _TIMESTAMP.fullmatch(Segment(first, header, header[3:8]).field(7))
    offset = (sent and sent[7]) or ""
    return [Segment(row, line, header[3:8], offset) for row, line in lines.items()]
