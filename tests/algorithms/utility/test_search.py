from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import Cancelled, UserError
from mining.algorithms.control import Control, Shard, TooManyPatterns
from mining.algorithms.patterns import offsets_of
from mining.algorithms.utility.query import STRATEGIES, UtilityQuery
from mining.algorithms.utility.result import merge_shards, mine_utility, reached_by_top
from mining.algorithms.utility.transactions import Transactions
from tests.algorithms.utility.twin import brute_force, databases, listed, queries

each_strategy = pytest.mark.parametrize("strategy", STRATEGIES)


def mined(rows, query, **control):
    return listed(mine_utility(Transactions.from_rows(rows), query, Control(**control)))


def random_rows(seed, count, items, length):
    random = np.random.default_rng(seed)
    popularity = 1 / np.arange(1, items + 1) ** 0.7
    chosen = (random.choice(items, length, p=popularity / popularity.sum()).tolist() for _ in range(count))
    return [{item: int(random.integers(0, 9)) for item in row} for row in chosen]


@settings(max_examples=400)
@given(databases, queries(), st.integers(1, 3), st.sampled_from([1, 2**24, 2**40]))
def test_the_miner_equals_its_twin(rows, query, threads, scale):
    # Small utilities are added in 32-bit lanes, and large ones are not.
    rows = [{item: utility * scale for item, utility in row.items()} for row in rows]
    query = replace(query, min_utility=query.min_utility and query.min_utility * scale)
    assert mined(rows, query, threads=threads) == brute_force(rows, query)


@given(databases, queries(), st.integers(2, 4), st.sampled_from([0, 0.3]))
def test_merged_shards_equal_one_search(rows, query, total, reserve):
    transactions = Transactions.from_rows(rows)
    options = {"reserve": reserve, "reached": reached_by_top(transactions, query, Control())}
    shards = [
        mine_utility(transactions, query, Control(threads=1 + number, shard=Shard(number, total)), **options)
        for number in range(total)
    ]
    assert listed(merge_shards(shards)) == brute_force(rows, query)


@each_strategy
@pytest.mark.parametrize(
    ("rows", "wanted"),
    [
        pytest.param(
            random_rows(1, 3000, 120, 6), {"min_utility": 14}, id="more items than a row key has bits"
        ),
        pytest.param(random_rows(2, 1500, 3000, 5), {"min_utility": 20}, id="sparse"),
        pytest.param(random_rows(3, 30, 14, 26), {"min_utility": 60}, id="dense and deep"),
        pytest.param(random_rows(3, 30, 14, 26), {"top": 900}, id="many of the top"),
        pytest.param(random_rows(12, 200, 56, 12), {"min_utility": 50}, id="every lane"),
        pytest.param(
            random_rows(13, 80, 56, 40), {"top": 2000, "max_size": 3}, id="every lane, short patterns"
        ),
        pytest.param(random_rows(15, 40, 130, 36), {"top": 3000, "max_size": 3}, id="wide grids"),
        pytest.param(random_rows(4, 2, 400, 900), {"min_utility": 16, "max_size": 2}, id="long rows"),
        pytest.param(random_rows(5, 45_000, 9, 4), {"top": 50, "required": [2]}, id="prepared in parts"),
    ],
)
def test_larger_shapes_equal_the_twin(rows, wanted, strategy):
    query = UtilityQuery(**wanted, strategy=strategy)
    assert mined(rows, query) == brute_force(rows, query) != []


@pytest.mark.parametrize(
    "wanted", [{"top": 3000}, {"top": 3000, "max_size": 6}, {"top": 300, "required": [9, 30]}]
)
def test_the_strategies_agree_where_the_twin_is_too_slow(wanted):
    rows = random_rows(14, 300, 58, 60)
    assert mined(rows, UtilityQuery(**wanted)) == mined(rows, UtilityQuery(**wanted, strategy="hui-miner"))


@pytest.mark.parametrize("items", [31, 33, 34, 64, 65, 66, 67, 257, 258, 259])
def test_rows_that_end_at_the_edge_of_a_mask_keep_every_item(items):
    rows = [dict.fromkeys(range(items), 1), dict.fromkeys(range(1, items), 1), {0: 1}]
    everything_but_0 = tuple(range(1, items))
    shorter = [tuple(item for item in everything_but_0 if item != left_out) for left_out in everything_but_0]
    assert dict(mined(rows, UtilityQuery(min_utility=2 * items - 4))) == {
        everything_but_0: 2 * items - 2,
        **dict.fromkeys(shorter, 2 * items - 4),
    }


