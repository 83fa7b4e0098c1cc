"""Mining episode rules from Python."""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from core.errors import UserError
from mining.algorithms.control import Control
from mining.algorithms.episodes.histories import Histories
from mining.algorithms.episodes.occurrences import timeline_of
from mining.algorithms.episodes.search import (
    ANTECEDENTS,
    CONFIDENCE,
    SUPPORT,
    WINDOW,
    Rules,
    new_workspace,
    resume,
)
from mining.algorithms.patterns import Collector, Sink, offsets_of
from mining.algorithms.runner import Buffer, Resume, Tasks, run
from mining.algorithms.thresholds import Support, exact


@dataclass(frozen=True)
class Criteria:
    """A support such as "5%" is a share of the patients. `decrease` is the fall that makes a maximum.

    Where `consequents` are given, only rules that end in one of those events are found.
    """

    min_support: int | str | Support
    min_confidence: Fraction | float | str
    max_gap: int
    decrease: Fraction | float | str
    max_size: int | None = None
    consequents: Collection[str] = ()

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
    """Every rule whose confidence has a first local maximum, sorted by episode."""
    collector = Collector(CONFIDENCE + 1)
    search_episodes(histories, criteria, collector, control or Control())
    return sorted(
        EpisodeRule(
            tuple(histories.names[event] for event in events),
            figures[WINDOW],
            figures[SUPPORT],
            figures[ANTECEDENTS],
        )
        for events, figures in collector.patterns()
    )


def search_episodes(histories: Histories, criteria: Criteria, sink: Sink, control: Control) -> int:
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
        consequents,
    )
    timeline = timeline_of(histories, criteria.max_gap)
    by_event = np.argsort(histories.events.astype(np.min_scalar_type(kinds)), kind="stable")
    firsts, starts = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)], offsets_of(counts)
    plan = np.column_stack([firsts, starts[firsts], starts[firsts + 1]])

    def new_search() -> Resume:
        work = new_workspace(len(histories), kinds, rules.max_size)

        def search_on(tasks: Tasks, buffer: Buffer) -> bool:
            finished = resume(timeline, by_event, plan, rules, work, tasks, buffer)
            if work.progress["out_of_room"][0]:
                raise UserError("The episodes are too long to keep in memory. Set a smaller largest size.")
            return finished

        return search_on

    return run(
        new_search,
        len(plan),
        sink,
        control,
        longest=rules.max_size,
        measures=CONFIDENCE + 1,
        costs=counts[firsts],
    )
