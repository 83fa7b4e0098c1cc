"""Compares two files of patterns, in any line order, without holding either in memory."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mining.algorithms.compiled import inlined, kernel

SPACE, NEWLINE, HASH = b" \n#"


class Digest(NamedTuple):
    patterns: int
    checksum: int


def digest(path: Path, *, any_item_order: bool = False) -> Digest:
    """Equal for files with the same lines. Spacing is ignored, and on request the items' order in a line."""
    patterns = checksum = 0
    with path.open("rb") as file:
        while text := file.read(1 << 22) + file.readline():
            lines, part = _digest(np.frombuffer(text + b"\n", np.uint8), any_item_order)
            patterns, checksum = patterns + lines, (checksum + part) % 2**64
    return Digest(patterns, checksum)


@inlined
def _scramble(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def _digest(text: np.ndarray, any_item_order: bool) -> tuple[int, np.uint64]:
    lines, ordered = 0, not any_item_order
    total = line = word = np.uint64(0)
    for byte in text:
        if byte > SPACE:
            word = word * np.uint64(257) + np.uint64(byte)
            ordered |= byte == HASH
        elif word:
            line = (_scramble(line) if ordered else line) + _scramble(word)
            word = np.uint64(0)
        if byte == NEWLINE and line:
            lines, total = lines + 1, total + _scramble(line)
            line, ordered = np.uint64(0), not any_item_order
    return lines, total
