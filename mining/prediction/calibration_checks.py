"""Checks whether a model's risks came true in the latest patients whom it did not learn from."""

from datetime import date, timedelta
from typing import Any

from core.errors import UserError
from hospitals.gate import Scope
from mining.algorithms.drift import WAITING, drift_verdict
from mining.models import RiskModel
from mining.prediction.cohort_risks import cohort_risks
from mining.prediction.evaluation import as_json
from patients.warehouse.cohorts import Cohort
from patients.warehouse.snapshot import open_snapshot

WINDOW = timedelta(days=730)
TIME_TO_RECORD = timedelta(days=30)  # Deaths are known at once, and survivals only later.


def check_calibration(model: RiskModel, scope: Scope, today: date) -> tuple[str, dict[str, Any]]:
    """The verdict, and the figures behind it. Records without dates are all taken to be recent."""
    settled = Cohort(date_to=today - timedelta(days=model.outcome.horizon_days) - TIME_TO_RECORD)
    with open_snapshot(scope) as snapshot:
        latest, has_dates = snapshot.rows(
            "SELECT max(date) FILTER (date <= $until), count(date) > 0 FROM visits", until=settled.date_to
        )[0]
    if has_dates and not latest:
        return WAITING, {}
    window = Cohort(date_from=latest - WINDOW, date_to=latest) if has_dates else Cohort()
    try:
        risks = cohort_risks(model, scope, window)
    except UserError:  # Nobody has a known outcome, or the model applies to nobody.
        return WAITING, {}
    found = risks.found.among(~risks.is_seen)
    verdict = drift_verdict(found)
    is_shown = verdict != WAITING and (not scope.verified_only or found.rarer_count >= scope.fewest_patients)
    return verdict, {"cohort": window.to_json()} | (as_json(found.summary()) if is_shown else {})
