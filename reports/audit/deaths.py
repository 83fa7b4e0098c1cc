"""Observed and expected deaths: in hospital by GRACE, and at 30 days by the registry's active model.

Both read only what was known on arrival, so what a hospital did cannot excuse its outcome.
"""

from collections.abc import Iterable
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

from core.statistics.estimate import Estimate
from core.statistics.rates import poisson_ratio
from hospitals.models import Hospital
from mining.algorithms import grace
from mining.models import RiskModel
from patients.records.dates import day_of
from patients.warehouse.outcomes import AT_FIRST_ATTACK, DEATH
from patients.warehouse.running_totals import due_by, summed
from patients.warehouse.snapshot import Snapshot
from reports.audit.engine import Audit

DAYS = 30
# Event, index and horizon. Records without dates state the outcome as an answer of the admission.
OUTCOMES_AT_30_DAYS = ((DEATH, AT_FIRST_ATTACK, DAYS), ("dead_at_30_days", AT_FIRST_ATTACK, 0))
ADMISSIONS_AT_ONCE = 200_000
GRACE_INPUTS = {name: name for name in grace.COEFFICIENTS} | {
    "killip_class": "killip_class::INT",
    **{name: f"({name} = 'yes')::INT" for name in ("cardiac_arrest", "marker_raised")},
    # An answer stands, since a STEMI may be diagnosed from a bundle branch block.
    "st_deviation": "coalesce(st_deviation = 'yes', nullif(diagnosis = 'stemi', false))::INT",
}
_LOG_ODDS = " + ".join(f"{weight}::DOUBLE * {GRACE_INPUTS[n]}" for n, weight in grace.COEFFICIENTS.items())
GRACE_RISK = f"1 / (1 + exp(-({grace.INTERCEPT} + {_LOG_ODDS})))"
# Rows of admissions with `died` and `risk`, either of which may be unknown, and any day `due`.
IN_HOSPITAL = f"""(SELECT *, died_in_hospital AS died, {GRACE_RISK} AS risk, NULL::INT AS due
    FROM admissions WHERE NOT is_ruled_out)"""
IS_SCORED = "died IS NOT NULL AND risk IS NOT NULL"


class Deaths(NamedTuple):
    """`deaths` and `expected` are of the `scored` admissions: those with a known outcome and a risk."""

    scored: int = 0
    deaths: int = 0
    expected: float = 0.0
    squares: float = 0.0  # The sum of the squared risks. The variance of `deaths` is `expected` less this.
    unscored: int = 0
    unscored_deaths: int = 0

    @classmethod
    def total(cls, parts: Iterable["Deaths"]) -> "Deaths":
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def all_deaths(self) -> int:
        return self.deaths + self.unscored_deaths

    @property
    def ratio(self) -> Estimate:
        """Observed over expected, with the exact Poisson interval."""
        return Estimate.of(poisson_ratio(self.deaths, self.expected), decimals=2)


def deaths_by(audit: Audit, group: str, rows: str = IN_HOSPITAL) -> dict[Any, Deaths]:
    """For each value of the SQL expression `group`. `rows` is IN_HOSPITAL, or from `rows_at_30_days`."""
    tests = {"scored": "is_scored", "deaths": "is_scored AND died", "unscored": "NOT is_scored"}
    tests["unscored_deaths"] = "NOT is_scored AND died"
    table = audit.totals.table(
        f"(SELECT *, {IS_SCORED} AS is_scored FROM {rows} WHERE {audit.selection.sql})",
        {"value": group, "due": "due"},
        {name: f"count_if({test})" for name, test in tests.items()},
        {"expected": "if(is_scored, risk, 0)", "squares": "if(is_scored, risk * risk, 0)"},
    )
    found = summed(due_by(day_of(audit.today), table), ["value"]).to_pylist()
    return {row["value"]: Deaths(*(row[name] for name in Deaths._fields)) for row in found}


def deaths_of(audit: Audit, rows: str = IN_HOSPITAL) -> Deaths:
    return deaths_by(audit, "NULL::INT", rows).get(None, Deaths())


