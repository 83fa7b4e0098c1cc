"""The sink that streams patterns to a text file."""

import errno
import json
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock, local
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from core.errors import UserError
from mining.algorithms.compiled import Array, Pointer, copy_16_bytes, inlined, kernel, pointer, step
from mining.algorithms.patterns import Patterns, Sink, offsets_of

MILLION = 1_000_000
TEXT_BYTES = 1 << 20
NUMBER_BYTES = 24
ZERO, MINUS, POINT, NEWLINE = b"0-.\n"


class Field(NamedTuple):
    """How one measure is written: after `label`, as an integer or as a ratio held in `millionths`."""

    label: str
    ratio: bool = False


@dataclass(frozen=True)
class TextFormat:
    """A line is a pattern's tokens joined by `separator`, then one field for each measure.

    Token `t` is written as `words[t]`, or as the integer itself where there are no words (slower).
    Token `len(words) + s` is `suffixes[s]`, which joins the word before it with no separator.
    """

    fields: Sequence[Field]
    words: Sequence[str] | None = None
    suffixes: Sequence[str] = ()
    separator: str = " "
    header: str = ""

    def with_names(self, names: dict[str, str]) -> "TextFormat":
        return replace(self, words=[names.get(word, word) for word in self.words]) if self.words else self


class _Spelling(NamedTuple):
    """A format as bytes. Its pieces are the fields' labels, the separator, then each token's text."""

    text: np.ndarray
    starts: np.ndarray
    is_ratio: np.ndarray
    has_words: bool
    widest: int


@step
def millionths(numerator: int, denominator: int) -> int:
    """The ratio in millionths, rounded exactly, a half going to the even neighbour."""
    rounded, remainder = numerator // denominator, numerator % denominator
    for _ in range(6):
        rounded = rounded * 10 + remainder * 10 // denominator
        remainder = remainder * 10 % denominator
    return rounded + (2 * remainder + rounded % 2 > denominator)


@contextmanager
def text_file(path: Path, text_format: TextFormat) -> Iterator[Sink]:
    """A sink that writes to `path`. If the block fails, `path` is left as it was."""
    spelling, writing, per_thread = _spell(text_format), Lock(), local()

    def write(batch: Patterns) -> None:
        room = TEXT_BYTES + (int(batch.sizes.max(initial=0)) + 2 * len(text_format.fields)) * spelling.widest
        if len(getattr(per_thread, "text", ())) < room:
            per_thread.text = np.empty(2 * room, np.uint8)
        row = 0
        while row < len(batch):
            row, size = _format(batch.tokens, batch.offsets, batch.measures, row, spelling, per_thread.text)
            with writing:
                file.write(per_thread.text[:size].data)

    with whole_file(path) as file:
        file.write(f"{text_format.header}\n".encode() if text_format.header else b"")
        yield write


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    if path.exists() and not path.is_file():
        # A pipe or a device, such as /dev/stdout, must be written to and not replaced.
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    partial = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with _named_at_the_end(partial) as file:
            if target.exists():
                os.fchmod(file.fileno(), target.stat().st_mode)
            yield file
        partial.replace(target)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = " Nothing was kept. Ask for a smaller result, or write to another disk." if is_full else ""
        raise UserError(f"Cannot write {path}: {error.strerror}.{advice}") from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _named_at_the_end(path: Path) -> Iterator[BinaryIO]:
    """A new file. On Linux it has no name while it is written, so even a killed process leaves nothing."""
    try:
        descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except (AttributeError, OSError):  # Another system, or a file system such as NFS.
        with path.open("xb") as file:
            yield file
        return
    with os.fdopen(descriptor, "wb") as file:
        yield file
        # Python follows the link in /proc only if it is given a directory descriptor, which is not used.
        os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)


def _spell(text_format: TextFormat) -> _Spelling:
    separator = text_format.separator
    texts = [field.label for field in text_format.fields] + [separator]
    texts += [separator + word for word in text_format.words or ()] + list(text_format.suffixes)
    pieces = [text.encode() for text in texts]
    lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
    return _Spelling(
        np.frombuffer(b"".join(pieces) + bytes(16), np.uint8),
        offsets_of(lengths),
        np.array([field.ratio for field in text_format.fields], np.bool_),
        text_format.words is not None,
        int(lengths.max()) + NUMBER_BYTES,
    )


@kernel
def _format(
    tokens: Array, offsets: Array, measures: Array, row: int, spelling: _Spelling, text: Array
) -> tuple[int, int]:
    """Write lines from `row` on until TEXT_BYTES are filled. Returns the next row and the bytes written."""
    out, pieces, starts = pointer(text), pointer(spelling.text), pointer(spelling.starts)
    token_at, separator = pointer(tokens), len(spelling.is_ratio)
    size = 0
    while row < len(measures) and size < TEXT_BYTES:
        skipped = starts[separator + 1] - starts[separator]
        for position in range(offsets[row], offsets[row + 1]):
            piece = separator + 1 + token_at[position] if spelling.has_words else separator
            size = _put_bytes(out, size, pieces, starts[piece] + skipped, starts[piece + 1])
            if not spelling.has_words:
                token: Any = np.int64(token_at[position])  # Widened, so that one `_put_integer` is compiled.
                size = _put_integer(out, size, token)
            skipped = 0
        for field in range(separator):
            size = _put_bytes(out, size, pieces, starts[field], starts[field + 1])
            if spelling.is_ratio[field]:
                size = _put_ratio(out, size, measures[row, field])
            else:
                size = _put_integer(out, size, measures[row, field])
        out[size] = NEWLINE
        size += 1
        row += 1
    return row, size


@inlined
def _put_bytes(out: Pointer, size: int, pieces: Pointer, start: int, end: int) -> int:
    copy_16_bytes(out, size, pieces, start)
    copied = 16
    while copied < end - start:
        copy_16_bytes(out, size + copied, pieces, start + copied)
        copied += 16
    return size + end - start


@inlined
def _put_integer(out: Pointer, size: int, number: int) -> int:
    out[size] = MINUS
    size += number < 0
    rest, ten = np.uint64(abs(number)), np.uint64(10)
    end, power = size + 1, ten
    while power <= rest:
        end += 1
        power *= ten
    for position in range(end - 1, size - 1, -1):
        out[position] = np.uint64(ZERO) + rest % ten
        rest //= ten
    return end


@inlined
def _put_ratio(out: Pointer, size: int, ratio: int) -> int:
    point = _put_integer(out, size, ratio // MILLION)
    # The added million keeps the leading zeros; the point then overwrites its 1.
    end = _put_integer(out, point, MILLION + ratio % MILLION)
    out[point] = POINT
    while end > point + 2 and out[end - 1] == ZERO:
        end -= 1
    return end


def write_json(document: object, path: Path, indent: int | None = None) -> None:
    with whole_file(path) as file:
        file.write(json.dumps(document, indent=indent, ensure_ascii=False, allow_nan=False).encode() + b"\n")
