"""Cross-validation for a model card: the model on patients it has not seen, beside its rivals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from mining.algorithms.bayes import AODE, CredalClassifier, NaiveBayes, TextbookNaiveBayes
from mining.algorithms.bayes.columns import HOSPITAL, band_numbers
from mining.algorithms.evaluation import Predictions
from mining.algorithms.folds import assign_folds
from mining.algorithms.logistic import LogisticBaseline

FOLDS = 5
SEED = 0
MOST_VALIDATED = 100_000
MOST_COMPARED = 10_000  # The rivals are far slower than the model.
ENOUGH_EVENTS = 500  # A sample is enlarged until it should hold this many of the rarer class.
MOST_HOSPITAL_FOLDS = 10


def _risk(model: Any, rows: pd.DataFrame) -> np.ndarray:
    return model.predict_proba(rows)[:, 1]


@dataclass(frozen=True)
class CrossValidation:
    """One row for each patient, split into folds once, so that every model meets the same test."""

    rows: pd.DataFrame
    outcomes: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    on_fit: Callable[[], None]

    @classmethod
    def of(
        cls, rows: pd.DataFrame, outcomes: Any, weights: Any, on_fit: Callable[[], None] = lambda: None
    ) -> "CrossValidation":
        outcomes = np.asarray(outcomes, dtype=bool)
        return cls(rows, outcomes, np.asarray(weights), assign_folds(outcomes, FOLDS, SEED), on_fit)

    def at_most(self, patients: int) -> "CrossValidation":
        rarer = min(self.outcomes.mean(), 1 - self.outcomes.mean())
        size = max(patients, int(ENOUGH_EVENTS / rarer))
        if size >= len(self.rows):
            return self
        kept = np.sort(np.random.default_rng(SEED).choice(len(self.rows), size, replace=False))
        return CrossValidation(
            self.rows.iloc[kept], self.outcomes[kept], self.weights[kept], self.folds[kept], self.on_fit
        )

    def judge(self, risks: np.ndarray) -> Predictions:
        return Predictions(self.outcomes, risks, self.weights)

    def out_of_fold(
        self,
        model: Any,
        rows: pd.DataFrame | None = None,
        folds: np.ndarray | None = None,
        answer: Callable[[Any, pd.DataFrame], np.ndarray] = _risk,
    ) -> np.ndarray:
        """Each patient's answer from a model fitted on the other folds; NaN if those lack a class."""
        rows = self.rows if rows is None else rows
        folds = self.folds if folds is None else folds
        answers = np.full(len(rows), np.nan)
        for fold in np.unique(folds):
            train = folds != fold
            if 0 < self.outcomes[train].sum() < train.sum():
                fitted = clone(model).fit(rows[train], self.outcomes[train], self.weights[train])
                answers[~train] = answer(fitted, rows[~train])
            self.on_fit()
        return answers

    def held_out_hospitals(self, model: NaiveBayes) -> dict[Any, Predictions]:
        """Each hospital's patients, scored by a model that never saw that hospital."""
        sites, hospitals = pd.factorize(self.rows[HOSPITAL])
        if len(hospitals) < 2:
            return {}
        judged = self.judge(self.out_of_fold(model, folds=sites % MOST_HOSPITAL_FOLDS))
        by_hospital = {
            hospital: judged.among(sites == site) for site, hospital in enumerate(hospitals.tolist())
        }
        return {hospital: found for hospital, found in by_hospital.items() if not np.isnan(found.risks).any()}

    def rivals(self) -> dict[str, Predictions]:
        banded = band_numbers(self.rows)
        entries = {
            "logistic": (LogisticBaseline(), self.rows),
            "gaussian": (TextbookNaiveBayes("gaussian"), self.rows),
            "kernel": (TextbookNaiveBayes("kernel"), self.rows),
            "banded": (TextbookNaiveBayes("categorical"), banded),
            "aode": (AODE(), banded),
        }
        return {name: self.judge(self.out_of_fold(*entry)) for name, entry in entries.items()}

    def credal_verdicts(self) -> dict[str, float | None]:
        """How often the credal classifier declines to choose, and how often it is right otherwise."""

        def verdict(model: CredalClassifier, rows: pd.DataFrame) -> np.ndarray:
            possible = model.predict_set(rows)
            return np.where(possible.all(axis=1), np.nan, possible[:, 1])

        verdicts = self.out_of_fold(CredalClassifier(), band_numbers(self.rows), answer=verdict)
        decided, right = ~np.isnan(verdicts), verdicts == self.outcomes
        return {
            "undecided": float(np.average(~decided, weights=self.weights)),
            "right": float(np.average(right[decided], weights=self.weights[decided]))
            if decided.any()
            else None,
        }
