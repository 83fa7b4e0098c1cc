"""Tables of text, from frames or CSV files, that can say where a bad row is."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import multimode
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from core.errors import UserError
from mining.algorithms.reading import BadLine, csv_rows

if TYPE_CHECKING:
    import pandas as pd

DELIMITERS = ",;\t|"
HEADER_LINES = 20
TEXT = pa.dictionary(pa.int32(), pa.string())


class Column(NamedTuple):
    """Row `r` holds `values[codes[r]]`. An empty text is a missing value."""

    codes: np.ndarray
    values: list[str]

    def where(self, flags: Collection[bool]) -> np.ndarray:
        """The rows whose value is flagged."""
        return np.flatnonzero(np.fromiter(flags, np.bool_, len(self.values))[self.codes])

    def empty_rows(self) -> np.ndarray:
        return self.where([not value for value in self.values])


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: dict[str, Column]
    row_count: int

    @classmethod
    def of(cls, name: str, frame: "pd.DataFrame") -> "Table":
        columns = {}
        for heading, cells in frame.items():
            codes, values = cells.factorize()
            texts, merged = np.unique([*map(str, values), ""], return_inverse=True)
            columns[str(heading)] = Column(merged[codes], texts.tolist())
        return cls(name, columns, len(frame))

    def bad_row(self, row: int, problem: str) -> UserError:
        return UserError(f"{self.name}, row {row + 1}: {problem}")

    def bad_header(self, problem: str) -> UserError:
        return UserError(f"{self.name}: {problem}")


@dataclass(frozen=True, eq=False)
class FileTable(Table):
    delimiter: str
    header_line: int

    def bad_row(self, row: int, problem: str) -> UserError:
        lines = (line for line, _ in csv_rows(Path(self.name), self.delimiter) if line > self.header_line)
        return BadLine(Path(self.name), next(islice(lines, row, None), self.header_line), problem)

    def bad_header(self, problem: str) -> UserError:
        return BadLine(Path(self.name), self.header_line, problem)


def read_table(path: Path, keys: Collection[str], spelling: Callable[[str], str] = str) -> Table:
    """The header is the first row that names all the `keys`, which also settles the delimiter.

    Without keys, it is the first that is as wide as most, and mostly filled.
    `spelling` rewrites each heading first.
    """
    delimiter, header_line, headings = _find_header(path, keys, spelling)
    for position, heading in enumerate(headings):
        if heading and heading in headings[:position]:
            raise BadLine(path, header_line, f"the column {heading!r} is there twice. Rename one.")
    names = [str(position) for position in range(len(headings))]
    try:
        cells = arrow_csv.read_csv(
            # The line end spares a lone header from being taken for an unfinished row.
            pa.BufferReader(path.read_bytes() + b"\n"),
            arrow_csv.ReadOptions(column_names=names, skip_rows=header_line - 1),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT)),
        )
    except pa.ArrowInvalid:
        raise _first_bad_line(path, delimiter, header_line, len(headings)) from None
    columns = {}
    for heading, chunks in zip(headings, cells.unify_dictionaries().columns, strict=True):
        coded = chunks.combine_chunks()
        column = Column(coded.indices.to_numpy()[1:], coded.dictionary.to_pylist())
        if heading:
            columns[heading] = column
        elif any(column.values):
            raise BadLine(path, header_line, "a column with values has no name. Name it, or remove it.")
    return FileTable(str(path), columns, len(cells) - 1, delimiter, header_line)


def _find_header(
    path: Path, keys: Collection[str], spelling: Callable[[str], str]
) -> tuple[str, int, list[str]]:
    if not keys and (full := [row for each in DELIMITERS if (row := _first_full_row(path, each))]):
        delimiter, line, cells = min(full, key=lambda row: (row[1], -len(row[2])))
        return delimiter, line, list(map(spelling, cells))
    for delimiter in DELIMITERS:
        for line, cells in islice(csv_rows(path, delimiter), HEADER_LINES):
            headings = list(map(spelling, cells))
            if set(keys) <= set(headings):
                return delimiter, line, headings
    wanted = f" that names {', '.join(map(repr, keys))}, in the same spelling" if keys else ""
    raise BadLine(path, 1, f"expected a header{wanted}.")


def _first_full_row(path: Path, delimiter: str) -> tuple[str, int, list[str]] | None:
    rows = list(islice(csv_rows(path, delimiter), HEADER_LINES))
    width = max(multimode(len(cells) for _, cells in rows), default=0)
    for line, cells in rows:
        if len(cells) == width and sum(map(bool, cells)) > max(width / 2, 1):
            return delimiter, line, cells
    return None


def _first_bad_line(path: Path, delimiter: str, header_line: int, width: int) -> UserError:
    for line, cells in csv_rows(path, delimiter):
        if line > header_line and len(cells) != width:
            return BadLine(path, line, f"it has {len(cells)} cells, but the header has {width}.")
    return UserError(f"{path} cannot be read as CSV. Check that every quotation mark is closed.")
