"""Association rules, with support, confidence and lift."""

from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from core.errors import UserError
from mining.algorithms.compiled import Array, inlined, kernel, product_at_least, record
from mining.algorithms.control import Control, Shard
from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.frequent.itemset_index import (
    ONE,
    Lookup,
    best_superset_supports,
    find,
    in_shard,
    index,
)
from mining.algorithms.frequent.itemsets import ROW_COUNT, SUPPORT_FIELD, Kind, Rows, collect
from mining.algorithms.patterns import Sink
from mining.algorithms.runner import NO_TASK, Buffer, Tasks, claim, commit, must_pause, next_token, run
from mining.algorithms.thresholds import Support, exact
from mining.algorithms.writing import Field, TextFormat, millionths

# The measures of a rule, after SUPPORT. Confidence and lift are in millionths.
CONFIDENCE, LIFT, LEFT_SUPPORT, RIGHT_SUPPORT = range(1, 5)
MEASURES = 5
CONFIDENCE_FIELD = Field(" #CONF: ", ratio=True)
ITEMSETS_PER_TASK = 1024
PLACE = record("position end depth following")


class Source(NamedTuple):
    """With a fixed `consequent`, the itemsets are left sides, and their support is that of the rule."""

    itemsets: Lookup
    chosen: np.ndarray
    row_counts: np.ndarray
    consequent: np.ndarray
    consequent_support: int
    transactions: int
    confidence: tuple[int, int]
    lift: tuple[int, int]


