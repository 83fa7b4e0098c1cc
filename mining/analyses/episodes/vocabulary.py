"""Events and spans of time in words.

An event is an outcome, or "variable:level": the variable took that grade or answer.
"""

import math
import re

from jobs.errors import UserError
from patients.catalogue.current import Catalogue
from patients.models import Variable
from patients.records.dates import DAYS_PER_YEAR

FIRST_ATTACK, SECOND_ATTACK, DEATH = "first_heart_attack", "second_heart_attack", "death"
OUTCOMES = {FIRST_ATTACK: "A first heart attack", SECOND_ATTACK: "A second heart attack", DEATH: "Death"}
UNITS = {"day": 1, "week": 7, "month": DAYS_PER_YEAR / 12, "year": DAYS_PER_YEAR}
LONGEST_GAP_YEARS = 50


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


def mid_sentence(name: str) -> str:
    """Lowers the first letter, but not that of an abbreviation such as LDL or HbA1c."""
    word = name.split()[0]
    return name[0].lower() + name[1:] if word[1:] == word[1:].lower() else name


def days_in(span: str) -> int:
    """Reads "18 months"."""
    parts = re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]+)?) *(day|week|month|year)s?", span.strip().lower())
    days = int(float(parts[1]) * UNITS[parts[2]] + 0.25) if parts else 0
    if not 1 <= days <= LONGEST_GAP_YEARS * DAYS_PER_YEAR + 1:
        raise UserError(f"Give a time from 1 day to {LONGEST_GAP_YEARS} years, such as 30 days or 18 months.")
    return days


def unit_for(days: float) -> str:
    return "day" if days <= 90 else "month" if days < 5 * 365 else "year"


def in_words(days: float) -> str:
    """Rounded up, so that "within" stays true."""
    unit = unit_for(days)
    steps = 10 if unit == "year" else 1
    # Whole days make a span up to a day longer than the months or years that were asked for.
    amount = math.ceil((days - 0.9) / UNITS[unit] * steps) / steps
    return f"{amount:g} {unit}{'' if amount == 1 else 's'}"
