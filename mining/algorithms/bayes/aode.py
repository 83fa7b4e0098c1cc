"""Averaged one-dependence estimators (Webb, Boughton and Wang 2005)."""

from itertools import combinations

import numpy as np
import pandas as pd

from mining.algorithms.bayes.columns import UNKNOWN, codes_of, column_of
from mining.algorithms.bayes.counting import count_cells
from mining.algorithms.bayes.textbook import CountingClassifier


class AODE(CountingClassifier):
    """Lets every finding in turn be the parent of all others, and adds up the scores.

    Every distinct value is a level, so band numbers first (`columns.band_numbers`).
    min_parent_rows: training rows that a value needs in order to be a parent.

    >>> rows = pd.DataFrame({"smoker": ["yes", "yes", "no", "no"] * 3, "ldl": ["high", "low"] * 6})
    >>> outcomes = [1, 0, 0, 1] * 3  # Only the two findings together tell.
    >>> AODE().fit(rows, outcomes).predict(rows[:4]).tolist()
    [1, 0, 0, 1]
    """

    def __init__(self, min_parent_rows: int = 1) -> None:
        self.min_parent_rows = min_parent_rows

    def _count_more(self, codes: list[np.ndarray], classes: np.ndarray, weights: np.ndarray | None) -> None:
        self.pair_counts_ = {}  # By class, parent's value and child's value.
        for first, second in combinations(range(len(codes)), 2):
            shape = len(self.attributes_[first].levels), len(self.attributes_[second].levels)
            both_known = (codes[first] != UNKNOWN) & (codes[second] != UNKNOWN)
            cells = np.where(both_known, codes[first] * shape[1] + codes[second], UNKNOWN)
            counts = count_cells(classes, self.classes_.size, cells, shape[0] * shape[1], weights)
            self.pair_counts_[first, second] = counts.reshape(-1, *shape)
            self.pair_counts_[second, first] = self.pair_counts_[first, second].swapaxes(1, 2)

    def _log_scores(self, frame: pd.DataFrame) -> np.ndarray:
        codes = [codes_of(column_of(frame, one.name), one.levels) for one in self.attributes_]
        total = np.full((self.classes_.size, len(frame)), -np.inf)
        for parent, attribute in enumerate(self.attributes_):
            smoothed = attribute.counts + 1
            joint = np.full((self.classes_.size, len(attribute.levels) + 1), -np.inf)
            common = attribute.counts.sum(axis=0) >= self.min_parent_rows
            joint[:, :-1] = np.where(common, np.log(smoothed / smoothed.sum()), -np.inf)
            score = joint[:, codes[parent]]
            for child in range(len(codes)):
                if child != parent:
                    smoothed = self.pair_counts_[parent, child] + 1
                    factors = np.zeros(np.add(smoothed.shape, (0, 1, 1)))
                    factors[:, :-1, :-1] = np.log(smoothed / smoothed.sum(axis=2, keepdims=True))
                    score += factors[:, codes[parent], codes[child]]
            total = np.logaddexp(total, score)
        return np.where(np.isfinite(total.T), total.T, self._categorical_scores(frame))
