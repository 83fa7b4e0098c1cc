"""Reads how each patient's follow-up ended: with the event, with a death that came first, or with neither."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.errors import UserError
from core.statistics.survival import CENSORED, COMPETING, EVENT
from mining.analyses.baseline.columns import read_columns
from mining.analyses.baseline.fields import DIED_IN_HOSPITAL, is_known_later
from mining.analyses.study import Study
from mining.analyses.survival.curves import span_of
from mining.analyses.survival.definition import LOGISTIC
from patients.warehouse.labels import Labels, follow_up, label, label_as_far_as_followed
from patients.warehouse.outcomes import (
    COHORT_INDEXES,
    DEATH,
    EVENTS,
    INDEXES,
    LEFT_OUT,
    LONGEST_HORIZON_YEARS,
    Outcome,
)

STAY_EVENTS = {DIED_IN_HOSPITAL: "death in hospital", "dead_at_30_days": "death within 30 days"}


@dataclass(frozen=True)
class Course:
    event: str  # In words, for the middle of a sentence.
    origin: str  # Such as "the first visit".
    rows: np.ndarray  # Each patient's place in the cohort's columns.
    ends: np.ndarray  # CENSORED, EVENT or COMPETING.
    left_out: dict[str, int]
    days: np.ndarray | None = None  # None where it is known only whether the event happened.
    horizon_days: int | None = None  # Where follow-up was cut off.
    is_death: bool = False
    # For a logistic model of a dated event: 0 for those lost early, and over 1 for those who stand in.
    weights: np.ndarray | None = None

    @property
    def had_event(self) -> np.ndarray:
        return self.ends == EVENT

    @property
    def span(self) -> str:
        """Such as "5 years". Empty where all of the follow-up counts."""
        return span_of(self.horizon_days) if self.horizon_days else ""

    @property
    def is_logistic(self) -> bool:
        return self.days is None or self.weights is not None

    def among(self, which: np.ndarray) -> Self:
        arrays = {name: getattr(self, name) for name in ("rows", "ends", "days", "weights")}
        return replace(self, **{name: each[which] for name, each in arrays.items() if each is not None})


def read_course(study: Study) -> Course:
    """With its times where the records have them, and otherwise as a yes or no."""
    event, years = study.settings["event"], study.settings["horizon_years"]
    if event == DIED_IN_HOSPITAL or years == 0:
        return _whether(study)
    if not study.snapshot.value("SELECT count(index_day) FROM patients"):
        course = _whether(study)
        if len(course.rows):
            study.notes.append(
                "These records have no dates, so there are no curves. The figures say whether the event "
                "was recorded, and not when."
            )
        return course
    if event in EVENTS or not is_known_later(event, study.catalogue) or study.snapshot.cohort.landmark_days:
        return _when(study)
    # A complication is mostly recorded with its admission, and then has no day of its own to count to.
    in_stay = _whether(study)
    later = study.snapshot.value(
        """SELECT count(DISTINCT patient) FROM facts JOIN patients USING (patient)
        WHERE variable = $event AND value = 1 AND day > index_day""",
        event=event,
    )
    if in_stay.had_event.sum() < max(later, 1):
        return _when(study)
    study.notes.append(
        "This event is recorded with the index visit or admission, so there are no curves. The figures are "
        "about whether it happened then."
    )
    return in_stay


def _whether(study: Study) -> Course:
    event, cohort = study.settings["event"], study.snapshot.cohort
    origin = COHORT_INDEXES.get(cohort.unit, INDEXES["first_visit"])
    name = STAY_EVENTS.get(event) or Outcome(event).event_name(study.catalogue)
    if event in EVENTS:
        rows, left_out = follow_up(
            study.snapshot, Outcome(event, horizon_years=0).in_cohort(cohort, study.catalogue)
        )
        return Course(name, origin, rows.index.to_numpy(), rows.at_index.to_numpy(int), left_out)
    (column,) = read_columns(study.snapshot, study.scope, [event])
    known, blanks = np.flatnonzero(column.is_known), int((~column.is_known).sum())
    had_event = column.values[known] == list(column.levels).index("yes")
    return Course(
        name, origin, known, had_event.astype(int), {LEFT_OUT["no_answer"]: blanks} if blanks else {}
    )


def _when(study: Study) -> Course:
    years = study.settings["horizon_years"]
    outcome = Outcome(study.settings["event"], horizon_years=years or LONGEST_HORIZON_YEARS)
    if not outcome.horizon_days:
        raise UserError("Count the event for a day or more, or with a horizon of 0 for the index alone.")
    outcome = outcome.in_cohort(study.snapshot.cohort, study.catalogue)
    rows, left_out = follow_up(study.snapshot, outcome)
    weights = None
    if study.settings["model"] == LOGISTIC and len(rows):
        labels = _labels(study, outcome)
        outcome, years = labels.outcome, labels.outcome.horizon_years
        weights = labels.rows.set_index("patient").weight.reindex(rows.patient, fill_value=0).to_numpy()
    died_first = rows.event_after.isna() & (rows.died_after <= rows.followed_for)
    ends = np.select([rows.event_after.notna(), died_first], [EVENT, COMPETING], CENSORED)
    days = np.select(
        [ends == EVENT, ends == COMPETING], [rows.event_after, rows.died_after], rows.followed_for
    )
    if years:
        ends = np.where(days > outcome.horizon_days, CENSORED, ends)
        days = np.minimum(days, outcome.horizon_days)
    name, origin = outcome.event_name(study.catalogue), (INDEXES | COHORT_INDEXES)[outcome.index]
    horizon, is_death = outcome.horizon_days if years else None, outcome.event == DEATH
    return Course(
        name, origin, rows.index.to_numpy(), ends, left_out, days.clip(0), horizon, is_death, weights
    )


def _labels(study: Study, outcome: Outcome) -> Labels:
    """Odds need a horizon. By default it is the usual one, or the longest that follow-up supports."""
    if study.settings["horizon_years"]:
        return label(study.snapshot, outcome)
    usual = replace(outcome, horizon_years=Outcome().horizon_years)
    return label_as_far_as_followed(study.snapshot, usual, least_years=0.01)
