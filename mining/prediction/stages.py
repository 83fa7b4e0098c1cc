"""The stages of a patient's course, and the risks that are asked about at each."""

from dataclasses import dataclass

from django import forms

from mining.analyses.forms import SettingsForm
from mining.models import RiskModel
from mining.models.prediction import question_of
from patients.warehouse.outcomes import (
    AT_DISCHARGE,
    AT_FIRST_ATTACK,
    DEATH,
    DEATH_IN_HOSPITAL,
    DEATH_OR_ATTACK,
    FIRST_ATTACK,
    YEAR_ON,
    Outcome,
)

BEFORE, ARRIVAL, DISCHARGED, LONG_TERM, ANY_STAGE = "before", "arrival", "discharged", "long_term", "any"
STAGES = {
    BEFORE: "Before a heart attack",
    ARRIVAL: "On arrival",
    DISCHARGED: "After discharge",
    LONG_TERM: "Long term",
}
OF_A_STAY = (ARRIVAL, DISCHARGED)
STALE_AFTER_DAYS, SHORTEST_WINDOW_DAYS = 1095, 30
AT_AN_ATTACK = (AT_FIRST_ATTACK, "attack")
_STAGE_OF_INDEX = {
    **dict.fromkeys((*AT_AN_ATTACK, "admission"), ARRIVAL),
    AT_DISCHARGE: DISCHARGED,
    YEAR_ON: LONG_TERM,
}


@dataclass(frozen=True)
class StageRisk:
    title: str
    outcome: Outcome
    undated: Outcome | None = None  # The same question, for records that have no dates.

    @property
    def stage(self) -> str:
        return stage_of(self.outcome)


# In the order in which a page shows them.
RISKS = {
    "first_attack": StageRisk("A first heart attack within 10 years", Outcome()),
    "death_in_hospital": StageRisk(
        "Death in hospital after a heart attack", Outcome(DEATH_IN_HOSPITAL, AT_FIRST_ATTACK, 0)
    ),
    "death_at_30_days": StageRisk(
        "Death within 30 days of a heart attack",
        Outcome(DEATH, AT_FIRST_ATTACK, 0.082),
        Outcome("dead_at_30_days", AT_FIRST_ATTACK, 0),
    ),
    "after_discharge": StageRisk(
        "Death or another heart attack within a year of discharge", Outcome(DEATH_OR_ATTACK, AT_DISCHARGE, 1)
    ),
    "long_term": StageRisk(
        "Death or another heart attack within 5 years", Outcome(DEATH_OR_ATTACK, YEAR_ON, 5)
    ),
}


def stage_of(outcome: Outcome) -> str:
    """The stage at which a model of this outcome is asked. One of a stroke, say, is for ANY_STAGE."""
    return BEFORE if outcome.event == FIRST_ATTACK else _STAGE_OF_INDEX.get(outcome.index, ANY_STAGE)


def risk_of(outcome: Outcome) -> str:
    """The key in RISKS of the question that the outcome answers, or ""."""
    question = question_of(outcome)
    return next((key for key, risk in RISKS.items() if question_of(risk.outcome) == question), "")


def first_risk_at(stage: str | None) -> str:
    """The key in RISKS of the stage's leading question, or ""."""
    return next((key for key, risk in RISKS.items() if risk.stage == stage), "")


def days_until_stale(outcome: Outcome) -> int:
    """A risk from an arrival or a discharge is current until its own time has run out."""
    is_of_a_stay = stage_of(outcome) in OF_A_STAY
    return max(outcome.horizon_days, SHORTEST_WINDOW_DAYS) if is_of_a_stay else STALE_AFTER_DAYS


def page_order(model: RiskModel) -> tuple[bool, int]:
    """A starter model comes last, and a stage's own risks before any other."""
    return bool(model.starter), [*RISKS, ""].index(risk_of(model.outcome))


class TrainingForm(SettingsForm):
    command_line = {"risk": f"--risk RISK  In place of --event, --horizon and --index: {', '.join(RISKS)}."}

    risk = forms.ChoiceField(choices=[(key, risk.title) for key, risk in RISKS.items()])
