"""Expected deaths after a heart attack, from one logistic model of the state on arrival.

A release stores the model, so that a hospital can work out its own exact figure beside its published peers.
"""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from core.small_counts import FEW
from patients.warehouse.running_totals import RunningTotals, due_by
from patients.warehouse.snapshot import Snapshot, new_cursor
from reports.tallies.fatality import events
from reports.tallies.tally import PATIENTS, Cell, Cells, Kind, Measure, Tally, today

if TYPE_CHECKING:
    import pandas as pd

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


_TERMS = ", ".join(f"({sql})::DOUBLE AS {name}" for name, sql in TERMS.items())
# Each hospital answers for all that it admitted, so a transferred patient counts at both.
_ARRIVALS = f"""(SELECT patient, e.hospital, ordinal, deaths, due, {_TERMS}
    FROM ({events(FUNNEL_DAYS, "counted_attacks")}) e LEFT JOIN admissions USING (patient, encounter)
    WHERE survival_known)"""
_MEASURES = [PATIENTS, Measure("deaths", PATIENTS), Measure("expected", PATIENTS, Kind.AMOUNT)]


def fit(snapshot: Snapshot) -> Model:
    where = f"coalesce(due <= {today()}, true)"
    return _fit(snapshot.frame(f"FROM {_ARRIVALS} WHERE {where} ORDER BY patient, ordinal"))


def _fit(rows: "pd.DataFrame") -> Model:
    """Ridge regression on standardised terms. A blank counts as the mean."""
    from sklearn.linear_model import LogisticRegression

    if rows.deaths.nunique() < 2:
        return {}
    # A term that only a few patients tell apart would describe those patients.
    names = [name for name in TERMS if rows[name].count() - max(rows[name].value_counts(), default=0) > FEW]
    if not names:
        return {"intercept": float(np.log(rows.deaths.mean() / (1 - rows.deaths.mean()))), "terms": {}}
    means = rows[names].mean()
    centred = (rows[names] - means).fillna(0)
    spreads = centred.std(ddof=0)
    fitted = LogisticRegression(tol=1e-8, solver="newton-cholesky").fit(centred / spreads, rows.deaths)
    slopes = fitted.coef_[0] / spreads
    terms = {name: [float(means[name]), float(slopes[name])] for name in names}
    return {"intercept": float(fitted.intercept_[0]), "terms": terms}


def _predicted(model: Model, rows: str = _ARRIVALS) -> str:
    risk = "deaths::DOUBLE"
    if model:
        terms = [
            f"{float(slope)}::DOUBLE * coalesce({name} - {float(mean)}, 0)"
            for name, (mean, slope) in model["terms"].items()
            if name in TERMS
        ]
        risk = f"1 / (1 + exp(-({' + '.join([str(float(model['intercept'])), *terms])})))"
    return f"SELECT *, hospital AS site, true AS patients, {risk} AS expected FROM {rows}"


def _predict(snapshot: Snapshot) -> None:
    snapshot.rows(f"CREATE OR REPLACE TEMP TABLE predicted AS {_predicted(fit(snapshot))}")


def _fit_and_count(totals: RunningTotals) -> Cells:
    """A change to one patient moves the model, so what is kept up to date is the rows to fit it to."""
    keys = {"who": "abs(patient)"} | {name: name for name in ("ordinal", "hospital", "due", "deaths", *TERMS)}
    arrivals = due_by(today(), totals.table(_ARRIVALS, keys))
    with new_cursor() as sql:
        sql.register("arrivals", arrivals)
        rows = _predicted(_fit(arrivals.to_pandas()), "arrivals")
        found = sql.execute(
            f"SELECT site, count(*), count_if(deaths), sum(expected) FROM ({rows}) GROUP BY 1 ORDER BY 1"
        )
        return Cells(((s,), Cell(patients=n, deaths=d, expected=e)) for s, n, d, e in found.fetchall())


def expected_deaths(model: Model | None = None) -> Tally:
    """By hospital. Without a model, one is fitted to the same records."""
    if model is not None:
        return Tally(
            f"expected deaths {json.dumps(model)}", ("site",), _predicted(model), _MEASURES, due="due"
        )
    return Tally(
        "expected deaths",
        ("site",),
        "FROM predicted",
        _MEASURES,
        prepare=_predict,
        due="due",
        count_live=_fit_and_count,
    )
