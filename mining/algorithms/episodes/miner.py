"""Finds episode rules, each with its best time window. `mine_episodes` is the way in."""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from core.errors import UserError
from mining.algorithms.control import Control
from mining.algorithms.episodes.histories import Histories
from mining.algorithms.episodes.search import FAULTS, MEASURES, Rules, new_workspace, resume, timeline_of
from mining.algorithms.patterns import Collector, Sink, commonest_first, offsets_of
from mining.algorithms.runner import Resume, run
from mining.algorithms.thresholds import Support, exact


@dataclass(frozen=True)
class Criteria:
    """A support such as "5%" is a share of the patients. `decrease` is the fall that makes a maximum.

    Where `consequents` are given, only rules that end in one of those events are found. Unless it
    `must_fall`, a rule whose confidence never falls is found too, at its highest.
    """

    min_support: int | str | Support
    min_confidence: Fraction | float | str
    max_gap: int
    decrease: Fraction | float | str
    max_size: int | None = None
    consequents: Collection[str] = ()
    must_fall: bool = True

    def __post_init__(self) -> None:
        if self.max_gap < 1:
            raise UserError("--max-gap must be at least 1.")
        if exact(self.min_confidence) > 1:
            raise UserError("--min-confidence must be from 0 to 1.")
        if not 0 < exact(self.decrease) <= 1:
            raise UserError("--decrease must be above 0 and at most 1. A fall by a fifth is 0.2.")


class EpisodeRule(NamedTuple):
    """Within `window`, the episode occurs `support` times and its left side `antecedents` times."""

    episode: tuple[str, ...]
    window: int
    support: int
    antecedents: int

    @property
    def confidence(self) -> Fraction:
        return Fraction(self.support, self.antecedents)


def mine_episodes(
    histories: Histories, criteria: Criteria, control: Control | None = None
) -> list[EpisodeRule]:
    """Find every rule whose confidence peaks over the width of its time window, sorted by episode.

    histories: each patient's events, with their times.
    criteria: the thresholds, the longest step between two events, and the fall that makes a peak.
    control: threads, the limit on patterns, progress and cancelling.

    >>> histories = Histories.of([(1, 0, "A"), (1, 1, "B"), (1, 2, "C"), (2, 0, "A"), (2, 4, "B")])
    >>> mine_episodes(histories, Criteria(min_support=1, min_confidence=0.5, max_gap=4, decrease=0.2))
    [EpisodeRule(episode=('A', 'B', 'C'), window=2, support=1, antecedents=1)]
    """
    collector = Collector(MEASURES)
    search_episodes(histories, criteria, collector, control or Control())
    return sorted(
        EpisodeRule(tuple(histories.names[event] for event in events), window, support, antecedents)
        for events, (window, support, antecedents, _) in collector.patterns()
    )


def search_episodes(histories: Histories, criteria: Criteria, sink: Sink, control: Control) -> int:
    """Send each rule to the sink, with the measures named in `search`. Returns how many there are."""
    kinds = len(histories.names)
    consequents = np.full(kinds, not criteria.consequents)
    consequents[histories.numbers_of(criteria.consequents)] = True
    min_support = min(Support.parse(criteria.min_support).count(histories.patient_count), len(histories) + 1)
    counts = np.bincount(histories.events, minlength=kinds)
    # A rare event in the middle of an episode ends a prefix, which would have to be frequent.
    counts[counts < min_support] = 0
    histories = histories.take(counts[histories.events] > 0)

    longest_history = int(np.unique_counts(histories.patients).counts.max(initial=1))
    rules = Rules(
        min_support,
        min(criteria.max_size or longest_history, longest_history),
        exact(criteria.min_confidence).as_integer_ratio(),
        (1 - exact(criteria.decrease)).as_integer_ratio(),
        criteria.must_fall,
        consequents,
    )
    timeline = timeline_of(histories, criteria.max_gap)
    by_event = np.argsort(histories.events.astype(np.min_scalar_type(kinds)), kind="stable")
    firsts, starts = commonest_first(counts), offsets_of(counts)
    plan = np.column_stack([firsts, starts[firsts], starts[firsts + 1]])

    def new_search() -> Resume:
        work = new_workspace(len(histories), kinds, rules.max_size)
        return partial(resume, timeline, by_event, plan, rules, work)

    return run(
        new_search,
        len(plan),
        sink,
        control,
        longest=rules.max_size,
        measures=MEASURES,
        costs=counts[firsts],
        faults=FAULTS,
    )
