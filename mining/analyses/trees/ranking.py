"""How much more often a subtree occurs than its branches would if they were unrelated."""

import numpy as np

from mining.algorithms.subtrees.forest import Forest
from mining.algorithms.subtrees.miner import Subtrees


def togetherness(found: Subtrees, forest: Forest) -> np.ndarray:
    """For patients' trees, in which a node always comes with its parent, and a label at most once.

    Chance gives a node its share of the patients who have its parent, whatever else they have.
    """
    shares = np.bincount(forest.labels, minlength=len(forest.names)).clip(1) / len(forest)
    patterns, owners = found.as_forest(), np.repeat(np.arange(len(found)), found.sizes)
    log_shares = np.log(shares)[patterns.labels]
    log_parent_shares = np.zeros_like(log_shares)
    for depth in range(1, patterns.depths.max(initial=0) + 1):
        above, here = np.flatnonzero(patterns.depths == depth - 1), np.flatnonzero(patterns.depths == depth)
        log_parent_shares[here] = log_shares[above[np.searchsorted(above, here) - 1]]
    expected = len(forest) * np.exp(np.bincount(owners, log_shares - log_parent_shares, len(found)))
    return np.asarray(found.supports / expected)
