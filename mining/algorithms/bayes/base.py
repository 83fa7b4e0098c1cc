"""What the classifiers share with scikit-learn: checking input, and choosing the likeliest class."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from mining.algorithms.bayes.columns import as_frame


class FrameClassifier(ClassifierMixin, BaseEstimator):
    """Takes a frame of numbers and categories, blanks and all. Rows without a class are not used."""

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return np.log(self.predict_proba(X))

    def _training_rows(self, X: Any, y: Any) -> tuple[pd.DataFrame, np.ndarray]:
        """The frame, and each row's class as a position in `classes_` (-1 for none)."""
        frame, labels = as_frame(X), np.ravel(y)
        if len(frame) != len(labels):
            raise ValueError(f"There are {len(frame)} rows but {len(labels)} outcomes.")
        codes, classes = pd.factorize(labels, sort=True)
        if not classes.size:
            raise ValueError("No row has an outcome to learn from.")
        self.classes_ = np.array(classes.tolist())
        self.feature_names_in_ = frame.columns.to_numpy(dtype=object)
        self.n_features_in_ = frame.shape[1]
        return frame, codes

    def _rows(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        frame = as_frame(X)
        if not isinstance(X, pd.DataFrame):
            return frame.set_axis(self.feature_names_in_, axis=1)
        return frame

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags
