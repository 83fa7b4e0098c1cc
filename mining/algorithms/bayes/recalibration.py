"""Logistic recalibration of a fitted scorecard: a new baseline, and one factor on all its weights."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag

from mining.algorithms.bayes.base import FrameClassifier
from mining.algorithms.bayes.columns import HOSPITAL, UNKNOWN, codes_of, column_of
from mining.algorithms.bayes.scorecard import Blend, Scorecard
from mining.algorithms.bayes.small_counts import share_blends
from mining.algorithms.bayes.weights import Problem, effective_weights, fit_blends

# A normal prior with a standard deviation of 0.25, so that few events move the factor little.
PULL_TO_ONE = 8.0


class Recalibrated(FrameClassifier):
    """The same findings, ratios and order of patients, at the level of risk of other patients.

    >>> import pandas as pd
    >>> from mining.algorithms.bayes import NaiveBayes
    >>> rows = pd.DataFrame({"smoker": ["no", "yes"] * 500})
    >>> model = NaiveBayes().fit(rows, np.isin(np.arange(1000) % 20, [0, 1, 3]))
    >>> elsewhere = Recalibrated(model.scorecard_).fit(rows, np.isin(np.arange(1000) % 10, [0, 1, 3]))
    >>> [round(float(one.predict_proba(rows)[:, 1].mean()), 2) for one in (model, elsewhere)]
    [0.15, 0.3]
    """

    def __init__(self, scorecard: Scorecard, shareable: bool = False) -> None:
        self.scorecard = scorecard
        self.shareable = shareable

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame, outcomes = self._training_rows(X, y)
        old, weights = self.scorecard, effective_weights(sample_weight, len(frame))
        is_known = (codes_of(column_of(frame, HOSPITAL), old.hospitals) != UNKNOWN).all()
        blend = old.at_hospitals if old.at_hospitals and is_known else old.anywhere
        alone = replace(old, anywhere=blend, at_hospitals=None)
        sums = alone.explain(frame).contributions.to_numpy().sum(axis=1)
        problem, hospitals = Problem.of(sums[None], outcomes, weights, column_of(frame, HOSPITAL))
        problem = replace(problem, start=1, pull=PULL_TO_ONE)
        anywhere, at_hospitals = fit_blends(problem, problem.solve())
        self.factor_ = (at_hospitals or anywhere).weights[0]
        # It may be as sure as either set of patients allows.
        limits = [min(old.limits[0], problem.targets.min()), max(old.limits[1], problem.targets.max())]
        self.scorecard_ = Scorecard(
            old.terms,
            _scaled(blend, anywhere),
            hospitals,
            at_hospitals and _scaled(blend, at_hospitals),
            list(map(float, limits)),
        )
        if self.shareable:
            self.scorecard_ = share_blends(self.scorecard_, frame, np.arange(len(frame)))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        risk = self.scorecard_.risk(self._rows(X))
        return np.column_stack([1 - risk, risk])


def _scaled(old: Blend, fitted: Blend) -> Blend:
    """The old weights times the one that was fitted, with the sampling error of both."""
    factor, size = fitted.weights[0], len(old.weights)
    mapping = block_diag(np.array(old.weights)[:, None], np.eye(len(fitted.baselines)))
    covariance = mapping @ fitted.covariance @ mapping.T
    covariance[:size, :size] += factor**2 * np.array(old.covariance)[:size, :size]
    return Blend([factor * weight for weight in old.weights], fitted.baselines, covariance.tolist())
