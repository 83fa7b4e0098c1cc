"""How good predicted risks are: discrimination, calibration and clinical value, with 95% intervals.

Rows are independent patients and may carry weights. Intervals come from each figure's influence
function (for AUROC that is DeLong's method), so they need no resampling and no seed.
"""

from typing import Any

import numpy as np
from numpy.linalg import norm
from scipy.special import logit
from sklearn import metrics

from core.small_counts import FEWEST_PATIENTS
from core.statistics.estimate import Estimate
from core.statistics.proportions import proportion
from core.statistics.regression import NoFit, logistic_regression

CLIP = 1e-6


def weighted_share(part: np.ndarray, weights: np.ndarray) -> Estimate | None:
    """The weighted share of rows where `part` holds, with Wilson's interval at their effective size."""
    if not weights.size:
        return None
    share, size = np.average(part, weights=weights), weights.sum() ** 2 / (weights @ weights)
    return Estimate.of((share, *proportion(share * size, size)[1:]))


class Predictions:
    """Risks beside what then happened. A figure is None where the rows cannot give it.

    >>> print(Estimate.of(Predictions([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).auroc(), decimals=2))
    0.75 (0.26 to 1.00)
    """

    def __init__(self, outcomes: Any, risks: Any, weights: Any = None) -> None:
        self.outcomes = np.asarray(outcomes, dtype=bool)
        self.risks = np.asarray(risks, dtype=np.float64)
        self.weights = np.ones(self.risks.size) if weights is None else np.asarray(weights, dtype=np.float64)
        self.log_odds = logit(self.risks.clip(CLIP, 1 - CLIP))

    def among(self, rows: np.ndarray) -> "Predictions":
        return Predictions(self.outcomes[rows], self.risks[rows], self.weights[rows])

    @property
    def rarer_count(self) -> int:
        """The rows with the event or, if those are fewer, the rows without it."""
        return int(np.bincount(self.outcomes, minlength=2).min())

    def auroc(self) -> Estimate | None:
        if not self.rarer_count:
            return None
        # Each row's rank among the distinct risks, and each class's share of weight at every rank.
        rank = np.unique(self.risks, return_inverse=True)[1]
        events, others = (np.bincount(rank, self.weights * rows) for rows in (self.outcomes, ~self.outcomes))
        events, others = events / events.sum(), others / others.sum()
        # The share of the other class that each row is correctly ordered against; a tie counts half.
        below, above = others.cumsum() - others / 2, 1 - events.cumsum() + events / 2
        placement = np.where(self.outcomes, below[rank], above[rank])
        area = events @ below
        class_totals = np.bincount(self.outcomes, self.weights)[self.outcomes.astype(int)]
        return Estimate.around(area, norm((placement - area) * self.weights / class_totals), 0, 1)

    def brier(self) -> Estimate:
        return self._mean((self.risks - self.outcomes) ** 2)

    def log_loss(self) -> Estimate:
        return self._mean(np.logaddexp(0, np.where(self.outcomes, -self.log_odds, self.log_odds)))

    def observed_over_expected(self) -> Estimate | None:
        expected = self.weights @ self.risks
        if not (self.outcomes.any() and expected):
            return None
        ratio = self.weights @ self.outcomes / expected
        return Estimate.around(ratio, norm(self.weights * (self.outcomes - ratio * self.risks)) / expected, 0)

    def calibration_slope(self) -> Estimate | None:
        """The coefficient of the outcome on the predicted log-odds: below 1 is overconfident."""
        if not self.rarer_count:
            return None
        cases, others = self.log_odds[self.outcomes], self.log_odds[~self.outcomes]
        if cases.min() >= others.max() or cases.max() <= others.min():
            return None  # Separated or constant: no finite slope fits.
        design = np.column_stack([np.ones(self.risks.size), self.log_odds - self.log_odds.mean()])
        try:
            return logistic_regression(self.outcomes, design, self.weights)[1]
        except NoFit:
            return None

    def summary(self) -> dict[str, Any]:
        return {
            "patients": int(self.outcomes.size),
            "events": int(self.outcomes.sum()),
            "observed": weighted_share(self.outcomes, self.weights),
            "expected": float(np.average(self.risks, weights=self.weights)),
            "auroc": self.auroc(),
            "brier": self.brier(),
            "log_loss": self.log_loss(),
            "slope": self.calibration_slope(),
            "observed_over_expected": self.observed_over_expected(),
        }

    def at_threshold(self, threshold: float) -> dict[str, Any]:
        """What happens if every risk at or above `threshold` is flagged."""
        flagged, had = self.risks >= threshold, self.outcomes
        return {
            "threshold": threshold,
            "flagged": float(np.average(flagged, weights=self.weights)),
            "sensitivity": weighted_share(flagged[had], self.weights[had]),
            "specificity": weighted_share(~flagged[~had], self.weights[~had]),
            "precision": weighted_share(had[flagged], self.weights[flagged]),
        }

    def roc_curve(self, points: int = 50) -> dict[str, list[float]]:
        """The curve at equal steps along its length, so its size does not grow with the patients."""
        false, true, _ = metrics.roc_curve(self.outcomes, self.risks, sample_weight=self.weights)
        along = np.linspace(0, 2, points + 1)
        return {
            "false_positive_rate": np.interp(along, true + false, false).round(3).tolist(),
            "sensitivity": np.interp(along, true + false, true).round(3).tolist(),
        }

    def calibration_curve(self, groups: int = 10, fewest: int = FEWEST_PATIENTS) -> list[dict[str, Any]]:
        """Predicted and observed risk by tenths, joined up until each has `fewest` of both classes."""
        parts, pending = [], np.empty(0, dtype=np.intp)
        for rows in np.array_split(self.risks.argsort(kind="stable"), groups):
            pending = np.r_[pending, rows]
            if fewest <= self.outcomes[pending].sum() <= pending.size - fewest:
                parts.append(pending)
                pending = pending[:0]
        parts[-1:] = [np.concatenate([*parts[-1:], pending])]
        return [
            {
                "patients": rows.size,
                "expected": float(np.average(self.risks[rows], weights=self.weights[rows])),
                "observed": weighted_share(self.outcomes[rows], self.weights[rows]),
            }
            for rows in parts
        ]

    def decision_curve(self, thresholds: np.ndarray) -> dict[str, list[float]]:
        """Net benefit (Vickers and Elkin 2006) of acting on the model, and of acting on everyone."""
        odds, shares = thresholds / (1 - thresholds), self.weights / self.weights.sum()
        gains = (shares * np.where(self.outcomes, 1, -harm) for harm in odds)
        rate = shares @ self.outcomes
        return {
            "threshold": thresholds.tolist(),
            "model": [float(gain @ (self.risks >= cut)) for gain, cut in zip(gains, thresholds, strict=True)],
            "everyone": (rate - (1 - rate) * odds).tolist(),
        }

    def _mean(self, losses: np.ndarray) -> Estimate:
        mean = np.average(losses, weights=self.weights)
        return Estimate.around(mean, norm((losses - mean) * self.weights) / self.weights.sum(), 0)