def test_the_strategies_agree_on_more_rows_than_are_remembered_for_merging():
    random = np.random.default_rng(16)
    rows, items = np.nonzero(random.random((60_000, 22)) < np.linspace(0.8, 0.4, 22))
    transactions = Transactions.from_arrays(
        items, random.integers(0, 9, len(items)), offsets_of(np.bincount(rows))
    )
    by_grids, by_lists = (
        mine_utility(transactions, UtilityQuery(top=40, strategy=each)) for each in STRATEGIES
    )
    assert listed(by_grids) == listed(by_lists)


@each_strategy
def test_the_threshold_is_inclusive(strategy):
    query = UtilityQuery(min_utility=110, strategy=strategy)
    assert mined([{1: 1, 2: 1}] * 55 + [{3: 1}] * 45, query) == [((1, 2), 110)]
    assert mined([{1: 1, 2: 1}] * 55 + [{3: 1}] * 45, replace(query, min_utility=111)) == []


@each_strategy
@pytest.mark.parametrize(
    "wanted", [{"top": 3}, {"min_utility": 2**62, "max_size": 3}, {"min_utility": 2**63 - 1}]
)
def test_utilities_use_all_64_bits(strategy, wanted):
    rows = [{1: 2**62, 2: 2**61, 3: 2**60 - 1, 4: 2**60}]
    query = UtilityQuery(**wanted, strategy=strategy)
    assert mined(rows, query) == brute_force(rows, query) != []


@each_strategy
@pytest.mark.parametrize("utilities", [[2**i for i in range(60)], [2**i for i in range(60)][::-1], [1] * 300])
def test_the_best_of_one_long_row_is_found_without_trying_every_subset(strategy, utilities):
    best = mined([dict(enumerate(utilities))], UtilityQuery(top=1, strategy=strategy))
    assert best == [(tuple(range(len(utilities))), sum(utilities))]


def test_overflow_is_refused():
    with pytest.raises(UserError, match="64 bits"):
        mined([{1: 2**62}, {1: 2**62}], UtilityQuery(top=1))


@each_strategy
def test_an_explosion_stops_at_the_limit_with_advice(strategy):
    rows = [dict.fromkeys(range(40), 1)] * 200
    with pytest.raises(TooManyPatterns, match=r"limit of 50,000 patterns.*Raise the threshold"):
        mined(rows, UtilityQuery(min_utility=2, strategy=strategy), limit=50_000)


@each_strategy
def test_endless_ties_for_the_top_stop_at_the_limit(strategy):
    rows = [{99: 5} | dict.fromkeys(range(40), 0)]
    with pytest.raises(TooManyPatterns):
        mined(rows, UtilityQuery(top=1, strategy=strategy), limit=1000)


def test_ties_that_are_pushed_out_of_the_top_do_not_count_against_the_limit():
    tied = [dict.fromkeys(range(16), 0) | {16: 50}, dict.fromkeys(range(16), 1)]
    rows = [*tied, {20: 30, 21: 30}]
    assert mined(rows, UtilityQuery(top=1), limit=10, threads=1) == [((20, 21), 60)]


@each_strategy
def test_a_long_search_reports_progress_and_can_be_cancelled(strategy):
    rows = random_rows(6, 400, 70, 150)
    shares = []
    with pytest.raises(Cancelled):
        query = UtilityQuery(min_utility=6000, strategy=strategy)
        mined(rows, query, limit=2**62, progress=shares.append, stop=lambda: len(shares) > 1)
    assert 0 == shares[0] < shares[1] < 1


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({}, "either"),
        ({"top": 1, "min_utility": 1}, "either"),
        ({"top": 0}, "from 1 up"),
        ({"min_utility": 1.5}, "whole number"),
        ({"top": 1, "required": [1], "excluded": [1]}, "both required and excluded"),
        ({"top": 1, "required": [1, 2], "max_size": 1}, "largest size is 1"),
        ({"top": 1, "strategy": "guess"}, "no strategy"),
    ],
)
def test_an_impossible_query_is_refused(wanted, message):
    with pytest.raises(UserError, match=message):
        UtilityQuery(**wanted)


@pytest.mark.parametrize(
    ("items", "utilities", "message"),
    [
        ([1, 1], [1, 1], "item 1 twice"),
        ([1, -2], [1, 1], "Items"),
        ([1, 2], [1, -1], "Utilities"),
        ([1, 2], [1, 0.5], "Utilities"),
    ],
)
def test_bad_arrays_are_refused(items, utilities, message):
    with pytest.raises(UserError, match=message):
        Transactions.from_arrays(np.array(items), np.array(utilities), np.array([0, 2]))
