"""Chooses which sheets of a workbook are read, and gives each row of a merged cell its value."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from core.csv_files import UnreadableFile
from patients.exchange import columns, limits
from patients.exchange.mapping import Mapping
from patients.exchange.readers.sheets import IsHeading, Row, Sheet, Source, sheet_of
from patients.exchange.report import Report

DAMAGED = "It is not a workbook, or it is damaged. Open it, and save it again as XLSX or CSV."
ShownCells = dict[int, dict[int, str]]  # By row and column, both from 1.


class Merge(NamedTuple):
    """Rows and columns count from 1."""

    column: int
    first_row: int
    last_row: int


class Tab(NamedTuple):
    title: str
    is_hidden: bool
    rows: Callable[[], Iterator[Row]]


def require_extent(height: int, width: int) -> None:
    if height * width > limits.SHEET_CELLS:
        raise UnreadableFile(
            f"A sheet spans more than {limits.SHEET_CELLS:,} cells. "
            "Delete any stray cells far from the data, or save it as CSV."
        )


def require_unpacked_size(size: int) -> None:
    if size > limits.WORKBOOK_BYTES:
        most = limits.WORKBOOK_BYTES // limits.MEGABYTE
        raise UnreadableFile(f"It unpacks to more than {most:,} MB. Split it, or save it as CSV.")


def unmerged(rows: Iterator[Row], merges: Iterable[Merge]) -> Iterator[Row]:
    """A value merged down a column holds for each row. One merged across stays in its first column."""
    starting: dict[int, list[Merge]] = defaultdict(list)
    for merge in merges:
        starting[merge.first_row].append(merge)
    held: dict[int, tuple[int, str]] = {}  # By column: the last row, and the value.
    for number, cells in rows:
        for column, (last_row, value) in list(held.items()):
            if number > last_row:
                del held[column]
            else:
                cells += [""] * (column - len(cells))
                cells[column - 1] = value
        for column, _, last_row in starting.get(number, ()):
            if last_row > number and column <= len(cells):
                held[column] = last_row, cells[column - 1]
        yield number, cells


def chosen_sheets(
    source: Source, tabs: list[Tab], mapping: Mapping, is_heading: IsHeading, report: Report
) -> Iterator[Sheet]:
    """Unless the mapping says otherwise: those with known headings or, failing any, every table."""

    def skip(sheet: Sheet, reason: str) -> None:
        report.leave_out(reason, sheet.name)
        report.skipped_sheets.append(sheet.preview() | {"reason": reason})

    unrelated, found = [], 0
    for tab in tabs:
        name = f"{source.name} [{tab.title}]" if len(tabs) > 1 else source.name
        is_chosen = mapping.sheets.get(tab.title, mapping.sheets.get("*"))
        if tab.is_hidden and not is_chosen:
            skip(Sheet(name, [], iter(()), title=tab.title), "Hidden sheet")
        elif sheet := sheet_of(name, tab.rows(), mapping, is_heading, tab.title):
            if is_chosen is False:
                skip(sheet, "Sheet that was not chosen")
            elif is_chosen or sum(map(is_heading, sheet.headings)) > 1 or _has_record_numbers(sheet, mapping):
                found += 1
                yield sheet
            else:
                unrelated.append(sheet)
    tables = [] if found else [sheet for sheet in unrelated if sheet.is_table] or unrelated[:1]
    yield from tables
    for sheet in unrelated:
        if sheet not in tables:
            skip(sheet, "Sheet without known headings")
    if not (found or tables) and mapping.sheets:
        titles = ", ".join(tab.title for tab in tabs[:20])
        raise UnreadableFile(f"None of its sheets is chosen. It has: {titles}.")


def _has_record_numbers(sheet: Sheet, mapping: Mapping) -> bool:
    stated = (rule.to for heading in sheet.headings for rule in mapping.rules_for(heading) or ())
    return any(map(columns.is_record_number, [*stated, *sheet.headings]))
