"""A CSV file row by row, with line numbers: for small files, and for naming a bad line in a large one."""

import csv
from collections.abc import Iterator
from pathlib import Path

from mining.algorithms.reading import BadLine


def csv_rows(path: Path, delimiter: str = ",") -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank lines, each with the number of its first line."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader, line = csv.reader(file, delimiter=delimiter), 1
        try:
            for cells in reader:
                if any(mark in cell for cell in cells for mark in "\0\N{REPLACEMENT CHARACTER}"):
                    raise BadLine(path, line, "this is not UTF-8 text. Save the file as CSV in UTF-8.")
                if len(cells) > 1 or cells == [""] or "".join(cells).strip():
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise BadLine(
                path, line, "a cell is too long. Check that its quotation mark is closed."
            ) from None