def grace_of(
    snapshot: Snapshot, where: str = "true"
) -> dict[tuple[int, str], tuple[float | None, list[str]]]:
    """By patient and encounter, each admission's risk and the variables that it lacks to be scored."""
    variables = [*GRACE_INPUTS, "discharge_status"]
    blanks = ", ".join(f"{column} IS NULL" for column in [*GRACE_INPUTS.values(), "died_in_hospital"])
    rows = snapshot.rows(f"SELECT patient, encounter, {GRACE_RISK}, {blanks} FROM admissions WHERE {where}")
    return {(row[0], row[1]): (row[2], list(compress(variables, row[3:]))) for row in rows}


def model_for_30_days(hospital: Hospital | None) -> RiskModel | None:
    """The registry's active model. A hospital's own would only compare the hospital with itself."""
    shared = RiskModel.objects.filter(verified_only=True).in_use_at(hospital)
    fitting = [
        model
        for wanted in OUTCOMES_AT_30_DAYS
        for model in shared
        if (model.outcome.event, model.outcome.index, model.outcome.horizon_days) == wanted
    ]
    return min(fitting, key=lambda model: model.is_synthetic and not hospital, default=None)


def due_rows(rows: str, today: int) -> str:
    return f"(FROM {rows} WHERE coalesce(due <= {today}, true))"


def at_30_days(snapshot: Snapshot, model: RiskModel, today: int) -> str:
    """Scores the admissions for a first heart attack, and gives SQL for those that count by `today`."""
    _score(model, snapshot)
    return due_rows(_scored_by(model), today)


def _scored_by(model: RiskModel) -> str:
    """One that is less than 30 days old is not due even if the patient has died, as its survivors are not."""
    return f"""(SELECT a.*, died_in_30_days AS died, risk, if(date IS NULL, NULL, day + {DAYS}) AS due
        FROM admissions a JOIN {_risks_by(model)} r
        ON a.patient = r.patient AND a.encounter = r.encounter::VARCHAR)"""


def _risks_by(model: RiskModel) -> str:
    return f"risks_by_model_{model.pk}_of_{model.created_at:%Y%m%d%H%M%S%f}"  # A restore may reuse an id.


def _score(model: RiskModel, snapshot: Snapshot) -> None:
    import numpy as np

    from mining.algorithms.bayes.columns import HOSPITAL
    from mining.prediction.eligibility import reasons_outside
    from mining.prediction.features import IndexVisits

    rows = snapshot.frame(
        """SELECT patient, encounter, hospital, sex, age, day AS index_day FROM admissions WHERE attack = 1
        QUALIFY row_number() OVER (PARTITION BY patient ORDER BY day, arrived_at, encounter) = 1"""
    )
    risks = np.full(len(rows), np.nan)
    for start in range(0, len(rows), ADMISSIONS_AT_ONCE):
        visits = IndexVisits(snapshot, rows[start : start + ADMISSIONS_AT_ONCE])
        # With its own term for the hospital, the model would expect whatever that hospital achieves.
        risk = model.scorecard.risk(visits.features.drop(columns=HOSPITAL))
        applies = reasons_outside(model, visits, as_of_now=False) == ""
        risks[start : start + ADMISSIONS_AT_ONCE] = np.where(applies, risk, np.nan)
    snapshot.sql.register(_risks_by(model), rows[["patient", "encounter"]].assign(risk=risks))


def rows_at_30_days(audit: Audit) -> tuple[RiskModel, str] | None:
    """The active model and SQL for the admissions that it scores, or None if there is no such model."""
    if not (model := model_for_30_days(audit.scope.hospital)):
        return None
    audit.totals.prepare(partial(_score, model))
    return model, _scored_by(model)


def kinds_of(audit: Audit) -> list[tuple[str, RiskModel | None, str]]:
    """Each kind of death that can be judged: its key in `cases.DEATHS`, any model, and SQL for its rows."""
    kinds: list[tuple[str, RiskModel | None, str]] = [("in_hospital", None, IN_HOSPITAL)]
    if scored := rows_at_30_days(audit):
        kinds.append(("at_30_days", *scored))
    return kinds
