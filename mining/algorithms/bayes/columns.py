"""Reads a frame's columns as numbers, bands or coded categories. Missing stays missing."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

HOSPITAL = "hospital"
UNKNOWN = -1  # The code of a blank or unseen value. As an index it picks a table's spare last cell.
_NUMBER = re.compile(r"[+-]?\d{1,15}(\.\d*)?", re.ASCII)
_TRUTHS = {"true": True, "false": False}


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
    codes, found = pd.factorize(column)
    levels = [level.item() if isinstance(level, np.generic) else level for level in found]
    if len({isinstance(level, str) for level in levels}) == 2:  # Joined files may hold both 3 and "3".
        same, _ = pd.factorize(np.array([_meaning(level) for level in levels], dtype=object))
        return np.r_[same, UNKNOWN][codes], [levels[first] for first in np.unique(same, return_index=True)[1]]
    return codes, levels


def _meaning(level: Any) -> Any:
    """What stays the same however a file or a library typed it: 3, 3.0 and "3"; "Yes " and "yes"."""
    if not isinstance(level, str):
        return level
    text = level.strip().casefold()
    return float(text) if _NUMBER.fullmatch(text) else _TRUTHS.get(text, text)


def look_up(column: pd.Series, table: dict[Any, Any], default: Any) -> np.ndarray:
    """Each row's entry in `table`; `default` where the value is blank, or not in it in any spelling."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.array.codes, column.array.categories
    else:
        codes, levels = pd.factorize(column)
    levels = levels.tolist()  # Going through an Index is slow, and a page does so hundreds of times.
    if any(level not in table for level in levels):
        meanings = {_meaning(level): entry for level, entry in table.items()}
        table = {level: meanings.get(_meaning(level), default) for level in levels} | table
    return np.array([*(table[level] for level in levels), default]).take(codes)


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
