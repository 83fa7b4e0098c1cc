"""Sequential patterns and rules over visits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np

from core.errors import UserError
from mining.algorithms.control import Control
from mining.algorithms.frequent import prefixspan
from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.frequent.itemsets import SUPPORT_FIELD
from mining.algorithms.frequent.prefixspan import END_OF_TIME, EXTENSION, NO_GAP
from mining.algorithms.frequent.rules import CONFIDENCE_FIELD
from mining.algorithms.frequent.taxonomy import Taxonomy
from mining.algorithms.frequent.visit_masks import NO_MASKS, Masks, mask_items, masks_pay
from mining.algorithms.patterns import (
    Ragged,
    Sink,
    commonest_first,
    join_arrays,
    join_offsets,
    offsets_of,
    select_runs,
)
from mining.algorithms.reading import COLON, IntegerLines, read_blocks
from mining.algorithms.runner import growing, run
from mining.algorithms.thresholds import Support, exact
from mining.algorithms.writing import TextFormat

END_OF_VISIT, END_OF_SEQUENCE = -1, -2
# The measures of a rule: support, confidence in millionths, and the support of its left side.
MEASURES = 3
_UNTIMED = "only some itemsets begin with a timestamp. Write one, such as <0>, before each or before none."


@dataclass(frozen=True, eq=False)
class Sequences(Ragged):
    """Sequence `i` is the visits from `offsets[i]` up to `offsets[i + 1]`.

    `times` are whole numbers that rise within a sequence. Without them, visits are one apart.
    """

    visits: Baskets
    offsets: np.ndarray
    times: np.ndarray | None = None

    @classmethod
    def of(
        cls, sequences: Sequence[Sequence[Iterable[int]]], times: Iterable[Iterable[int]] | None = None
    ) -> "Sequences":
        return cls(
            Baskets.of(chain.from_iterable(sequences)),
            offsets_of(np.array([len(visits) for visits in sequences], np.int64)),
            None if times is None else np.fromiter(chain.from_iterable(times), np.int64),
        )

    def take(self, chosen: np.ndarray) -> "Sequences":
        """The sequences that a mask or an array of indices picks."""
        offsets, visits = select_runs(self.offsets, chosen)
        return Sequences(
            self.visits.take(visits), offsets, None if self.times is None else self.times[visits]
        )

    def extended(self, taxonomy: Taxonomy) -> "Sequences":
        return replace(self, visits=taxonomy.extend(self.visits))

    @property
    def owners(self) -> np.ndarray:
        """The sequence of each visit."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes)

    def elapsed(self) -> np.ndarray:
        """For each visit, the time since the first of its sequence."""
        times, owners = np.arange(len(self.visits)) if self.times is None else self.times, self.owners
        elapsed = times - times[self.offsets[owners]]
        if (np.diff(elapsed)[np.diff(owners) == 0] <= 0).any() or elapsed.max(initial=0) >= END_OF_TIME:
            raise UserError(f"The times of a sequence's visits must rise, and span under {END_OF_TIME:,}.")
        return elapsed.astype(np.int32)


def mine_sequences(
    sequences: Sequences,
    min_support: str | int | Support,
    sink: Sink,
    control: Control | None = None,
    *,
    min_confidence: str | float | Fraction | None = None,
    max_size: int | None = None,
    max_gap: int | None = None,
    relatives: Baskets | None = None,
) -> int:
    """Send each frequent sequence of visits to the sink.

    With `n` items, token `n + 1` closes each visit, and token `n` comes before a rule's last visit.

    min_confidence: find rules in place of patterns, with at least this confidence.
    max_gap: the most time from one visit of a match to the next.
    relatives: for each item, those that may not share a visit of a pattern with it (`Taxonomy.relatives`).
    The other parameters, and the count returned, are as for `mine_itemsets`.

    >>> from mining.algorithms.patterns import Collector
    >>> found = Collector()
    >>> mine_sequences(Sequences.of([[[4], [6]], [[4], [4, 6]]]), "100%", found)
    3
    >>> sorted(tokens for tokens, _ in found.patterns())  # 4; 4 then 6; 6
    [(0, 3), (0, 3, 1, 3), (1, 3)]
    """
    least = min(Support.parse(min_support).count(len(sequences)), len(sequences) + 1)
    items = sequences.visits.items
    entries, times, masks, occurrences, firsts = _lay_out(sequences, least, has_gap=max_gap is not None)
    longest = int(np.diff(np.flatnonzero(times == END_OF_TIME), prepend=-1).max(initial=0))
    relatives = relatives or Baskets.unrelated(items)
    data = prefixspan.Database(
        entries,
        times,
        masks,
        occurrences,
        firsts,
        relatives.offsets,
        relatives.tokens,
        min_support=least,
        max_size=min(max_size or longest, longest),
        max_gap=NO_GAP if max_gap is None else min(max_gap, NO_GAP),
        wants_rules=min_confidence is not None,
        confidence=exact(min_confidence or 0).as_integer_ratio(),
    )
    return run(
        lambda: growing(prefixspan.resume, data, prefixspan.new_workspace(data, len(items))),
        len(firsts),
        sink,
        control or Control(),
        longest=2 * data.max_size + 1,
        measures=MEASURES if data.wants_rules else 1,
        costs=firsts["support"].astype(float) ** 2,
    )


