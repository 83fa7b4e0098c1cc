"""Works out the published risk scores from a patient's record, or says why one does not apply."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mining.algorithms.bayes.columns import column_of, look_up, numbers_of
from mining.algorithms.published_scores import Obstacle, PublishedScore, published_scores
from mining.prediction.features import IndexVisits

NUMBERS = ["total_cholesterol", "hdl", "sbp", "bmi", "egfr"]
YES_NO = {"yes": 1.0, "no": 0.0}
# Each excluding condition, and the variables of which any one shows it.
CONDITIONS = {
    "stroke": ["stroke"],
    "previous_pci": ["previous_pci", "pci"],
    "previous_cabg": ["previous_cabg", "cabg"],
    "angina": ["angina", "unstable_angina"],
    "coronary_disease": ["coronary_disease", "angiographic_disease"],
    "peripheral_artery_disease": ["peripheral_artery_disease"],
    "heart_failure": ["heart_failure"],
    "atrial_fibrillation": ["atrial_fibrillation"],
}
VARIABLE_OF = {"race": "ethnicity", "bp_treated": "bp_medicine", "smoker": "smoking"}
OTHER_NAMES = {
    "age": "age",
    "sex": "sex",
    "heart_attack": "heart attack",
    "ldl_from_190": "LDL of 190 mg/dL or more",
}


@dataclass(frozen=True)
class ScoreResult:
    key: str
    name: str
    outcome: str
    citation: str
    risk: float | None
    note: str  # Why there is no risk, or a caution about it.
    inputs: dict[str, Any]  # Those that the equation takes.


def score_inputs(visits: IndexVisits, *, as_of_now: bool) -> pd.DataFrame:
    features, until = visits.features, np.inf if as_of_now else visits.days
    inputs = pd.DataFrame({key: numbers_of(column_of(features, key)) for key in ["age", *NUMBERS]})
    known = visits.known(NUMBERS)
    for key, limits in known[known["comparator"] != ""].groupby("variable"):
        inputs.loc[limits["row"], key] = np.nan  # "<5" is no number to put into an equation.
    ethnicity, smoking = column_of(features, "ethnicity").astype(object), column_of(features, "smoking")
    since = visits.yes_days([key for keys in CONDITIONS.values() for key in keys])
    return inputs.assign(
        sex=features["sex"],
        race=ethnicity.where(ethnicity.isin(["white", "black"]) | ethnicity.isna(), "other"),
        smoker=np.where(smoking.isna(), np.nan, smoking == "current"),
        bp_treated=look_up(column_of(features, "bp_medicine"), YES_NO, np.nan),
        diabetes=look_up(column_of(features, "diabetes"), YES_NO, np.nan),
        heart_attack=visits.any_attack_days <= until,
        ldl_from_190=numbers_of(column_of(features, "ldl")) >= 190,
        **{
            name: np.fmin.reduce(since[keys].to_numpy(), axis=1) <= until for name, keys in CONDITIONS.items()
        },
    )


def latest_scores(visits: IndexVisits) -> list[ScoreResult]:
    """Each score at the last of one living patient's visits."""
    if visits.rows.empty or visits.rows["is_dead"].any():
        return []
    inputs = score_inputs(visits, as_of_now=True).tail(1)
    known, results = inputs.to_dict("records")[0], []
    for key, score in published_scores().items():
        if score.stage != "before":
            continue
        obstacles = [obstacle for obstacle, applies in score.obstacles(inputs).items() if applies[0]]
        risk, note = None, _refusal(score, obstacles, visits)
        if not obstacles:
            risk = float(score.calculate(inputs)[0]) / 100
            if "race" in score.answers and inputs["race"].item() == "other":
                note = "Made for white and black Americans. For others it may be too high or too low."
        used = {name: known[name] for name in [*score.ranges, *score.answers]}
        results.append(ScoreResult(key, score.name, score.outcome, score.citation, risk, note, used))
    return results


def _refusal(score: PublishedScore, obstacles: list[Obstacle], visits: IndexVisits) -> str:
    catalogue = visits.catalogue

    def words(name: str) -> str:
        return OTHER_NAMES.get(name) or catalogue[VARIABLE_OF.get(name, name)].label

    def needed(name: str) -> str:
        is_a_limit = name in NUMBERS and not pd.isna(column_of(visits.features, name).iloc[-1])
        return f"{words(name)} as a number, not a limit" if is_a_limit else words(name)

    def span(name: str) -> str:
        if name not in score.ranges:
            return "women and men"
        unit = catalogue[name].unit_label if name in NUMBERS else ""
        return "{} {} to {} {}".format(words(name), *score.ranges[name], unit).strip()

    for kind, opening, word in [
        ("excluded", "For a first event only, so not with", words),
        ("out_of_range", "Valid only for", span),
        ("missing", "Needs", needed),
    ]:
        if names := [word(name) for found, name in obstacles if found == kind]:
            return f"{opening}: {', '.join(names)}."
    return ""
