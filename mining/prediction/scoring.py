"""Gives every patient of a snapshot a risk by one model, or the reason for none, and the age of the data."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mining.models import RiskModel
from mining.prediction.eligibility import DIED, no_visit_reason, reasons_outside, reasons_over, weighed_keys
from mining.prediction.features import IndexVisits, scoring_rows
from mining.prediction.stages import OF_A_STAY, days_until_stale, stage_of
from patients.warehouse.snapshot import Snapshot

PATIENTS_AT_ONCE = 200_000


def risks_or_reasons(
    model: RiskModel,
    snapshot: Snapshot,
    *,
    as_of_now: bool = True,
    progress: Callable[[float], None] = lambda share: None,
) -> pd.DataFrame:
    """A row for each patient: those of `scoring_rows`, with `risk`, `low`, `high` and `reason`.

    The risk is blank exactly where there is a reason. Unless `as_of_now`, what came after the model's
    moment, such as a discharge or a death, is no reason.
    """
    rows = scoring_rows(snapshot, model.outcome.index, latest_only=True)
    figures = np.full((len(rows), 3), np.nan)
    reasons = reasons_over(model, rows) if as_of_now else np.full(len(rows), "", dtype=object)
    remaining = np.flatnonzero(reasons == "")
    for start in range(0, len(remaining), PATIENTS_AT_ONCE):
        progress(start / len(remaining))
        part = remaining[start : start + PATIENTS_AT_ONCE]
        visits = IndexVisits(snapshot, rows.iloc[part])
        reasons[part] = reasons_outside(model, visits, as_of_now=as_of_now)
        if (inside := reasons[part] == "").any():
            features = visits.features[inside]
            risks, limits = model.scorecard.risk(features), model.scorecard.interval(features)
            figures[part[inside]] = np.column_stack([risks, limits])
    rows = rows.assign(risk=figures[:, 0], low=figures[:, 1], high=figures[:, 2], reason=reasons)
    everybody = snapshot.frame(
        "SELECT patient, if(is_dead AND $now, $died, $absent) AS absence FROM patients ORDER BY patient",
        now=as_of_now,
        died=DIED,
        absent=no_visit_reason(model),
    )
    # Whole numbers stay whole where a patient has no row.
    found = everybody.merge(rows.astype({"hospital": "Int32", "index_day": "Int32"}), "left", "patient")
    return found.assign(reason=found["reason"].fillna(found.pop("absence")))


def data_ages(model: RiskModel, visits: IndexVisits, today: int) -> pd.DataFrame:
    """For each row, the `data_day` on which its risk rests, and whether that `is_stale`.

    It is the day of the newest measurement that the model reads, since a contact by telephone renews none.
    Days that are not on the calendar have no age.
    """
    is_of_a_stay = stage_of(model.outcome) in OF_A_STAY
    return visits.query(
        """SELECT coalesce(max(f.day), any_value(v.index_day)) AS data_day,
            coalesce(any_value(is_calendar) AND data_day < $oldest, false) AS is_stale
        FROM scored_visits v JOIN patients USING (patient) LEFT JOIN (
            FROM facts SEMI JOIN (FROM variables WHERE kind = 'number') USING (variable)
            WHERE variable IN $keys
        ) f ON f.patient = v.patient AND f.day <= v.index_day
        GROUP BY row ORDER BY row""",
        keys=["", *([] if is_of_a_stay else weighed_keys(model))],
        oldest=today - days_until_stale(model.outcome),
    )
