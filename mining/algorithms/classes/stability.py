"""How well each latent class stands up: under resampling, and in patients who did not help to find it."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from mining.algorithms.classes.fitting import Fit, fit_classes
from mining.algorithms.classes.model import Rows
from mining.algorithms.control import Control

STABLE, FAIRLY_STABLE = 0.75, 0.6  # Hennig's limits for a Jaccard overlap.
RESAMPLES = 20
MOST_ROWS = 5_000  # Classes are less stable in fewer rows, so a sample of this size errs on the safe side.
_STARTS = 8
_TOLERANCE = 1e-5


class Stability(NamedTuple):
    """Overlaps from 0 to 1, for each class."""

    resampled: np.ndarray
    held_out: np.ndarray


def first_that_holds(rows: Rows, fits: Sequence[Fit], seed: int, control: Control) -> tuple[Fit, Stability]:
    """The first fit whose classes are all fairly stable by both tests, or else the first of all."""
    held_out = cache(lambda n: in_held_out_half(rows, fits[n], seed, control))
    resampled = cache(lambda n: under_resampling(rows, fits[n], seed, control))
    holding = (
        n for n in range(len(fits)) if all(min(test(n)) >= FAIRLY_STABLE for test in (held_out, resampled))
    )
    chosen = next(holding, 0)
    return fits[chosen], Stability(resampled(chosen), held_out(chosen))


def under_resampling(rows: Rows, fit: Fit, seed: int, control: Control) -> np.ndarray:
    """Each class's mean overlap (Jaccard) with its match in fresh fits to bootstrap samples."""
    random = np.random.default_rng(seed)
    judged = rows.sample(MOST_ROWS, random)
    own, overlaps = _classes_of(fit, judged), []
    for resample in range(RESAMPLES):
        control.check(resample / RESAMPLES)
        again = _refit(rows.take(random.integers(len(rows), size=len(judged))), fit, random, control)
        overlaps.append(_match(own, _classes_of(again, judged), fit.classes)[1])
    return np.mean(overlaps, axis=0)


def in_held_out_half(rows: Rows, fit: Fit, seed: int, control: Control) -> np.ndarray:
    """Classes are found in each half alone. For each class: how far both agree on the second half."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(rows))[: 2 * MOST_ROWS]
    first, second = rows.take(order[::2]), rows.take(order[1::2])
    foretold, found = (_classes_of(_refit(half, fit, random, control), second) for half in (first, second))
    matches, _ = _match(_classes_of(fit, second), foretold, fit.classes)
    return _match(foretold, found, fit.classes)[1][matches]


def _refit(rows: Rows, fit: Fit, random: np.random.Generator, control: Control) -> Fit:
    return fit_classes(rows, fit.classes, _STARTS, int(random.integers(2**31)), control, _TOLERANCE)


def _classes_of(fit: Fit, rows: Rows) -> np.ndarray:
    return fit.model.memberships(rows).argmax(axis=1)


def _match(ours: np.ndarray, theirs: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """For each of our classes, the one of theirs that it is paired with, and their overlap."""
    both = np.bincount(ours * classes + theirs, minlength=classes**2).reshape(classes, classes)
    overlaps = both / np.maximum(both.sum(axis=0) + both.sum(axis=1)[:, None] - both, 1)
    own, matches = linear_sum_assignment(overlaps, maximize=True)
    return matches, overlaps[own, matches]
