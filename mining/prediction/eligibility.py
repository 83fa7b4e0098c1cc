"""Decides which patients a model may score, and words the reason where it may not.

A patient has to be like those that it learnt from, be at its stage, and not yet have had its event.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from core.small_counts import FEWEST_PATIENTS
from mining.algorithms.bayes.columns import column_of
from mining.models import RiskModel
from mining.prediction.explanation import keys_of
from mining.prediction.features import IndexVisits
from mining.prediction.stages import ANY_STAGE, ARRIVAL, AT_AN_ATTACK, DISCHARGED, stage_of
from patients.warehouse.inputs import is_at_chosen_event
from patients.warehouse.outcomes import AT_DISCHARGE, EVENTS, FIRST_ATTACK, YEAR_ON

SEXES = {"female": "women", "male": "men"}
AGE_STEP = 5
ARRIVAL_DAYS = 31  # A risk over no longer than this is of the stay, and is over at discharge.
DIED = "The patient has died."
_NO_MOMENT = {
    **dict.fromkeys(AT_AN_ATTACK, "The model is for patients with a heart attack on record."),
    AT_DISCHARGE: "The model is for patients who were discharged, and not transferred, after a heart attack.",
    YEAR_ON: "The model is for patients whose last heart attack is over a year behind them.",
}


def population_of(rows: pd.DataFrame) -> dict[str, Any]:
    """The ages and sexes of the training patients. Neither end of the ages is any one patient's."""
    ages = np.sort(rows["age"].dropna().to_numpy("float64"))
    span = None
    if ages.size >= 2 * FEWEST_PATIENTS:
        low, high = ages[[FEWEST_PATIENTS - 1, -FEWEST_PATIENTS]] / AGE_STEP
        span = [int(np.floor(low)) * AGE_STEP, int(np.ceil(high)) * AGE_STEP]
    sexes = [sex for sex in SEXES if (rows["sex"] == sex).sum() >= FEWEST_PATIENTS]
    return {"ages": span, "sexes": sexes, "needs": []}


def reasons_outside(model: RiskModel, visits: IndexVisits, *, as_of_now: bool) -> np.ndarray:
    """For each row, why the model does not apply, or "". Looking back, later events do not count."""
    reasons = np.full(len(visits.rows), "", dtype=object)
    until = np.inf if as_of_now else visits.days
    for reason, applies in _obstacles(model, visits, until):
        reasons[(reasons == "") & np.asarray(applies)] = reason
    if as_of_now:
        reasons = np.where((over := reasons_over(model, visits.rows)) == "", reasons, over)
    if (reasons == "").any():
        for reason, applies in _blanks(model, visits):
            reasons[(reasons == "") & applies] = reason
    return reasons


def reasons_over(model: RiskModel, rows: pd.DataFrame) -> np.ndarray:
    """For each of `scoring_rows`, why its risk is not the one to ask now, or "". It reads no findings."""
    reasons = np.full(len(rows), "", dtype=object)
    reasons[_has_passed(model, rows)] = "The time after the heart attack that the model covers has passed."
    if stage_of(model.outcome) != ANY_STAGE:
        reasons[rows["is_suspected"]] = "The patient is in hospital, with no heart attack diagnosed."
    reasons[rows["is_dead"]] = DIED
    return reasons


def no_visit_reason(model: RiskModel) -> str:
    return _NO_MOMENT.get(model.outcome.index, "No visit or result is recorded yet.")


def weighed_keys(model: RiskModel) -> set[str]:
    """The variables that move the model's risk, with `age` and `sex`."""
    return {key for term in model.scorecard.weighed_terms for key in keys_of(term)}


def _has_passed(model: RiskModel, rows: pd.DataFrame) -> np.ndarray:
    outcome = model.outcome
    if outcome.index == AT_DISCHARGE:
        return (rows["stage"] != DISCHARGED).to_numpy()
    if outcome.index not in AT_AN_ATTACK:
        return np.zeros(len(rows), bool)
    if outcome.horizon_days <= ARRIVAL_DAYS:
        return (rows["stage"] != ARRIVAL).to_numpy()
    return rows["followed_for"].to_numpy("float64", na_value=np.nan) > outcome.horizon_days


def _blanks(model: RiskModel, visits: IndexVisits) -> Iterator[tuple[str, np.ndarray]]:
    """Without these, the risk would be the average patient's and would look like this one's."""
    keys, person = weighed_keys(model), ("age", "sex")
    for key in person:
        if key in keys:
            yield f"The patient's {key} is not recorded.", column_of(visits.features, key).isna().to_numpy()
    if findings := keys.difference(person, visits.catalogue.treatments):
        is_blank = np.ones(len(visits.features), bool)
        for key in findings.intersection(visits.features.columns.tolist()):
            if not (is_blank := is_blank & pd.isna(visits.features[key].array)).any():
                break
        yield "None of the model's findings is recorded.", is_blank


def _obstacles(model: RiskModel, visits: IndexVisits, until: Any) -> Iterator[tuple[str, Any]]:
    outcome, cohort, catalogue = model.outcome, model.cohort, visits.catalogue
    age, sex = visits.rows["age"].to_numpy("float64", na_value=np.nan), visits.rows["sex"]
    if outcome.event == FIRST_ATTACK:
        had_one = visits.any_attack_days <= until if outcome.horizon_days else visits.any_attack_days < until
        yield "The patient has already had a heart attack.", had_one
    elif outcome.event not in EVENTS and outcome.horizon_days:
        yield (
            f"The patient already has {outcome.event_name(catalogue)}.",
            visits.yes_days([outcome.event])[outcome.event].to_numpy() <= until,
        )
    if cohort.had_attack is not None:
        wording = "a" if cohort.had_attack else "no"
        yield (
            f"The model is for patients with {wording} heart attack.",
            (visits.attack_days <= until) != cohort.had_attack,
        )
    if cohort.sex:
        yield f"The model is for {SEXES.get(cohort.sex, f'patients of {cohort.sex} sex')}.", sex != cohort.sex
    for unseen in sorted(SEXES.keys() - model.population["sexes"]) if model.population["sexes"] else []:
        yield f"The model learnt from too few {SEXES[unseen]}.", sex == unseen
    if cohort.age_min is not None:
        yield f"The model is for patients aged {cohort.age_min} or over.", ~(age >= cohort.age_min)
    if cohort.age_max is not None:
        yield f"The model is for patients aged {cohort.age_max} or under.", ~(age <= cohort.age_max)
    if model.population["ages"]:
        low, high = model.population["ages"]
        yield f"The model learnt from patients aged {low} to {high}.", (age < low) | (age > high)
    if cohort.findings:
        keys = {finding.split(":")[0] for finding in cohort.findings}
        known = visits.known(sorted(keys))
        matching = known["row"][(known["variable"] + ":" + known["level"].fillna("")).isin(cohort.findings)]
        wanted = "; ".join(map(catalogue.finding_label, cohort.findings))
        yield (
            f"The model is for patients with: {wanted}.",
            np.bincount(matching, minlength=age.size) < len(keys),
        )
    if cohort.where or cohort.has_own_index or cohort.patient_list:
        is_chosen = is_at_chosen_event(visits.snapshot, cohort, visits.rows)
        yield f"The model is for: {cohort.describe(catalogue)}.", ~is_chosen
    for key in model.population["needs"]:
        is_known = visits.rows.index.isin(visits.known([key])["row"])
        yield f'The model needs "{catalogue[key].name}" at this visit.', ~is_known
