"""Makes and stores a `Prediction` for each risk that is shown, with its inputs."""

import hashlib
import json
from itertools import compress
from typing import Any

import pandas as pd

from hospitals.gate import Gate
from mining.algorithms.bayes.columns import HOSPITAL
from mining.models import Prediction, RiskModel
from mining.prediction.explanation import keys_of
from mining.prediction.published_scores import ScoreResult


def predict(gate: Gate, model: RiskModel, rows: pd.DataFrame, features: pd.DataFrame) -> list[Prediction]:
    """A prediction for each row, not yet stored."""
    scorecard = model.scorecard
    keys = {HOSPITAL, *(key for term in scorecard.terms for key in keys_of(term))}
    names = sorted(keys.intersection(features))
    values, is_known = features[names].to_numpy(object), features[names].notna().to_numpy()
    risks, limits = scorecard.risk(features).tolist(), scorecard.interval(features).tolist()
    predictions = []
    for position, (patient, day) in enumerate(zip(rows["patient"], rows["index_day"], strict=True)):
        inputs = dict(compress(zip(names, values[position], strict=True), is_known[position]))
        low, high = limits[position]
        predictions.append(
            _prediction(gate, patient, day, inputs, model=model, risk=risks[position], low=low, high=high)
        )
    return predictions


def predictions_of(gate: Gate, patient_id: int, scores: list[ScoreResult]) -> list[Prediction]:
    """For each score that gave a risk."""
    return [
        _prediction(gate, patient_id, one.day, one.inputs, score=one.key, risk=one.risk, low=0, high=1)
        for one in scores
        if one.risk is not None
    ]


def _prediction(gate: Gate, patient_id: int, day: Any, inputs: dict[str, Any], **answer: Any) -> Prediction:
    day = None if pd.isna(day) else int(day)
    fingerprint = hashlib.sha256(json.dumps([day, inputs]).encode()).hexdigest()[:32]
    return Prediction(
        patient_id=patient_id,
        day=day,
        inputs=inputs,
        fingerprint=fingerprint,
        first_shown_to=gate.user,
        **answer,
    )


def store(predictions: list[Prediction]) -> None:
    Prediction.objects.bulk_create(predictions, batch_size=500, ignore_conflicts=True)
