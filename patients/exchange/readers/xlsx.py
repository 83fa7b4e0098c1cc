"""Reads XLSX and OpenDocument workbooks, with cells as the spreadsheet shows them (00417, <5, 35%)."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

from defusedxml import ElementTree
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from core.csv_files import UnreadableFile
from patients.exchange import limits
from patients.exchange.cells import NOT_CALCULATED
from patients.exchange.mapping import Mapping
from patients.exchange.readers import ods
from patients.exchange.readers.number_formats import has_date_and_clock, telling_format, text_of
from patients.exchange.readers.sheets import IsHeading, Row, Sheet, Source
from patients.exchange.readers.workbooks import (
    DAMAGED,
    Merge,
    ShownCells,
    Tab,
    chosen_sheets,
    require_extent,
    require_unpacked_size,
    unmerged,
)
from patients.exchange.report import Report

_PLACE = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)(\d+)""")
_PROMISED_STRINGS = re.compile(rb"""uniqueCount\s*=\s*["']\d{9}""")
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%", "22": "m/d/yy h:mm"}
_MIDNIGHT = " 00:00"  # The library gives a time at midnight as a bare date.
_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    OSError,
    ValueError,
    SyntaxError,
    LookupError,
)


def read_workbook(source: Source, mapping: Mapping, is_heading: IsHeading, report: Report) -> Iterator[Sheet]:
    mark = mapping.decimal_mark or "."
    try:
        with zipfile.ZipFile(source.path) as archive:
            if len(archive.infolist()) > limits.WORKBOOK_PARTS:
                raise UnreadableFile(f"It holds more than {limits.WORKBOOK_PARTS:,} files. Save it as CSV.")
            require_unpacked_size(sum(part.file_size for part in archive.infolist()))
            is_xlsx = "xl/workbook.xml" in archive.namelist()
            if is_xlsx:
                _check_extents(archive)
            tables = {} if is_xlsx else ods.survey(archive, mark)
    except _FAULTS:
        raise UnreadableFile(DAMAGED) from None

    def rows_of(title: str) -> Iterator[Row]:
        try:
            cells = workbook.get_sheet_by_name(title, load_merged_cells=is_xlsx)
            if is_xlsx:
                merges = [
                    Merge(left + 1, top + 1, end + 1) for (top, left), (end, _) in cells.merged_cell_ranges
                ]
                shown = _shown_cells(source, title, mark)
            else:
                shown, merges = tables[title]
        except _FAULTS:
            raise UnreadableFile(DAMAGED) from None
        return unmerged(_rows(cells, shown, mark), merges) if merges else _rows(cells, shown, mark)

    try:
        with source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            tabs = [
                Tab(tab.name, tab.visible != SheetVisibleEnum.Visible, partial(rows_of, tab.name))
                for tab in workbook.sheets_metadata
                if tab.typ == SheetTypeEnum.WorkSheet
            ]
            yield from chosen_sheets(source, tabs, mapping, is_heading, report)
    except CalamineError:
        raise UnreadableFile(DAMAGED) from None


def _rows(cells: Any, shown: ShownCells, decimal_mark: str) -> Iterator[Row]:
    width = max([cells.end[1] + 1 if cells.height else 0, *(max(row) for row in shown.values())])
    for number, row in enumerate(cells.iter_rows() if cells.height else (), 1):
        texts = [cell if type(cell) is str else text_of(cell, decimal_mark) for cell in row]
        if len(texts) < width:  # Rows leave out the empty columns at their start.
            texts = [""] * (cells.end[1] + 1 - len(texts)) + texts + [""] * (width - cells.end[1] - 1)
        for column, text in shown.get(number, {}).items():
            texts[column - 1] = texts[column - 1][:10] + text if text is _MIDNIGHT else text
        yield number, texts


def _blocks(part: IO[bytes]) -> Iterator[bytes]:
    """They overlap, so that no attribute is cut in two."""
    tail = b""
    while block := part.read(2**22):
        yield tail + block
        tail = block[-128:]


