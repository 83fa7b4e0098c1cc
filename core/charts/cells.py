"""What a table's cell or a plot's value may hold, and how it is printed."""

import math
from typing import Any

NOT_AVAILABLE = "not available"


def finite(number: Any) -> float | None:
    """The number, or None for text, None, NaN and infinity."""
    return None if number is None or isinstance(number, str) or not math.isfinite(number) else number


def cell_text(cell: Any) -> str:
    if cell is None:
        return NOT_AVAILABLE
    return f"{cell:,}" if isinstance(cell, int | float) else str(cell)
