"""The events that the episode analysis follows, and their words.

An event is an outcome, or "variable:level": the variable took that grade or answer.
"""

from collections.abc import Mapping
from typing import Any

from django.template.defaultfilters import pluralize

from mining.analyses.blocks import Pattern
from mining.analyses.wording import in_words, mid_sentence
from patients.catalogue.current import Catalogue
from patients.models import Variable

FIRST_ATTACK, SECOND_ATTACK, DEATH = "first_heart_attack", "second_heart_attack", "death"
OUTCOMES = {FIRST_ATTACK: "A first heart attack", SECOND_ATTACK: "A second heart attack", DEATH: "Death"}


def followed_variables(catalogue: Catalogue) -> list[Variable]:
    """Those that can be abnormal, and so give events."""
    return [v for v in catalogue.recordable if any(map(v.distance, v.levels))]


def event_names(catalogue: Catalogue) -> dict[str, str]:
    """Every event that can occur, with its name."""
    return OUTCOMES | {
        event: _name(catalogue, variable, event.partition(":")[2])
        for variable in followed_variables(catalogue)
        for event in events_of(variable).values()
    }


def lasts(variable: Variable) -> bool:
    """Whether a reading stands until the next, so that only its changes are events."""
    return variable.is_lasting or variable.kind == Variable.Kind.NUMBER


def events_of(variable: Variable) -> dict[str, str]:
    """By level. All the harmless grades of a measurement are one state."""
    is_number = variable.kind == Variable.Kind.NUMBER
    return {
        level: f"{variable.key}:{'normal' if is_number and not variable.distance(level) else level}"
        for level in variable.levels
        if lasts(variable) or variable.distance(level)
    }


def _name(catalogue: Catalogue, variable: Variable, level: str) -> str:
    if variable.kind == Variable.Kind.NUMBER and level == "normal":
        return f"{variable.label} back to normal"
    is_treatment = variable.is_lasting and any(
        above.key == "treatments" for above in catalogue.ancestors(variable.key)
    )
    if is_treatment and level in ("yes", "no"):
        return f"{variable.label} {'started' if level == 'yes' else 'stopped'}"
    if level == "no" and not variable.distance(level):
        return f"{variable.label}: no longer"
    return variable.finding(level)


def word_episode(summary: Mapping[str, Any], pattern: Pattern) -> Pattern:
    *steps, target = pattern["episode"]
    labels, window = [summary["item_labels"][step] for step in steps], in_words(pattern["window_days"])
    consequent = next(section["label"] for section in summary["sections"] if section["event"] == target)
    left = ", then ".join([labels[0], *map(mid_sentence, labels[1:])]) + ("," if steps[1:] else "")
    share = f"{pattern['confidence']:.{0 if pattern['confidence'] >= 0.095 else 1}%}"
    cases, patients = pattern["cases"], pattern["patients"]
    return {
        "text": f"{left} is followed by {mid_sentence(consequent)} within {window} in {share} of cases "
        f"({cases:,} case{pluralize(cases)}, {patients:,} patient{pluralize(patients)})",
        "labels": labels,
        "consequent": consequent,
        "window": window,
        "median": pattern["median_days"] and in_words(pattern["median_days"]),
        "is_clear": pattern["verdict"],  # The API's name for it.
    }
