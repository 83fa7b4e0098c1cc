"""Reads every visible sheet of an XLSX workbook, with cells as Excel shows them (00417, #DIV/0!)."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, time
from pathlib import PurePosixPath
from typing import Any

from defusedxml import ElementTree
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from core.csv_files import UnreadableFile
from patients.exchange import limits
from patients.exchange.mapping import Mapping
from patients.exchange.readers.sheets import IsHeading, Row, Sheet, Source, sheet_of
from patients.exchange.report import Report

ShownCells = dict[int, dict[int, str]]  # By row and column, both from 1.
_DAMAGED = "It is not an XLSX workbook, or it is damaged. Open it, and save it again as XLSX or CSV."
_PLACE = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)(\d+)""")
_PROMISED_STRINGS = re.compile(rb"""uniqueCount\s*=\s*["']\d{9}""")


def read_workbook(source: Source, mapping: Mapping, is_heading: IsHeading, report: Report) -> Iterator[Sheet]:
    has_errors = _check_size(source)
    try:
        with source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            tabs = [tab for tab in workbook.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
            unrelated, found = [], 0
            for tab in tabs:
                name = f"{source.name} [{tab.name}]" if len(tabs) > 1 else source.name
                if tab.visible != SheetVisibleEnum.Visible:
                    report.leave_out("Hidden sheet", name)
                    continue
                cells = workbook.get_sheet_by_name(tab.name, load_merged_cells=False)
                rows = _rows(cells, _shown(source, tab.name, has_errors), mapping.decimal_mark or ".")
                sheet = sheet_of(name, rows, mapping, is_heading)
                if sheet and sum(map(is_heading, sheet.headings)) < 2:
                    unrelated.append(sheet)
                elif sheet:
                    found += 1
                    yield sheet
            # Beside real data, a sheet of notes is only listed. Alone, it is data that needs a mapping.
            yield from unrelated[: 0 if found else 1]
            for sheet in unrelated[0 if found else 1 :]:
                report.leave_out("Sheet without known headings", sheet.name)
    except CalamineError:
        raise UnreadableFile(_DAMAGED) from None


def _shown(source: Source, sheet_name: str, has_errors: bool) -> ShownCells:
    try:
        with zipfile.ZipFile(source.path) as archive:
            return shown_cells(archive, sheet_name, has_errors)
    except (SyntaxError, LookupError, ValueError):
        raise UnreadableFile(_DAMAGED) from None


def _rows(cells: Any, shown: ShownCells, decimal_mark: str) -> Iterator[Row]:
    def text_of(cell: object) -> str:
        if isinstance(cell, float):
            # Excel shows 15 digits; any beyond are noise.
            return f"{cell:.0f}" if cell.is_integer() else f"{cell:.15g}".replace(".", decimal_mark)
        return cell.isoformat() if isinstance(cell, date | time) else str(cell)

    for number, row in enumerate(cells.iter_rows() if cells.height else (), 1):
        texts = [cell if type(cell) is str else text_of(cell) for cell in row]
        for column, text in shown.get(number, {}).items():
            # Rows leave out the empty columns at their start.
            if 0 <= (place := column - 2 - cells.end[1] + len(texts)) < len(texts):
                texts[place] = text
        yield number, texts


def _check_size(source: Source) -> bool:
    """The library holds a sheet's whole rectangle in memory, so one far-off cell could exhaust it.

    Returns whether any cell holds an error.
    """
    has_errors = False
    try:
        with zipfile.ZipFile(source.path) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise UnreadableFile(_DAMAGED)
            if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
                most = limits.WORKBOOK_BYTES // limits.MEGABYTE
                raise UnreadableFile(f"It unpacks to more than {most:,} MB. Split it, or save it as CSV.")
            for part in archive.infolist():
                with archive.open(part) as content:
                    has_errors |= _check_extent(iter(lambda: content.read(2**22), b""))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError):
        raise UnreadableFile(_DAMAGED) from None
    return has_errors


def _check_extent(blocks: Iterator[bytes]) -> bool:
    height = width = 0
    tail, has_errors = b"", False
    for block in blocks:
        block, tail = tail + block, block[-64:]
        has_errors |= b't="e"' in block
        if _PROMISED_STRINGS.search(block):
            raise UnreadableFile(_DAMAGED)
        if places := _PLACE.findall(block):
            letters, numbers = map(set, zip(*places, strict=True))
            width = max(width, *map(column_number, letters))
            height = max(height, *(int(number[:12]) for number in numbers))
        if width * height > limits.SHEET_CELLS:
            raise UnreadableFile(
                f"A sheet spans more than {limits.SHEET_CELLS:,} cells. "
                "Delete any stray cells far from the data, or save it as CSV."
            )
    return has_errors


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))


def shown_cells(archive: zipfile.ZipFile, sheet_name: str, has_errors: bool) -> ShownCells:
    widths = _padded_styles(archive)
    shown: ShownCells = defaultdict(dict)
    if not (widths or has_errors):
        return shown
    with archive.open(_part_of(archive, sheet_name)) as part:
        for _, element in ElementTree.iterparse(part):
            if element.tag.endswith("}row"):
                element.clear()
            elif element.tag.endswith("}c") and (
                place := re.fullmatch(r"([A-Z]+)(\d+)", element.get("r", ""))
            ):
                kind, value = element.get("t", "n"), element.findtext("{*}v", "")
                if kind == "e" or (kind == "n" and value.isdecimal() and element.get("s") in widths):
                    text = value if kind == "e" else value.zfill(widths[element.get("s")])
                    shown[int(place[2])][column_number(place[1].encode())] = text
    return shown


def _parsed(archive: zipfile.ZipFile, name: str) -> Any:
    return ElementTree.fromstring(archive.read(name) if name in archive.namelist() else "<none/>")


def _padded_styles(archive: zipfile.ZipFile) -> dict[str, int]:
    styles = _parsed(archive, "xl/styles.xml")
    widths = {
        number_format.get("numFmtId"): len(code)
        for number_format in styles.iterfind("{*}numFmts/{*}numFmt")
        if re.fullmatch("0{2,100}", code := number_format.get("formatCode", ""))
    }
    formats = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index): widths[each] for index, each in enumerate(formats) if each in widths}


def _part_of(archive: zipfile.ZipFile, sheet_name: str) -> str:
    sheets = _parsed(archive, "xl/workbook.xml").iterfind("{*}sheets/{*}sheet")
    attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[sheet_name]
    (link,) = (value for name, value in attributes.items() if name.endswith("}id"))
    targets = {
        each.get("Id"): each.get("Target", "") for each in _parsed(archive, "xl/_rels/workbook.xml.rels")
    }
    return str(PurePosixPath("/xl", targets[link])).lstrip("/")
