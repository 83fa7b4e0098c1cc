"""Patterns as extra terms: findings that together mean more than their separate ratios add up to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from core.small_counts import FEWEST_PATIENTS
from mining.algorithms.bayes.counting import sigmoid
from mining.algorithms.bayes.likelihood_ratios import Sample, learn_levels
from mining.algorithms.bayes.terms import Finding, PatternTerm, match_all
from mining.algorithms.bayes.weights import Problem, Solution
from mining.algorithms.patterns import offsets_of
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.result import mine_utility
from mining.algorithms.utility.transactions import Transactions

CANDIDATES = 2000  # The utility threshold is whatever this many patterns reach.
LARGEST = 3
MOST_TERMS = 5
# Summed log-loss that a pattern must save. By chance, the best of the candidates saves about half of it.
MARGIN = 10
SCREENED_PER_CLASS = 10_000
BLOCK = 128


def add_patterns(
    findings: Sequence[Finding], frame: pd.DataFrame, sample: Sample, problem: Problem
) -> tuple[list[PatternTerm], Problem]:
    """Mine the patients who had the event, then add the most promising patterns while each clearly helps."""
    rows, inflation = _rows_to_screen(sample.outcomes)
    screened = frame.iloc[rows]
    present = np.array([finding.matches(screened) == 1 for finding in findings])
    candidates = _mine(findings, present[:, sample.outcomes[rows] == 1])
    terms: list[PatternTerm] = []
    solution = problem.solve()
    while candidates and len(terms) < MOST_TERMS:
        best = int(_promise(candidates, present, problem, solution, rows, inflation).argmax())
        parts = [findings[position] for position in candidates.pop(best)]
        codes = np.nan_to_num(match_all([part.matches(frame) for part in parts]), nan=-1).astype(np.intp)
        learnt = learn_levels(" + ".join(part.label for part in parts), codes, [0, 1], sample)
        if not learnt:
            break
        wider = replace(problem, ratios=np.vstack([problem.ratios, learnt.cross_fitted]))
        improved = wider.solve()
        if solution.loss - improved.loss < MARGIN:
            break
        terms.append(PatternTerm(**vars(learnt.term), findings=parts))
        problem, solution = wider, improved
    return terms, problem


def _rows_to_screen(outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced rows of each class, and how many rows each stands for."""
    classes = [np.flatnonzero(outcomes == outcome) for outcome in (0, 1)]
    strides = np.array([-(-rows.size // SCREENED_PER_CLASS) for rows in classes])
    rows = np.concatenate([rows[::stride] for rows, stride in zip(classes, strides, strict=True)])
    return rows, strides[outcomes[rows]]


def _mine(findings: Sequence[Finding], present: np.ndarray) -> list[list[int]]:
    """High-utility sets of findings, each from a different column."""
    items = np.nonzero(present.T)[1]
    utilities = np.array([finding.utility for finding in findings])[items]
    transactions = Transactions.from_arrays(items, utilities, offsets_of(present.sum(axis=0)))
    found = mine_utility(transactions, UtilityQuery(top=CANDIDATES, max_size=LARGEST)).patterns
    return [
        list(pattern)
        for pattern, _ in found.take(np.arange(min(len(found), CANDIDATES)))
        if len({findings[item].column for item in pattern}) == len(pattern) > 1
    ]


def _promise(
    candidates: list[list[int]],
    present: np.ndarray,
    problem: Problem,
    solution: Solution,
    rows: np.ndarray,
    inflation: np.ndarray,
) -> np.ndarray:
    """Rao's score statistic: how many more events each candidate's patients had than the model expects."""
    risk, weights = sigmoid(problem.log_odds(solution.coefficients)[rows]), problem.weights[rows] * inflation
    residual, curvature = weights * (problem.targets[rows] - risk), weights * risk * (1 - risk)
    design = np.vstack([problem.ratios[:, rows], np.ones(rows.size)])
    weighted = design * curvature
    inverse = np.linalg.pinv(weighted @ design.T, hermitian=True)
    # Only what the existing terms could not absorb, were their weights free to move, counts.
    residual -= (design @ residual) @ inverse @ weighted
    summands = np.vstack([np.ones(rows.size), residual, weighted]).astype(np.float32).T
    sums = np.vstack(
        [
            np.array([present[pattern].all(axis=0) for pattern in candidates[start : start + BLOCK]])
            @ summands
            for start in range(0, len(candidates), BLOCK)
        ]
    )
    patients, excess, overlap = sums[:, 0], sums[:, 1], sums[:, 2:]
    variance = overlap[:, -1] - ((overlap @ inverse) * overlap).sum(axis=1)
    return np.where(patients >= FEWEST_PATIENTS, excess / np.sqrt(variance.clip(0) + 1), -np.inf)
