"""Makes a model fit to leave its hospitals: rounded grids, and nothing that rests on a small count."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from core.small_counts import FEWEST_PATIENTS
from mining.algorithms.bayes.columns import HOSPITAL, codes_of, column_of, numbers_of
from mining.algorithms.bayes.scorecard import Blend, Scorecard
from mining.algorithms.bayes.terms import CategoryTerm, NumberTerm, Term


def make_shareable(scorecard: Scorecard, frame: pd.DataFrame, groups: Any = None) -> Scorecard:
    """Drop each level, knot, pattern and hospital that rests on 10 of `frame`'s patients or fewer."""
    patients = np.arange(len(frame)) if groups is None else pd.factorize(np.asarray(groups))[0]
    terms = [_shareable_term(term, frame, patients) for term in scorecard.terms]
    kept = [position for position, term in enumerate(terms) if term]
    shared = share_blends(scorecard, frame, patients, kept)
    return replace(shared, terms=[term for term in terms if term])


def share_blends(
    scorecard: Scorecard, frame: pd.DataFrame, patients: np.ndarray, kept: list[int] | None = None
) -> Scorecard:
    """Rounds the weights and baselines, and drops small hospitals. `kept` narrows the terms."""
    kept = list(range(len(scorecard.terms))) if kept is None else kept
    sites = _common(codes_of(column_of(frame, HOSPITAL), scorecard.hospitals), patients)
    return Scorecard(
        [scorecard.terms[position] for position in kept],
        _part_of(scorecard.anywhere, kept, [0]),
        [scorecard.hospitals[site] for site in sites],
        _part_of(scorecard.at_hospitals, kept, sites) if scorecard.at_hospitals and sites else None,
        [_significant(scorecard.limits[0], 1), 1 - _significant(1 - scorecard.limits[1], 1)],
    )


def _common(codes: np.ndarray, patients: np.ndarray) -> list[int]:
    """The codes that enough different patients have."""
    sizes = pd.Series(patients).groupby(codes).nunique()
    return [int(code) for code in sizes.index[sizes >= FEWEST_PATIENTS] if code >= 0]


def _shareable_term(term: Term, frame: pd.DataFrame, patients: np.ndarray) -> Term | None:
    if isinstance(term, NumberTerm):
        points = _shareable_knots(term, numbers_of(frame[term.name]), patients)
        if len(points) < 2:
            return None
        ratios, variances = (np.interp(points, term.points, table) for table in (term.ratios, term.variances))
    else:
        if isinstance(term, CategoryTerm):
            common, needed = _common(codes_of(frame[term.name], term.points), patients), 1
        else:
            common, needed = _common(np.nan_to_num(term.read(frame, [0, 1]), nan=-1), patients), 2
        if len(common) < needed:
            return None
        points = [term.points[code] for code in common]
        ratios, variances = np.take(term.ratios, common), np.take(term.variances, common)
    return replace(
        term,
        points=points,
        ratios=ratios.round(2).tolist(),
        variances=[_significant(variance, 1) for variance in variances],
        strength=round(term.strength, 2),
        reach=np.clip(term.reach, ratios.min(), ratios.max()).round(2).tolist(),
    )


def _shareable_knots(term: NumberTerm, values: np.ndarray, patients: np.ndarray) -> list[float]:
    """Round knots, with enough patients at or beyond each end and between every two."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values, patients = values[order], patients[order]
    lowest, highest = _first_enough(patients), _first_enough(patients[::-1])
    if lowest is None or highest is None or values[lowest] >= values[-1 - highest]:
        return []
    low, high = values[lowest], values[-1 - highest]
    spread = np.ptp(np.quantile(values, [0.25, 0.75])) or high - low
    decimals = -int(np.floor(np.log10(spread / 5)))
    scale = 10.0**decimals
    low, high = np.ceil(round(low * scale, 6)) / scale, np.floor(round(high * scale, 6)) / scale
    knots = [float(round(low, decimals))]
    for knot in np.unique(np.r_[np.clip(term.points, low, high), high].round(decimals)):
        between = slice(*np.searchsorted(values, [knots[-1], knot], side="right"))
        if _first_enough(patients[between]) is not None:
            knots.append(float(knot))
    return knots if low < high else []


def _first_enough(patients: np.ndarray) -> int | None:
    """The position by which enough different patients have been met."""
    met = set()
    for position, patient in enumerate(patients):
        met.add(patient)
        if len(met) == FEWEST_PATIENTS:
            return position
    return None


def _part_of(blend: Blend, terms: list[int], sites: list[int]) -> Blend:
    kept = terms + [len(blend.weights) + site for site in sites]
    return Blend(
        [round(blend.weights[term], 3) for term in terms],
        [round(blend.baselines[site], 2) for site in sites],
        [[_significant(blend.covariance[row][column], 3) for column in kept] for row in kept],
    )


def _significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
