"""Judges many admissions at once, and counts their states by group.

DuckDB runs each plain test once, and NumPy joins and counts them, which takes half the time of `state_sql`.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from core.coded_columns import Coded
from patients.warehouse.running_totals import ROWS
from patients.warehouse.snapshot import Snapshot
from reports.audit.indicators import EXCLUDED, STATES, WENT_HOME, Indicator, none_applies
from reports.audit.rules import Rule

ITEMS = ("items_met", "items_missed", "items_unknown", "items_admissions")
# In this order, AND is the least of two and OR the greatest.
_FALSE, _UNDECIDED, _TRUE = range(3)
_RULED_OUT = Rule("is_ruled_out")
# By truth, a position in STATES. The later state wins.
_IF_ELIGIBLE, _IF_MET = np.array([3, 2, 0], np.int8), np.array([1, 2, 0], np.int8)
_IS_NOT_MISSED = np.array([_TRUE, _FALSE, _UNDECIDED, _TRUE], np.int8)  # By state.

Truths = dict[str, np.ndarray]  # By the SQL of a plain test.


def _truth(rule: Rule, truths: Truths) -> np.ndarray:
    operands = [_truth(each, truths) for each in rule.operands]
    if rule.operator == "NOT":
        return _TRUE - operands[0]
    return {"AND": np.minimum, "OR": np.maximum}[rule.operator](*operands) if operands else truths[rule.sql]


def _states(indicator: Indicator, truths: Truths) -> np.ndarray:
    if parts := {part.is_not_missed.sql: _states(part, truths) for part in indicator.parts}:
        are_excluded = np.min([*parts.values()], axis=0) == STATES.index(EXCLUDED)
        truths = truths | {sql: _IS_NOT_MISSED.take(states) for sql, states in parts.items()}
        truths[none_applies(indicator.parts).sql] = _TRUE * are_excluded.astype(np.int8)
    eligible, met = _truth(indicator.eligible & ~_RULED_OUT, truths), _truth(indicator.met, truths)
    return np.maximum(_IF_ELIGIBLE.take(eligible), _IF_MET.take(met))


def _count(indicator: Indicator, truths: Truths, groups: np.ndarray, size: int) -> np.ndarray:
    """For each of `size` groups, its admissions by state and then its ITEMS. `groups` has each row's."""

    def by_state(states: np.ndarray) -> np.ndarray:
        return np.bincount(places + states, minlength=len(STATES) * size).reshape(size, len(STATES))

    places = len(STATES) * groups
    admissions = by_state(_states(indicator, truths))
    if not indicator.counts_items:
        return np.column_stack([admissions, np.zeros_like(admissions)])
    excluded, is_eligible = STATES.index(EXCLUDED), truths[WENT_HOME.sql] == _TRUE
    parts = [np.where(is_eligible, _states(part, truths), excluded) for part in indicator.parts]
    items, earliest = np.sum([by_state(part) for part in parts], axis=0), by_state(np.min(parts, axis=0))
    return np.column_stack([admissions, items[:, :3], earliest[:, 0] + earliest[:, 1]])


def count_states(indicators: Sequence[Indicator], group: str, where: str, snapshot: Snapshot) -> pa.Table:
    """A running total of the admissions that `where` picks, by `value` of `group` and `indicator`'s place."""
    singles = [part for indicator in indicators for part in indicator.parts or [indicator]]
    rules = [_RULED_OUT, WENT_HOME, *(rule for each in singles for rule in (each.eligible, each.met))]
    tests = list(dict.fromkeys(test for rule in rules for test in rule.plain_tests))
    columns = ", ".join(f"{test} AS test_{number}" for number, test in enumerate(tests))
    rows = snapshot.sql.sql(
        f"SELECT {columns}, {snapshot.is_old} AS is_old, {group} AS value FROM admissions WHERE {where}"
    ).to_arrow_table()
    truths = {
        test: column.is_null().to_numpy() + np.int8(_TRUE) * column.fill_null(False).to_numpy()
        for test, column in zip(tests, rows.columns, strict=False)
    }
    coded = Coded.of(rows["value"].combine_chunks())
    groups = 2 * coded.codes.astype(np.intp) + rows["is_old"].to_numpy()
    size = 2 * len(coded.values)
    numbers = np.concatenate([_count(each, truths, groups, size) for each in indicators])
    positions, places = np.divmod(np.arange(len(numbers)), size or 1)
    keys = {"is_old": places % 2 == 1, "value": coded.values.take(places // 2), "indicator": positions}
    totals = dict(zip([*STATES, *ITEMS], numbers.T, strict=True))
    return pa.table(keys | totals | {ROWS: numbers[:, : len(STATES)].sum(axis=1)})
