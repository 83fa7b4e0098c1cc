"""Sets a stored model's risks beside what happened to a cohort, for a test, a recalibration or a check."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from core.errors import UserError
from hospitals.gate import Scope
from mining.algorithms.evaluation import Predictions
from mining.models import RiskModel
from mining.prediction.eligibility import reasons_outside
from mining.prediction.evaluation import describe_data
from mining.prediction.features import IndexVisits
from patients.catalogue.current import catalogue_for
from patients.models import Patient
from patients.records.dates import day_of
from patients.warehouse.cohorts import Cohort
from patients.warehouse.conditions import ANY
from patients.warehouse.files import Progress
from patients.warehouse.labels import FollowUpTooShort, Labels, label
from patients.warehouse.outcomes import ANY_ATTACK, FIRST_ATTACK, FIRST_VISIT
from patients.warehouse.snapshot import Snapshot, open_snapshot

REAL_PATIENT = "A model that learnt from synthetic patients never scores real ones."


@dataclass(frozen=True)
class CohortRisks:
    """The patients with a known outcome to whom the model applies, in one order throughout."""

    cohort: Cohort  # The model's own, narrowed as was asked.
    members: int  # Of that cohort, with those who were left out.
    labels: Labels
    features: pd.DataFrame
    found: Predictions
    is_seen: np.ndarray  # The patient was in a cohort that the model learnt from or was recalibrated on.
    data: dict[str, Any]  # As on a card.
    data_version: str

    def require(self, fewest: int, purpose: str) -> None:
        if self.found.rarer_count < fewest:
            raise UserError(
                f"{purpose} needs at least {fewest} patients who had the event and {fewest} who did not. "
                "Widen the cohort."
            )


def cohort_risks(
    model: RiskModel, scope: Scope, asked: Cohort, progress: Progress = lambda share: None
) -> CohortRisks:
    cohort = narrowed(model, asked, scope)
    with open_snapshot(scope, cohort, progress) as snapshot:
        try:
            labels = label(snapshot, model.outcome)
        except FollowUpTooShort:
            raise UserError(
                f"Too few of these patients were followed for the model's {model.outcome.span}. "
                "Choose earlier years."
            ) from None
        visits = IndexVisits(snapshot, labels.rows)
        reasons = reasons_outside(model, visits, as_of_now=False)
        if model.is_synthetic:
            reasons[~labels.rows["hospital"].isin([h.pk for h in scope.hospitals if h.is_synthetic])] = (
                REAL_PATIENT
            )
        inside, outside = reasons == "", Counter(reasons[reasons != ""])
        if not inside.any():
            raise UserError(f"The model applies to none of these patients. {' '.join(outside)}")
        left_out = {
            f"had no estimate ({reason[0].lower()}{reason[1:-1]})": n for reason, n in outside.items()
        }
        rows, features = (table[inside].reset_index(drop=True) for table in (labels.rows, visits.features))
        labels = Labels(labels.outcome, rows, labels.left_out | left_out)
        return CohortRisks(
            cohort,
            snapshot.value("SELECT count(*) FROM patients"),
            labels,
            features,
            Predictions(rows["event"], model.scorecard.risk(features), rows["weight"]),
            np.any([_in_training_cohort(one, snapshot, rows) for one in model.lineage], axis=0),
            describe_data(labels, IndexVisits(snapshot, rows)),
            snapshot.data_version,
        )


def narrowed(model: RiskModel, asked: Cohort, scope: Scope) -> Cohort:
    """Those of the asked cohort whom the model is for, counted from its index. Its years and sites lapse."""
    own, outcome = model.cohort, model.outcome
    if (
        outcome.event in (FIRST_ATTACK, ANY_ATTACK)
        and outcome.index == FIRST_VISIT
        and asked.had_attack not in (None, own.had_attack)
    ):
        raise UserError(
            "A cohort chosen by who had a heart attack gives the answer away. Set that filter to either."
        )
    single = {
        name: [getattr(one, name) for one in (own, asked) if getattr(one, name) not in (None, "", ())]
        for name in ("sex", "had_attack", "findings", "patient_list")
    }
    alternatives = {tuple(each for each in one.where if each.group == ANY) for one in (own, asked)} - {()}
    if (
        any(len(set(stated)) > 1 for stated in [*single.values(), alternatives])
        or asked.index_event not in ("", own.index)
        or asked.landmark_days not in (None, own.landmark_days)
    ):
        whom = replace(own, hospitals=(), date_from=None, date_to=None).describe(catalogue_for(scope))
        raise UserError(
            f"The model is for: {whom}. It keeps its own index, landmark and conditions, "
            "so leave out the filters that differ from them."
        )
    both = replace(
        own,
        hospitals=asked.hospitals,
        date_from=asked.date_from,
        date_to=asked.date_to,
        age_min=max((age for age in (own.age_min, asked.age_min) if age is not None), default=None),
        age_max=min((age for age in (own.age_max, asked.age_max) if age is not None), default=None),
        where=tuple(dict.fromkeys(own.where + asked.where)),
        **{name: stated[0] for name, stated in single.items() if stated},
    )
    return both if both.index == own.index else replace(both, index_event=own.index)


def _in_training_cohort(model: RiskModel, snapshot: Snapshot, rows: pd.DataFrame) -> np.ndarray:
    """A model lists no patients. Its own are those of its cohort who were on record when it was made."""
    sites = {model.hospital_id} if model.hospital_id else {*model.cohort.hospitals} or {*rows["hospital"]}
    is_seen = rows["hospital"].isin(sites).to_numpy()
    if model.starter or not is_seen.any():
        return np.zeros(len(rows), bool)
    chosen = snapshot.frame(
        f"SELECT patient, is_calendar FROM ({snapshot.selection(model.cohort).chosen}) "
        "JOIN stored_patients USING (patient)"
    )
    came_later = Patient.objects.filter(hospital_id__in=sites, created_in__written_at__gt=model.created_at)
    has_later_index = rows["patient"].isin(chosen["patient"][chosen["is_calendar"]]) & (
        rows["index_day"].astype("float64") > day_of(model.created_at.date())
    )
    was_there = rows["patient"].isin(chosen["patient"]) & ~rows["patient"].isin(
        list(came_later.values_list("pk", flat=True))
    )
    return is_seen & (was_there & ~has_later_index).to_numpy()
