"""The counts, moments and kernel that every classifier here is made of."""

import numpy as np


def count_cells(
    strata: np.ndarray, n_strata: int, cells: np.ndarray, n_cells: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Rows in each (stratum, cell). A stratum is usually a class; rows in cell -1 are left out."""
    width = n_cells + 1
    counts = np.bincount(strata * width + (cells + 1), weights, minlength=n_strata * width)
    return counts.reshape(n_strata, width)[:, 1:].astype(np.float64)


def moments(counts: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Size, mean and sum of squared deviations of `values`, counted by the last axis of `counts`."""
    size = counts.sum(axis=-1)
    mean = counts @ values / np.where(size > 0, size, 1)
    squares = (counts * (values - mean[..., None]) ** 2).sum(axis=-1)
    return size, mean, squares


def log_kernel(distance: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    """Logarithm of a Gaussian bump of height 1."""
    return -0.5 * (distance / width) ** 2


def log_normal_density(distance: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    return log_kernel(distance, width) - np.log(width * np.sqrt(2 * np.pi))


# SciPy has these two, but a page that scores a patient should not wait for it to load.
def sigmoid(log_odds: np.ndarray | float) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))


def logit(probability: np.ndarray | float) -> np.ndarray:
    return np.log(probability) - np.log1p(-probability)


def summed_log_loss(log_odds: np.ndarray, events: np.ndarray, rows: np.ndarray) -> float:
    """Log-loss of `rows` cases, `events` of which had the outcome, at these log-odds."""
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return float((rows * softplus - events * log_odds).sum())
