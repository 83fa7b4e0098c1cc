"""The terms of a scorecard: each turns a finding into a log-likelihood ratio, 0 when it is missing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mining.algorithms.bayes.columns import column_of, look_up, numbers_of


@dataclass(frozen=True)
class Finding:
    """A condition on one column: one of `levels`, or else a number in [low, high)."""

    column: Any
    label: str
    levels: tuple[Any, ...] = ()
    low: float | None = None
    high: float | None = None
    utility: int = 1

    def matches(self, frame: pd.DataFrame) -> np.ndarray:
        """1 where the condition holds, 0 where it does not, NaN where the column is blank."""
        column = column_of(frame, self.column)
        if self.levels:
            holds = look_up(column, dict.fromkeys(self.levels, True), False)
        else:
            values = numbers_of(column)
            holds = (values >= (-np.inf if self.low is None else self.low)) & (
                values < (np.inf if self.high is None else self.high)
            )
        return np.where(column.isna(), np.nan, holds)


def match_all(matches: list[np.ndarray]) -> np.ndarray:
    """A pattern fails on any one finding, whatever the others; otherwise a blank leaves it unknown."""
    stacked = np.array(matches)
    return np.where((stacked == 0).any(axis=0), 0.0, stacked.min(axis=0))


@dataclass(frozen=True)
class Term:
    """`ratios` and their sampling `variances` at each of `points`: levels, or knots of a number."""

    name: Any
    points: list[Any]
    ratios: list[float]
    variances: list[float]
    # Mean size of the ratio among training rows, and its usual low and high: what the test could tell.
    strength: float
    reach: list[float]

    def read(self, frame: pd.DataFrame, table: list[float]) -> np.ndarray:
        """Each row's entry in a table that runs along `points`; NaN where the term has nothing to say."""
        raise NotImplementedError


@dataclass(frozen=True)
class CategoryTerm(Term):
    def read(self, frame: pd.DataFrame, table: list[float]) -> np.ndarray:
        return look_up(column_of(frame, self.name), dict(zip(self.points, table, strict=True)), np.nan)

    def with_narrower(self, broader: Mapping[Any, Any]) -> Self:
        places = {level: place for place, level in enumerate(self.points)}
        places |= {
            new: places[known] for new, known in broader.items() if known in places and new not in places
        }
        ratios, variances = (
            [table[place] for place in places.values()] for table in (self.ratios, self.variances)
        )
        return replace(self, points=list(places), ratios=ratios, variances=variances)


@dataclass(frozen=True)
class NumberTerm(Term):
    """Straight between its knots, and level beyond the outer two."""

    def read(self, frame: pd.DataFrame, table: list[float]) -> np.ndarray:
        values = numbers_of(column_of(frame, self.name))
        low, high = self.points[0], self.points[-1]
        slope = (table[-1] - table[0]) / (high - low)
        if np.abs(np.subtract(self.points, low) * slope + table[0] - table).max() > 1e-12:
            return np.interp(values, self.points, table)
        # Most terms are one straight line, which needs no search for the nearest knots.
        return (values.clip(low, high) - low) * slope + table[0]


@dataclass(frozen=True)
class PatternTerm(Term):
    """Several findings together. Its points are 0 (not all present) and 1."""

    findings: list[Finding] = field(default_factory=list)

    def read(self, frame: pd.DataFrame, table: list[float]) -> np.ndarray:
        matches = match_all([finding.matches(frame) for finding in self.findings])
        return table[0] + matches * (table[1] - table[0])
