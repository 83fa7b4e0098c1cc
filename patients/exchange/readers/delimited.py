"""Reads a CSV file as a sheet, detecting whether commas, semicolons, tabs or bars separate it."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from core.csv_files import read_lines, read_rows
from patients.exchange.mapping import Mapping
from patients.exchange.readers.sheets import (
    ROWS_ABOVE_HEADINGS,
    IsHeading,
    Sheet,
    Source,
    heading_score,
    sheet_of,
)


def read_delimited(source: Source, encoding: str, mapping: Mapping, is_heading: IsHeading) -> Iterator[Sheet]:
    top = list(islice(filter(str.strip, read_lines(source.path, encoding)), ROWS_ABOVE_HEADINGS))
    delimiter = max(",;\t|", key=lambda delimiter: _headings_found(top, delimiter, is_heading))
    rows = read_rows(read_lines(source.path, encoding), delimiter)
    if sheet := sheet_of(source.name, rows, mapping, is_heading):
        sheet.encoding = encoding
        yield sheet


def _headings_found(lines: list[str], delimiter: str, is_heading: IsHeading) -> tuple[int, int]:
    best = (0, 0)
    with suppress(csv.Error):
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if len(cells) > 1:
                best = max(best, heading_score(cells, is_heading))
    return best
