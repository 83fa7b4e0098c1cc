"""Finds the published score that fits a study's outcome, so that patterns can be set beside it."""

import numpy as np

from mining.algorithms.published_scores import published_scores
from mining.prediction.features import IndexVisits
from mining.prediction.score_inputs import arrival_inputs, score_inputs
from mining.prediction.stages import ARRIVAL, BEFORE, stage_of
from patients.warehouse.labels import Labels
from patients.warehouse.outcomes import DEATH, DEATH_IN_HOSPITAL
from patients.warehouse.snapshot import Snapshot

DEATHS = (DEATH, DEATH_IN_HOSPITAL, "dead_at_30_days")
LEAST_SHARE_SCORED = 0.5


def fitting_score(snapshot: Snapshot, labels: Labels) -> tuple[str, np.ndarray] | None:
    """The name of the score that the most patients have, and each one's risk by it, or NaN."""
    outcome, stage = labels.outcome, stage_of(labels.outcome)
    visits = IndexVisits(snapshot, labels.rows, outcome.event)
    if stage == BEFORE and outcome.horizon_days:
        inputs = score_inputs(visits, as_of_now=False)
    elif stage == ARRIVAL and outcome.event in DEATHS:
        inputs = arrival_inputs(visits)
    else:
        return None
    scores = [score for score in published_scores().values() if score.stage == stage]
    risks = {score.name: score.calculate(inputs) / 100 for score in scores}
    name = min(risks, key=lambda name: np.isnan(risks[name]).sum())
    return (name, risks[name]) if np.isfinite(risks[name]).mean() >= LEAST_SHARE_SCORED else None
