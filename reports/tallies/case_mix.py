"""Expected deaths after a heart attack, from one logistic model of the state on arrival.

A release stores the model, so that a hospital can work out its own exact figure beside its published peers.
"""

import json
from functools import partial
from typing import Any

import numpy as np

from core.small_counts import FEW
from patients.warehouse.snapshot import Snapshot
from reports.tallies.fatality import events
from reports.tallies.tally import PATIENTS, Kind, Measure, Tally

FUNNEL_DAYS = 30
# Known on arrival. What was done in the hospital must not excuse its outcome.
TERMS = {
    "age": "e.age",
    "female": "e.sex = 'female'",
    "stemi": "type = 'stemi'",
    "nstemi": "type = 'nstemi'",
    "recurrent": "ordinal > 1",
    "killip_class": "try_cast(killip_class AS DOUBLE)",
    "cardiac_arrest": "cardiac_arrest = 'yes'",
    "sbp": "sbp",
    "heart_rate": "heart_rate",
    "diabetes": "diabetes = 'yes'",
}
# The intercept, and each term's mean and slope. It is empty where there is nothing to learn.
Model = dict[str, Any]


def _arrivals() -> str:
    """Each hospital answers for all that it admitted, so a transferred patient counts at both."""
    terms = ", ".join(f"({sql})::DOUBLE AS {name}" for name, sql in TERMS.items())
    return f"""SELECT patient, e.hospital, ordinal, deaths, {terms}
        FROM ({events(FUNNEL_DAYS, "counted_attacks")}) e LEFT JOIN admissions USING (patient, encounter)
        WHERE survival_known"""


def fit(snapshot: Snapshot) -> Model:
    """Ridge regression on standardised terms. A blank counts as the mean."""
    from sklearn.linear_model import LogisticRegression

    rows = snapshot.frame(f"FROM ({_arrivals()}) ORDER BY patient, ordinal")
    if rows.deaths.nunique() < 2:
        return {}
    # A term that only a few patients tell apart would describe those patients.
    names = [name for name in TERMS if rows[name].count() - max(rows[name].value_counts(), default=0) > FEW]
    if not names:
        return {"intercept": float(np.log(rows.deaths.mean() / (1 - rows.deaths.mean()))), "terms": {}}
    means = rows[names].mean()
    centred = (rows[names] - means).fillna(0)
    spreads = centred.std(ddof=0)
    fitted = LogisticRegression(tol=1e-8, max_iter=1000).fit(centred / spreads, rows.deaths)
    slopes = fitted.coef_[0] / spreads
    terms = {name: [float(means[name]), float(slopes[name])] for name in names}
    return {"intercept": float(fitted.intercept_[0]), "terms": terms}


def _predict(snapshot: Snapshot, model: Model | None = None) -> None:
    model, risk = fit(snapshot) if model is None else model, "deaths::DOUBLE"
    if model:
        terms = [
            f"{float(slope)} * coalesce({name} - {float(mean)}, 0)"
            for name, (mean, slope) in model["terms"].items()
            if name in TERMS
        ]
        risk = f"1 / (1 + exp(-({' + '.join([str(float(model['intercept'])), *terms])})))"
    snapshot.rows(
        f"""CREATE OR REPLACE TEMP TABLE predicted AS
        SELECT patient, hospital, true AS patients, deaths, {risk} AS expected FROM ({_arrivals()})"""
    )


def expected_deaths(model: Model | None = None) -> Tally:
    """By hospital. Without a model, one is fitted to the same records."""
    return Tally(
        "expected deaths" + ("" if model is None else f" {json.dumps(model)}"),
        ("site",),
        "SELECT *, hospital AS site FROM predicted",
        [PATIENTS, Measure("deaths", PATIENTS), Measure("expected", PATIENTS, Kind.AMOUNT)],
        prepare=partial(_predict, model=model),
    )
