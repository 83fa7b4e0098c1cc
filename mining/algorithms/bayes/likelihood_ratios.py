"""Learns each finding's log-likelihood ratio from counts.

A column is cut into cells once. Everything after that works on a small table of counts by fold,
class and cell, so cross-fitting and trying several shapes cost next to nothing however many rows
there are.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mining.algorithms.bayes.columns import UNKNOWN, find_levels, holds_numbers, numbers_of
from mining.algorithms.bayes.counting import count_cells, log_kernel, logit, moments, sigmoid, summed_log_loss
from mining.algorithms.bayes.terms import CategoryTerm, NumberTerm, Term

FOLDS = 5
PRIOR_ROWS = 20  # Imaginary average patients added to every level, line and point of a curve.
CURVE_WIDTHS = (0.3, 0.05)
CURVE_MARGIN = 10  # Summed log-loss that a curve must save to replace the straight line.
SCALE_SAMPLE = 50_000  # Rows enough to place a scale's cells.
STEP = 0.05
GRID = np.arange(-60, 61) * STEP  # Cell centres, in standard deviations.


@dataclass(frozen=True)
class Sample:
    """The training rows' outcomes (0 or 1), weights and inner folds."""

    outcomes: np.ndarray
    weights: np.ndarray
    folds: np.ndarray

    def count(self, cells: np.ndarray, n_cells: int) -> np.ndarray:
        """Counts by fold, class and cell."""
        counts = count_cells(self.folds * 2 + self.outcomes, FOLDS * 2, cells, n_cells, self.weights)
        return counts.reshape(FOLDS, 2, n_cells)


@dataclass(frozen=True)
class Learnt:
    term: Term
    cross_fitted: np.ndarray  # Each row's ratio, learnt from the folds that the row is not in.
    # Each row's level or, for a number, its cell among normal scores; and the rows and value of each cell.
    cells: np.ndarray
    rows: np.ndarray
    centres: np.ndarray | None = None


