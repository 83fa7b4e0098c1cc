"""Reads a frame's columns as numbers, bands or coded categories. Missing stays missing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

HOSPITAL = "hospital"
UNKNOWN = -1  # The code of a blank or unseen value. As an index it picks a table's spare last cell.


def as_frame(rows: Any) -> pd.DataFrame:
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows).infer_objects()
    if not frame.columns.is_unique:
        raise ValueError(f"Column {frame.columns[frame.columns.duplicated()][0]!r} appears twice.")
    return frame


def column_of(frame: pd.DataFrame, name: Any) -> pd.Series:
    """A column that the frame lacks is a finding that nobody recorded."""
    return frame[name] if name in frame else pd.Series(np.nan, index=frame.index, name=name)


def holds_numbers(column: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(column, skipna=True)
    return kind in {"integer", "floating", "mixed-integer-float", "decimal"}


def numbers_of(column: pd.Series) -> np.ndarray:
    """The values as floats, with NaN for a blank or an infinity."""
    try:
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {column.name!r} must hold numbers.") from error
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def find_levels(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's code, and the distinct values that the codes stand for."""
    codes, levels = pd.factorize(column)
    return codes, [level.item() if isinstance(level, np.generic) else level for level in levels]


def look_up(column: pd.Series, table: dict[Any, Any], default: Any) -> np.ndarray:
    """Each row's entry in `table`; `default` where the value is blank or not in it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.array.codes, column.array.categories
    else:
        codes, levels = pd.factorize(column)
    return np.array([*(table.get(level, default) for level in levels), default]).take(codes)


def codes_of(column: pd.Series, levels: Sequence[Any]) -> np.ndarray:
    return look_up(column, {level: code for code, level in enumerate(levels)}, UNKNOWN)


def band_numbers(frame: pd.DataFrame, bands: int = 5) -> pd.DataFrame:
    """Replace each number by its quantile band. It uses no outcome, so it may come before splitting."""
    banded = frame.copy()
    for name in frame:
        if holds_numbers(frame[name]) and frame[name].nunique() > bands:
            values = numbers_of(frame[name])
            cuts = np.unique(np.nanquantile(values, np.arange(1, bands) / bands))
            codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
            banded[name] = pd.Categorical.from_codes(codes, range(cuts.size + 1))
    return banded
