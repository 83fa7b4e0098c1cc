"""Reads the miners' input files, lines of integers or CSV, and names the line of anything malformed."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from core.csv_files import UnreadableFile, read_rows
from core.errors import UserError
from mining.algorithms.compiled import Array, kernel, lowest_bit, pointer
from mining.algorithms.control import Control
from mining.algorithms.digits import CHUNK_BYTES, bytes_between, read_digits
from mining.algorithms.patterns import Ragged

LARGEST_ITEM = 2**31 - 1
LARGEST_INTEGER = 2**63 - 1
# The value that stands for a colon, in the formats that have them. No number reads as it.
COLON = -(2**63)
BLOCK_BYTES = 1 << 18
LONGEST_LINE = 1 << 26

_TAB, _LF, _CR, _SPACE, _HASH, _PERCENT, _AT, _MINUS, _ZERO, _NINE, _COLON = b"\t\n\r #%@-09:"
_PADDING = CHUNK_BYTES + 8
_FINE, _NOT_A_NUMBER, _TOO_LARGE = range(3)

_TIMESTAMP = re.compile(rb"<(\d+)>")
_ITEM_NAME = re.compile(r"@ITEM=(\d{1,10})=(.+)")

Converted = TypeVar("Converted")


class BadLine(UserError):
    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(f"{path}, line {line}: {problem}")


@dataclass(frozen=True, eq=False)
class IntegerLines(Ragged):
    """Row `i` is `values[offsets[i]:offsets[i + 1]]`. Blank lines and comments give no row."""

    path: Path
    values: np.ndarray
    offsets: np.ndarray
    line_numbers: np.ndarray

    def bad_row(self, row: int, problem: str) -> BadLine:
        return BadLine(self.path, int(self.line_numbers[row]), problem)

    def bad_value(self, position: int, problem: str) -> BadLine:
        return self.bad_row(int(np.searchsorted(self.offsets, position, "right")) - 1, problem)

    def require_items(self, lowest: int = 0) -> None:
        """Refuse any value that is no item. A format with markers, such as -1, gives its `lowest`."""
        if len(self.values) and (self.values.min() < lowest or self.values.max() > LARGEST_ITEM):
            position = int(np.argmax((self.values < lowest) | (self.values > LARGEST_ITEM)))
            raise self.bad_value(position, not_an_item(self.values[position]))


def not_an_item(value: int) -> str:
    return f"{value} is not an item. Items are whole numbers from 0 to {LARGEST_ITEM}."


def csv_rows(path: Path, delimiter: str = ",") -> Iterator[tuple[int, list[str]]]:
    """The rows of a CSV file that are not blank lines, each with the number of its first line."""
    # Bad bytes are let through to their row, so that its line can be named.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        try:
            for line, cells in read_rows(file, delimiter, by_line=True, verbatim=True):
                if any(mark in cell for cell in cells for mark in "\0\N{REPLACEMENT CHARACTER}"):
                    raise BadLine(path, line, "this is not UTF-8 text. Save the file as CSV in UTF-8.")
                if len(cells) > 1 or cells == [""] or "".join(cells).strip():
                    yield line, cells
        except UnreadableFile as error:
            raise BadLine(path, error.row or 1, str(error)) from None


def read_item_names(path: Path) -> dict[str, str]:
    """The names that lines such as `@ITEM=4=aspirin` give to items, above the first line of data."""
    names = {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while line := file.readline(LONGEST_LINE):
            if found := _ITEM_NAME.fullmatch(line.strip()):
                names[str(int(found[1]))] = found[2]
            elif line.lstrip()[:1] not in "#%@":
                break
    return names


def read_blocks(
    path: Path,
    convert: Callable[[IntegerLines], Converted],
    control: Control,
    *,
    timestamps: bool = False,
) -> list[Converted]:
    """All of `each_block` at once."""
    return list(each_block(path, convert, control, timestamps=timestamps))


def each_block(
    path: Path,
    convert: Callable[[IntegerLines], Converted],
    control: Control,
    *,
    colons: bool = False,
    timestamps: bool = False,
) -> Iterator[Converted]:
    """What `convert` makes of each block of lines, in order. Blocks are read on all threads.

    With `timestamps`, `<7>` reads as COLON and 7.
    """

    def read(text: bytes, first_line: int) -> Converted:
        if timestamps and b"<" in text:
            return convert(_tokenize(path, _TIMESTAMP.sub(rb": \1 ", text), first_line, True))
        return convert(_tokenize(path, text, first_line, colons))

    reading: deque[Future[Converted]] = deque()
    with ThreadPoolExecutor(control.threads, "reader") as pool:
        for text, first_line in _blocks(path):
            control.check()
            reading.append(pool.submit(read, text, first_line))
            if len(reading) > 2 * control.threads:
                yield reading.popleft().result()
        while reading:
            yield reading.popleft().result()


def _blocks(path: Path) -> Iterator[tuple[bytes, int]]:
    """Runs of whole lines, the last ending in a line feed, each with the number of its first line."""
    line = 1
    with path.open("rb") as file:
        text = file.read(BLOCK_BYTES).removeprefix(BOM_UTF8)
        if text.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise BadLine(path, 1, "the file is UTF-16. Save it as UTF-8.")
        while text:
            rest = file.readline(LONGEST_LINE)
            text += rest if rest.endswith(b"\n") else rest + b"\n"
            line_ends = _count_line_ends(np.frombuffer(text, np.uint8))
            if len(rest) == LONGEST_LINE:
                raise BadLine(path, line + line_ends - 1, f"a line may hold at most {LONGEST_LINE >> 20} MB.")
            yield text, line
            line += line_ends
            text = file.read(BLOCK_BYTES)


def _tokenize(path: Path, text: bytes, first_line: int, colons: bool) -> IntegerLines:
    values = np.empty(len(text), np.int64)
    offsets, line_numbers = np.empty((2, len(text) // 2 + 2), np.int64)
    fault, at, line, rows = _scan(
        np.frombuffer(text + b" " * _PADDING, np.uint8), first_line, colons, values, offsets, line_numbers
    )
    if fault != _FINE:
        word = text[at : at + 30].split()[:1] or [text[at : at + 1]]
        problem = "is too large for 64 bits" if fault == _TOO_LARGE else "is not a whole number"
        advice = "" if fault == _TOO_LARGE else " Write whole numbers with spaces between them."
        raise BadLine(path, line, f"{word[0].decode(errors='replace')!r} {problem}.{advice}")
    return IntegerLines(
        path, values[: offsets[rows]].copy(), offsets[: rows + 1].copy(), line_numbers[:rows].copy()
    )


@kernel
def _count_line_ends(text: Array) -> int:
    byte_at, count = pointer(text), 1
    for at in range(len(text) - 1):
        count += (byte_at[at] == _LF) | ((byte_at[at] == _CR) & (byte_at[at + 1] != _LF))
    return count


@kernel
def _scan(
    text: Array, line: int, colons: bool, values: Array, offsets: Array, line_numbers: Array
) -> tuple[int, int, int, int]:
    """Returns the fault, its position and line, and the number of rows.

    The text ends in a line feed and then _PADDING spaces. A chunk's words are found all at once.
    """
    byte_at, value_at = pointer(text), pointer(values)
    at = count = rows = row_start = offsets[0] = 0
    digits, one = np.uint64(0), np.uint64(1)
    for chunk in range(0, len(text) - _PADDING, CHUNK_BYTES):
        after_digit, digits = digits >> np.uint64(63), bytes_between(byte_at, chunk, _ZERO, _NINE)
        starts = ~(bytes_between(byte_at, chunk, _SPACE, _SPACE) | digits & (digits << one | after_digit))
        while starts:
            start, starts = chunk + lowest_bit(starts), starts & (starts - one)
            if start < at:
                continue
            at, byte = start, byte_at[start]
            if _ZERO <= byte <= _NINE or (byte == _MINUS and _ZERO <= byte_at[at + 1] <= _NINE):
                at += byte == _MINUS
                number, length = read_digits(byte_at, at)
                at += length
                if byte_at[at] != _SPACE:
                    while _ZERO <= byte_at[at] <= _NINE:
                        digit = byte_at[at] - _ZERO
                        if number > (LARGEST_INTEGER - digit) // 10:
                            return _TOO_LARGE, start, line, rows
                        number, at = number * 10 + digit, at + 1
                    if byte_at[at] > _SPACE and not (colons and byte_at[at] == _COLON):
                        return _NOT_A_NUMBER, start, line, rows
                value_at[count] = -number if byte == _MINUS else number
                count += 1
            elif colons and byte == _COLON:
                value_at[count] = COLON
                count += 1
            elif byte == _LF or (byte == _CR and byte_at[at + 1] != _LF):
                if count > row_start:
                    line_numbers[rows] = line
                    rows += 1
                    offsets[rows] = row_start = count
                line += 1
            elif count == row_start and byte in (_HASH, _PERCENT, _AT):
                while byte_at[at] != _LF and byte_at[at] != _CR:
                    at += 1
            elif byte not in (_TAB, _CR):
                return _NOT_A_NUMBER, at, line, rows
    return _FINE, at, line, rows
