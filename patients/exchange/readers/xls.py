"""Reads workbooks in the format of Excel 97 to 2003, with cells as Excel shows them."""

import io
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import xlrd
from xlrd.compdoc import CompDoc, CompDocError

from core.csv_files import UnreadableFile
from patients.exchange.cells import NOT_CALCULATED
from patients.exchange.mapping import Mapping
from patients.exchange.readers.number_formats import has_date_and_clock, telling_format, text_of
from patients.exchange.readers.sheets import IsHeading, Row, Sheet, Source
from patients.exchange.readers.workbooks import Merge, Tab, chosen_sheets, require_extent, unmerged
from patients.exchange.report import Report

_UNREADABLE = "It has a password, is damaged, or is not a workbook. Save it as plain XLSX or CSV."
_FAULTS = (
    xlrd.XLRDError,
    CompDocError,
    struct.error,
    AssertionError,
    LookupError,
    ValueError,
    OverflowError,
    TypeError,
)
# The kinds of record in a workbook's stream.
_FORMULA, _SHEET, _CALCULATED_BY = 0x06, 0x85, 0x1C1
_EMPTY_TEXT = (3, b"\xff\xff")  # The first byte and the last two of such a formula's result.
Places = set[tuple[int, int]]  # Row and column, from 0.


def read_old_workbook(
    source: Source, mapping: Mapping, is_heading: IsHeading, report: Report
) -> Iterator[Sheet]:
    try:
        # The library's own log would print parts of the file.
        book = xlrd.open_workbook(source.path, logfile=io.StringIO(), formatting_info=True, ragged_rows=True)
        pending = _uncalculated(source.path)
    except _FAULTS:
        raise UnreadableFile(_UNREADABLE) from None
    mark = mapping.decimal_mark or "."
    tabs = [
        Tab(tab.name, bool(tab.visibility), partial(_rows_of, tab, pending.get(place, set()), mark))
        for place, tab in enumerate(book.sheets())
    ]
    return chosen_sheets(source, tabs, mapping, is_heading, report)


def _uncalculated(path: Path) -> dict[int, Places]:
    """The formulas of each sheet, if no program has calculated the workbook. The library shows no formula.

    A program that only writes formulas stores a blank or 0 for all of them. Excel and LibreOffice may get the
    same results, but they sign the workbook.
    """
    document = CompDoc(path.read_bytes(), logfile=io.StringIO())
    stream = document.get_named_stream("Workbook") or document.get_named_stream("Book")
    sheets: list[int] = []  # Where each starts.
    places: dict[int, Places] = {}
    start = sheet = 0
    while start + 4 <= len(stream):
        sheet = sheets.index(start) if start in sheets else sheet
        kind, size = struct.unpack_from("<HH", stream, start)
        body, start = stream[start + 4 : start + 4 + size], start + 4 + size
        if kind == _CALCULATED_BY and any(body[4:8]):
            return {}
        if kind == _SHEET and body[5] == 0:  # Not a chart.
            sheets.append(int.from_bytes(body[:4], "little"))
        elif kind == _FORMULA:
            row, column, _, result = struct.unpack_from("<HHH8s", body)
            if any(result) and (result[0], result[6:]) != _EMPTY_TEXT:
                return {}
            places.setdefault(sheet, set()).add((row, column))
    return places


def _rows_of(tab: Any, pending: Places, decimal_mark: str) -> Iterator[Row]:
    require_extent(tab.nrows, tab.ncols)
    merges = [Merge(left + 1, top + 1, end) for top, end, left, _ in tab.merged_cells]
    return unmerged(_rows(tab, pending, decimal_mark), merges)


def _rows(tab: Any, pending: Places, decimal_mark: str) -> Iterator[Row]:
    for index in range(tab.nrows):
        try:
            texts = [
                NOT_CALCULATED if (index, column) in pending else _text(tab.book, cell, decimal_mark)
                for column, cell in enumerate(tab.row(index))
            ]
        except _FAULTS:
            raise UnreadableFile(_UNREADABLE, index + 1) from None
        yield index + 1, texts + [""] * (tab.ncols - len(texts))


def _text(book: Any, cell: Any, decimal_mark: str) -> str:
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code[cell.value]
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return str(bool(cell.value))
    if cell.ctype not in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return cell.value
    number_format = book.format_map.get(book.xf_list[cell.xf_index].format_key)
    code = (number_format and number_format.format_str) or ""
    if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 2_000_000:
        moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
        is_day = cell.value.is_integer() and not has_date_and_clock(code)
        return text_of(moment.time() if cell.value < 1 else moment.date() if is_day else moment, decimal_mark)
    shown = telling_format(code)
    return shown.show(cell.value, decimal_mark) if shown else text_of(cell.value, decimal_mark)
