"""Standardised differences: how far apart two groups lie, in their pooled standard deviations."""

import math

import numpy as np


def difference_of_means(mean: float, variance: float, other_mean: float, other_variance: float) -> float:
    """Infinite where each group has one value, and the two differ.

    >>> difference_of_means(130, 300, 140, 500)
    0.5
    """
    if math.isclose(mean, other_mean):
        return 0
    spread = math.sqrt((variance + other_variance) / 2)
    return float(abs(mean - other_mean) / spread) if spread > 1e-9 * abs(mean - other_mean) else math.inf


def difference_of_shares(counts: np.ndarray, other_counts: np.ndarray) -> float:
    """The Mahalanobis distance between two groups' shares of some categories. Infinite if they share none.

    >>> round(difference_of_shares(np.array([80, 20]), np.array([50, 50])), 3)
    0.663
    """
    if not (counts * other_counts).any():
        return math.inf
    one, other = counts / counts.sum(), other_counts / other_counts.sum()
    covariance = sum(np.diag(shares) - np.outer(shares, shares) for shares in (one, other)) / 2
    inverse = np.linalg.pinv(covariance, 1e-12, hermitian=True)
    return math.sqrt(max(0, (one - other) @ inverse @ (one - other)))
