"""Cells that Excel shows otherwise than the library reads them: 00417, stored as 417, and #DIV/0!."""

import re
import zipfile
from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any

from defusedxml import ElementTree

ShownCells = dict[int, dict[int, str]]  # By row and column, both from 1.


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