class Counts:
    """One column's counts in each training set: all rows but fold 0, ..., but fold 4, then all rows."""

    def __init__(self, cells: np.ndarray, n_cells: int, sample: Sample) -> None:
        self.cells, self.folds = cells, sample.folds
        self.held_out = sample.count(cells, n_cells)
        total = self.held_out.sum(axis=0, keepdims=True)
        self.training = np.concatenate([total - self.held_out, total]).clip(0)
        self.events, self.rows = self.training[:, 1], self.training.sum(axis=1)
        self.class_sizes = self.training.sum(axis=2)
        self.enough = (self.class_sizes > 1.5).all(axis=1, keepdims=True)
        safe = np.where(self.enough, self.class_sizes, 1)
        self.prior = np.log(safe[:, 1:] / safe[:, :1])

    def shrunk(self, events: np.ndarray, rows: np.ndarray, toward: np.ndarray | float) -> np.ndarray:
        """Ratios from event rates, pulled toward the ratios `toward` where rows are few."""
        expected = sigmoid(toward + self.prior)
        return self.bounded(logit((events + PRIOR_ROWS * expected) / (rows + PRIOR_ROWS)) - self.prior)

    def bounded(self, ratios: np.ndarray) -> np.ndarray:
        """n patients cannot show that a finding is rarer among their kind than about 1 in n."""
        limits = np.log(self.class_sizes + 2)
        return np.where(self.enough, ratios.clip(-limits[:, 1:], limits[:, :1]), 0)

    def held_out_loss(self, ratios: np.ndarray) -> float:
        log_odds = (ratios + self.prior)[:FOLDS]
        return summed_log_loss(log_odds, self.held_out[:, 1], self.held_out.sum(axis=1))

    def rate_variances(self, ratios: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Sampling variance of the final ratios, each resting on `rows` of all the rows."""
        rate = sigmoid(ratios[-1] + self.prior[-1])
        return (1 - rows / self.rows[-1].sum()).clip(0) / ((rows + PRIOR_ROWS) * rate * (1 - rate))

    def cross_fitted(self, ratios: np.ndarray) -> np.ndarray:
        table = np.pad(ratios[:FOLDS], ((0, 0), (1, 0))).astype(np.float32)
        return table.take(self.folds * table.shape[1] + (self.cells + 1))

    def strength(self, ratios: np.ndarray) -> float:
        return float(np.average(np.abs(ratios[-1]), weights=self.rows[-1]))


def learn_column(name: Any, column: pd.Series, sample: Sample) -> Learnt | None:
    """The column's term, or None if it is constant or known for too few of either class."""
    if holds_numbers(column):
        values = numbers_of(column)
        known = values[~np.isnan(values)]
        if known.size and ((known > known.min()) & (known < known.max())).any():
            return _learn_number(name, values, known, sample)
        column = pd.Series(values)  # At most two values: a yes/no finding written as a number.
    return learn_levels(name, *find_levels(column), sample)


def learn_levels(name: Any, codes: np.ndarray, levels: list[Any], sample: Sample) -> Learnt | None:
    counts = Counts(codes, len(levels), sample)
    if len(levels) < 2 or not counts.enough[-1]:
        return None
    ratios = counts.shrunk(counts.events, counts.rows, toward=0)
    term = CategoryTerm(
        name,
        levels,
        ratios[-1].tolist(),
        counts.rate_variances(ratios, counts.rows[-1]).tolist(),
        counts.strength(ratios),
        [float(ratios[-1].min()), float(ratios[-1].max())],
    )
    cells = codes.astype(np.min_scalar_type(-len(levels) - 1))
    return Learnt(term, counts.cross_fitted(ratios), cells, counts.rows[-1])


@dataclass(frozen=True)
class _Shape:
    """One way to draw a number's ratio: `values` lie at `scores` on the grid that `counts` uses."""

    counts: Counts
    values: np.ndarray
    scores: np.ndarray
    ratios: np.ndarray
    variances: np.ndarray
    margin: float

    def cost(self) -> float:
        return self.counts.held_out_loss(self.ratios) + self.margin


def _learn_number(name: Any, values: np.ndarray, known: np.ndarray, sample: Sample) -> Learnt | None:
    line = _straight_line(values, known, sample)
    if not line.counts.enough[-1]:
        return None
    curves = _curves(values, known, sample)
    shape, ranks = min([line, *curves], key=_Shape.cost), curves[0]
    ends = shape.scores[[0, -1]].clip(GRID[0], GRID[-1])
    # A line needs knots only to follow its variance, and where its bound flattens it.
    inner = GRID[::10] if shape is line else GRID
    scores = np.r_[ends[0], inner[(inner > ends[0]) & (inner < ends[1])], ends[1]]
    knots, first = np.unique(np.interp(scores, shape.scores, shape.values), return_index=True)
    final, rows = shape.ratios[-1], shape.counts.rows[-1]
    term = NumberTerm(
        name,
        knots.tolist(),
        np.interp(scores[first], GRID, final).tolist(),
        np.interp(scores[first], GRID, shape.variances).tolist(),
        shape.counts.strength(shape.ratios),
        np.quantile(final, [0.05, 0.95], weights=rows, method="inverted_cdf").tolist(),
    )
    ratios = shape.counts.cross_fitted(shape.ratios)
    centres = np.interp(GRID, ranks.scores, ranks.values)
    return Learnt(term, ratios, ranks.counts.cells, ranks.counts.rows[-1], centres)


def _discriminant(counts: Counts) -> tuple[np.ndarray, np.ndarray]:
    """The ratio of two normal densities with one variance, a straight line; and its sampling variance."""
    size, mean, squares = moments(counts.training, GRID)
    # The imaginary patients overlap fully, so a few separated rows cannot make the line a cliff.
    variance = (squares.sum(axis=1) + PRIOR_ROWS) / (size.sum(axis=1) + PRIOR_ROWS)
    slope = (mean[:, 1] - mean[:, 0]) / variance
    line = slope[:, None] * (GRID - mean.mean(axis=1, keepdims=True))
    slope_variance = (1 / size[-1].clip(1)).sum() / variance[-1]
    centre = np.average(mean[-1], weights=size[-1].clip(1))
    return counts.bounded(line), slope_variance * (GRID - centre) ** 2


def _straight_line(values: np.ndarray, known: np.ndarray, sample: Sample) -> _Shape:
    mean, spread = known.mean(), known.std()
    cells = np.rint((values - mean) / (spread * STEP)).clip(-60, 60) + 60
    counts = Counts(np.nan_to_num(cells, copy=False, nan=UNKNOWN).astype(np.int16), GRID.size, sample)
    ends = np.array([known.min(), known.max()])
    return _Shape(counts, ends, (ends - mean) / spread, *_discriminant(counts), margin=0)


def _curves(values: np.ndarray, known: np.ndarray, sample: Sample) -> list[_Shape]:
    """Kernel-smoothed event rates on the scale of normal scores, where skew and outliers do no harm."""
    if known.size > SCALE_SAMPLE:
        drawn = np.random.default_rng(0).integers(known.size, size=SCALE_SAMPLE)
        known = np.r_[known[drawn], known.min(), known.max()]
    distinct, ties = np.unique(known, return_counts=True)
    scores = ndtri((ties.cumsum() - ties / 2) / known.size)
    edges = np.interp(GRID[1:] - STEP / 2, scores, distinct, left=-np.inf, right=np.inf)
    cells = np.where(np.isnan(values), UNKNOWN, np.searchsorted(edges, values)).astype(np.int16)
    counts = Counts(cells, GRID.size, sample)
    line, _ = _discriminant(counts)
    shapes = []
    for width in CURVE_WIDTHS:
        nearby = counts.rows @ _smoother(width)
        ratios = counts.shrunk(counts.events @ _smoother(width), nearby, toward=line)
        variances = counts.rate_variances(ratios, nearby[-1])
        shapes.append(_Shape(counts, distinct, scores, ratios, variances, CURVE_MARGIN))
    return shapes


@cache
def _smoother(width: float) -> np.ndarray:
    # The floor keeps subnormal numbers, which multiply very slowly, out of the matrix.
    return np.exp(log_kernel(GRID[:, None] - GRID, width).clip(-200))
