"""Labels who had an outcome and who did not, with weights that allow for censoring."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from core.errors import UserError
from core.statistics.survival import survival
from patients.records.dates import DAYS_PER_YEAR
from patients.warehouse.outcomes import (
    ANY_ATTACK,
    AT_DISCHARGE,
    AT_FIRST_ATTACK,
    DEATH,
    DEATH_IN_HOSPITAL,
    DEATH_OR_ATTACK,
    FIRST_ATTACK,
    LEFT_OUT,
    YEAR_ON,
    Outcome,
)
from patients.warehouse.snapshot import Snapshot
from patients.warehouse.stays import DISCHARGES, YEARS_ON, age_on

# With less of a hospital still followed at the horizon, a few patients would stand in for too many.
LEAST_SHARE_FOLLOWED = 0.1


class FollowUpTooShort(UserError):
    def __init__(self, outcome: Outcome, longest_days: float) -> None:
        years = longest_days / DAYS_PER_YEAR
        self.years = math.floor(years) if years >= 1 else math.floor(years * 100) / 100
        offer = f"a horizon of {self.years:g} years" if self.years else "a horizon of 0 (at the same visit)"
        super().__init__(f"Too few of these patients were followed for {outcome.span}. Try {offer}.")


@dataclass(frozen=True)
class Labels:
    """`rows` has patient, hospital, sex, age, index_day, event and weight, in order of patient.

    Patients whose follow-up ended early have no row: the others' weights stand in for them.
    """

    outcome: Outcome
    rows: pd.DataFrame
    left_out: dict[str, int]  # By reason, in words.

    @property
    def rate(self) -> float:
        return float(np.average(self.rows.event, weights=self.rows.weight))


def follow_up(snapshot: Snapshot, outcome: Outcome) -> tuple[pd.DataFrame, dict[str, int]]:
    """The patients who could have the event, and why the others could not. `outcome` is `in_cohort`.

    A row's label is its place among all the cohort's patients. Beside the columns of `Labels` it has the days
    `event_after`, `followed_for` and `died_after`, and `at_index` for an event at the index visit itself.
    """
    cohort = snapshot.cohort
    rows = snapshot.frame(_timeline_query(outcome), event=outcome.event)
    for column in ("event_after", "followed_for", "died_after"):
        rows[column] = rows[column].astype("float64")
    left_out: dict[str, int] = {}
    rows = _without(rows, ~rows.has_index, "no_index", left_out)
    if outcome.index == AT_FIRST_ATTACK and (cohort.has_limits or cohort.conditions):
        rows = _without(rows, rows.was_chosen_later, "attack_first", left_out)
    had_it = rows.had_before | (rows.at_index & (outcome.horizon_days > 0))
    rows = _without(rows, had_it, "had_event", left_out)
    rows = _without(rows, rows.had_undated, "undated_event", left_out)
    if outcome.horizon_days == 0:
        is_blank = ~(rows.at_index | rows.is_answered)
        return _without(rows, is_blank, "no_answer", left_out), left_out
    return _without(rows, ~(rows.followed_for > 0), "not_followed", left_out), left_out


def label(
    snapshot: Snapshot, outcome: Outcome, among: list[int] | None = None, *, keeps_lost: bool = False
) -> Labels:
    """With `among`, those patients alone are labelled, and stand in only for each other.

    With `keeps_lost`, those whose follow-up ended early have a row too, of weight 0.
    """
    outcome = outcome.in_cohort(snapshot.cohort, snapshot.catalogue)
    rows, left_out = follow_up(snapshot, outcome)
    if among is not None:
        rows = rows[rows.patient.isin(among)]
    if outcome.horizon_days == 0:
        rows = rows.assign(event=rows.at_index, weight=1.0)
    else:
        rows, longest_days = _weigh(rows, outcome.horizon_days)
        rows = _without(rows, ~rows.is_supported, "hospital_too_short", left_out)
        if rows.empty:
            raise FollowUpTooShort(outcome, longest_days) if left_out else _nobody(left_out)
        rows = _without(rows, (rows.weight == 0) & (not keeps_lost), "lost_early", left_out)
    if rows.empty:
        raise _nobody(left_out)
    columns = ["patient", "hospital", "sex", "age", "index_day", "event", "weight"]
    if outcome.index == AT_DISCHARGE:
        columns.append("arrival_day")
    return Labels(outcome, rows[columns].reset_index(drop=True), left_out)


def label_as_far_as_followed(snapshot: Snapshot, outcome: Outcome, least_years: float = 0) -> Labels:
    """At the outcome's horizon or else the longest that follow-up supports, from `least_years` up."""
    try:
        return label(snapshot, outcome)
    except FollowUpTooShort as refusal:
        if refusal.years < least_years:
            raise
        return label(snapshot, replace(outcome, horizon_years=refusal.years))


