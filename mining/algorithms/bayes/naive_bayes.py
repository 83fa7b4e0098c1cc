"""The default model: a Naive Bayes whose findings are weighted, so that overlapping ones count once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mining.algorithms.bayes.base import FrameClassifier
from mining.algorithms.bayes.columns import HOSPITAL, UNKNOWN, column_of, find_levels
from mining.algorithms.bayes.likelihood_ratios import FOLDS, Sample, learn_column
from mining.algorithms.bayes.scorecard import Blend, Explanation, Scorecard
from mining.algorithms.bayes.small_counts import make_shareable
from mining.algorithms.bayes.terms import Finding
from mining.algorithms.bayes.weights import Problem, Solution
from mining.algorithms.folds import assign_folds


class NaiveBayes(FrameClassifier):
    """A calibrated, weighted Naive Bayes for a yes/no outcome.

    Each finding gets a log-likelihood ratio, and each ratio a weight of at least 0, fitted on
    cross-fitted ratios. A blank or unseen value contributes nothing. A column named `hospital`
    gives each site its own baseline rate.

    findings: conditions to mine for patterns. A pattern becomes a term only if it clearly helps.
    shareable: keep nothing that rests on 10 patients or fewer, and no patient's own value.
    random_state: the seed of the inner folds.

    >>> rows = pd.DataFrame({"age": range(40, 80), "smoker": pd.Categorical(["no", "yes"] * 20)})
    >>> model = NaiveBayes().fit(rows, rows.age > 60)
    >>> model.predict(pd.DataFrame({"age": [45, 75]})).tolist()
    [False, True]
    """

    def __init__(
        self, findings: Sequence[Finding] = (), shareable: bool = False, random_state: int | None = 0
    ) -> None:
        self.findings = findings
        self.shareable = shareable
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` names each row's patient. Weights are relative: they never add to the evidence."""
        frame, outcomes = self._training_rows(X, y)
        weights = _checked_weights(sample_weight, len(frame))
        if not (used := (outcomes != UNKNOWN) & (weights > 0)).all():
            frame, outcomes, weights = frame[used], outcomes[used], weights[used]
            groups = None if groups is None else np.asarray(groups)[used]
        if self.classes_.size != 2 or not 0 < outcomes.sum() < outcomes.size:
            raise ValueError("The outcome must have exactly two classes, with at least one row of each.")
        # Unequal weights carry less information than equal ones: scale to Kish's effective size.
        weights = weights * (weights.sum() / (weights @ weights))
        sample = Sample(outcomes, weights, assign_folds(outcomes, FOLDS, self.random_state, groups))
        self.scorecard_ = self._fit_scorecard(frame, sample)
        if self.shareable:
            self.scorecard_ = make_shareable(self.scorecard_, frame, groups)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        frame = self._rows(X)
        risk = self.scorecard_.risk(frame)
        return np.column_stack([1 - risk, risk])

    def predict_interval(self, X: Any) -> np.ndarray:
        """95% limits of each row's risk of the second class."""
        frame = self._rows(X)
        return self.scorecard_.interval(frame)

    def explain(self, X: Any) -> Explanation:
        frame = self._rows(X)
        return self.scorecard_.explain(frame)

    def _fit_scorecard(self, frame: pd.DataFrame, sample: Sample) -> Scorecard:
        columns = (learn_column(name, frame[name], sample) for name in frame if name != HOSPITAL)
        learnt = [one for one in columns if one]
        terms = [one.term for one in learnt]
        ratios = np.reshape([one.cross_fitted for one in learnt], (len(terms), len(frame)))
        del learnt
        # Laplace's rule of succession: after n events in n, the next has a chance of (n + 1) / (n + 2).
        # Aiming at that, not at 1, keeps weights finite when a finding separates the classes (Platt 1999).
        non_events, events = np.bincount(sample.outcomes, sample.weights)
        limits = np.array([1 / (non_events + 2), (events + 1) / (events + 2)])
        sites, hospitals = find_levels(column_of(frame, HOSPITAL))
        if len(hospitals) < 2:
            sites, hospitals = np.full(len(frame), UNKNOWN), []
        problem = Problem(ratios, limits[sample.outcomes], sample.weights, sites, len(hospitals))
        if self.findings:
            from mining.algorithms.bayes.pattern_terms import add_patterns  # Loads Numba, which is slow.

            patterns, problem = add_patterns(self.findings, frame, sample, problem)
            terms += patterns
        anywhere = replace(problem, hospitals=np.full(len(frame), UNKNOWN), n_hospitals=0)
        at_hospitals = _blend(problem.solve(), len(terms)) if hospitals else None
        return Scorecard(
            terms, _blend(anywhere.solve(), len(terms)), hospitals, at_hospitals, limits.tolist()
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight needs one finite weight of at least 0 for each row.")
    return weights


def _blend(solution: Solution, n_terms: int) -> Blend:
    """Fold the intercept into each hospital's offset, which gives its baseline."""
    mapping = np.eye(solution.coefficients.size)
    if solution.coefficients.size > n_terms + 1:
        mapping[n_terms:, n_terms] = 1
        mapping = np.delete(mapping, n_terms, axis=0)
    values = mapping @ solution.coefficients
    covariance = mapping @ solution.covariance @ mapping.T
    return Blend(values[:n_terms].tolist(), values[n_terms:].tolist(), covariance.tolist())
