"""Splitting rows into folds that balance the outcome and keep each patient's rows together."""

from typing import Any

import numpy as np
import pandas as pd


def assign_folds(outcomes: np.ndarray, n_folds: int, seed: int | None, groups: Any = None) -> np.ndarray:
    """Each row's fold. Patients with an event are dealt out in turn, in random order, then the rest."""
    if groups is not None:
        patients, distinct = pd.factorize(np.asarray(groups), use_na_sentinel=False)
        had_event = np.bincount(patients, outcomes, len(distinct)) > 0
        return assign_folds(had_event, n_folds, seed)[patients]
    shuffled = np.random.default_rng(seed).permutation(outcomes.size)
    is_event = outcomes[shuffled] > 0
    folds = np.empty(outcomes.size, dtype=np.intp)
    folds[np.r_[shuffled[is_event], shuffled[~is_event]]] = np.arange(outcomes.size) % n_folds
    return folds
