"""CSV that a spreadsheet opens as data: text never runs as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# Text that already begins with the guard gets one more, so that reading it back is exact.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")


def guard(cell: Any) -> Any:
    is_risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_risky else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    # Most cells are plainly safe, and an export has many millions.
    csv.writer(text).writerows(
        [guard(cell) if isinstance(cell, str) and cell and not cell[0].isalnum() else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
