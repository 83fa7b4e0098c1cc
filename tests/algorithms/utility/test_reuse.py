"""Moving the threshold, and updating after changes, give what a fresh search would."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mining.algorithms.utility.measuring import measure
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.result import (
    RESERVE,
    UtilityResult,
    mine_utility,
    move_threshold,
    update_utility,
)
from mining.algorithms.utility.transactions import Transactions
from tests.algorithms.utility import twin
from tests.algorithms.utility.test_search import random_rows
from tests.algorithms.utility.twin import brute_force, listed

changes = st.tuples(st.sets(st.integers(0, 13), max_size=3), st.lists(twin.rows, max_size=3))
pack = Transactions.from_rows


def never_loaded():
    pytest.fail("The earlier result should have been enough.")


@settings(max_examples=150)
@given(
    twin.databases,
    twin.queries(),
    st.sampled_from([0, 0.2, 0.6]),
    st.lists(changes | twin.thresholds, min_size=1, max_size=5),
)
def test_any_run_of_changes_and_moves_equals_the_twin(rows, query, reserve, steps):
    result = mine_utility(pack(rows), query, reserve=reserve)
    for step in steps:
        result = UtilityResult.from_bytes(result.to_bytes())
        if isinstance(step, dict):
            query = replace(query, **{"min_utility": None, "top": None} | step)
            result = move_threshold(result, pack(rows), **step)
        else:
            gone, added = step
            removed = [row for number, row in enumerate(rows) if number in gone]
            rows = [row for number, row in enumerate(rows) if number not in gone] + added
            result = update_utility(result, pack(rows), removed=pack(removed), added=pack(added))
        assert listed(result) == brute_force(rows, query)


@pytest.mark.parametrize("moved", [{"min_utility": 900}, {"min_utility": 580}, {"top": 5}])
def test_a_move_within_the_reserve_reads_no_transactions(moved):
    rows = random_rows(7, 1000, 12, 6)
    earlier = mine_utility(pack(rows), UtilityQuery(min_utility=600), reserve=RESERVE)
    assert listed(move_threshold(earlier, never_loaded, **moved)) == brute_force(rows, UtilityQuery(**moved))


@pytest.mark.parametrize("wanted", [{"min_utility": 3000}, {"top": 30}])
def test_a_small_change_reads_only_the_changed_rows(wanted):
    rows, added, query = random_rows(8, 3000, 12, 6), random_rows(9, 3, 12, 6), UtilityQuery(**wanted)
    earlier = mine_utility(pack(rows), query, reserve=RESERVE)
    updated = update_utility(earlier, never_loaded, removed=pack(rows[:3]), added=pack(added))
    assert listed(updated) == brute_force(rows[3:] + added, query) != listed(earlier)


def test_an_item_that_was_too_rare_comes_back():
    rows, added = [{1: 9, 2: 9}, {3: 2}], [{3: 8, 4: 1}]
    earlier = mine_utility(pack(rows), UtilityQuery(min_utility=10), reserve=0.5)
    updated = update_utility(earlier, pack(rows + added), removed=pack([]), added=pack(added))
    assert listed(updated) == [((1, 2), 18), ((3,), 10)]


@pytest.mark.parametrize("step", [1, 110, 10**8], ids=["few items", "many items", "large numbers"])
def test_itemsets_are_measured_in_other_transactions(step):
    def spaced(rows):
        return [{item * step: utility for item, utility in row.items()} for row in rows]

    itemsets = mine_utility(pack(spaced(random_rows(10, 90, 11, 9))), UtilityQuery(top=600)).patterns
    rows = spaced(random_rows(11, 1100, 14, 6))
    holders = [(itemset, [row for row in rows if set(itemset) <= set(row)]) for itemset, _ in itemsets]
    utilities, supports = measure(itemsets, pack(rows))
    assert supports.tolist() == [len(held) for _, held in holders]
    assert utilities.tolist() == [
        sum(row[item] for row in held for item in itemset) for itemset, held in holders
    ]
