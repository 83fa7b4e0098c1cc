"""Gives one patient's published scores, each with what it assumed or with the reason for none."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from core.words import mid_sentence
from mining.algorithms.bayes.columns import column_of
from mining.algorithms.published_scores import Obstacle, PublishedScore, published_scores
from mining.prediction.features import IndexVisits
from mining.prediction.score_inputs import CONDITIONS, NUMBERS, arrival_inputs, score_inputs
from mining.prediction.stages import ARRIVAL

VARIABLE_OF = {"race": "ethnicity", "bp_treated": "bp_medicine", "smoker": "smoking"}
OTHER_NAMES = {
    "age": "age",
    "sex": "sex",
    "heart_attack": "earlier heart attack",
    "ldl_from_190": "LDL from 4.9 mmol/L (190 mg/dL)",
    "diagnosis": "the diagnosis (STEMI, NSTEMI or unstable angina)",
    "anterior_or_lbbb": "anterior infarct or LBBB",
    "treated_after_4h": "over 4 hours to treatment",
    "known_stenosis": "known stenosis",
    "repeated_angina": "angina twice in 24 hours",
}
ASSUMED_NAMES = {"weight": "weight under 67 kg"}
# Outside these, the score is for other patients altogether, and a sibling of it is for this one.
DEFINING = {("out_of_range", "age"), ("out_of_range", "diagnosis")}


@dataclass
class ScoreResult:
    key: str
    name: str
    stage: str
    year: int
    outcome: str
    citation: str
    day: Any
    inputs: dict[str, Any]  # Those that the equation takes, where they are known.
    risk: float | None = None
    points: int | None = None
    note: str = ""  # Why there is no risk, or a caution about it.
    assumed: tuple[str, ...] = ()  # Not recorded, and taken to be absent.
    is_for_others: bool = False
    gap: float = 0  # From the risk of the model that it stands beside.
    disagreement: str = ""

    @property
    def variables(self) -> set[str]:
        return {VARIABLE_OF.get(name, name) for name in self.inputs}


def latest_scores(visits: IndexVisits, stage: str) -> list[ScoreResult]:
    """A stage's scores, at the last of one living patient's rows."""
    if visits.rows.empty or visits.rows["is_dead"].any():
        return []
    inputs = (arrival_inputs(visits) if stage == ARRIVAL else score_inputs(visits, as_of_now=True)).tail(1)
    known = {name: value for name, value in inputs.to_dict("records")[0].items() if not pd.isna(value)}
    scores = [score for score in published_scores().values() if score.stage == stage]
    return [_result(score, inputs, known, visits) for score in scores]


def _result(
    score: PublishedScore, inputs: pd.DataFrame, known: dict[Any, Any], visits: IndexVisits
) -> ScoreResult:
    used = {name: known[name] for name in score.inputs if name in known}
    day = visits.rows["index_day"].iloc[-1]
    result = ScoreResult(
        score.key, score.name, score.stage, score.year, score.outcome, score.citation, day, used
    )
    if obstacles := [obstacle for obstacle, applies in score.obstacles(inputs).items() if applies[0]]:
        if known.get("diagnosis") == "unspecified":
            obstacles = [("missing", name) if name == "diagnosis" else (why, name) for why, name in obstacles]
        result.note = _refusal(score, obstacles, visits)
        result.is_for_others = not DEFINING.isdisjoint(obstacles)
        return result
    result.risk, points = float(score.calculate(inputs)[0]) / 100, score.points(inputs)
    result.points = None if points is None else int(points[0])
    blank = [name for name in [*score.optional, *score.exclusions] if name not in known and name != "region"]
    result.assumed = tuple(ASSUMED_NAMES.get(name) or input_name(name, visits) for name in blank)
    if used.get("race") == "other":
        result.note = "Made for white and black Americans. For others it may be too high or too low."
    if "region" in used:
        result.note = f"For Europe's {used['region'].replace('_', '-')}-risk region."
    elif "region" in score.optional:
        result.note = "Assumes Europe's moderate-risk region, as the hospital's country is in none."
    return result


def input_name(name: str, visits: IndexVisits) -> str:
    if name in OTHER_NAMES:
        return OTHER_NAMES[name]
    label = visits.catalogue[VARIABLE_OF.get(name, name)].label
    return mid_sentence(label)


def _refusal(score: PublishedScore, obstacles: list[Obstacle], visits: IndexVisits) -> str:
    def words(name: str) -> str:
        return input_name(name, visits)

    def needed(name: str) -> str:
        if pd.isna(column_of(visits.features, name).iloc[-1]):
            return words(name)
        return (
            f"{words(name)} {'measured on arrival' if score.stage == ARRIVAL else 'as a number, not a limit'}"
        )

    def span(name: str) -> str:
        if name not in score.ranges:
            return "women and men" if name == "sex" else "another type of heart attack"
        unit = visits.catalogue[name].unit_label if name in NUMBERS else ""
        return "{} {} to {} {}".format(words(name), *score.ranges[name], unit).strip()

    has_disease = any(("excluded", name) in obstacles for name in ["heart_attack", *CONDITIONS])
    for kind, opening, word in [
        (
            "excluded",
            "For a first event only, so not with" if has_disease else "Not for patients with",
            words,
        ),
        ("out_of_range", "Valid only for", span),
        ("missing", "Needs", needed),
    ]:
        if names := [word(name) for found, name in obstacles if found == kind]:
            return f"{opening}: {', '.join(names)}."
    return ""