def mine_rules(
    baskets: Baskets,
    min_support: str | int | Support,
    min_confidence: str | float | Fraction,
    sink: Sink,
    control: Control | None = None,
    *,
    min_lift: str | float | Fraction = 0,
    kind: Kind = "all",
    max_size: int | None = None,
    consequent: Collection[int] = (),
    relatives: Baskets | None = None,
) -> int:
    """Send each rule to the sink: its left tokens, the arrow `len(baskets.items)`, its right tokens.

    min_confidence, min_lift: exact ratios, such as 0.8, "4/5" or "80%".
    kind: keep the rules whose items are closed, or maximal, among the itemsets that the rest allows.
    consequent: items (not tokens) that are the whole right side of every rule.
    relatives: for a hierarchy, pass `taxonomy.extend(baskets)` and its `taxonomy.relatives`.
    The other parameters, and the count returned, are as for `mine_itemsets`.

    >>> from mining.algorithms.patterns import Collector
    >>> found = Collector()
    >>> mine_rules(Baskets.of([[5, 7], [5, 7], [5]]), 2, "80%", found)
    1
    >>> [(tokens, measures[CONFIDENCE]) for tokens, measures in found.patterns()]  # 7 ==> 5
    [((1, 2, 0), 1000000)]
    """
    control = control or Control()
    least = Support.parse(min_support).count(len(baskets))
    wanted = np.flatnonzero(np.isin(baskets.items, list(consequent))).astype(np.int32)
    if absent := set(consequent) - set(baskets.items[wanted].tolist()):
        raise UserError(f"The consequent {min(absent)} is in no transaction. Name an item that occurs.")
    rows = _rows_for(baskets, wanted, relatives)
    if max_size is not None and max_size <= max(1, len(wanted)):
        return 0
    itemsets = collect(rows, least, control.stage(0, 0.7), max_size and max_size - len(wanted))
    lookup = index(itemsets, len(baskets.items))
    is_chosen = (itemsets.sizes + len(wanted) > 1) & in_shard(lookup, control.shard)
    if kind != "all":
        control.check()
        is_chosen &= best_superset_supports(lookup) < (lookup.supports if kind == "closed" else 1)
    source = Source(
        lookup,
        np.flatnonzero(is_chosen),
        np.ascontiguousarray(itemsets.measures[:, ROW_COUNT]),
        wanted,
        0 if rows.marked is None else int(rows.marked.sum()),
        len(baskets),
        exact(min_confidence).as_integer_ratio(),
        exact(min_lift).as_integer_ratio(),
    )
    longest = int(itemsets.sizes.max(initial=0)) + len(wanted) + 1
    return run(
        lambda: partial(_resume, source, np.zeros(1, PLACE), np.zeros(longest, np.int64)),
        -(-len(source.chosen) // ITEMSETS_PER_TASK),
        sink,
        replace(control.stage(0.7, 1), shard=Shard()),
        longest=longest,
        measures=MEASURES,
    )


def rule_format(baskets: Baskets) -> TextFormat:
    return TextFormat(
        [SUPPORT_FIELD, CONFIDENCE_FIELD, Field(" #LIFT: ", ratio=True)], [*baskets.words, "==>"]
    )


def _rows_for(baskets: Baskets, consequent: np.ndarray, relatives: Baskets | None) -> Rows:
    """With a consequent, only the rows that hold it give support, which prunes far more of the search."""
    if not len(consequent):
        return Rows(baskets, relatives=relatives)
    related = (relatives or Baskets.unrelated(baskets.items)).take(consequent).tokens
    if np.isin(consequent, related).any():
        raise UserError("The consequent holds an item together with its own ancestor. Leave one of them out.")
    places = np.full(len(baskets.items), -1)
    places[consequent] = np.arange(len(consequent))
    marked = np.bincount(baskets.holders(places).tokens, minlength=len(baskets)) == len(consequent)
    return Rows(baskets, marked=marked, left_out=np.r_[consequent, related], relatives=relatives)


@kernel
def _resume(source: Source, places: Array, moved: Array, tasks: Tasks, buffer: Buffer) -> bool:
    """`moved[:depth]` lists the positions, within the itemset in hand, of the items on the right."""
    place, sets = places[0], source.itemsets
    while not must_pause(tasks, buffer):
        if place.position == place.end:
            task = claim(tasks)
            if task == NO_TASK:
                return True
            place.position = task * ITEMSETS_PER_TASK
            place.end = min(place.position + ITEMSETS_PER_TASK, len(source.chosen))
        itemset = source.chosen[place.position]
        start, size = sets.offsets[itemset], sets.offsets[itemset + 1] - sets.offsets[itemset]
        right, right_hash = np.uint64(0), np.uint64(0)
        if len(source.consequent):
            place.position += 1
            left_support = source.row_counts[itemset]
        elif place.following < size and place.depth + 1 < size:
            moved[place.depth] = place.following
            place.following += 1
            for depth in range(place.depth + 1):
                right |= ONE << np.uint64(moved[depth])
                right_hash += sets.token_hashes[sets.tokens[start + moved[depth]]]
            left_support = sets.supports[find(sets, sets, itemset, right, sets.hashes[itemset] - right_hash)]
        else:
            if place.depth:
                place.depth -= 1
                place.following = moved[place.depth] + 1
            else:
                place.position += 1
                place.following = 0
            continue
        # Moving more items to the right cannot raise the confidence, but it can raise the lift.
        if product_at_least(sets.supports[itemset], source.confidence[1], source.confidence[0], left_support):
            right_support = source.consequent_support
            if right:
                place.depth += 1
                right_support = sets.supports[find(sets, sets, itemset, ~right, right_hash)]
            _report(source, itemset, right, left_support, right_support, buffer)
    return False


@inlined
def _report(
    source: Source, itemset: int, right: np.uint64, left_support: int, right_support: int, buffer: Buffer
) -> None:
    sets = source.itemsets
    support = sets.supports[itemset]
    observed, expected = support * source.transactions, left_support * right_support
    if not product_at_least(observed, source.lift[1], source.lift[0], expected):
        return
    start, at = sets.offsets[itemset], next_token(buffer)
    for side in range(2):
        for position in range(sets.offsets[itemset + 1] - start):
            buffer.tokens[at] = sets.tokens[start + position]
            at += np.int64(right >> np.uint64(position) & ONE) == side
        buffer.tokens[at] = len(sets.token_hashes)
        at += 1 - side
    for token in source.consequent:
        buffer.tokens[at] = token
        at += 1
    row = commit(buffer, at - next_token(buffer), support)
    buffer.measures[row, CONFIDENCE] = millionths(support, left_support)
    buffer.measures[row, LIFT] = millionths(observed, expected)
    buffer.measures[row, LEFT_SUPPORT] = left_support
    buffer.measures[row, RIGHT_SUPPORT] = right_support
