"""Published risk scores, applied to a frame of inputs. Outside its stated bounds a score gives no number.

>>> man = {"sex": "male", "age": 50, "total_cholesterol": 200, "hdl": 45, "sbp": 160, "egfr": 90}
>>> man |= {"diabetes": 1, "bp_treated": 1, "smoker": 0}
>>> published_scores()["prevent_cvd"].calculate(pd.DataFrame([man])).round(1).tolist()
[16.3]
"""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from mining.algorithms import grace, timi
from mining.algorithms.bayes.columns import column_of, numbers_of
from mining.algorithms.bayes.counting import sigmoid

Obstacle = tuple[Literal["excluded", "missing", "out_of_range"], str]
USUAL_REGION = "moderate"  # Of SCORE2, for a row that names none.
# The scores that are code and not coefficients: each one's risk, and its points.
BEDSIDE = {
    "grace": (grace.grace_risk, grace.grace_points),
    "timi_stemi": (timi.stemi_risk, timi.stemi_points),
    "timi_nstemi": (timi.nstemi_risk, timi.nstemi_points),
}


@dataclass(frozen=True)
class PublishedScore:
    """Inputs are numbers, `sex`, `race`, `region` and `diagnosis` as text, and yes/no as 1, 0 or blank.

    `published_scores()` has them by key, and `published_scores.toml` lists the inputs of each.
    """

    key: str
    name: str
    stage: str
    year: int
    outcome: str
    citation: str
    ranges: dict[str, list[float]]
    answers: list[str]
    groups: list[dict[str, Any]]
    optional: list[str] = field(default_factory=list)
    exclusions: list[str] = field(default_factory=list)
    scaled: dict[str, dict[str, Any]] = field(default_factory=dict)
    checked_against: list[str] = field(default_factory=list)

    @property
    def inputs(self) -> list[str]:
        return [*self.ranges, *self.answers, *self.optional]

    def obstacles(self, inputs: pd.DataFrame) -> dict[Obstacle, np.ndarray]:
        """For each reason to give no score, the rows that it applies to."""
        found: dict[Obstacle, np.ndarray] = {}
        for name in self.exclusions:
            found["excluded", name] = numbers_of(column_of(inputs, name)) == 1
        for name in [*self.ranges, *self.answers]:
            found["missing", name] = column_of(inputs, name).isna().to_numpy()
        for name, (low, high) in self.ranges.items():
            values = numbers_of(column_of(inputs, name))
            found["out_of_range", name] = (values < low) | (values > high)
        for name in self.groups[0]["who"]:
            covered = column_of(inputs, name).isin(
                [one for group in self.groups for one in group["who"][name]]
            )
            found["out_of_range", name] = ~covered.to_numpy() & ~found["missing", name]
        return found

    def calculate(self, inputs: pd.DataFrame) -> np.ndarray:
        """Each row's risk in percent, or NaN where there is an obstacle."""
        results = np.full(len(inputs), np.nan)
        allowed = ~np.any(list(self.obstacles(inputs).values()), axis=0)
        for group in self.groups if allowed.any() else []:
            rows = allowed & np.all(
                [inputs[name].isin(among) for name, among in group["who"].items()], axis=0
            )
            if rows.any():
                results[rows] = 100 * self._risk(inputs[rows], group)
        return results

    def points(self, inputs: pd.DataFrame) -> np.ndarray | None:
        """For a score that has points, and rows without an obstacle."""
        return BEDSIDE[self.key][1](self._numbers(inputs)) if self.key in BEDSIDE else None

    def _numbers(self, inputs: pd.DataFrame) -> dict[str, np.ndarray]:
        texts = [*self.groups[0]["who"], "region"]
        return {name: numbers_of(column_of(inputs, name)) for name in self.inputs if name not in texts}

    def _risk(self, inputs: pd.DataFrame, group: dict[str, Any]) -> np.ndarray:
        numbers = self._numbers(inputs)
        if self.key in BEDSIDE:
            return BEDSIDE[self.key][0](numbers)

        @cache
        def factor(name: str) -> np.ndarray:
            if name in self.scaled:
                return _scaled(numbers, **self.scaled[name])
            if name.startswith("ln_"):
                return np.log(numbers[name.removeprefix("ln_")])
            return 1 - numbers["bp_treated"] if name == "untreated" else np.nan_to_num(numbers[name])

        total = sum(
            coefficient * np.prod([factor(name) for name in term.split("*")], axis=0)
            for term, coefficient in group["coefficients"].items()
        )
        if "intercept" in group:
            return sigmoid(group["intercept"] + total)
        hazard = -np.log(group["baseline_survival"]) * np.exp(total - group["mean"])
        if "regions" in group:
            regions = column_of(inputs, "region").astype(object)
            for region, (shift, power) in group["regions"].items():
                there = ((regions == region) | (regions.isna() & (region == USUAL_REGION))).to_numpy()
                hazard[there] = np.exp(shift) * hazard[there] ** power
        return 1 - np.exp(-hazard)


@cache
def published_scores() -> dict[str, PublishedScore]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {key: PublishedScore(key, **entry) for key, entry in entries.items()}


def _scaled(
    numbers: dict[str, np.ndarray],
    of: dict[str, float],
    centre: float,
    per: float = 1,
    at_least: float = -np.inf,
    at_most: float = np.inf,
) -> np.ndarray:
    value = sum(times * numbers[name] for name, times in of.items())
    return (np.clip(value, at_least, at_most) - centre) / per
