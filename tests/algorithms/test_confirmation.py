import numpy as np
import pandas as pd
import pytest

from core.statistics.proportions import adjusted_relative_risk, proportion, relative_risk
from mining.algorithms.confirmation import Holders, is_held_out, weigh_evidence
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.result import mine_utility
from mining.algorithms.utility.transactions import Transactions


def test_intervals_equal_the_check_values():
    assert np.round(proportion(15, 120), 4).tolist() == [0.125, 0.0772, 0.196]
    assert np.round(relative_risk(30, 200, 20, 400), 3).tolist() == [3.0, 1.749, 5.147]
    assert np.round(adjusted_relative_risk([30], [200], [20], [400]), 3).tolist() == [3.0, 1.749, 5.147]
    for all_had_it in (relative_risk(3, 3, 50, 1000), adjusted_relative_risk([3], [3], [50], [1000])):
        assert all_had_it.value == pytest.approx(20) and np.isnan(all_had_it.low)
    assert np.isnan(relative_risk(0, 10, 5, 10).low) and np.isnan(relative_risk(5, 10, 0, 10).value)


def test_a_finding_that_only_marks_old_age_is_not_confirmed():
    random = np.random.default_rng(0)
    is_old = random.random(6000) < 0.5
    event = random.random(6000) < np.where(is_old, 0.3, 0.05)
    rows = pd.DataFrame({"event": event, "weight": 1.0, "age": np.where(is_old, 75, 45), "sex": "male"})
    has_finding = random.random(6000) < np.where(is_old, 0.8, 0.1)
    figures = weigh_evidence(rows, is_held_out(rows.index), [np.flatnonzero(has_finding)]).iloc[0]
    assert figures.rate == pytest.approx(event[has_finding].mean())
    assert figures.risk_low > 2 and figures.adjusted_risk_low < 1 < figures.adjusted_risk_high
    assert not figures.confirmed


@pytest.mark.slow
def test_shuffled_outcomes_confirm_a_pattern_in_at_most_one_run_of_ten():
    random, patients = np.random.default_rng(1), 2000
    has = random.random((patients, 20)) < 0.15 + 0.3 * random.random((patients, 1))
    items, offsets = np.nonzero(has)[1], np.concatenate([[0], has.sum(1).cumsum()])
    transactions, holders = (
        Transactions.from_arrays(items, items % 3 + 1, offsets),
        Holders(items, offsets, 20),
    )
    rows = pd.DataFrame({"weight": 1.0, "age": random.integers(40, 80, patients), "sex": "female"})
    held_out, real = is_held_out(rows.index), random.random(patients) < 0.08 + 0.3 * has[:, :2].all(1)

    def confirms(event):
        found = mine_utility(transactions.take(event & ~held_out), UtilityQuery(top=300, max_size=4)).patterns
        members = (holders.rows_with(pattern) for pattern, _ in found)
        return weigh_evidence(rows.assign(event=event), held_out, members).confirmed.any()

    assert confirms(real)
    assert sum(confirms(random.permutation(real)) for _ in range(60)) <= 6