def _check_extents(archive: zipfile.ZipFile) -> None:
    """The library holds a sheet's whole rectangle in memory, so one far-off cell could exhaust it."""
    for name in archive.infolist():
        height = width = 0
        with archive.open(name) as part:
            for block in _blocks(part):
                if _PROMISED_STRINGS.search(block):
                    raise UnreadableFile(DAMAGED)
                if places := _PLACE.findall(block):
                    letters, numbers = map(set, zip(*places, strict=True))
                    width = max(width, *map(column_number, letters))
                    height = max(height, *(int(number[:12]) for number in numbers))
                require_extent(height, width)


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))


def _shown_cells(source: Source, title: str, decimal_mark: str) -> ShownCells:
    """The cells of a sheet that show something other than the library reads."""
    shown: ShownCells = defaultdict(dict)
    with zipfile.ZipFile(source.path) as archive:
        name, codes = _part_of(archive, title), _format_codes(archive)
        formats = {style: found for style, code in codes.items() if (found := telling_format(code))}
        timed = {style for style, code in codes.items() if has_date_and_clock(code)}
        signs = [r't="e"', r"<(?:\w+:)?f[ >/]"]
        signs += [f' s="(?:{"|".join(formats)})"'] if formats else []
        signs += [rf' s="(?:{"|".join(timed)})"[^>]*><v>\d+<'] if timed else []
        with archive.open(name) as part:  # Parsing is slow, and most sheets have no such cell.
            if not any(re.search(sign.encode(), block) for block in _blocks(part) for sign in signs):
                return shown
        # A program that writes formulas without working them out stores 0, and asks for a calculation.
        settings = _parsed(archive, "xl/workbook.xml").find("{*}calcPr")
        is_pending = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")
        for row, column, cell in _cells(archive, name):
            kind, value, style = cell.get("t", "n"), cell.findtext("{*}v"), cell.get("s")
            is_blank = value is None or (kind == "n" and not value)
            if cell.find("{*}f") is not None and (is_blank or (is_pending and (kind, value) == ("n", "0"))):
                shown[row][column] = NOT_CALCULATED
            elif value and kind == "e":
                shown[row][column] = value
            elif value and kind == "n" and style in formats:
                shown[row][column] = formats[style].show(float(value), decimal_mark)
            elif value and kind == "n" and style in timed and value.isdecimal() and int(value):
                shown[row][column] = _MIDNIGHT
    return shown


def _cells(archive: zipfile.ZipFile, name: str) -> Iterator[tuple[int, int, Any]]:
    with archive.open(name) as part:
        for _, element in ElementTree.iterparse(part):
            if element.tag.endswith("}row"):
                element.clear()
            elif element.tag.endswith("}c") and (
                place := re.fullmatch(r"([A-Z]+)(\d+)", element.get("r", ""))
            ):
                yield int(place[2]), column_number(place[1].encode()), element


def _parsed(archive: zipfile.ZipFile, name: str) -> Any:
    return ElementTree.fromstring(archive.read(name) if name in archive.namelist() else "<none/>")


def _format_codes(archive: zipfile.ZipFile) -> dict[str, str]:
    """By the number of the style."""
    styles = _parsed(archive, "xl/styles.xml")
    codes = _BUILT_IN_FORMATS | {
        each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index): codes[each] for index, each in enumerate(used) if each in codes}


def _part_of(archive: zipfile.ZipFile, sheet_name: str) -> str:
    sheets = _parsed(archive, "xl/workbook.xml").iterfind("{*}sheets/{*}sheet")
    attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[sheet_name]
    (link,) = (value for name, value in attributes.items() if name.endswith("}id"))
    targets = {
        each.get("Id"): each.get("Target", "") for each in _parsed(archive, "xl/_rels/workbook.xml.rels")
    }
    return str(PurePosixPath("/xl", targets[link])).lstrip("/")
