"""Adjusts each finding's ratios for the other findings, as far as the rows show that weights are not enough.

A weight can only scale a ratio. But old patients smoke less, and shocked ones have both a low pressure and
a fast pulse, so the shape that a finding has on its own may be wrong beside the others. All the ratios
therefore take one Newton step together on what the model still gets wrong. The step has a normal prior,
whose size is chosen by its marginal likelihood, and a small sample seldom takes one at all. Each term stays
one table of one finding, so explanations still add up.
"""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from mining.algorithms.bayes.counting import log_kernel, sigmoid
from mining.algorithms.bayes.likelihood_ratios import GRID, Learnt
from mining.algorithms.bayes.terms import Term
from mining.algorithms.bayes.weights import BLOCK, PULL_TO_MEAN, Problem, Solution

# The prior's standard deviations to choose from, in log-odds. The first of each stands for no step.
LINE_SPREADS = (0.001, 0.05, 0.1, 0.2, 0.4)  # For a level, and for a slope per standard deviation.
BEND_SPREADS = (0.001, 0.05, 0.1, 0.2)
MARGIN = 1.0  # Log marginal likelihood that the step must gain.
BENDS = 6
MOST_LEVELS = 50  # A category with more keeps its ratios.
LEAST_WEIGHT = 0.1


def adjust_terms(learnt: list[Learnt], problem: Problem, solution: Solution) -> list[Term]:
    """The terms after the step, if one is worth taking. `problem.ratios` are changed in place to match."""
    if not learnt:
        return []
    weights, risk = solution.coefficients[: len(learnt)], sigmoid(problem.log_odds(solution.coefficients))
    residual, curvature = problem.weights * (problem.targets - risk), problem.weights * risk * (1 - risk)
    ways = [_ways_to_change(one, curvature) for one in learnt]
    is_bend = np.concatenate(
        [(np.arange(len(own)) > 0) & (one.centres is not None) for one, own in zip(learnt, ways, strict=True)]
    )
    gradient, hessian = _derivatives(learnt, ways, problem, residual, curvature)
    # The weights and the intercept are at their best, but may give way. A weight of 0 stays there.
    gradient[is_bend.size :] = 0
    others = np.r_[np.where(weights > 0, 2 * PULL_TO_MEAN, 1e9), 1e-6]
    priors = [np.r_[np.where(is_bend, *pair) ** -2.0, others] for pair in product(BEND_SPREADS, LINE_SPREADS)]
    evidence = [_log_evidence(gradient, hessian, prior) for prior in priors]
    if max(evidence) < evidence[0] + MARGIN:
        return [one.term for one in learnt]
    covariance = np.linalg.inv(hessian + np.diag(priors[int(np.argmax(evidence))]))
    step = covariance @ gradient
    weights = (weights + step[is_bend.size : -1]).clip(0)
    # Each term is rescaled to need the usual weight, toward which the next fit pulls all of them.
    usual, terms, start = max(weights.mean(), LEAST_WEIGHT), [], 0
    for one, own, weight, ratios in zip(learnt, ways, weights, problem.ratios, strict=True):
        part = slice(start, start := start + len(own))
        change = step[part] @ own / usual
        variances = ((covariance[part, part] @ own) * own).sum(axis=0) / usual**2
        ratios[:] = weight / usual * ratios + np.r_[change, 0].take(one.cells)
        terms.append(_changed(one, weight / usual, change, variances))
    return terms


def _ways_to_change(one: Learnt, curvature: np.ndarray) -> np.ndarray:
    """Ways by cells. None shifts the mean of the rows that have the finding: being recorded is no finding."""
    size = one.rows.size
    ways = np.eye(size if size <= MOST_LEVELS else 0, size) if one.centres is None else _line_and_bends()
    shares = np.bincount(one.cells + 1, curvature, size + 1)[1:]
    return ways - (ways @ shares / shares.sum())[:, None]


@cache
def _line_and_bends() -> np.ndarray:
    """With normal coefficients, the bends add up to a Gaussian process that turns within a standard score."""
    sizes, curves = np.linalg.eigh(np.exp(log_kernel(GRID[:, None] - GRID, 1)))
    return np.vstack([GRID, (curves[:, -BENDS:] * np.sqrt(sizes[-BENDS:])).T])


def _derivatives(
    learnt: list[Learnt],
    ways: list[np.ndarray],
    problem: Problem,
    residual: np.ndarray,
    curvature: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Of the log-likelihood, by each way of change, then each weight, then the intercept."""
    tables = [np.pad(own, ((0, 0), (0, 1))).astype(np.float32) for own in ways]  # A blank picks the 0.
    size = sum(map(len, ways)) + len(learnt) + 1
    gradient, hessian = np.zeros(size), np.zeros((size, size))
    for start in range(0, residual.size, BLOCK):
        rows = slice(start, start + BLOCK)
        changes = [table.take(one.cells[rows], axis=1) for one, table in zip(learnt, tables, strict=True)]
        design = np.vstack([*changes, problem.ratios[:, rows], np.ones_like(residual[rows], np.float32)])
        gradient += design @ residual[rows].astype(np.float32)
        design *= np.sqrt(curvature[rows]).astype(np.float32)
        hessian += design @ design.T
    return gradient, hessian


def _log_evidence(gradient: np.ndarray, hessian: np.ndarray, prior: np.ndarray) -> float:
    """Laplace's approximation, for a normal prior with these precisions."""
    root = cho_factor(hessian + np.diag(prior))
    return gradient @ cho_solve(root, gradient) / 2 - np.log(np.diag(root[0])).sum() + np.log(prior).sum() / 2


def _changed(one: Learnt, scale: float, change: np.ndarray, variances: np.ndarray) -> Term:
    """The term with its ratios times `scale`, plus the change in each cell."""
    term = one.term
    points, ratios, earlier = term.points, np.array(term.ratios), np.array(term.variances)
    if one.centres is not None:
        points = np.union1d(term.points, one.centres[::4]).tolist()
        ratios, earlier = (np.interp(points, term.points, table) for table in (ratios, earlier))
        # Tied values skip cells, so the change is read only where there are rows.
        seen = one.rows > 0
        change, variances = (
            np.interp(points, one.centres[seen], table[seen]) for table in (change, variances)
        )
    ratios = scale * ratios + change
    by_cell = ratios if one.centres is None else np.interp(one.centres, points, ratios)
    return replace(
        term,
        points=points,
        ratios=ratios.tolist(),
        variances=(scale**2 * earlier + variances).tolist(),
        strength=float(np.average(np.abs(by_cell), weights=one.rows)),
        reach=np.quantile(by_cell, [0.05, 0.95], weights=one.rows, method="inverted_cdf").tolist(),
    )
