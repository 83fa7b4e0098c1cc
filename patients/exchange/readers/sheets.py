"""Defines `Sheet`, the table of text that every reader returns, and finds a table's headings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from core.csv_files import UnreadableFile
from patients.exchange import limits
from patients.exchange.mapping import Mapping

Row = tuple[int, list[str]]  # Numbered as a spreadsheet shows it.
IsHeading = Callable[[str], bool]
ROWS_ABOVE_HEADINGS = 30


class Source(NamedTuple):
    name: str
    path: Path


@dataclass
class Sheet:
    name: str
    headings: list[str]
    rows: Iterator[Row]
    heading_row: int | None = None
    encoding: str = ""


def filled(rows: Iterator[Row]) -> Iterator[Row]:
    return (row for row in rows if (row[1] and row[1][0].strip()) or "".join(row[1]).strip())


def heading_score(cells: list[str], is_heading: IsHeading) -> tuple[int, int]:
    names = [cell.strip() for cell in cells[: limits.COLUMNS + 1] if cell.strip()]
    return sum(map(is_heading, set(names))), len(names)


def sheet_of(name: str, rows: Iterator[Row], mapping: Mapping, is_heading: IsHeading) -> Sheet | None:
    """Finds the headings, below any title. None if there is nothing but empty rows."""
    rows = filled(rows)
    top = list(islice(rows, ROWS_ABOVE_HEADINGS))
    if not top:
        return None
    likeness = [heading_score(cells, is_heading) for _, cells in top]
    known, width = max(likeness)
    if known < 2:
        width = max(width for _, width in likeness)
        place = next(place for place, (_, cells) in enumerate(likeness) if 2 * cells > width)
    else:
        place = [known for known, _ in likeness].index(known)
    number, cells = top[place]
    if len(cells) > limits.COLUMNS:
        raise UnreadableFile(f"It has more than {limits.COLUMNS:,} columns. Remove those not needed.", number)
    if known < 2 and mapping.headings:
        return Sheet(name, mapping.headings, chain(top[place:], rows))
    below = (row for row in chain(top[place + 1 :], rows) if row[1] != cells)  # Pages repeat their headings.
    return Sheet(name, [" ".join(cell.split()) for cell in cells], below, number)