def sequence_format(sequences: Sequences, *, rules: bool) -> TextFormat:
    fields = [SUPPORT_FIELD, CONFIDENCE_FIELD] if rules else [SUPPORT_FIELD]
    return TextFormat(fields, [*sequences.visits.words, "==>", str(END_OF_VISIT)])


def _lay_out(
    sequences: Sequences, min_support: int, has_gap: bool
) -> tuple[np.ndarray, np.ndarray, Masks, np.ndarray, np.ndarray]:
    """The entries of the frequent items, their times, masks and occurrences, and a task for each item."""
    visits, owners = sequences.visits, sequences.owners
    supports = Baskets(visits.tokens, visits.offsets[sequences.offsets], visits.items).holders().sizes
    # Turning the visits over twice sorts each one, and drops its repeats and its rare items.
    kept = visits.holders(np.where(supports >= min_support, np.arange(len(supports)), -1)).holders()
    owner_of_entry = np.repeat(owners, kept.sizes)
    positions = np.arange(len(kept.tokens)) + owner_of_entry
    entries = np.zeros(len(kept.tokens) + len(sequences), np.int32)
    times = np.full(len(entries), END_OF_TIME, np.int32)
    times[positions] = np.repeat(sequences.elapsed(), kept.sizes)
    entries[positions] = kept.tokens

    frequent = commonest_first(supports, min_support)
    firsts = np.zeros(len(frequent), EXTENSION)
    firsts["item"], firsts["support"] = frequent, supports[frequent]
    if not has_gap and masks_pay(sequences.sizes, len(kept.tokens), len(frequent)):
        ranks = np.repeat(np.arange(len(visits)) - sequences.offsets[owners], kept.sizes)
        masks, occurrences, offsets = mask_items(
            kept.tokens, owner_of_entry, ranks, sequences.sizes, frequent
        )
        firsts["start"], firsts["end"] = offsets[:-1], offsets[1:]
        return entries, times, masks, occurrences, firsts
    by_item = Baskets(kept.tokens, np.arange(len(kept.tokens) + 1), visits.items).holders()
    occurrences = (owner_of_entry.astype(np.int64) << 32 | positions)[by_item.tokens]
    firsts["start"], firsts["end"] = by_item.offsets[frequent], by_item.offsets[frequent + 1]
    return entries, times, NO_MASKS, occurrences, firsts


def read_sequences(path: Path, control: Control | None = None) -> Sequences:
    """A file with one sequence on each line: -1 closes a visit, and -2 the sequence.

    Every visit, or none, may begin with its time, as `<0> 4 -1`.
    """
    blocks = read_blocks(path, _split_timed_visits, control or Control(), timestamps=True)
    values = join_arrays((block[0] for block in blocks), np.int32)
    visits = Baskets.numbered(values, join_offsets([block[1] for block in blocks]))
    times = join_arrays((block[3] for block in blocks), np.int64)
    if len(times) not in (0, len(visits)):
        raise UserError(f"{path}: {_UNTIMED}")
    return Sequences(visits, join_offsets([block[2] for block in blocks]), times if len(times) else None)


def _split_timed_visits(lines: IntegerLines) -> tuple[np.ndarray, ...]:
    """As `_split_visits`, and the times of the visits."""
    values = lines.values
    marks = np.flatnonzero(values == COLON)
    if not len(marks):
        return (*_split_visits(lines), np.empty(0, np.int64))
    is_start = np.r_[True, (values == END_OF_VISIT) | (values == END_OF_SEQUENCE)][:-1]
    is_wrong = (is_start & (values >= 0)) | ((values == COLON) & ~(is_start & np.r_[values[1:] >= 0, False]))
    if is_wrong.any():
        raise lines.bad_value(int(is_wrong.argmax()), _UNTIMED)
    times, rows = values[marks + 1], np.searchsorted(lines.offsets, marks, "right")
    if (falls := (np.diff(times) <= 0) & (np.diff(rows) == 0)).any():
        raise lines.bad_value(int(marks[falls.argmax() + 1]), "the timestamps must rise along the line.")
    offsets = lines.offsets - 2 * np.searchsorted(marks, lines.offsets)
    untimed = replace(lines, values=np.delete(values, np.r_[marks, marks + 1]), offsets=offsets)
    return (*_split_visits(untimed), times)


def _split_visits(lines: IntegerLines) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The items, the offsets of the visits among them, and the offsets of the sequences among the visits."""
    lines.require_items(END_OF_SEQUENCE)
    values = lines.values
    is_item, is_last = values >= 0, np.zeros(len(values), np.bool_)
    is_last[lines.offsets[1:] - 1] = True
    follows_item = np.r_[False, is_item][:-1]
    for is_wrong, problem in (
        (is_last & (values != END_OF_SEQUENCE), "the sequence is not closed. End the line with -1 -2."),
        (~is_last & (values == END_OF_SEQUENCE), "something follows -2. Write one sequence on each line."),
        ((values == END_OF_VISIT) & ~follows_item, "an itemset is empty. Remove the -1 that closes nothing."),
        (is_last & follows_item, "the last itemset is not closed. Write -1 before -2."),
    ):
        if is_wrong.any():
            raise lines.bad_value(int(is_wrong.argmax()), problem)
    visit_ends = np.flatnonzero(values == END_OF_VISIT)
    visit_offsets = np.r_[0, np.cumsum(is_item)[visit_ends]]
    return values[is_item].astype(np.int32), visit_offsets, np.searchsorted(visit_ends, lines.offsets)