def _without(
    rows: pd.DataFrame, which: "pd.Series[bool]", reason: str, left_out: dict[str, int]
) -> pd.DataFrame:
    if which.any():
        left_out[LEFT_OUT[reason]] = int(which.sum())
    return rows[~which]


def _nobody(left_out: dict[str, int]) -> UserError:
    advice = "Choose an event that these records hold, or record follow-up."
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in left_out.items())
    return UserError(
        f"No patient is left to analyse: {reasons}. {advice}"
        if reasons
        else "No patient matches this cohort."
    )


def _weigh(rows: pd.DataFrame, horizon: int) -> tuple[pd.DataFrame, float]:
    """Inverse probability of censoring, by hospital. Also the longest horizon that some hospital supports."""
    event = (rows.event_after <= horizon).to_numpy()
    ends = np.fmin(rows.event_after, rows.followed_for).to_numpy()
    is_censored = (rows.event_after.isna() & ~(rows.died_after <= rows.followed_for)).to_numpy()
    weight, is_supported, longest = np.zeros(len(rows)), np.zeros(len(rows), bool), 0.0
    for members in rows.groupby("hospital").indices.values():
        days, still_followed = _censoring_curve(ends[members], is_censored[members])
        too_few = days[still_followed[1:] < LEAST_SHARE_FOLLOWED]
        longest = max(longest, too_few[0] if len(too_few) else days[-1])
        is_supported[members] = not len(too_few) or too_few[0] >= horizon
        known = members[~is_censored[members] | (ends[members] >= horizon)]
        chance = still_followed[np.searchsorted(days, np.minimum(ends[known], horizon))]
        weight[known] = 1 / np.maximum(chance, LEAST_SHARE_FOLLOWED)
    return rows.assign(event=event, weight=weight, is_supported=is_supported), longest


