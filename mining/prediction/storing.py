"""Keeping each prediction that is shown, with its model and inputs."""

import hashlib
import json
from itertools import compress

import pandas as pd

from hospitals.gate import Gate
from mining.algorithms.bayes.columns import HOSPITAL
from mining.algorithms.bayes.terms import PatternTerm
from mining.models import Prediction, RiskModel


def predict(gate: Gate, model: RiskModel, rows: pd.DataFrame, features: pd.DataFrame) -> list[Prediction]:
    """A prediction for each row, not yet stored."""
    scorecard = model.scorecard
    keys = {HOSPITAL}
    for term in scorecard.terms:
        keys |= {part.column for part in term.findings} if isinstance(term, PatternTerm) else {term.name}
    names = sorted(keys.intersection(features))
    values, is_known = features[names].to_numpy(object), features[names].notna().to_numpy()
    risks, limits = scorecard.risk(features).tolist(), scorecard.interval(features).tolist()
    predictions = []
    for position, (patient, day) in enumerate(zip(rows["patient"], rows["index_day"], strict=True)):
        inputs = dict(compress(zip(names, values[position], strict=True), is_known[position]))
        day = None if pd.isna(day) else int(day)
        predictions.append(
            Prediction(
                model=model,
                patient_id=patient,
                day=day,
                inputs=inputs,
                fingerprint=hashlib.sha256(json.dumps([day, inputs]).encode()).hexdigest()[:32],
                risk=risks[position],
                low=limits[position][0],
                high=limits[position][1],
                first_shown_to=gate.user,
            )
        )
    return predictions


def store(predictions: list[Prediction]) -> None:
    Prediction.objects.bulk_create(predictions, batch_size=500, ignore_conflicts=True)
