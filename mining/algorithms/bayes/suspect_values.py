"""Finds a number that was typed as a default, not measured, for the patients of one outcome.

Risk changes smoothly with a measurement. A single value whose patients fare quite unlike those just below
it and those just above it says who filled in the form, so the model learns nothing from that value.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mining.algorithms.bayes.columns import HOSPITAL, holds_numbers, numbers_of
from mining.algorithms.bayes.counting import logit

FEWEST_VALUES = 5  # A column with fewer is a set of classes, which need not lie on a curve.
FEWEST_ROWS = 5
NEIGHBOURS = 50  # Rows on each side, at least, that a value is compared with.
ODDS_RATIO = 4
STANDARD_ERRORS = 3.5
MOST_ROWS = 50_000


class SuspectValue(NamedTuple):
    column: Any
    value: float
    rows: int
    is_with_events: bool


def suspect_values(frame: pd.DataFrame, outcomes: np.ndarray) -> list[SuspectValue]:
    """
    >>> glucose = np.r_[np.full(30, 6.0), np.linspace(4, 8, 200)]
    >>> suspect_values(pd.DataFrame({"glucose": glucose}), np.arange(230) < 30)
    [SuspectValue(column='glucose', value=6.0, rows=30, is_with_events=True)]
    """
    found, stride = [], -(-len(frame) // MOST_ROWS)
    for name in frame:
        if name != HOSPITAL and holds_numbers(frame[name]):
            values = numbers_of(frame[name])
            for value, is_with_events in _spikes(values[::stride], outcomes[::stride]):
                found.append(SuspectValue(name, value, int((values == value).sum()), is_with_events))
    return found


def without_values(frame: pd.DataFrame, suspects: list[SuspectValue]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for suspect in suspects:
        values = numbers_of(frame[suspect.column])
        frame[suspect.column] = np.where(values == suspect.value, np.nan, values)
    return frame


def _spikes(values: np.ndarray, outcomes: np.ndarray) -> list[tuple[float, bool]]:
    known = ~np.isnan(values)
    distinct, places, rows = np.unique(values[known], return_inverse=True, return_counts=True)
    if distinct.size < FEWEST_VALUES:
        return []
    events = np.bincount(places, outcomes[known])
    rows_before, events_before = np.r_[0, rows.cumsum()], np.r_[0, events.cumsum()]
    # The lowest and highest values may be real extremes, such as no cigarettes or a limit of detection.
    at = 1 + np.flatnonzero(rows[1:-1] >= FEWEST_ROWS)
    wanted = rows[at].clip(NEIGHBOURS)
    lowest = (np.searchsorted(rows_before, rows_before[at] - wanted, side="right") - 1).clip(0)
    highest = np.searchsorted(rows_before, rows_before[at + 1] + wanted).clip(max=distinct.size)
    below, above = (
        _contrast(
            events[at],
            rows[at],
            events_before[end] - events_before[start],
            rows_before[end] - rows_before[start],
        )
        for start, end in ((lowest, at), (at + 1, highest))
    )
    is_spike = below * above > 0
    return list(zip(distinct[at[is_spike]].tolist(), (below[is_spike] > 0).tolist(), strict=True))


def _contrast(
    events: np.ndarray, rows: np.ndarray, their_events: np.ndarray, their_rows: np.ndarray
) -> np.ndarray:
    """1 where a value's event rate is far and surely above its neighbours', -1 where below, and else 0."""
    gap = logit((events + 0.5) / (rows + 1)) - logit((their_events + 0.5) / (their_rows + 1))
    pooled = (events + their_events) / (rows + their_rows)
    spread = 1 / rows + 1 / their_rows
    # With Yates's correction, since the counts are small.
    excess = np.abs(events / rows - their_events / their_rows) - spread / 2
    is_sure = excess > STANDARD_ERRORS * np.sqrt(pooled * (1 - pooled) * spread)
    return np.sign(gap) * (is_sure & (np.abs(gap) > np.log(ODDS_RATIO)))
