"""Patients whose risk rises with age, pressure and smoking, and a ready-made model of them."""

from copy import deepcopy
from functools import cache

import numpy as np
from django.utils import timezone

from mining.algorithms.bayes import NaiveBayes
from mining.algorithms.validation import CrossValidation
from mining.models import RiskModel
from mining.prediction.evaluation import describe_predictors, evaluate
from patients.catalogue.current import current_catalogue
from patients.warehouse.outcomes import Outcome
from tests.fixtures.records import add_patient, add_patients, entries

from .samples import patients


def fill(hospital, n=300, seed=0, shuffle=False, with_ethnicity=False):
    """A first visit in 2005, and a second in 2010 that gives the outcome away. Returns who had an attack."""
    rows, outcomes, _ = patients(n, seed)
    outcomes = np.random.default_rng(seed).permutation(outcomes) if shuffle else outcomes
    catalogue, records = current_catalogue(), {}
    for number, (row, had_one) in enumerate(zip(rows.itertuples(), outcomes, strict=True)):
        first = {"sbp": f"{row.sbp:.4f} mmHg", "smoking": "current" if row.smoker == "yes" else "never"}
        first |= {"ethnicity": "white" if had_one else "asian"} if with_ethnicity else {}
        later = {"heart_attack": "yes" if had_one else "no", "ldl": f"{200 if had_one else 90} mg/dL"}
        records[f"N{number}"] = entries(
            {"2005-06-01": first, "2010-06-01": later},
            catalogue,
            record_number=f"N{number}",
            sex=("female", "male")[number % 2],
            birth_date=f"{2005 - int(row.age)}-01-01",
            followed_for_heart_attack="2020-01-01",
        )
    add_patients(hospital, records)
    return outcomes


def add_smoker(hospital, record_number="00417", visits=None, **fields):
    fields = {"sex": "male", "birth_date": "1958-01-01", "family_name": "Varnek"} | fields
    visits = visits or {"2020-06-01": {"sbp": "170 mmHg", "smoking": "current"}}
    return add_patient(hospital, record_number, visits, **{key: text for key, text in fields.items() if text})


@cache
def _fitted():
    rows, outcomes, _ = patients(500)
    rows["smoking"] = rows.pop("smoker").cat.rename_categories({"yes": "current", "no": "never"})
    rows = (
        rows.drop(columns="noise")
        .assign(sex=["female", "male"] * 250, hospital=0)
        .astype({"sex": "category"})
    )
    scorecard = NaiveBayes().fit(rows, outcomes).scorecard_
    card = evaluate(NaiveBayes(), CrossValidation.of(rows, outcomes, np.ones(500)), None, {})
    card |= {"patients": 500, "events": int(outcomes.sum()), "hospitals": 1, "years": [], "left_out": []}
    return scorecard.to_json(), card | {"predictors": describe_predictors(scorecard, rows)}


def add_model(hospital=None, **fields):
    """An active ten-year model: the hospital's own, or shared."""
    scorecard, card = deepcopy(_fitted())
    usual = {
        "title": "A first heart attack within 10 years",
        "verified_only": hospital is None,
        "is_synthetic": False,
        "activated_at": timezone.now(),
        "cohort_data": {},
        "outcome_data": Outcome().to_json(),
        "population": {"ages": [35, 85], "sexes": ["female", "male"], "needs": []},
        "scorecard_data": scorecard,
        "card": card,
        "auroc": card["overall"]["auroc"]["value"],
    }
    return RiskModel.objects.create(hospital=hospital, **usual | fields)
