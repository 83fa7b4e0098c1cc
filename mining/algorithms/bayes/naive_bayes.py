"""The default model: a Naive Bayes whose findings are weighted, so that overlapping ones count once.

`likelihood_ratios` learns each ratio, without the `suspect_values`. `weights` fits the weights and baselines,
`pattern_terms` adds patterns, and `adjustment` adjusts the ratios for each other. The fitted model is a
`scorecard`, which gives risks, explanations and intervals.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mining.algorithms.bayes.adjustment import adjust_terms
from mining.algorithms.bayes.base import FrameClassifier
from mining.algorithms.bayes.columns import HOSPITAL, UNKNOWN, column_of
from mining.algorithms.bayes.likelihood_ratios import FOLDS, Sample, learn_column
from mining.algorithms.bayes.pattern_terms import add_patterns
from mining.algorithms.bayes.scorecard import Explanation, Scorecard
from mining.algorithms.bayes.small_counts import make_shareable
from mining.algorithms.bayes.suspect_values import suspect_values, without_values
from mining.algorithms.bayes.terms import Finding
from mining.algorithms.bayes.weights import Problem, effective_weights, fit_blends
from mining.algorithms.folds import assign_folds


class NaiveBayes(FrameClassifier):
    """A calibrated, weighted Naive Bayes for a yes/no outcome.

    Each finding gets a log-likelihood ratio, and each ratio a weight of at least 0, fitted on
    cross-fitted ratios. Where the rows call for it, the ratios are then adjusted for each other.
    A blank or unseen value contributes nothing. A column named `hospital` gives each site its own
    baseline rate.

    findings: conditions to mine for patterns; by default, the quartiles and levels of the most telling
        columns. A pattern becomes a term only if it clearly helps.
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
        weights = effective_weights(sample_weight, len(frame))
        if not (used := (outcomes != UNKNOWN) & (weights > 0)).all():
            frame = frame[used]
            outcomes = outcomes[used]
            weights = effective_weights(weights[used], used.sum())
            groups = None if groups is None else np.asarray(groups)[used]
        if self.classes_.size != 2 or not 0 < outcomes.sum() < outcomes.size:
            raise ValueError("The outcome must have exactly two classes, with at least one row of each.")
        sample = Sample(outcomes, weights, assign_folds(outcomes, FOLDS, self.random_state, groups))
        # A patient's further rows are no further evidence for a suspect value, a pattern or an adjustment.
        first = slice(None) if groups is None else ~pd.Series(groups).duplicated().to_numpy()
        frame = without_values(frame, suspect_values(frame[first], outcomes[first]))
        self.scorecard_ = self._fit_scorecard(frame, sample, outcomes[first].size / outcomes.size)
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

    def _fit_scorecard(self, frame: pd.DataFrame, sample: Sample, patients_per_row: float) -> Scorecard:
        columns = (learn_column(name, frame[name], sample) for name in frame if name != HOSPITAL)
        learnt = [one for one in columns if one]
        ratios = np.reshape([one.cross_fitted for one in learnt], (len(learnt), len(frame)))
        # Views of `ratios`, so that memory holds them once.
        learnt = [replace(one, cross_fitted=row) for one, row in zip(learnt, ratios, strict=True)]
        problem, hospitals = Problem.of(ratios, sample.outcomes, sample.weights, column_of(frame, HOSPITAL))
        by_patient = replace(problem, weights=problem.weights * patients_per_row)
        patterns, by_patient, solution = add_patterns(self.findings, learnt, frame, sample, by_patient)
        learnt += patterns
        terms = adjust_terms(learnt, by_patient, solution)
        problem = replace(problem, ratios=by_patient.ratios)
        solution = problem.solve(solution.coefficients)
        anywhere, at_hospitals = fit_blends(problem, solution)
        limits = [float(problem.targets.min()), float(problem.targets.max())]
        return Scorecard(terms, anywhere, hospitals, at_hospitals, limits)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
