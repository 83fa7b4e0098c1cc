"""A file's text, line by line."""

import codecs
from collections.abc import Iterator
from pathlib import Path

import chardet

from patients.exchange import limits
from patients.exchange.report import UnreadableFile

ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "cp1252": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1256": "Arabic (Windows-1256)",
    "mac-roman": "Western European (Mac)",
    "gb18030": "Chinese (GB 18030)",
    "cp932": "Japanese (Shift JIS)",
}
# A few accented letters cannot tell one Latin code page from another, so only the usual one is guessed.
_GUESSED = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251"]
_SAMPLE_BYTES = 20 * limits.MEGABYTE


def encoding_of(path: Path, stated: str) -> str:
    if not stated:
        with path.open("rb") as file:
            guess = chardet.detect(
                file.read(_SAMPLE_BYTES), max_bytes=_SAMPLE_BYTES, include_encodings=_GUESSED
            )
        if not guess["encoding"]:
            raise UnreadableFile("It is not a CSV, XLSX, FHIR JSON or HL7 file. Save it as one of those.")
        stated = guess["encoding"].replace("ascii", "utf-8")  # Accents may yet follow the sample.
    try:
        "".encode(stated)
    except (LookupError, UnicodeError):
        raise UnreadableFile(f'"{stated}" is not an encoding. Try one of: {", ".join(ENCODINGS)}.') from None
    return codecs.lookup(stated).name


def lines_of(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="") as file:
        try:
            while line := file.readline(limits.ROW_CHARACTERS + 1):
                if len(line) > limits.ROW_CHARACTERS:
                    raise UnreadableFile(f"A line is longer than {limits.ROW_CHARACTERS:,} characters.")
                if "\0" in line:
                    raise UnreadableFile("It holds null characters: it is damaged, or in another encoding.")
                yield line
        except UnicodeError:
            raise UnreadableFile(
                f"It is not all {encoding} text. State its encoding (--encoding), or save it as UTF-8."
            ) from None
