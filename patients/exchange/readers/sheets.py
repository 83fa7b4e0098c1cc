"""Defines `Sheet`, the table of text that every reader returns, and finds a table's headings."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from core.csv_files import UnreadableFile
from patients.exchange import limits
from patients.exchange.cells import is_number_or_date, is_unit
from patients.exchange.columns import split_unit
from patients.exchange.mapping import Mapping

Row = tuple[int, list[str]]  # Numbered as a spreadsheet shows it.
IsHeading = Callable[[str], bool]
ROWS_ABOVE_HEADINGS = 30
_HINT = re.compile(
    r"-?|units?|[dmyjth]{2,4}(?:[./: -][dmyjth]{2,4})+|[mfwyn01]/[mfwyn01]|yes/no|text|date", re.IGNORECASE
)
ROWS_SHOWN, COLUMNS_SHOWN = 8, 100


class Source(NamedTuple):
    name: str
    path: Path


@dataclass(eq=False)
class Sheet:
    name: str
    headings: list[str]
    rows: Iterator[Row]
    heading_row: int | None = None
    encoding: str = ""
    title: str = ""  # Of a workbook's tab.
    top: list[Row] = field(default_factory=list)  # Its first rows as they stand, with any title.
    units_row: int | None = None
    labels: list[str] = field(default_factory=list)  # What a statistics file says of each column.

    @property
    def is_table(self) -> bool:
        below = (cells for number, cells in self.top if number > (self.heading_row or 0))
        return sum(map(bool, self.headings)) > 2 and any(any(map(is_number_or_date, row)) for row in below)

    def preview(self) -> dict[str, Any]:
        """Its first rows as a grid, for the review."""
        last = max(self.heading_row or 0, self.units_row or 0)
        count = sum(number <= last for number, _ in self.top) + ROWS_SHOWN - 3
        rows = self.top[: max(count, ROWS_SHOWN)]
        width = min(COLUMNS_SHOWN, max((len(cells) for _, cells in rows), default=0))
        return {
            "name": self.name,
            "title": self.title,
            "heading_row": self.heading_row,
            "units_row": self.units_row,
            "has_own_headings": bool(self.labels),
            "grid": [
                [number, [cell[:40] for cell in (cells + [""] * width)[:width]]] for number, cells in rows
            ],
        }


def filled(rows: Iterator[Row]) -> Iterator[Row]:
    return (row for row in rows if (row[1] and row[1][0].strip()) or "".join(row[1]).strip())


def heading_score(cells: list[str], is_heading: IsHeading) -> tuple[int, int]:
    names = [cell.strip() for cell in cells[: limits.COLUMNS + 1] if cell.strip()]
    return sum(map(is_heading, set(names))), len(names)


def sheet_of(
    name: str, rows: Iterator[Row], mapping: Mapping, is_heading: IsHeading, title: str = ""
) -> Sheet | None:
    """Finds the headings, below any title. None if there is nothing but empty rows."""
    rows = filled(rows)
    top = list(islice(rows, ROWS_ABOVE_HEADINGS))
    if not top:
        return None
    for number, cells in top:
        if len(cells) > limits.COLUMNS:
            raise UnreadableFile(
                f"It has more than {limits.COLUMNS:,} columns. Remove those not needed.", number
            )
    scores = [heading_score(cells, is_heading) for _, cells in top]
    stated = mapping.heading_rows.get(title or name, mapping.heading_rows.get("*"))
    numbers = [number for number, _ in top]
    if stated and stated not in numbers:
        raise UnreadableFile(
            f"Row {stated} cannot hold the headings. Choose one of the first {ROWS_ABOVE_HEADINGS} rows "
            "that are not empty."
        )
    place = numbers.index(stated) if stated else None if stated == 0 else _find_headings(top, scores)
    if place is None or (mapping.headings and not stated and scores[place][0] < 2):
        widest = max(width for _, width in scores)
        first = next(place for place, (_, width) in enumerate(scores) if 2 * width > widest)
        headings = mapping.headings or [""] * max(len(cells) for _, cells in top)
        return Sheet(name, headings, chain(top[first:], rows), title=title, top=top)

    number, cells = top[place]
    headings, units_row = [" ".join(cell.split()) for cell in cells], None
    if top[place + 1 :] and (units := _units_in(top[place + 1][1], cells)):
        place, units_row = place + 1, top[place + 1][0]
        units += [""] * len(headings)
        headings = [
            f"{heading} ({unit})" if heading and unit and split_unit(heading)[1] != unit else heading
            for heading, unit in zip(headings, units, strict=False)
        ]
    repeated = (cells, top[place][1])  # Pages repeat their headings.
    below = (row for row in chain(top[place + 1 :], rows) if row[1] not in repeated)
    return Sheet(name, distinct_headings(headings), below, number, title=title, top=top, units_row=units_row)


def _find_headings(top: list[Row], scores: list[tuple[int, int]]) -> int | None:
    """Of the rows of words above the data, the one with most known headings, or else the widest."""
    widest = max(width for _, width in scores)
    worded: list[int] = []
    for place, ((_, cells), (known, width)) in enumerate(zip(top, scores, strict=True)):
        numbers = sum(is_number_or_date(cell.strip()) for cell in cells)
        if not numbers or (known > numbers and not worded) or 2 * known > width:
            worded += [place] if known > 1 or 2 * width > widest else []
        elif worded and 2 * width > widest:
            break
    if not worded:
        return None
    best = max(worded, key=lambda place: (scores[place][0] * (scores[place][0] > 1), scores[place][1]))
    # Under a row of group titles, the headings that are merged over both rows appear twice.
    if best + 1 in worded and not _units_in(top[best + 1][1], top[best][1]):
        pairs = zip(top[best][1], top[best + 1][1], strict=False)
        return best + any(upper == lower and upper.strip() for upper, lower in pairs)
    return best


def _units_in(cells: list[str], above: list[str]) -> list[str]:
    """A unit or a blank for each column. Empty if the row is not one of units."""
    own = [cell.strip(" ()[]") * (cell != upper) for cell, upper in zip(cells, above, strict=False)]
    units = [cell * (is_unit(cell) and cell != "M") for cell in own]
    is_sure = any(len(unit) > 1 for unit in units) and 2 * sum(map(bool, units)) >= sum(
        cell.casefold() not in ("", "-", "unit", "units") and not _is_hint(cell) for cell in own
    )
    if not is_sure or any(map(is_number_or_date, own)):
        return []
    # A unit that is not known is kept, to be asked about. Dropping it would leave the unit to a guess.
    return [cell * (bool(unit) or not _is_hint(cell)) for cell, unit in zip(own, units, strict=True)]


def _is_hint(cell: str) -> bool:
    """Such as "dd/mm/yyyy" or "M/F", which a row of units may hold as well."""
    return bool(_HINT.fullmatch(cell))


def distinct_headings(headings: list[str]) -> list[str]:
    """A heading that comes again is numbered, so that a mapping can name each column."""
    seen: Counter[str] = Counter()
    distinct = []
    for heading in headings:
        seen[heading.casefold()] += 1
        name, unit = split_unit(heading)
        count = seen[heading.casefold()] if heading else 1
        distinct.append(heading if count == 1 else f"{name} #{count}" + f" ({unit})" * bool(unit))
    return distinct
