"""Ridge logistic regression with the usual preparation: the baseline that our models must match."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from mining.algorithms.bayes.base import FrameClassifier
from mining.algorithms.bayes.columns import UNKNOWN, codes_of, find_levels, holds_numbers, numbers_of

STRENGTHS = (0.003, 0.01, 0.03, 0.1, 0.3, 1, 10, 100)


class ImputedClassifier(FrameClassifier):
    """Fills blanks with the median or mode, scales numbers and one-hot encodes categories."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame, outcomes = self._training_rows(X, y)
        recorded = [name for name in frame if frame[name].notna().any()]
        self.numbers_ = [name for name in recorded if holds_numbers(frame[name])]
        self.levels_ = {name: find_levels(frame[name])[1] for name in recorded if name not in self.numbers_}
        numbers = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), self._scaling())
        categories = make_pipeline(
            SimpleImputer(missing_values=UNKNOWN, strategy="most_frequent"),
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        )
        split, positions = len(self.numbers_), list(range(len(recorded)))
        self.preparation_ = ColumnTransformer(
            [("numbers", numbers, positions[:split]), ("categories", categories, positions[split:])]
        )
        weights = np.ones(len(frame)) if sample_weight is None else np.asarray(sample_weight)
        self.model_ = self._fit_model(self.preparation_.fit_transform(self._coded(frame)), outcomes, weights)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        coded = self._coded(self._rows(X))
        return self.model_.predict_proba(self.preparation_.transform(coded))

    def _scaling(self) -> Any:
        return StandardScaler()

    def _fit_model(self, design: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> Any:
        raise NotImplementedError

    def _coded(self, frame: pd.DataFrame) -> np.ndarray:
        columns = [numbers_of(frame[name]) for name in self.numbers_]
        for name, levels in self.levels_.items():
            codes = codes_of(frame[name], levels)
            # An unseen level is no blank: it gets a code of its own, and so no column.
            columns.append(np.where((codes == UNKNOWN) & frame[name].notna(), len(levels), codes))
        return np.array(columns, dtype=np.float64).T


class LogisticBaseline(ImputedClassifier):
    """Ridge logistic regression on imputed, scaled and one-hot encoded columns.

    strengths: the values of scikit-learn's C to choose from, by log-loss in three inner folds.

    >>> rows = pd.DataFrame({"age": range(40, 80), "smoker": ["no", "yes", None, "no"] * 10})
    >>> LogisticBaseline().fit(rows, rows.age > 60).predict(rows.iloc[[0, -1]]).tolist()
    [False, True]
    """

    def __init__(self, strengths: Sequence[float] = STRENGTHS) -> None:
        self.strengths = strengths

    def _fit_model(self, design: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> Any:
        best = self.strengths[0]
        if len(self.strengths) > 1:
            folds = StratifiedKFold(3, shuffle=True, random_state=0)
            search = LogisticRegressionCV(
                Cs=self.strengths, l1_ratios=[0], cv=folds, use_legacy_attributes=False
            )
            search.set_params(scoring="neg_log_loss", solver="newton-cholesky")
            best = search.fit(design, outcomes, weights).C_
        return LogisticRegression(C=best, max_iter=1000).fit(design, outcomes, weights)
