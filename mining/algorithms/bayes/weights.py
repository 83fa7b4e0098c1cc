"""Fitting the findings' weights and the hospitals' baselines: penalised logistic regression on ratios."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from mining.algorithms.bayes.columns import UNKNOWN, find_levels
from mining.algorithms.bayes.counting import logit, sigmoid, summed_log_loss
from mining.algorithms.bayes.scorecard import Blend

PULL_TO_MEAN = 5.0  # Penalty on each weight's squared distance from the mean weight.
PULL_TO_START = 0.5  # A far weaker one, which settles the mean weight where the rows cannot.
START = 0.3
BLOCK = 8192  # Rows at a time, so that a block stays in the processor's cache.
WARM_START_ROWS = 30_000  # Above this, a fit starts from the solution on an eighth of the rows.
MAX_STEPS = 50
TOLERANCE = 1e-3  # In summed log-loss.


@dataclass(frozen=True)
class Solution:
    """Coefficients in the order: weights, intercept, hospital offsets."""

    coefficients: np.ndarray
    covariance: np.ndarray
    loss: float


@dataclass(frozen=True)
class Problem:
    ratios: np.ndarray  # Terms by rows.
    targets: np.ndarray
    weights: np.ndarray
    hospitals: np.ndarray  # Codes from 0, or -1 for none.
    n_hospitals: int
    start: float = START
    pull: float = PULL_TO_START

    @classmethod
    def of(
        cls, ratios: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, sites: pd.Series
    ) -> tuple[Self, list[Any]]:
        """Also gives the hospitals that get a baseline of their own: none, if there is only one."""
        # Laplace's rule of succession: after n events in n, the next has a chance of (n + 1) / (n + 2).
        # Aiming at that, not at 1, keeps weights finite when a finding separates the classes (Platt 1999).
        non_events, events = np.bincount(outcomes, weights)
        limits = np.array([1 / (non_events + 2), (events + 1) / (events + 2)])
        codes, hospitals = find_levels(sites)
        if len(hospitals) < 2:
            codes, hospitals = np.full(outcomes.size, UNKNOWN), []
        return cls(ratios, limits[outcomes], weights, codes, len(hospitals)), hospitals

    def solve(self, near: np.ndarray | None = None) -> Solution:
        """Newton's method, each step keeping the weights at or above 0. The problem is convex."""
        coefficients = self._first_guess() if near is None else near
        loss, gradient, hessian = self._derivatives(coefficients)
        for _ in range(MAX_STEPS):
            step = self._newton_point(coefficients, gradient, hessian) - coefficients
            if -gradient @ step < TOLERANCE:
                break
            while (trial := self._derivatives(coefficients + step))[0] > loss + TOLERANCE:
                step /= 2
            coefficients = coefficients + step
            loss, gradient, hessian = trial
        return Solution(coefficients, np.linalg.inv(hessian), loss)

    def among(self, rows: np.ndarray) -> Self:
        ratios, targets, weights = self.ratios[:, rows], self.targets[rows], self.weights[rows]
        return replace(self, ratios=ratios, targets=targets, weights=weights, hospitals=self.hospitals[rows])

    def log_odds(self, coefficients: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        n_terms = len(self.ratios)
        baselines = coefficients[n_terms] + np.r_[coefficients[n_terms + 1 :], 0]
        return coefficients[:n_terms] @ self.ratios[:, rows] + baselines[self.hospitals[rows]]

    def _first_guess(self) -> np.ndarray:
        if self.targets.size > WARM_START_ROWS:
            some = np.random.default_rng(0).integers(self.targets.size, size=self.targets.size // 8)
            return self.among(some).solve().coefficients
        intercept = logit(np.average(self.targets, weights=self.weights))
        return np.r_[np.full(len(self.ratios), self.start), intercept, np.zeros(self.n_hospitals)]

    def _penalty(self, coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        n_terms = len(self.ratios)
        hessian = np.diag(np.r_[np.full(n_terms, 2 * PULL_TO_MEAN), 1e-6, np.ones(self.n_hospitals)])
        hessian[:n_terms, :n_terms] -= 2 * (PULL_TO_MEAN - self.pull / max(n_terms, 1)) / max(n_terms, 1)
        distance = coefficients - self.start * (np.arange(coefficients.size) < n_terms)
        gradient = hessian @ distance
        return gradient @ distance / 2, gradient, hessian

    def _derivatives(self, coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        loss, gradient, hessian = self._penalty(coefficients)
        shared = len(self.ratios) + 1
        for start in range(0, self.targets.size, BLOCK):
            rows = slice(start, start + BLOCK)
            targets, weights = self.targets[rows], self.weights[rows]
            log_odds = self.log_odds(coefficients, rows)
            risk = sigmoid(log_odds)
            residual, root = weights * (risk - targets), np.sqrt(weights * risk * (1 - risk))
            design = np.vstack([self.ratios[:, rows], np.ones(targets.size)])
            loss += summed_log_loss(log_odds, weights * targets, weights)
            gradient[:shared] += design @ residual
            design *= root
            hessian[:shared, :shared] += design @ design.T
            if self.n_hospitals:
                # A row has one hospital, so these blocks are sums by hospital, not products.
                codes, bins = self.hospitals[rows] + 1, self.n_hospitals + 1
                sums = np.array([np.bincount(codes, row, bins)[1:] for row in [*design * root, residual]])
                gradient[shared:] += sums[-1]
                hessian[:shared, shared:] += sums[:-1]
                hessian[shared:, :shared] += sums[:-1].T
                hessian[shared:, shared:] += np.diag(sums[-2])
        return loss, gradient, hessian

    def _newton_point(self, at: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
        """The minimum of the local quadratic with weights >= 0, after eliminating the free coefficients."""
        bound, free = slice(len(self.ratios)), slice(len(self.ratios), None)
        target = hessian @ at - gradient
        free_alone = np.linalg.solve(hessian[free, free], target[free])
        if not len(self.ratios):
            return free_alone
        coupling = np.linalg.solve(hessian[free, free], hessian[free, bound])
        root = cholesky(hessian[bound, bound] - hessian[bound, free] @ coupling)
        reduced = solve_triangular(root, target[bound] - hessian[bound, free] @ free_alone, trans="T")
        weights = nnls(root, reduced)[0]
        return np.r_[weights, free_alone - coupling @ weights]


def effective_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Unequal weights carry less information than equal ones, so they are scaled to Kish's effective size."""
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight needs one finite weight of at least 0 for each row.")
    return weights * (weights.sum() / (weights @ weights or 1))


def fit_blends(problem: Problem, solution: Solution) -> tuple[Blend, Blend | None]:
    """The blend for any hospital and, if the solved problem has several, the one for those."""
    n_terms = len(problem.ratios)
    if not problem.n_hospitals:
        return _blend(solution, n_terms), None
    anywhere = replace(problem, hospitals=np.full(problem.targets.size, UNKNOWN), n_hospitals=0)
    return _blend(anywhere.solve(solution.coefficients[: n_terms + 1]), n_terms), _blend(solution, n_terms)


def _blend(solution: Solution, n_terms: int) -> Blend:
    """Fold the intercept into each hospital's offset, which gives its baseline."""
    mapping = np.eye(solution.coefficients.size)
    if solution.coefficients.size > n_terms + 1:
        mapping[n_terms:, n_terms] = 1
        mapping = np.delete(mapping, n_terms, axis=0)
    values = mapping @ solution.coefficients
    covariance = mapping @ solution.covariance @ mapping.T
    return Blend(values[:n_terms].tolist(), values[n_terms:].tolist(), covariance.tolist())
