"""Naive Bayes as the textbooks give it: Laplace-smoothed categories, and Gaussian or kernel densities."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from mining.algorithms.bayes.base import FrameClassifier
from mining.algorithms.bayes.columns import (
    UNKNOWN,
    codes_of,
    column_of,
    find_levels,
    holds_numbers,
    numbers_of,
)
from mining.algorithms.bayes.counting import count_cells, log_normal_density, moments

VARIANCE_FLOOR = 1e-9  # As a share of the attribute's variance over all classes.
KERNEL_BLOCK = 1 << 20  # Kernel evaluations held in memory at once.
SUREST = 1e-15


@dataclass(frozen=True)
class Attribute:
    """A column's distinct values, and its counts by class and value."""

    name: Any
    levels: list[Any]
    counts: np.ndarray

    def per_row(self, frame: pd.DataFrame, table: np.ndarray) -> np.ndarray:
        """Rows by classes, from a table of classes by values; 0 for a blank or unseen value."""
        return np.pad(table, ((0, 0), (0, 1))).T[codes_of(column_of(frame, self.name), self.levels)]


class CountingClassifier(FrameClassifier):
    """Training is one counting pass; each subclass turns the counts into scores in its own way."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame, classes = self._training_rows(X, y)
        labelled = classes != UNKNOWN
        frame, classes = frame[labelled], classes[labelled]
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)[labelled]
        self.class_count_ = np.bincount(classes, weights)
        self.numeric_ = {name for name in frame if self._is_numeric(frame[name])}
        self.attributes_, codes = [], []
        for name in frame:
            column = pd.Series(numbers_of(frame[name])) if name in self.numeric_ else frame[name]
            cells, levels = find_levels(column)
            if levels:
                counts = count_cells(classes, self.classes_.size, cells, len(levels), weights)
                self.attributes_.append(Attribute(name, levels, counts))
                codes.append(cells)
        self._count_more(codes, classes, weights)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._log_scores(self._rows(X)), axis=1).clip(SUREST, 1 - SUREST)

    def _is_numeric(self, column: pd.Series) -> bool:
        return False

    def _count_more(self, codes: list[np.ndarray], classes: np.ndarray, weights: np.ndarray | None) -> None:
        """For a model that needs more than each attribute's own counts."""

    def _log_scores(self, frame: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def _categorical_scores(self, frame: pd.DataFrame, alpha: float = 1) -> np.ndarray:
        scores = np.tile(np.log(self.class_count_ / self.class_count_.sum()), (len(frame), 1))
        for attribute in self.attributes_:
            if attribute.name not in self.numeric_:
                smoothed = attribute.counts + alpha
                scores += attribute.per_row(frame, np.log(smoothed / smoothed.sum(axis=1, keepdims=True)))
        return scores


class TextbookNaiveBayes(CountingClassifier):
    """Unweighted Naive Bayes for any number of classes. A blank or unseen value is left out.

    numbers: "gaussian"; "kernel" (John and Langley 1995); or "categorical", a level for each value.
    alpha: the count added to each level of a category.

    >>> rows = pd.DataFrame({"age": [45, 50, 55, 65, 70, 75]})
    >>> model = TextbookNaiveBayes().fit(rows, rows.age > 60)
    >>> model.predict_proba(pd.DataFrame({"age": [60]})).round(2).tolist()
    [[0.5, 0.5]]
    """

    def __init__(
        self, numbers: Literal["gaussian", "kernel", "categorical"] = "gaussian", alpha: float = 1
    ) -> None:
        self.numbers = numbers
        self.alpha = alpha

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.numbers not in ("gaussian", "kernel", "categorical"):
            raise ValueError(f"numbers must be gaussian, kernel or categorical, not {self.numbers!r}.")
        if not self.alpha > 0:
            raise ValueError("alpha must be above 0.")
        return super().fit(X, y, sample_weight)

    def _is_numeric(self, column: pd.Series) -> bool:
        return self.numbers != "categorical" and holds_numbers(column)

    def _log_scores(self, frame: pd.DataFrame) -> np.ndarray:
        scores = self._categorical_scores(frame, self.alpha)
        density = _gaussian_density if self.numbers == "gaussian" else _kernel_density
        for attribute in self.attributes_:
            usable = len(attribute.levels) > 1 and attribute.counts.sum(axis=1).min() >= 2
            if attribute.name in self.numeric_ and usable:
                codes, values = pd.factorize(numbers_of(column_of(frame, attribute.name)))
                densities = density(values, np.array(attribute.levels), attribute.counts)
                scores += np.pad(densities, ((0, 1), (0, 0)))[codes]
        return scores


def _gaussian_density(values: np.ndarray, seen: np.ndarray, counts: np.ndarray) -> np.ndarray:
    size, mean, squares = moments(counts, seen)
    all_size, _, all_squares = moments(counts.sum(axis=0), seen)
    variance = np.maximum(squares / size, VARIANCE_FLOOR * all_squares / all_size)
    return log_normal_density(values[:, None] - mean, np.sqrt(variance))


def _kernel_density(values: np.ndarray, seen: np.ndarray, counts: np.ndarray) -> np.ndarray:
    densities = np.empty((values.size, len(counts)))
    for position, of_class in enumerate(counts):
        centres, shares = seen[of_class > 0], of_class[of_class > 0] / of_class.sum()
        width = np.ptp(seen) / np.sqrt(of_class.sum())
        block = max(KERNEL_BLOCK // centres.size, 1)
        for start in range(0, values.size, block):
            kernels = log_normal_density(values[start : start + block, None] - centres, width)
            densities[start : start + block, position] = logsumexp(kernels + np.log(shares), axis=1)
    return densities
