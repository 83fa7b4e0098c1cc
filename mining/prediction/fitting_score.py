"""Finds the published score that fits a study's outcome, so that patterns can be set beside it."""

import numpy as np

from core.words import listed
from mining.algorithms.published_scores import published_scores
from mining.analyses import phrases
from mining.prediction.features import IndexVisits
from mining.prediction.published_scores import input_name
from mining.prediction.score_inputs import arrival_inputs, score_inputs
from mining.prediction.stages import ARRIVAL, BEFORE, stage_of
from patients.warehouse.labels import Labels
from patients.warehouse.outcomes import DEATH, DEATH_IN_HOSPITAL
from patients.warehouse.snapshot import Snapshot

DEATHS = (DEATH, DEATH_IN_HOSPITAL, "dead_at_30_days")
LEAST_SHARE_SCORED = 0.5


def fitting_score(snapshot: Snapshot, labels: Labels) -> tuple[str, np.ndarray] | str:
    """The name of the score that the most patients have, and each one's risk by it, or NaN. Or why none."""
    outcome, stage = labels.outcome, stage_of(labels.outcome)
    visits = IndexVisits(snapshot, labels.rows, outcome.event)
    if stage == BEFORE and outcome.horizon_days:
        inputs = score_inputs(visits, as_of_now=False)
    elif stage == ARRIVAL and outcome.event in DEATHS:
        inputs = arrival_inputs(visits)
    else:
        return phrases.NO_SCORE_FITS()
    scores = [score for score in published_scores().values() if score.stage == stage]
    risks = {score.name: score.calculate(inputs) / 100 for score in scores}
    name = min(risks, key=lambda name: np.isnan(risks[name]).sum())
    if np.isfinite(risks[name]).mean() >= LEAST_SHARE_SCORED:
        return name, risks[name]
    lacking = {
        score.name: [
            input_name(key, visits)
            for (why, key), applies in score.obstacles(inputs).items()
            if why == "missing" and applies.mean() > 1 - LEAST_SHARE_SCORED
        ]
        for score in scores
    }
    nearest = min(lacking, key=lambda name: len(lacking[name]))
    if not lacking[nearest]:
        return phrases.TOO_FEW_SCORED()
    return phrases.SCORE_LACKS(score=nearest, inputs=listed(lacking[nearest]))
