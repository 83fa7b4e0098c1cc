"""Finds the episodes that end in one event, and sets each against the rate that chance would give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from core.statistics.proportions import proportion
from mining.algorithms.control import Control
from mining.algorithms.episodes.curves import Curve, Curves
from mining.algorithms.episodes.miner import Criteria, EpisodeRule, mine_episodes
from mining.algorithms.thresholds import Support, exact
from mining.analyses.blocks import Entry, Pattern
from mining.analyses.episodes.follow_up import FollowUp
from mining.analyses.episodes.vocabulary import FIRST_ATTACK, SECOND_ATTACK
from mining.analyses.wording import days_in

ROUND_GAPS = [days_in(span) for span in ("7 days", "30 days", "3 months", "6 months")]
ROUND_GAPS += [days_in(f"{years} years") for years in (1, 2, 3, 5, 7, 10, 20)]
FEWEST_CASES, SHARE_OF_CASES = 5, 0.03
MOST_MEASURED, MOST_KEPT = 300, 60
CURVE_POINTS = 40
# The chance that any entry of a list is called clear when none differs from its base rate.
ALPHA = 0.05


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
    """Finds what comes before `target`."""

    follow_up: FollowUp
    target: str
    criteria: Criteria
    control: Control

    def __post_init__(self) -> None:
        self._curves = Curves(self.follow_up.histories, self.criteria.max_gap)

    def single_events(self) -> list[Pattern]:
        """Each event that the target follows often enough within the largest gap."""
        histories = self.follow_up.histories
        seen = {histories.names[event] for event in np.flatnonzero(np.bincount(histories.events)).tolist()}
        # Everybody who waits for a second attack has had a first.
        seen -= {self.target, FIRST_ATTACK} if self.target == SECOND_ATTACK else {self.target}
        candidates = [((event, self.target), self.criteria.max_gap) for event in seen]
        min_support = Support.parse(self.criteria.min_support).count(len(self.follow_up.exits))
        return self._ranked(candidates, min_support, tested=None)

    def rules(self) -> tuple[list[Pattern], int]:
        """The most telling of the rules with a best window, and how many there are in all."""
        found = mine_episodes(self.follow_up.histories, self.criteria, self.control)
        promising = sorted(found, key=self._promise, reverse=True)[:MOST_MEASURED]
        return self._ranked([(rule.episode, rule.window) for rule in promising], 1, len(found)), len(found)

    def named(self, events: Sequence[str]) -> Pattern | None:
        """Any episode, at the widest window that its steps allow. None if its left side was never seen."""
        episode = (*events, self.target)
        entry = self._measure(episode, self.criteria.max_gap * len(events), 0)
        return entry and self._complete(entry, tested=1)

    def _promise(self, rule: EpisodeRule) -> float:
        """Roughly how far its cases exceed those of any such stretch of time, in standard deviations."""
        daily_rate = len(self.follow_up.onsets) / self.follow_up.exits.sum()
        expected = rule.antecedents * -math.expm1(-daily_rate * rule.window)
        return math.sqrt(rule.support) - math.sqrt(expected)

    def _ranked(
        self, candidates: Sequence[tuple[tuple[str, ...], int]], fewest: int, tested: int | None
    ) -> list[Pattern]:
        measured = filter(None, (self._measure(episode, window, fewest) for episode, window in candidates))
        least = exact(self.criteria.min_confidence)
        entries = [entry for entry in measured if entry["cases"] >= least * entry["left_sides"]]
        entries.sort(key=lambda entry: (entry["p_value"], -entry["cases"], entry["episode"]))
        return [self._complete(entry, tested or len(candidates)) for entry in entries[:MOST_KEPT]]

    def _measure(self, episode: tuple[str, ...], window: int, fewest: int) -> Pattern | None:
        self.control.check()
        curve = self._curves.of(episode)
        cases, antecedents = (int(np.sum(part.widths <= window)) for part in (curve.whole, curve.prefix))
        if cases < fewest or not antecedents:
            return None
        (base_rate,) = self.follow_up.base_rates(curve.prefix, [window], self.criteria.max_gap)
        return {
            "episode": list(episode),
            "window_days": window,
            "cases": cases,
            "patients": curve.whole.patients_within(window),
            "left_sides": antecedents,
            "confidence": cases / antecedents,
            "base_rate": base_rate,
            "p_value": float(binom.sf(cases - 1, antecedents, base_rate)),
        }

    def _complete(self, entry: Pattern, tested: int) -> Pattern:
        curve = self._curves.of(entry["episode"])
        widths = curve.whole.widths[curve.whole.widths <= entry["window_days"]]
        interval = proportion(entry["cases"], entry["left_sides"])
        # A sequence's window was chosen from the data, and any of its cases could have set it.
        tested *= len(curve.whole.ends) if len(entry["episode"]) > 2 else 1
        return entry | {
            "confidence_low": float(interval.low),
            "confidence_high": float(interval.high),
            "ratio": entry["confidence"] / entry["base_rate"] if entry["base_rate"] else None,
            "verdict": entry["p_value"] * tested <= ALPHA,
            "median_days": math.ceil(np.median(widths)) if len(widths) else None,
            "curve": self._points(curve, entry),
        }

    def _points(self, curve: Curve, entry: Pattern) -> list[Entry]:
        """Window, cases, left sides and base rate, at evenly spread widths and at the rule's own."""
        gap, steps = self.criteria.max_gap, len(entry["episode"]) - 1
        widest = max(entry["window_days"], min(gap * steps, int(self.follow_up.exits[-1])))
        windows = np.union1d(
            np.linspace(0, widest, CURVE_POINTS + 1)[1:].round().astype(int), [entry["window_days"]]
        )
        points = np.column_stack(
            [windows, curve.whole.count_within(windows), curve.prefix.count_within(windows)]
        )
        points = points[points[:, 2] > 0]
        base_rates = self.follow_up.base_rates(curve.prefix, points[:, 0].tolist(), gap)
        rated = zip(points.tolist(), base_rates, strict=True)
        return [Entry([*point, round(rate, 5)], point[1]) for point, rate in rated]
