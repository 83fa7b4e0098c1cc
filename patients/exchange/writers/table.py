"""Writes the table with a row per observation as CSV or XLSX."""

from collections.abc import Iterable, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from core.csv_files import csv_text
from jobs.scratch import scratch_folder
from patients.catalogue.current import Catalogue
from patients.exchange.writers.cells import Cell
from patients.exchange.writers.long_table import HEADINGS, Level, long_table, rows_of

ROWS_PER_SHEET = 500_000
# Cells that need neither quotes nor the guard against formulas. `csv_text` spells the others.
_PLAIN = r'^([0-9A-Za-z][^",\r\n]*)?$'


def csv_piece(catalogue: Catalogue, version: int, patient_ids: Sequence[int]) -> tuple[int, bytes]:
    patients, levels = long_table(catalogue, version, patient_ids)
    rows = _side_by_side(
        _side_by_side(
            _side_by_side(map(_as_csv, block.columns)).take(block.choices) for block in level.blocks
        ).take(level.lines)
        for level in levels
    )
    lines = pa.concat_arrays([rows, pa.array([b""])])  # So that the last row gets its line end.
    return patients, pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), b"\r\n")[0].as_py()


def _side_by_side(columns: Iterable[pa.Array]) -> pa.Array:
    first, *others = columns
    return pc.binary_join_element_wise(first, *others, b",") if others else first


def _as_csv(cells: Sequence[Cell]) -> pa.Array:
    texts = pa.array(list(map(str, cells)), pa.binary())
    needs_care = pc.invert(pc.match_substring_regex(texts, _PLAIN))
    spelled = [csv_text([[cells[row]]])[:-2] for row in pc.indices_nonzero(needs_care).to_pylist()]
    return pc.replace_with_mask(texts, needs_care, pa.array(spelled, pa.binary()))


def write_csv(pieces: Iterable[bytes], file: IO[bytes]) -> None:
    file.write(csv_text([HEADINGS]).encode("utf-8-sig"))
    file.writelines(pieces)


def write_xlsx(pieces: Iterable[list[Level]], file: IO[bytes]) -> None:
    with scratch_folder() as folder:
        workbook = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet, number = _add_sheet(workbook), 0
        for row in (row for levels in pieces for row in rows_of(levels)):
            if number == ROWS_PER_SHEET:
                sheet, number = _add_sheet(workbook), 0
            number += 1
            for column, cell in enumerate(row):
                if not isinstance(cell, str):
                    sheet.write_number(number, column, cell)
                elif cell.startswith("<r>") and cell.endswith("</r>"):
                    # The library would take this for its own markup. The import trims the space.
                    sheet.write_string(number, column, f"{cell} ")
                elif cell:
                    sheet.write_string(number, column, cell)
        workbook.close()


def _add_sheet(workbook: xlsxwriter.Workbook) -> xlsxwriter.worksheet.Worksheet:
    sheet = workbook.add_worksheet(f"Records {len(workbook.worksheets()) + 1}")
    sheet.set_column(0, len(HEADINGS) - 1, 16)
    sheet.freeze_panes(1, 1)
    sheet.write_row(0, 0, HEADINGS, workbook.add_format({"bold": True}))
    return sheet
