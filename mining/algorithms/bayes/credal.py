"""The naive credal classifier (Zaffalon 1999): it answers "undecided" where the rows are too few."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from mining.algorithms.bayes.textbook import CountingClassifier

UNDECIDED = "undecided"
TIE = 1e-12  # Logarithms this close are equal products, and dominance is strict.


class CredalClassifier(CountingClassifier):
    """Turns each probability into an interval by the imprecise Dirichlet model.

    Every distinct value is a level, so band numbers first (`columns.band_numbers`).
    `predict_proba` gives the smoothed Naive Bayes estimate, which lies within the interval.
    caution: the model's s, a number of unseen rows that could go either way.

    >>> rows = pd.DataFrame({"ecg": ["raised ST"] * 5 + ["normal"] * 5 + ["paced"]})
    >>> model = CredalClassifier().fit(rows, ["attack"] * 5 + ["none"] * 6)
    >>> model.decide(pd.DataFrame({"ecg": ["raised ST", "paced"]})).tolist()
    ['attack', 'undecided']
    """

    def __init__(self, caution: float = 1) -> None:
        self.caution = caution

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if not self.caution > 0:
            raise ValueError("caution must be above 0.")
        return super().fit(X, y, sample_weight)

    def predict_interval(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper posterior, each rows by classes."""
        low, high = self._log_products(self._rows(X))
        counts, generous = np.log(self.class_count_), np.log(self.class_count_ + self.caution)
        rivals_high, rivals_low = self._rivals(high), self._rivals(low)
        against = np.logaddexp(
            logsumexp(rivals_high + counts, axis=2), np.log(self.caution) + rivals_high.max(axis=2)
        )
        lower = np.exp(counts + low - np.logaddexp(counts + low, against))
        upper = np.exp(
            generous + high - np.logaddexp(generous + high, logsumexp(rivals_low + counts, axis=2))
        )
        return lower, upper

    def predict_set(self, X: Any) -> np.ndarray:
        """Rows by classes: True for each class that no other dominates."""
        low, high = self._log_products(self._rows(X))
        best_floor = (np.log(self.class_count_) + low).max(axis=1, keepdims=True)
        return best_floor <= np.log(self.class_count_ + self.caution) + high + TIE

    def decide(self, X: Any) -> np.ndarray:
        """Each row's class, or "undecided" if several are undominated."""
        possible = self.predict_set(X)
        return np.where(possible.sum(axis=1) > 1, UNDECIDED, self.classes_.astype(object)[possible.argmax(1)])

    def _log_scores(self, frame: pd.DataFrame) -> np.ndarray:
        scores = np.tile(np.log(self.class_count_), (len(frame), 1))
        for attribute in self.attributes_:
            spread = attribute.counts + self.caution / len(attribute.levels)
            scores += attribute.per_row(frame, np.log(spread / spread.sum(axis=1, keepdims=True)))
        return scores

    def _log_products(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.zeros((2, len(frame), self.classes_.size))
        for attribute in self.attributes_:
            total = attribute.counts.sum(axis=1, keepdims=True) + self.caution
            with np.errstate(divide="ignore"):
                low += attribute.per_row(frame, np.log(attribute.counts / total))
            high += attribute.per_row(frame, np.log((attribute.counts + self.caution) / total))
        return low, high

    def _rivals(self, products: np.ndarray) -> np.ndarray:
        """Rows by class by rival class, with a class's own place empty."""
        return np.where(np.eye(self.classes_.size, dtype=bool), -np.inf, products[:, None, :])
