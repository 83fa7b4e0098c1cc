"""Published equations, applied to a frame of inputs. Outside its stated bounds a score gives no number."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from mining.algorithms.bayes.columns import column_of, numbers_of

Obstacle = tuple[Literal["excluded", "missing", "out_of_range"], str]


@dataclass(frozen=True)
class PublishedScore:
    """Inputs are numbers, `sex` and `race` as text, and yes/no as 1, 0 or blank.

    `published_scores()` has them by key, and `published_scores.toml` lists the inputs of each.
    """

    key: str
    name: str
    outcome: str
    citation: str
    checked_against: list[str]
    ranges: dict[str, list[float]]
    answers: list[str]
    exclusions: list[str]
    groups: list[dict[str, Any]]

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
                results[rows] = _ten_year_risk(inputs[rows], group)
        return results


@cache
def published_scores() -> dict[str, PublishedScore]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {key: PublishedScore(key, **entry) for key, entry in entries.items()}


def _ten_year_risk(inputs: pd.DataFrame, group: dict[str, Any]) -> np.ndarray:
    @cache
    def factor(name: str) -> np.ndarray:
        if name == "untreated":
            return 1 - factor("bp_treated")
        return (
            np.log(factor(name.removeprefix("ln_"))) if name.startswith("ln_") else numbers_of(inputs[name])
        )

    total = sum(
        coefficient * np.prod([factor(name) for name in term.split("*")], axis=0)
        for term, coefficient in group["coefficients"].items()
    )
    return 100 * (1 - group["baseline_survival"] ** np.exp(total - group["mean"]))
