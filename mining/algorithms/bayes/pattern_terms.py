"""Patterns as extra terms: findings that together mean more, or less, than their ratios add up to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from core.small_counts import FEWEST_PATIENTS
from mining.algorithms.bayes.counting import sigmoid
from mining.algorithms.bayes.likelihood_ratios import Learnt, Sample, learn_levels
from mining.algorithms.bayes.terms import Finding, PatternTerm, match_all
from mining.algorithms.bayes.weights import Problem, Solution
from mining.algorithms.patterns import offsets_of

CANDIDATES = 2000  # The utility threshold is whatever this many patterns reach.
LARGEST = 3
MOST_COLUMNS = 6  # Whose pairs are tried, if no findings are given.
MOST_LEVELS = 10  # Among more, choosing the harmful ones would itself fit the noise.
MOST_TERMS, MOST_TRIED = 5, 8
# Summed log-loss that a pattern must save. By chance, the best of the candidates saves about half of it.
MARGIN = 10
SCREENED_PER_CLASS = 10_000
BLOCK = 128


def add_patterns(
    findings: Sequence[Finding], learnt: list[Learnt], frame: pd.DataFrame, sample: Sample, problem: Problem
) -> tuple[list[Learnt], Problem, Solution]:
    """Add the most promising patterns while each clearly helps. Also gives the wider problem, solved."""
    solution = problem.solve()
    rows, inflation = _rows_to_screen(sample.outcomes)
    screened, are_given = frame.iloc[rows], bool(findings)
    findings = findings or list(_telling_findings(learnt, solution))
    present = np.array([finding.matches(screened) == 1 for finding in findings])
    if are_given:
        found = _mine(findings, present[:, sample.outcomes[rows] == 1])
    else:
        found = list(combinations(range(len(findings)), 2))
    candidates = [
        list(items) for items in found if len({findings[i].column for i in items}) == len(items) > 1
    ]
    patterns: list[Learnt] = []
    for _ in range(min(len(candidates), MOST_TRIED)):
        promise = _promise(candidates, present, problem, solution, rows, inflation)
        best = int(np.abs(promise).argmax())
        if len(patterns) == MOST_TERMS or promise[best] ** 2 < MARGIN:  # It would save about half its square.
            break
        parts = [findings[item] for item in candidates.pop(best)]
        if not (pattern := _learn_pattern(parts, promise[best], frame, sample)):
            break
        wider = replace(problem, ratios=np.vstack([problem.ratios, pattern.cross_fitted]))
        improved = wider.solve(np.insert(solution.coefficients, len(problem.ratios), 0))
        if solution.loss - improved.loss < MARGIN:
            break
        # Only those who were tested can have it, so it must also help among them alone.
        recorded = frame[[part.column for part in parts]].notna().all(axis=1).to_numpy()
        if recorded.all() or (
            problem.among(recorded).solve(solution.coefficients).loss
            - wider.among(recorded).solve(improved.coefficients).loss
            >= MARGIN
        ):
            patterns.append(pattern)
            problem, solution = wider, improved
    return patterns, problem, solution


def _telling_findings(learnt: list[Learnt], solution: Solution) -> Iterator[Finding]:
    """The harmful side of each quartile, or the harmful levels, of the terms that move the risk most."""
    influence = [
        weight * one.term.strength for one, weight in zip(learnt, solution.coefficients, strict=False)
    ]
    for position in np.argsort(influence)[::-1][:MOST_COLUMNS]:
        one = learnt[position]
        name, points, ratios = one.term.name, one.term.points, one.term.ratios
        if one.centres is None:
            levels = tuple(level for level, ratio in zip(points, ratios, strict=True) if ratio > 0)
            if levels and len(points) <= MOST_LEVELS:
                yield Finding(name, f"{name} {' or '.join(map(str, levels))}", levels)
            continue
        quartiles = np.quantile(one.centres, [0.25, 0.5, 0.75], weights=one.rows, method="inverted_cdf")
        for cut in sorted({float(f"{quartile:.3g}") for quartile in quartiles}):
            if ratios[-1] > ratios[0]:
                yield Finding(name, f"{name} {cut:g} or more", low=cut)
            else:
                yield Finding(name, f"{name} under {cut:g}", high=cut)


def _learn_pattern(parts: list[Finding], excess: float, frame: pd.DataFrame, sample: Sample) -> Learnt | None:
    """Its ratio takes the sign of `excess`: findings that overlap mean less together than they add up to."""
    codes = np.nan_to_num(match_all([part.matches(frame) for part in parts]), nan=-1).astype(np.intp)
    if not (one := learn_levels(" + ".join(part.label for part in parts), codes, [0, 1], sample)):
        return None
    sign = 1 if excess * (one.term.ratios[1] - one.term.ratios[0]) > 0 else -1
    ratios = [sign * ratio for ratio in one.term.ratios]
    term = PatternTerm(**vars(replace(one.term, ratios=ratios, reach=sorted(ratios))), findings=parts)
    return replace(one, term=term, cross_fitted=sign * one.cross_fitted)


def _rows_to_screen(outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced rows of each class, and how many rows each stands for."""
    classes = [np.flatnonzero(outcomes == outcome) for outcome in (0, 1)]
    strides = np.array([-(-rows.size // SCREENED_PER_CLASS) for rows in classes])
    rows = np.concatenate([rows[::stride] for rows, stride in zip(classes, strides, strict=True)])
    return rows, strides[outcomes[rows]]


def _mine(findings: Sequence[Finding], present: np.ndarray) -> list[tuple[int, ...]]:
    """High-utility sets of findings."""
    # These load Numba, which is slow.
    from mining.algorithms.utility.query import UtilityQuery
    from mining.algorithms.utility.result import mine_utility
    from mining.algorithms.utility.transactions import Transactions

    items = np.nonzero(present.T)[1]
    utilities = np.array([finding.utility for finding in findings])[items]
    transactions = Transactions.from_arrays(items, utilities, offsets_of(present.sum(axis=0)))
    found = mine_utility(transactions, UtilityQuery(top=CANDIDATES, max_size=LARGEST)).patterns
    return [tuple(pattern) for pattern, _ in found.take(np.arange(min(len(found), CANDIDATES)))]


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
    return np.where(patients >= FEWEST_PATIENTS, excess / np.sqrt(variance.clip(0) + 1), 0)
