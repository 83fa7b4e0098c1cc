"""Which of the patients' subtrees say most.

In a patient's tree a node always comes with its parent, and a label at most once. By chance, a node would
be in its usual share of the patients who have its parent, whatever else they have.
"""

import numpy as np

from mining.algorithms.subtrees.forest import Forest
from mining.algorithms.subtrees.miner import Subtrees

SHORT_LIST = 30
MOST_OVERLAP = 0.6


class Surprise:
    def __init__(self, found: Subtrees, forest: Forest) -> None:
        self._patterns = patterns = found.as_forest()
        self._owners = np.repeat(np.arange(len(found)), found.sizes)
        shares = np.bincount(forest.labels, minlength=len(forest.names)).clip(1) / len(forest)
        log_shares = np.log(shares)[patterns.labels]
        self._of_nodes = log_shares[patterns.parents()] * (patterns.depths > 0) - log_shares
        self._totals = np.bincount(self._owners, self._of_nodes, len(found))
        # How many times more often each occurs than if its branches were unrelated.
        self.togetherness = found.supports / len(forest) * np.exp(self._totals)

    def distinct(self, ranked: np.ndarray) -> np.ndarray:
        """A mask of the best subtrees that do not mostly repeat a better one."""
        patterns, chosen = self._patterns, np.zeros(len(self._totals), np.bool_)
        while len(ranked) and chosen.sum() < SHORT_LIST:
            best, ranked = ranked[0], ranked[1:]
            chosen[best] = True
            in_best = np.zeros(len(patterns.names), np.bool_)
            in_best[patterns.labels[patterns.offsets[best] : patterns.offsets[best + 1]]] = True
            shared = np.bincount(self._owners, self._of_nodes * in_best[patterns.labels], len(chosen))
            ranked = ranked[(shared < MOST_OVERLAP * self._totals)[ranked]]
        return chosen
