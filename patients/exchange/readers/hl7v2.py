"""Reads the PID, OBR and OBX segments of HL7 v2 ORU messages as rows, numbered by line."""

import re
from collections.abc import Iterator
from itertools import count

import hl7

from core.csv_files import UnreadableFile, read_lines
from patients.exchange import codes, columns, limits
from patients.exchange.readers.messages import Cells, Coding, IsKnown, best_coding, message_sheet
from patients.exchange.readers.sheets import Sheet, Source
from patients.exchange.report import Report
from patients.records import entries as fields

_SYSTEMS = {
    "LN": codes.LOINC,
    "SCT": codes.SNOMED,
    "I10": codes.ICD10,
    "I10C": codes.ICD10,
    "I9C": codes.ICD9,
}
_SEXES = {"A": "other", "U": "", "N": ""}
_TIMESTAMP = re.compile(r"(\d{4})(\d\d)?(\d\d)?(?:(\d\d)(\d\d)?(\d\d)?(?:\.\d+)?)?([+-]\d{4})?")
_SEGMENT = re.compile(r"[A-Z][A-Z0-9]{2}(\W|$)")
_FRAMING = "\x0b\x1c\r\n \ufeff"
hl7.util.logger.disabled = True  # Its warnings quote the fields.


def read_hl7(source: Source, encoding: str, is_known: IsKnown, report: Report) -> Iterator[Sheet]:
    rows = (
        row
        for lines in _messages(read_lines(source.path, encoding))
        for row in _rows(lines, is_known, report)
    )
    yield message_sheet(source.name, encoding, rows)


def _messages(lines: Iterator[str]) -> Iterator[dict[int, str]]:
    message: dict[int, str] = {}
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


def _rows(lines: dict[int, str], is_known: IsKnown, report: Report) -> Iterator[tuple[int, Cells]]:
    header, first = next(iter(lines.values())), min(lines)
    if (
        not header.startswith("MSH")
        or len(set(header[3:8]) - set("\r")) != 5
        or re.search(r"\w", header[3:8])
    ):
        raise UnreadableFile("A message must begin with MSH and its separators, as MSH|^~\\&.", first)
    # A formatting escape may ask for any number of blanks, and the library would make them all.
    text = re.sub(rf"({re.escape(header[6])}\.[a-z]{{2}})[\d\s+_-]+", r"\1", "\r".join(lines.values()))
    try:
        message = hl7.parse(text)
    except (hl7.ParseException, AssertionError, IndexError):
        raise UnreadableFile("This message is not valid HL7 v2.", first) from None
    if (kind := _field(message[0], 9)) != "ORU":
        report.leave_out("Kind of message not imported", kind)
        return
    record_number, order = "", None
    for number, segment in zip(lines, message, strict=False):
        match lines[number][:3]:
            case "PID":
                patient, order = _patient(segment), None
                record_number = patient[fields.RECORD_NUMBER]
                yield number, patient
            case "OBR":
                order = segment
            case "OBX":
                yield number, {fields.RECORD_NUMBER: record_number} | _result(segment, order, is_known)
            case "NTE" | "DG1" | "AL1" as name:
                report.leave_out("Kind of segment not imported", name)


def _field(segment: hl7.Segment | None, number: int, component: int = 1, repeat: int = 1) -> str:
    try:
        text = segment.extract_field(1, number, repeat, component) if segment else ""
    except IndexError:
        return ""
    except ValueError:
        raise UnreadableFile("An escape sequence in a field is not valid HL7 v2.") from None
    return "" if text == '""' else text.strip()


def _repeats(segment: hl7.Segment, number: int) -> int:
    return next(repeat for repeat in count() if not _field(segment, number, repeat=repeat + 1))


def _patient(segment: hl7.Segment) -> Cells:
    kinds = [_field(segment, 3, 5, repeat + 1) for repeat in range(_repeats(segment, 3))]
    name, sex = _field(segment, 5), _field(segment, 8)
    return {
        fields.RECORD_NUMBER: _field(segment, 3, repeat=kinds.index("MR") + 1 if "MR" in kinds else 1)
        or _field(segment, 2),
        fields.FAMILY_NAME: name,
        fields.GIVEN_NAME: _field(segment, 5, 2),
        fields.SEX: _SEXES.get(sex, sex),
        fields.BIRTH: _iso(_field(segment, 7)) or ("unknown" if name else ""),
        fields.DEATH: _iso(_field(segment, 29)),
    }


def _result(segment: hl7.Segment, order: hl7.Segment | None, is_known: IsKnown) -> Cells:
    codings = [
        Coding(code, _system_of(code, _field(segment, 3, start + 2)), _field(segment, 3, start + 1))
        for start in (1, 4)
        if (code := _field(segment, 3, start))
    ]
    parts = [_field(segment, 5, component) for component in range(1, 5)]
    match _field(segment, 2):
        case "SN":
            value = "".join(parts).removeprefix("=")
        case "CE" | "CWE" | "CNE":
            value = parts[1] or parts[0]
        case _:
            value = " ".join(_field(segment, 5, repeat=repeat + 1) for repeat in range(_repeats(segment, 5)))
    return best_coding(codings, is_known) | {
        columns.DATE: _iso(_field(segment, 14) or _field(order, 7)),
        columns.VALUE: value,
        columns.UNIT: _field(segment, 6),
        columns.STATUS: "X" if _field(order, 25) == "X" else _field(segment, 11),
        columns.RESULT_ID: ".".join(filter(None, [_field(order, 3) or _field(order, 2), _field(segment, 4)])),
    }


def _system_of(code: str, stated: str) -> str:
    is_loinc_shaped = re.fullmatch(r"\d{3,7}-\d", code) and not re.fullmatch(r"L|99\w+", stated)
    return _SYSTEMS.get(stated, codes.LOINC if is_loinc_shaped else codes.LOCAL)


def _iso(timestamp: str) -> str:
    if not (match := _TIMESTAMP.fullmatch(timestamp)):
        return timestamp
    year, month, day, hour, minute, second, offset = match.groups()
    date = "-".join(filter(None, [year, month, day]))
    return f"{date}T{hour}:{minute or '00'}:{second or '00'}{offset or ''}" if hour else date
