"""Surveys an OpenDocument spreadsheet for what its library leaves out: size, merged cells and shown text."""

import re
import zipfile
from collections import defaultdict
from typing import Any

from defusedxml import ElementTree

from core.csv_files import UnreadableFile
from patients.exchange.cells import NOT_CALCULATED, SPREADSHEET_ERRORS
from patients.exchange.readers.number_formats import NumberFormat
from patients.exchange.readers.workbooks import (
    DAMAGED,
    Merge,
    ShownCells,
    require_extent,
    require_unpacked_size,
)

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_SPACES = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
# As 00417, AG0417, <5 and 12 kg. Any other text differs from the number only by rounding or grouping.
_TELLING = re.compile(r"0\d[\d /-]*|[^\d\s.,+−-].*\d|\d[\d.,]*\s*[^\d\s.,eE].*")


def survey(archive: zipfile.ZipFile, decimal_mark: str) -> dict[str, tuple[ShownCells, list[Merge]]]:
    """By sheet. A few bytes can repeat a cell without end, so this runs before the library does."""
    if b"opendocument.spreadsheet" not in archive.open("mimetype").read(100):
        raise UnreadableFile(DAMAGED)
    tables: dict[str, tuple[ShownCells, list[Merge]]] = {}
    shown: ShownCells = defaultdict(dict)
    merges: list[Merge] = []
    rows = height = width = cells = size = 0  # The library holds all the sheets at once.
    with archive.open("content.xml") as content:
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{_TABLE}table":
                tables[element.get(f"{_TABLE}name")] = shown, merges
                shown, merges, cells = defaultdict(dict), [], cells + height * width
                rows = height = width = 0
            elif element.tag == f"{_TABLE}table-row":
                down, column = _count(element, "rows-repeated"), 0
                for cell in element:
                    across = _count(cell, "columns-repeated")
                    if len(cell) or cell.get(f"{_OFFICE}value-type") or cell.get(f"{_TABLE}formula"):
                        height, width = rows + down, max(width, column + across)
                        require_extent(1, cells + height * width)
                        size += down * across * _length(cell)
                        require_unpacked_size(size)
                        if text := _shown(cell, decimal_mark):
                            for row in range(rows + 1, height + 1):
                                shown[row] |= dict.fromkeys(range(column + 1, column + across + 1), text)
                        if (spanned := _count(cell, "rows-spanned")) > 1:
                            merges.append(Merge(column + 1, rows + 1, rows + spanned))
                    column += across
                rows += down
                element.clear()
    return tables


def _count(element: Any, name: str) -> int:
    return max(1, int(element.get(f"{_TABLE}number-{name}", "1")))


def _length(cell: Any) -> int:
    spaces = sum(abs(int(run.get(f"{_SPACES}c", "1"))) for run in cell.iter(f"{_SPACES}s"))
    return spaces + sum(map(len, cell.itertext())) + len(cell.get(f"{_OFFICE}string-value", ""))


def _shown(cell: Any, decimal_mark: str) -> str:
    """Blank where the library's reading will do."""
    kind, number = cell.get(f"{_OFFICE}value-type"), cell.get(f"{_OFFICE}value")
    text = "".join("".join(line.itertext()) for line in cell.iterfind(f"{_SPACES}p")).strip()
    if text in SPREADSHEET_ERRORS:
        return text
    if cell.get(f"{_TABLE}formula") and not (kind or len(cell)):
        return NOT_CALCULATED
    if kind == "percentage" and number:
        return NumberFormat("", "", "%", True).show(float(number), decimal_mark)
    return text if kind == "float" and len(text) < 100 and _TELLING.fullmatch(text) else ""
