"""Turns episodes into claims for the one confirmation, by a nested case-control comparison.

Whoever has the event early has had little time for anything to come before it, so whole patients cannot be
compared. Each case is set beside controls of the same sex and age who were still free of the event just as
long after their own start. All of them are asked what happened in the days before that moment.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from mining.algorithms.confirmation import YEARS_PER_BAND, Claim, Comparison
from mining.algorithms.episodes.curves import Curves
from mining.algorithms.episodes.histories import Histories
from mining.algorithms.patterns import join_arrays, select_runs
from mining.analyses.episodes.follow_up import FollowUp

MOST_CONTROLS, MOST_MOMENTS = 10, 100_000
SHARE_UNMATCHED = 0.1
NOW = "now"


def matched_moments(patients: pd.DataFrame, held_out: np.ndarray) -> pd.DataFrame:
    """Each case and each control, with its `row` in `patients`, its day (`followed`) and `is_case`."""
    random, exits, had_it = np.random.default_rng(0), patients.exit.to_numpy(), patients.had_it.to_numpy()
    most = np.clip(MOST_MOMENTS // max(had_it.sum(), 1), 1, MOST_CONTROLS)
    # A case is no control on its own day, and so sorts before the others who left on that day.
    leaving = 2 * exits + ~had_it
    strata = [held_out, patients.sex, patients.age.astype("float64").fillna(-1) // YEARS_PER_BAND]
    rows, of_case = [], []
    for members in patients.groupby(strata).indices.values():
        in_order = members[np.argsort(leaving[members], kind="stable")]
        cases = in_order[had_it[in_order]]
        later = len(members) - np.searchsorted(leaving[in_order], leaving[cases], "right")
        if not later.any():
            continue
        # A stratum's cases all get as many controls, without repeats. The few that cannot are left out.
        each = min(most, int(np.quantile(later[later > 0], SHARE_UNMATCHED)))
        cases, later = cases[later >= each], later[later >= each, None]
        edges = len(members) - later + later * np.arange(each + 1) // each
        rows.append(np.column_stack([cases, in_order[random.integers(edges[:, :-1], edges[:, 1:])]]).ravel())
        of_case.append(cases.repeat(each + 1))
    row, case = join_arrays(rows), join_arrays(of_case)
    moments = patients[["age", "sex"]].iloc[row].reset_index(drop=True)
    return moments.assign(row=row, followed=exits[case], is_case=row == case)


class CaseControl:
    def __init__(self, follow_up: FollowUp, held_out: np.ndarray, target: str, max_gap: int) -> None:
        moments = matched_moments(follow_up.patients, held_out)
        rows, days = moments.row.to_numpy(), moments.followed.to_numpy()
        self._comparison = Comparison(moments, moments.is_case, held_out[rows], variable=target)
        # Each moment gets a history of its own, which ends in NOW.
        histories, numbers = follow_up.histories, np.arange(len(rows))
        offsets, events = select_runs(np.searchsorted(histories.patients, np.arange(len(held_out) + 1)), rows)
        owners = numbers.repeat(np.diff(offsets))
        is_before = histories.times[events] < days[owners]
        owners, events = owners[is_before], events[is_before]
        pasts = Histories.from_columns(
            np.r_[owners, numbers],
            np.r_[histories.times[events], days],
            np.r_[histories.events[events], np.full(len(rows), len(histories.names))],
            [*histories.names, NOW],
        )
        self._curves = Curves(pasts, max_gap)
        self._curves_without_gap = Curves(pasts, int(days.max(initial=0)) + 1)

    def claim(self, steps: Sequence[str], window: int) -> Claim:
        """That the event is likelier within `window` days of the first of these steps."""
        variables = tuple(step.partition(":")[0] for step in steps)
        return Claim(self._comparison, tuple(steps), variables, partial(self._match, len(steps), window))

    def _match(self, size: int, window: int, steps: Sequence[str]) -> np.ndarray:
        """A step that is left out may have been a stepping stone, so then only the window holds."""
        curves = self._curves if len(steps) == size else self._curves_without_gap
        found = curves.of([*steps, NOW]).whole
        return np.unique(found.patients[found.widths <= window])
