"""Fitting the findings' weights and the hospitals' baselines: penalised logistic regression on ratios."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from mining.algorithms.bayes.counting import logit, sigmoid, summed_log_loss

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

    def solve(self) -> Solution:
        """Newton's method, each step keeping the weights at or above 0. The problem is convex."""
        coefficients = self._first_guess()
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

    def log_odds(self, coefficients: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        n_terms = len(self.ratios)
        baselines = coefficients[n_terms] + np.r_[coefficients[n_terms + 1 :], 0]
        return coefficients[:n_terms] @ self.ratios[:, rows] + baselines[self.hospitals[rows]]

    def _first_guess(self) -> np.ndarray:
        if self.targets.size > WARM_START_ROWS:
            some = np.random.default_rng(0).integers(self.targets.size, size=self.targets.size // 8)
            parts = self.ratios[:, some], self.targets[some], self.weights[some], self.hospitals[some]
            return Problem(*parts, self.n_hospitals).solve().coefficients
        intercept = logit(np.average(self.targets, weights=self.weights))
        return np.r_[np.full(len(self.ratios), START), intercept, np.zeros(self.n_hospitals)]

    def _penalty(self, coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        n_terms = len(self.ratios)
        hessian = np.diag(np.r_[np.full(n_terms, 2 * PULL_TO_MEAN), 1e-6, np.ones(self.n_hospitals)])
        hessian[:n_terms, :n_terms] -= 2 * (PULL_TO_MEAN - PULL_TO_START / max(n_terms, 1)) / max(n_terms, 1)
        distance = coefficients - START * (np.arange(coefficients.size) < n_terms)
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