def _censoring_curve(ends: np.ndarray, is_censored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Kaplan-Meier chance of still being followed: element i holds just before `days[i]`."""
    days, which, leaving = np.unique(ends, return_inverse=True, return_counts=True)
    censored = np.bincount(which, is_censored)
    # Events come before the censoring of their day, so they are not at risk of it.
    at_risk = len(ends) - np.cumsum(leaving) + censored
    return days, np.concatenate([[1.0], survival(at_risk, censored)])


def _timeline_query(outcome: Outcome) -> str:
    is_attack = outcome.event in (FIRST_ATTACK, ANY_ATTACK)
    if is_attack:
        happenings, followed_to = (
            "SELECT patient, day, true AS is_yes FROM attacks",
            "followed_for_attacks_to",
        )
        # An answer of "no" on the day, or follow-up beyond it, shows that there was none at the visit.
        answered = "attacks IS NOT NULL AND coalesce(followed_for_attacks_to >= index_day, index_day IS NULL)"
    elif outcome.event == DEATH:
        happenings = "SELECT patient, death_day AS day, true AS is_yes FROM patients WHERE is_dead"
        followed_to, answered = "last_day", "is_dead IS NOT NULL"
    elif outcome.event == DEATH_OR_ATTACK:
        happenings = """SELECT patient, day, true AS is_yes FROM attacks
            UNION ALL SELECT patient, death_day, true FROM patients WHERE is_dead"""
        followed_to, answered = "last_day", "false"
    elif outcome.event == DEATH_IN_HOSPITAL:
        happenings = "SELECT patient, day, died_in_hospital AS is_yes FROM attacks WHERE is_yes NOT NULL"
        followed_to, answered = "last_day", "answered_at_index"
    else:
        happenings = "SELECT patient, day, value = 1 AS is_yes FROM facts WHERE variable = $event"
        followed_to = "if(last_answer IS NULL, NULL, coalesce(death_day, last_answer))"
        answered = "answered_at_index"
    history = (
        "OR patient IN (SELECT patient FROM facts JOIN indexed USING (patient) WHERE variable = 'previous_mi'"
        " AND value = 1 AND coalesce(day <= index_day, day IS NULL))"
    )
    indexed = """SELECT *, (index_day IS NOT NULL OR patient IN (SELECT patient FROM visits)) AS has_index,
        false AS was_chosen_later FROM patients"""
    if outcome.index == AT_FIRST_ATTACK:
        indexed = """SELECT p.* REPLACE (a.day AS index_day, a.age AS index_age),
            a.patient IS NOT NULL AS has_index,
            coalesce(p.index_day > a.day, false) AS was_chosen_later
            FROM patients p LEFT JOIN (FROM attacks WHERE ordinal = 1) a USING (patient)"""
    elif moments := {AT_DISCHARGE: DISCHARGES, YEAR_ON: YEARS_ON}.get(outcome.index):
        age = f"coalesce(m.age, {age_on('m.day')})"
        indexed = f"""SELECT DISTINCT ON (p.patient) p.* REPLACE (m.day AS index_day, {age} AS index_age),
            arrival_day, m.patient IS NOT NULL AS has_index, false AS was_chosen_later
            FROM patients p LEFT JOIN ({moments}) m ON m.patient = p.patient AND m.day >= p.index_day
            ORDER BY m.day"""
    counts_earlier = outcome.event not in (ANY_ATTACK, DEATH_OR_ATTACK, DEATH_IN_HOSPITAL)
    # A death on the day of the index is the event, at once; any other event of that day was already there.
    same_day_counts = outcome.event == DEATH and outcome.horizon_days > 0
    at_index_counts = not same_day_counts and (counts_earlier or outcome.horizon_days == 0)
    return f"""
        WITH indexed AS ({indexed}),
        seen AS (
            SELECT patient, max(day) AS last_answer,
                   bool_or(is_yes AND day < index_day) AS was_before,
                   bool_or(is_yes AND day IS NULL AND index_day IS NOT NULL) AS was_undated,
                   bool_or(is_yes AND day IS NOT DISTINCT FROM index_day) AS was_at_index,
                   bool_or(day IS NOT DISTINCT FROM index_day) AS answered_at_index,
                   min(day) FILTER (is_yes AND day {">=" if same_day_counts else ">"} index_day) AS event_day
            FROM ({happenings}) JOIN indexed USING (patient) GROUP BY patient)
        SELECT patient, hospital, sex, index_age AS age, index_day, has_index, was_chosen_later,
               $event AS event_key, {"arrival_day," if outcome.index == AT_DISCHARGE else ""}
               ({counts_earlier} AND coalesce(was_before, false))
                   {history if outcome.event == FIRST_ATTACK else ""} AS had_before,
               {counts_earlier} AND coalesce(was_undated, false) AS had_undated,
               {at_index_counts} AND coalesce(was_at_index, false) AS at_index,
               coalesce({answered}, false) AS is_answered,
               event_day - index_day AS event_after,
               greatest({followed_to} - index_day, event_day - index_day + 0.5) AS followed_for,
               death_day - index_day AS died_after
        FROM indexed LEFT JOIN seen USING (patient) ORDER BY patient"""
