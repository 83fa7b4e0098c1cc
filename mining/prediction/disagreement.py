"""Explains why a model's risk and a published score are far apart."""

import pandas as pd

from mining.algorithms.bayes.columns import HOSPITAL
from mining.algorithms.bayes.scorecard import Scorecard
from mining.prediction.explanation import Contribution
from mining.prediction.published_scores import ScoreResult
from mining.prediction.stages import BEFORE
from mining.prediction.wording import as_percent

# The risk that each score stands beside. Every ten-year score stands beside that of a first heart attack.
SAME_RISK = {"grace": "death_in_hospital", "timi_stemi": "death_at_30_days"}
WIDE_RATIO, SMALLEST_GAP, ALWAYS_WIDE_GAP = 2, 0.05, 0.2
MOST_NAMED = 3


def risk_beside(score: ScoreResult) -> str | None:
    return "first_attack" if score.stage == BEFORE else SAME_RISK.get(score.key)


def explain_gap(
    score: ScoreResult,
    risk: float,
    scorecard: Scorecard,
    row: pd.DataFrame,
    contributions: list[Contribution],
) -> str:
    """Empty unless one is twice the other and 5 points above it, or they are 20 points apart."""
    assert score.risk is not None
    low, high = sorted([risk, score.risk])
    if high - low < (SMALLEST_GAP if high >= WIDE_RATIO * low else ALWAYS_WIDE_GAP):
        return ""
    said = [f"The model gives {as_percent(risk)}, against {as_percent(score.risk)} by {score.name}."]
    alone = float(scorecard.risk(row[[key for key in row if key in score.variables | {HOSPITAL}]])[0])
    side = 1 if risk > score.risk else -1
    extra = [one for one in contributions if one.key not in score.variables and side * one.points > 0]
    if extra and side * (risk - alone) > 0:
        named = "; ".join(": ".join(filter(None, [one.name, one.value])) for one in extra[:MOST_NAMED])
        said.append(
            f"It counts findings that the score does not ({named}). "
            f"On the score's findings alone it would give {as_percent(alone)}."
        )
    if score.stage == BEFORE and side < 0:
        said.append("The score also counts strokes and other events, and the model heart attacks alone.")
    said.append("Any other difference comes from the different patients that each learnt from.")
    return " ".join(said)
