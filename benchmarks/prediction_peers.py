"""The classifiers that the default model is measured against, besides the product's logistic baseline."""

import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, SplineTransformer, StandardScaler

from mining.algorithms.bayes.base import FrameClassifier
from mining.algorithms.bayes.columns import holds_numbers
from mining.algorithms.logistic import ImputedClassifier, LogisticBaseline

KNOTS = 5
BAGS = 2  # The library's default is 14.
PAIRS = 10  # Its default is three for each column.


class GaussianBaseline(ImputedClassifier):
    def _fit_model(self, design, outcomes, weights):
        return GaussianNB().fit(design, outcomes)


class SplineBaseline(LogisticBaseline):
    """Ridge logistic regression on each number and its cubic B-splines, with knots at quantiles."""

    def _scaling(self):
        splines = SplineTransformer(KNOTS, knots="quantile", extrapolation="constant")
        return make_pipeline(StandardScaler(), make_union(FunctionTransformer(), splines))


class BoostingMachine(FrameClassifier):
    """An explainable boosting machine, which takes blanks as they are."""

    def fit(self, X, y):
        frame, outcomes = self._training_rows(X, y)
        self.types_ = ["continuous" if holds_numbers(frame[name]) else "nominal" for name in frame]
        self.model_ = ExplainableBoostingClassifier(
            feature_types=self.types_, outer_bags=BAGS, interactions=PAIRS, n_jobs=1
        ).fit(frame, outcomes)
        return self

    def predict_proba(self, X):
        return np.asarray(self.model_.predict_proba(self._rows(X)))
