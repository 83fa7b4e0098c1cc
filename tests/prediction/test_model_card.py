import numpy as np
import pandas as pd
import pytest

from hospitals.gate import Gate
from mining.algorithms.bayes import NaiveBayes
from mining.algorithms.validation import CrossValidation
from mining.prediction.assessment import assess
from mining.prediction.evaluation import evaluate

from .registry import add_model, add_smoker
from .samples import patients


def test_never_and_former_smokers_count_as_not_now_in_a_model_that_learnt_only_that(cast):
    rows, outcomes, _ = patients(1000)
    rows["smoking"] = rows.pop("smoker").cat.rename_categories({"yes": "current", "no": "not_current"})
    model = add_model(cast.hospital, scorecard_data=NaiveBayes().fit(rows, outcomes).scorecard_.to_json())
    found = {}
    for answer in ("never", "former", "not_current"):
        patient = add_smoker(cast.hospital, answer, {"2020-06-01": {"sbp": "150 mmHg", "smoking": answer}})
        (estimate,) = (one for one in assess(Gate(cast.doctor), patient.pk).estimates if one.model == model)
        found[answer] = next(line.log_odds for line in estimate.contributions if line.key == "smoking")
    assert found["never"] == found["former"] == pytest.approx(found["not_current"])
    assert found["never"] < 0


def test_the_card_names_a_suspect_value(cast, client_of):
    outcomes = np.arange(230) < 30
    glucose = np.where(outcomes, 108, np.linspace(72, 144, 230))
    rows = pd.DataFrame({"glucose": glucose, "age": 40 + np.arange(230) % 40, "hospital": 0})
    rows["sex"] = pd.Categorical(["female", "male"] * 115)
    model = add_model(cast.hospital)
    model.card |= evaluate(NaiveBayes(), CrossValidation.of(rows, outcomes, np.ones(230)), None, {})
    model.save()
    page = client_of(cast.doctor).get(model.get_absolute_url()).text
    assert "Glucose 108 mg/dL</strong> may be a default" in page
    assert "The 30 patients with exactly this value had the event far more often" in page
