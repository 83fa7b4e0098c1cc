"""A fitted weighted Naive Bayes as plain data: it scores, explains and gives intervals with NumPy alone.

log-odds = baseline of the hospital + sum of weight × ratio over the known findings + restraint
"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from core.statistics.estimate import Z_95
from mining.algorithms.bayes.columns import HOSPITAL, UNKNOWN, codes_of, column_of
from mining.algorithms.bayes.counting import logit, sigmoid
from mining.algorithms.bayes.terms import CategoryTerm, Finding, NumberTerm, PatternTerm, Term

FORMAT_VERSION = 1
KNEE = 0.75  # Share of the way to a limit at which restraint begins.
# Fitting pulls log-odds toward the baseline, so the truth tends to lie further out: by up to this many
# rows over those of the rarer class, as a share of the distance. It was set by simulation.
SHRINKAGE_ROWS = 40
TERM_KINDS: dict[str, type[Term]] = {"category": CategoryTerm, "number": NumberTerm, "pattern": PatternTerm}


@dataclass(frozen=True)
class Blend:
    """A weight for each term, and a baseline log-odds for each hospital (or just one, for any).

    `covariance` is that of the weights followed by the baselines.
    """

    weights: list[float]
    baselines: list[float]
    covariance: list[list[float]]


@dataclass(frozen=True)
class Explanation:
    """For each row, `baseline + contributions.sum(axis=1) + restraint` is exactly `log_odds`."""

    baseline: np.ndarray
    contributions: pd.DataFrame  # A column for each term.
    restraint: np.ndarray  # 0 unless the findings add up to more certainty than the training rows allow.
    log_odds: np.ndarray
    known: pd.DataFrame  # False where a finding is blank or has a value that training never saw.
    weights: pd.DataFrame


@dataclass(frozen=True)
class Scorecard:
    terms: list[Term]
    anywhere: Blend  # For a new or unstated hospital.
    hospitals: list[Any]
    at_hospitals: Blend | None
    limits: list[float]  # The lowest and highest risk that the training rows can vouch for.

    @property
    def weighed_terms(self) -> list[Term]:
        """Those that move the risk."""
        weights = (self.at_hospitals or self.anywhere).weights
        return [term for term, weight in zip(self.terms, weights, strict=True) if weight]

    def risk(self, frame: pd.DataFrame) -> np.ndarray:
        return sigmoid(self.restrain(self._raw_log_odds(frame)))

    def explain(self, frame: pd.DataFrame) -> Explanation:
        ratios = self._read(frame, "ratios")
        baseline, weights = np.empty(len(frame)), np.empty_like(ratios)
        for blend, rows, sites in self._blends(frame):
            baseline[rows], weights[rows] = np.take(blend.baselines, sites), blend.weights
        contributions = weights * np.nan_to_num(ratios)
        raw = baseline + contributions.sum(axis=1)
        log_odds = self.restrain(raw)

        def table(cells: np.ndarray) -> pd.DataFrame:
            return pd.DataFrame(cells, index=frame.index, columns=[term.name for term in self.terms])

        return Explanation(
            baseline, table(contributions), log_odds - raw, log_odds, table(~np.isnan(ratios)), table(weights)
        )

    def interval(self, frame: pd.DataFrame) -> np.ndarray:
        """95% limits (rows by 2): the sampling error of weights, baseline and ratios, and their shrinkage."""
        ratios, variances = (np.nan_to_num(self._read(frame, table)) for table in ("ratios", "variances"))
        spread, baseline = np.empty(len(frame)), np.empty(len(frame))
        for blend, rows, sites in self._blends(frame):
            design = np.hstack([ratios[rows], np.eye(len(blend.baselines))[sites]])
            of_blend = ((design @ np.array(blend.covariance)) * design).sum(axis=1).clip(0)
            mean_square_weights = np.square(blend.weights) + np.diag(blend.covariance)[: len(self.terms)]
            spread[rows] = np.sqrt(of_blend + variances[rows] @ mean_square_weights)
            baseline[rows] = np.take(blend.baselines, sites)
        centre = self.restrain(self._raw_log_odds(frame))
        # Each limit is 1 / (n + 2) from certainty, for a class of n rows.
        shrinkage = (centre - baseline) * SHRINKAGE_ROWS * max(self.limits[0], 1 - self.limits[1])
        low, high = np.minimum(shrinkage, 0) - Z_95 * spread, np.maximum(shrinkage, 0) + Z_95 * spread
        return sigmoid(np.column_stack([centre + low, centre + high]))

    def restrain(self, log_odds: np.ndarray) -> np.ndarray:
        """Bend extreme log-odds so that they approach `limits` and never pass them, keeping their order."""
        restrained = np.array(log_odds, dtype=np.float64)
        for limit in logit(np.array(self.limits)):
            beyond = restrained / limit > KNEE
            excess = (restrained[beyond] / limit - KNEE) / (1 - KNEE)
            restrained[beyond] = limit * (KNEE + (1 - KNEE) * excess / (1 + excess))
        return restrained

    def with_narrower_levels(self, broader: Mapping[Any, Mapping[Any, Any]]) -> Self:
        """Counts a level that training never saw as the one that includes it. `broader` is by column."""
        terms = [
            term.with_narrower(broader.get(term.name, {})) if isinstance(term, CategoryTerm) else term
            for term in self.terms
        ]
        return replace(self, terms=terms)

    def to_json(self) -> dict[str, Any]:
        kinds = {kind: name for name, kind in TERM_KINDS.items()}
        terms = [{"kind": kinds[type(term)], **asdict(term)} for term in self.terms]
        return {"version": FORMAT_VERSION, **asdict(self), "terms": terms}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        if data.get("version") != FORMAT_VERSION:
            raise ValueError(f"This model is in format {data.get('version')}; {FORMAT_VERSION} is needed.")
        return cls(
            [_term_from_json(**term) for term in data["terms"]],
            Blend(**data["anywhere"]),
            data["hospitals"],
            Blend(**data["at_hospitals"]) if data["at_hospitals"] else None,
            data["limits"],
        )

    def _read(self, frame: pd.DataFrame, table: str) -> np.ndarray:
        cells = [term.read(frame, getattr(term, table)) for term in self.terms]
        return np.reshape(cells, (len(self.terms), len(frame))).T

    def _blends(self, frame: pd.DataFrame) -> Iterator[tuple[Blend, Any, np.ndarray]]:
        """Each blend in use, with its rows and their positions among its baselines."""
        if self.at_hospitals is None:
            yield self.anywhere, slice(None), np.zeros(len(frame), dtype=int)
            return
        sites = codes_of(column_of(frame, HOSPITAL), self.hospitals)
        known = sites != UNKNOWN
        for blend, rows in ((self.at_hospitals, known), (self.anywhere, ~known)):
            if rows.any():
                yield blend, slice(None) if rows.all() else rows, sites[rows].clip(0)

    def _raw_log_odds(self, frame: pd.DataFrame) -> np.ndarray:
        log_odds = np.empty(len(frame))
        for blend, rows, sites in self._blends(frame):
            part, total = frame.iloc[rows], np.take(blend.baselines, sites)
            for term, weight in zip(self.terms, blend.weights, strict=True):
                if weight:
                    points = term.read(part, [weight * ratio for ratio in term.ratios])
                    np.add(total, points, out=total, where=~np.isnan(points))
            log_odds[rows] = total
        return log_odds


def _term_from_json(kind: str, **fields: Any) -> Term:
    if "findings" in fields:
        fields["findings"] = [
            Finding(**{**one, "levels": tuple(one["levels"])}) for one in fields["findings"]
        ]
    return TERM_KINDS[kind](**fields)
