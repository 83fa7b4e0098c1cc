"""Finds the episodes that end in one event, and measures each beside the rate among everybody.

A single event is measured at the largest gap, since its curve only rises. A sequence is measured at the first
peak of its share or, if that never falls, at its highest. Early loss to follow-up lowers both a share and its
base rate. Only the last of repeated events before an outcome is a case, which understates the share of a
frequent symptom.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.statistics.proportions import proportion
from mining.algorithms.control import Control
from mining.algorithms.episodes.curves import Curves
from mining.algorithms.episodes.miner import Criteria, EpisodeRule, mine_episodes
from mining.algorithms.thresholds import Support
from mining.analyses.blocks import Entry, Pattern
from mining.analyses.episodes.follow_up import FollowUp
from mining.analyses.episodes.vocabulary import FIRST_ATTACK, SECOND_ATTACK
from mining.analyses.wording import days_in

ROUND_GAPS = [days_in(span) for span in ("7 days", "30 days", "3 months", "6 months")]
ROUND_GAPS += [days_in(f"{years} years") for years in (1, 2, 3, 5, 7, 10, 20)]
FEWEST_CASES, SHARE_OF_CASES = 5, 0.03
MOST_SEQUENCES = 300
CURVE_POINTS = 40

Candidate = tuple[tuple[str, ...], int]  # The steps before the event, and the window.


def fitting_gap(follow_up: FollowUp) -> int:
    """Long enough for most steps between two events, and for a quarter of a usual follow-up."""
    histories = follow_up.histories
    steps = np.diff(histories.times)[np.diff(histories.patients) == 0]
    needed = max(np.quantile(steps[steps > 0], 0.75) if steps.any() else 0, np.median(follow_up.exits) / 4)
    return next((gap for gap in ROUND_GAPS if gap >= needed), ROUND_GAPS[-1])


def fitting_support(follow_up: FollowUp) -> int:
    return max(FEWEST_CASES, math.ceil(SHARE_OF_CASES * len(follow_up.onsets)))


@dataclass
class Forerunners:
    """Finds what comes before `target` in the `searched` patients, and measures it in all."""

    follow_up: FollowUp
    target: str
    max_gap: int
    searched: np.ndarray

    def __post_init__(self) -> None:
        self._curves = Curves(self.follow_up.histories, self.max_gap)

    def candidates(self, criteria: Criteria, control: Control) -> tuple[list[Candidate], int]:
        """The frequent single events and the most promising rules with a best window; and how many rules."""
        everybody = self.follow_up.histories
        histories = everybody.take(self.searched[everybody.patients])
        fewest = max(
            1, int(Support.parse(criteria.min_support).count(len(self.searched)) * self.searched.mean())
        )
        seen = {histories.names[event] for event in np.unique(histories.events).tolist()}
        # Everybody who waits for a second attack has had a first.
        seen -= {self.target, FIRST_ATTACK} if self.target == SECOND_ATTACK else {self.target}
        curves = Curves(histories, self.max_gap)
        singles = [each for each in sorted(seen) if len(curves.of([each, self.target]).whole.ends) >= fewest]
        found = mine_episodes(histories, replace(criteria, min_support=fewest, must_fall=False), control)
        rules = sorted(found, key=self._promise, reverse=True)[:MOST_SEQUENCES]
        listed: list[Candidate] = [((event,), self.max_gap) for event in singles]
        return listed + [(rule.episode[:-1], rule.window) for rule in rules], len(found)

    def _promise(self, rule: EpisodeRule) -> float:
        """Roughly how far its cases exceed those of any such stretch of time, in standard deviations."""
        daily_rate = len(self.follow_up.onsets) / self.follow_up.exits.sum()
        expected = rule.antecedents * -math.expm1(-daily_rate * rule.window)
        return math.sqrt(rule.support) - math.sqrt(expected)

    def measure(self, steps: Sequence[str], window: int) -> Pattern | None:
        """None if the steps were never seen."""
        curve = self._curves.of([*steps, self.target])
        cases, antecedents = (int(np.sum(part.widths <= window)) for part in (curve.whole, curve.prefix))
        if not antecedents:
            return None
        (base_rate,) = self.follow_up.base_rates(curve.prefix, [window], self.max_gap)
        widths, interval = curve.whole.widths[curve.whole.widths <= window], proportion(cases, antecedents)
        return {
            "episode": [*steps, self.target],
            "window_days": window,
            "max_gap_days": self.max_gap,
            "cases": cases,
            "patients": curve.whole.patients_within(window),
            "left_sides": antecedents,
            "left_patients": curve.prefix.patients_within(window),
            "confidence": cases / antecedents,
            "confidence_low": float(interval.low),
            "confidence_high": float(interval.high),
            "base_rate": base_rate,
            "ratio": cases / antecedents / base_rate if base_rate else None,
            "median_days": math.ceil(np.median(widths)) if len(widths) else None,
        }

    def curve(self, entry: Pattern) -> list[Entry]:
        """Window, cases, left sides and base rate, at evenly spread widths and at the entry's own."""
        curve, steps = self._curves.of(entry["episode"]), len(entry["episode"]) - 1
        widest = max(entry["window_days"], min(self.max_gap * steps, int(self.follow_up.exits[-1])))
        windows = np.union1d(
            np.linspace(0, widest, CURVE_POINTS + 1)[1:].round().astype(int), [entry["window_days"]]
        )
        points = np.column_stack(
            [windows, curve.whole.count_within(windows), curve.prefix.count_within(windows)]
        )
        points = points[points[:, 2] > 0]
        base_rates = self.follow_up.base_rates(curve.prefix, points[:, 0].tolist(), self.max_gap)
        rated = zip(points.tolist(), base_rates, strict=True)
        return [Entry([*point, round(rate, 5)], point[1]) for point, rate in rated]
