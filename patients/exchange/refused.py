"""Refused rows as they came, each with its reasons: a CSV per sheet, to fix and send again."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import IO

from core.csv_files import csv_text
from patients.exchange.layout import Layout
from patients.exchange.lines import Line
from patients.exchange.targets import PROBLEM
from patients.records.entries import RECORD_NUMBER


class RefusedRows:
    def __init__(self) -> None:
        self._files: dict[Layout, IO[bytes]] = {}

    def add(self, record_number: str, lines: Sequence[Line]) -> None:
        for line in lines:
            if line.faults:
                reasons = " ".join(f"{column}: {why}" if column else why for column, why in line.faults)
                self._write(line.layout, f"Row {line.number}. {reasons}", record_number, line.cells)

    def _write(self, layout: Layout, problem: str, record_number: str, cells: list[str]) -> None:
        if layout not in self._files:
            self._files[layout] = tempfile.SpooledTemporaryFile(100_000)  # noqa: SIM115 - see `close`
            self._files[layout].write("\ufeff".encode())  # Without it, Excel garbles accents.
            self._write(layout, PROBLEM, RECORD_NUMBER, layout.sheet.headings)
        made_number = [] if RECORD_NUMBER in layout.parts else [record_number]
        earlier = layout.sheet.headings.index(PROBLEM) if PROBLEM in layout.sheet.headings else None
        own = [cell for index, cell in enumerate(cells) if index != earlier]
        self._files[layout].write(csv_text([[problem, *made_number, *own]]).encode())

    def files(self) -> Iterator[tuple[str, IO[bytes]]]:
        for layout, file in self._files.items():
            file.seek(0)
            yield f"{PurePath(layout.sheet.name).stem}-refused.csv", file

    def close(self) -> None:
        for file in self._files.values():
            file.close()
