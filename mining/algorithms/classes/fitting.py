"""Fits latent classes from many seeded starts, and chooses their number by BIC.

>>> from mining.algorithms.classes.model import BLANK
>>> codes = np.repeat([[0, 0, 0], [1, 1, 1], [1, BLANK, 1]], [60, 30, 10], axis=0)
>>> best, tried = choose_classes(Rows.of(codes, [2, 2, 2]))
>>> best.classes, best.shares.round(2).tolist()
(2, [0.6, 0.4])
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from core.errors import UserError
from mining.algorithms.classes.model import Model, Rows
from mining.algorithms.control import Control

STARTS = 40
MOST_CLASSES = 10
MOST_SEARCHED = 20_000  # Of more rows, a seeded sample chooses among the starts.
# EM stops when a step gains less log-likelihood than this for each row.
ROUGH, FINE = 1e-7, 1e-10
_FINALISTS = 4
_STEPS_IN_A_ROUND = 3
_MOST_ROUGH_STEPS, _MOST_FINE_STEPS = 1_000, 50_000
_ROWS_AT_ONCE = 4_096  # Fixed, so that sums are the same on any number of threads.


class DidNotConverge(UserError):
    def __init__(self, classes: int) -> None:
        super().__init__(f"The model of {classes} classes did not settle. Try fewer classes or variables.")


@dataclass(frozen=True)
class Fit:
    model: Model  # Of one start.
    log_likelihood: float
    bic: float

    @property
    def classes(self) -> int:
        return len(self.shares)

    @property
    def shares(self) -> np.ndarray:
        return self.model.shares[:, 0]


def fit_classes(
    rows: Rows,
    classes: int,
    starts: int = STARTS,
    seed: int = 0,
    control: Control | None = None,
    tolerance: float = FINE,
) -> Fit:
    """The likeliest of `starts` random starts, its largest class first. Blanks are left out."""
    random, control = np.random.default_rng(seed), control or Control()
    model = Model.at_random(rows, classes, starts if classes > 1 else 1, random)
    sample = rows.sample(MOST_SEARCHED, random).distinct()
    model, likelihood, _ = converge(sample, model, max(ROUGH, tolerance), _MOST_ROUGH_STEPS, control)
    finalists = 1 if len(rows) > MOST_SEARCHED else _FINALISTS
    fit = refine(rows, model.starts(np.argsort(-likelihood)[:finalists]), control, tolerance)
    return replace(fit, model=fit.model.largest_first())


def refine(rows: Rows, model: Model, control: Control, tolerance: float = FINE) -> Fit:
    """Goes on from `model` to the end, on all rows, and gives the best of its starts."""
    rows, classes = rows.distinct(), len(model.shares)
    model, likelihoods, has_settled = converge(rows, model, tolerance, _MOST_FINE_STEPS, control)
    best = np.argmax(likelihoods, keepdims=True)
    if not has_settled[best]:
        raise DidNotConverge(classes)
    likelihood = likelihoods[best].item() - rows.log_scale
    bic = rows.free_parameters(classes) * math.log(rows.weights.sum()) - 2 * likelihood
    return Fit(model.starts(best), likelihood, bic)


def choose_classes(
    rows: Rows,
    most: int = MOST_CLASSES,
    starts: int = STARTS,
    seed: int = 0,
    control: Control | None = None,
    tolerance: float = FINE,
    is_usable: Callable[[Fit], bool] = lambda fit: True,
) -> tuple[Fit, list[Fit]]:
    """Adds classes while BIC falls and the fit `is_usable`. Gives the last such fit, and all that it tried.

    One class is a fair answer.
    """
    control, tried = control or Control(), list[Fit]()
    for classes in range(1, most + 1):
        control.check((classes - 1) / most)
        tried.append(fit_classes(rows, classes, starts, seed, control, tolerance))
        if classes > 1 and (tried[-1].bic >= tried[-2].bic or not is_usable(tried[-1])):
            return tried[-2], tried
    return tried[-1], tried


def converge(
    rows: Rows, model: Model, tolerance: float, most_steps: int, control: Control
) -> tuple[Model, np.ndarray, np.ndarray]:
    """Takes EM steps from every start. Gives where each ended, its log-likelihood, and whether it settled.

    After two steps it leaps along their path, and goes back if that was a loss. This is SQUAREM.
    """
    classes, starts = model.shares.shape
    ended, likelihoods = Model(*map(np.copy, model)), np.full(starts, -np.inf)
    moving, reach = np.arange(starts), np.ones(starts)
    least_gain = tolerance * rows.weights.sum()
    parts = [rows.take(slice(first, first + _ROWS_AT_ONCE)) for first in range(0, len(rows), _ROWS_AT_ONCE)]
    with ThreadPoolExecutor(control.threads) as pool:
        each = pool.map if len(parts) > 1 and control.threads > 1 else map

        def step(model: Model, wants_likelihood: bool = True) -> tuple[Model, np.ndarray]:
            """The next model, and this one's log-likelihood."""
            found = each(model.sums, parts, [wants_likelihood] * len(parts))
            sums, likelihood = (np.sum(values, axis=0) for values in zip(*found, strict=True))
            return Model.from_sums(rows, sums, classes), likelihood

        for _ in range(0, most_steps, _STEPS_IN_A_ROUND):
            control.check()
            first, likelihood = step(model)
            goes_on = likelihood - likelihoods[moving] > least_gain
            likelihoods[moving] = likelihood
            for stored, part in zip(ended, model, strict=True):
                stored[..., moving] = part
            if not len(moving := moving[goes_on]):
                break
            model, first = model.starts(goes_on), first.starts(goes_on)
            second, _ = step(first, False)
            leap, length = model.leap(rows, first, second, reach[moving])
            landed, likelihood = step(leap)
            is_gain = likelihood >= likelihoods[moving]
            reach[moving] = np.where(
                is_gain, np.maximum(reach[moving], 2 * length), np.maximum(length / 2, 1)
            )
            model = Model(*(np.where(is_gain, *both) for both in zip(landed, second, strict=True)))
    return ended, likelihoods, ~np.isin(np.arange(starts), moving)
