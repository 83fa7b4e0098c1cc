"""Reads workbooks in the format of Excel 97 to 2003, with cells as Excel shows them."""

import io
import struct
from collections.abc import Iterator
from functools import partial
from typing import Any

import xlrd
from xlrd.compdoc import CompDocError

from core.csv_files import UnreadableFile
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


def read_old_workbook(
    source: Source, mapping: Mapping, is_heading: IsHeading, report: Report
) -> Iterator[Sheet]:
    try:
        # The library's own log would print parts of the file.
        book = xlrd.open_workbook(source.path, logfile=io.StringIO(), formatting_info=True, ragged_rows=True)
    except _FAULTS:
        raise UnreadableFile(_UNREADABLE) from None
    mark = mapping.decimal_mark or "."
    tabs = [Tab(tab.name, bool(tab.visibility), partial(_rows_of, tab, mark)) for tab in book.sheets()]
    return chosen_sheets(source, tabs, mapping, is_heading, report)


def _rows_of(tab: Any, decimal_mark: str) -> Iterator[Row]:
    require_extent(tab.nrows, tab.ncols)
    merges = [Merge(left + 1, top + 1, end) for top, end, left, _ in tab.merged_cells]
    return unmerged(_rows(tab, decimal_mark), merges)


def _rows(tab: Any, decimal_mark: str) -> Iterator[Row]:
    for index in range(tab.nrows):
        try:
            texts = [_text(tab.book, cell, decimal_mark) for cell in tab.row(index)]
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
