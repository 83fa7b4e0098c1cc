"""Read and write CSV and text files. Nothing here needs Django.

    text = decode(upload.read())  # A small file, in whatever encoding.

    encoding = encoding_of(path)  # A large one, a line at a time.
    for number, cells in read_rows(read_lines(path, encoding), delimiter=";"):
        ...

    csv_text([["Name", "=1+1"]])  # Text never runs as a formula, and `read_rows` gives it back as it was.

What cannot be read raises `UnreadableFile`. Its message names no file, so that the caller can.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from core.errors import UserError

# What a user may choose from, where the guess is wrong.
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
LINE_CHARACTERS = 1_000_000
# A few accented letters cannot tell one Latin code page from another, so only the usual one is guessed.
_GUESSED = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251"]
_SAMPLE_BYTES = 20_000_000
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# Text that already begins with the guard gets one more, so that reading it back is exact.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")


class UnreadableFile(UserError):
    """A file cannot be read any further. `row` is where reading stopped, if that is known."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row


def _detect(content: bytes) -> str | None:
    import chardet  # Slow to import, and the miners' commands never guess an encoding.

    return chardet.detect(content, max_bytes=_SAMPLE_BYTES, include_encodings=_GUESSED)["encoding"]


def decode(content: bytes) -> str:
    """The text of a small file. Bytes that are not text become the replacement character."""
    return content.decode(_detect(content) or "utf-8", "replace")


def encoding_of(path: Path, stated: str = "") -> str:
    """Python's name for the stated encoding, or else for the one that the file seems to have."""
    if not stated:
        with path.open("rb") as file:
            guess = _detect(file.read(_SAMPLE_BYTES))
        if not guess:
            raise UnreadableFile("It is not a CSV, XLSX, FHIR JSON or HL7 file. Save it as one of those.")
        stated = "utf-8" if guess == "ascii" else guess  # Accents may yet follow the sample.
    try:
        "".encode(stated)
    except (LookupError, UnicodeError):
        raise UnreadableFile(f'"{stated}" is not an encoding. Try one of: {", ".join(ENCODINGS)}.') from None
    return codecs.lookup(stated).name


def read_lines(path: Path, encoding: str = "utf-8", longest: int = LINE_CHARACTERS) -> Iterator[str]:
    """The file's lines with their ends, and without a byte order mark."""
    with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="") as file:
        try:
            while line := file.readline(longest + 1):
                if len(line) > longest:
                    raise UnreadableFile(f"A line is longer than {longest:,} characters.")
                if "\0" in line:
                    raise UnreadableFile("It holds null characters: it is damaged, or in another encoding.")
                yield line
        except UnicodeError:
            raise UnreadableFile(
                f"It is not all {encoding} text. State its encoding (--encoding), or save it as UTF-8."
            ) from None


def read_rows(
    lines: Iterable[str] | str, delimiter: str = ",", *, by_line: bool = False, verbatim: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row of CSV with its number, from 1. A blank line is a row with no cells.

    Rows are numbered as a spreadsheet shows them or, with `by_line`, by the line on which each starts.
    `verbatim` keeps leading spaces, stray quotes and the guard against formulas, as pyarrow's reader does.
    """
    if isinstance(lines, str):
        lines = io.StringIO(lines, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=not verbatim, strict=not verbatim)
    number = 1
    try:
        for cells in reader:
            yield number, list(map(unguard, cells)) if not verbatim and "'" in "".join(cells) else cells
            number = (reader.line_num if by_line else number) + 1
    except csv.Error as error:
        cause = (
            f"A cell is longer than {csv.field_size_limit():,} characters, or its closing quote is missing."
            if "limit" in str(error)
            else "A quoted cell does not end properly. Look for a stray or missing quote."
        )
        raise UnreadableFile(cause, number) from None


def guard(cell: Any) -> Any:
    is_risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_risky else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    # Most cells are plainly safe, and an export has many millions.
    csv.writer(text).writerows(
        [guard(cell) if isinstance(cell, str) and cell and not cell[0].isalnum() else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
