"""Reads a CSV file as a sheet, detecting whether commas, semicolons, tabs or bars separate it."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from core.csv_files import unguard
from patients.exchange import limits
from patients.exchange.mapping import Mapping
from patients.exchange.readers.sheets import (
    ROWS_ABOVE_HEADINGS,
    IsHeading,
    Row,
    Sheet,
    Source,
    likeness_to_headings,
    sheet_of,
)
from patients.exchange.readers.text import lines_of
from patients.exchange.report import UnreadableFile


def read_delimited(source: Source, encoding: str, mapping: Mapping, is_heading: IsHeading) -> Iterator[Sheet]:
    top = list(islice(filter(str.strip, lines_of(source.path, encoding)), ROWS_ABOVE_HEADINGS))
    delimiter = max(",;\t|", key=lambda delimiter: _headings_found(top, delimiter, is_heading))
    if sheet := sheet_of(source.name, _rows(lines_of(source.path, encoding), delimiter), mapping, is_heading):
        sheet.encoding = encoding
        yield sheet


def _headings_found(lines: list[str], delimiter: str, is_heading: IsHeading) -> tuple[int, int]:
    best = (0, 0)
    with suppress(csv.Error):
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if len(cells) > 1:
                best = max(best, likeness_to_headings(cells, is_heading))
    return best


def _rows(lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    number = 0
    try:
        for number, cells in enumerate(
            csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
        ):
            yield number, list(map(unguard, cells)) if "'" in "".join(cells) else cells
    except csv.Error as error:
        cause = (
            f"A cell is longer than {limits.CELL_CHARACTERS:,} characters, or its closing quote is missing."
            if "limit" in str(error)
            else "A quoted cell does not end properly. Look for a stray or missing quote."
        )
        raise UnreadableFile(cause, number + 1) from None
