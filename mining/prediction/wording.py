"""Outcomes, findings and risks in a clinician's words."""

from dataclasses import replace
from typing import Any

from core.words import capitalised, mid_sentence
from mining.prediction.stages import RISKS
from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import unit_label
from patients.models import Variable
from patients.records.display import usual_unit
from patients.warehouse.cohorts import EVERYBODY, Cohort
from patients.warehouse.course import Course
from patients.warehouse.outcomes import FIRST_VISIT, Outcome

INTENDED_USE = "CardioMine is a registry for audit and research. It is not a diagnostic device."
INTENDED_USE_IN_FULL = (
    f"{INTENDED_USE} Its patterns and risk estimates describe groups of past patients. Do not use it to "
    "diagnose or rule out a heart attack, choose treatment or make any urgent decision. If you suspect a "
    "heart attack, call the emergency services."
)
_PERSON = {"age": "Age", "sex": "Sex"}


def title_of(outcome: Outcome, cohort: Cohort, catalogue: Catalogue) -> str:
    """What a model predicts, and for whom if that is not everybody.

    It learns from first visits or first heart attacks and is applied at any, so its title says no "first".
    """
    timing = f"within {outcome.span}" if outcome.horizon_days else "at the same visit"
    text = outcome.describe(catalogue).replace("the first heart attack", "a heart attack")
    if outcome.index == FIRST_VISIT:
        text = f"{outcome.event_name(catalogue)} {timing}"
    text = next((risk.title for risk in RISKS.values() if outcome in (risk.outcome, risk.undated)), text)
    if (chosen := replace(cohort, hospitals=())) != EVERYBODY:
        who = chosen.describe(catalogue)
        text += f" ({mid_sentence(who)})"
    return capitalised(text)


def name_of(key: str, catalogue: Catalogue) -> str:
    """A pattern's key is already its name."""
    if course := Course.named(key, catalogue):
        return course.name
    return catalogue[key].label if key in catalogue else _PERSON.get(key, key)


def amount_of(variable: Variable, canonical: float, usual_units: dict[str, str]) -> str:
    amount = variable.in_unit(canonical, usual_unit(variable, usual_units))
    return f"{amount:.0f}" if abs(amount) >= 100 else f"{amount:.3g}"


def value_of(key: str, value: Any, catalogue: Catalogue, usual_units: dict[str, str]) -> str:
    if course := Course.named(key, catalogue):
        return ("+" if value > 0 else "") + course.amount(value, usual_units)
    if key not in catalogue:
        return f"{value:g}" if key == "age" else str(value)
    variable = catalogue[key]
    if variable.kind != Variable.Kind.NUMBER:
        return variable.levels.get(value, value)
    return (
        f"{amount_of(variable, value, usual_units)} {unit_label(usual_unit(variable, usual_units))}".strip()
    )


def as_percent(risk: float) -> str:
    """Never rounded to an impossibility or a certainty."""
    return "under 0.1%" if risk < 0.0005 else "over 99.9%" if risk >= 0.9995 else f"{risk:.1%}"


def as_frequency(risk: float) -> str:
    if risk < 0.0005:
        return "fewer than 1 of 1,000"
    if risk >= 0.995:
        return "more than 99 of 100"
    return f"{risk * 1000:.0f} of 1,000" if risk < 0.01 else f"{risk * 100:.0f} of 100"
