"""A cohort's condition: an answer or a number, at a moment relative to the index.

It is written the same way in addresses, the API, commands and stored cohorts:

>>> Condition.read("none: lvef < 40 % within 30 days")
Condition(variable='lvef', test='<', operand='40 %', moment='within', days=30, group='none')
"""

import re
from typing import NamedTuple

from core.errors import UserError
from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import level_named, unit_label
from patients.models import Variable
from patients.models.variable import YES
from patients.records.encounters import MEASURED_IN_STAY
from patients.records.entries import ATTACK_TYPES, HEART_ATTACK
from patients.records.values import read_entry

ALL, ANY, NONE = "all", "any", "none"
GROUPS = {ALL: "All of these", ANY: "Any of these", NONE: "None of these"}
BEFORE, ON_ARRIVAL, DURING, AT_DISCHARGE, WITHIN = "before", "on arrival", "during", "at discharge", "within"
MOMENTS = {
    BEFORE: "at any time before",
    ON_ARRIVAL: "on arrival",
    DURING: "during the stay",
    AT_DISCHARGE: "at discharge",
    WITHIN: "within some days after",
}
IS, RECORDED = "=", "recorded"
COMPARISONS = {"<": "under", "<=": "at most", ">": "over", ">=": "at least"}
LONGEST_TEXT, MOST_DAYS = 300, 20 * 365
EXAMPLE = 'such as "lvef < 40 % during" or "none: diabetes = yes on arrival"'

# The type of a heart attack is no variable of the catalogue, but a condition asks for it like one.
ATTACK_TYPE = Variable(
    key=HEART_ATTACK,
    name="Heart attack",
    kind=Variable.Kind.CHOICE,
    synonyms=["STEMI", "NSTEMI", "Diagnosis", "Myocardial infarction"],
    choices=[{"code": code, "label": label} for code, label in ATTACK_TYPES.items()],
)
_SYNTAX = re.compile(
    rf"(?:(all|any|none) ?: ?)?([\w-]+) ?(<=|>=|<|>|=|(?<= ){RECORDED}) ?(.*?)"
    rf"(?: ?\b(?:({BEFORE}|{ON_ARRIVAL}|{DURING}|{AT_DISCHARGE})|within ([0-9]{{1,9}}) days?))?"
)


def condition_variables(catalogue: Catalogue) -> list[Variable]:
    return [ATTACK_TYPE, *(v for v in catalogue.recordable if v.kind == Variable.Kind.NUMBER or v.levels)]


def moment_names(at_a_visit: bool) -> dict[str, str]:
    return MOMENTS | ({ON_ARRIVAL: "at that visit"} if at_a_visit else {})


def usual_moment(variable: Variable, at_a_visit: bool = False) -> str:
    if variable.key.endswith("_at_discharge") or variable.key == "discharge_status":
        return AT_DISCHARGE
    is_measured_later = variable.key in MEASURED_IN_STAY and not at_a_visit
    return DURING if variable.is_known_later or is_measured_later else ON_ARRIVAL


class Condition(NamedTuple):
    variable: str
    test: str  # One of COMPARISONS, IS or RECORDED.
    operand: str = ""  # A number with its unit, or grades or answers joined by "|".
    moment: str = ON_ARRIVAL
    days: int = 0  # For WITHIN.
    group: str = ALL

    @classmethod
    def read(cls, text: str) -> "Condition":
        """The moment is blank where the text names none. `checked` fills it in."""
        spelled = " ".join(text.replace("≤", "<=").replace("≥", ">=").split())
        match = _SYNTAX.fullmatch(spelled) if len(spelled) <= LONGEST_TEXT else None
        if not match or (match[3] == RECORDED) == bool(match[4]):
            raise UserError(f'"{spelled[:80]}" is not a condition. Write one {EXAMPLE}.')
        group, variable, test, operand, moment, days = match.groups("")
        return cls(variable, test, operand, WITHIN if days else moment, int(days or 0), group or ALL)

    def __str__(self) -> str:
        moment = f"within {self.days} days" if self.moment == WITHIN else self.moment
        group = "" if self.group == ALL else f"{self.group}:"
        return " ".join(filter(None, (group, self.variable, self.test, self.operand, moment)))

    @property
    def levels(self) -> list[str]:
        return self.operand.split("|")

    @property
    def is_after_index(self) -> bool:
        return self.moment in (DURING, AT_DISCHARGE, WITHIN)

    def variable_in(self, catalogue: Catalogue) -> Variable:
        variable = ATTACK_TYPE if self.variable == HEART_ATTACK else catalogue.get(self.variable)
        if variable is None or not (variable.kind == Variable.Kind.NUMBER or variable.levels):
            raise UserError(f'"{self.variable[:60]}" is not a measurement or answer of the catalogue.')
        return variable

    def amount(self, catalogue: Catalogue) -> float:
        """The number that it compares with, in the canonical unit."""
        return read_entry(catalogue, self.variable, self.operand).value or 0

    def checked(self, catalogue: Catalogue, at_a_visit: bool = False) -> "Condition":
        """In its one spelling. Raises UserError for what the catalogue does not allow."""
        variable = self.variable_in(catalogue)
        moment, operand = self.moment or usual_moment(variable, at_a_visit), ""
        if moment == WITHIN and not 1 <= self.days <= MOST_DAYS:
            raise UserError(f"Give from 1 to {MOST_DAYS:,} days after the index.")
        if moment == ON_ARRIVAL and variable.is_known_later:
            raise UserError(f'{variable.label} is not known on arrival. Choose "{usual_moment(variable)}".')
        if self.test in COMPARISONS:
            if variable.kind != Variable.Kind.NUMBER:
                raise UserError(f"{variable.label} is not a number. Use = with {_answers_of(variable)}.")
            entry = read_entry(catalogue, variable.key, self.operand)
            if entry.comparator:
                raise UserError(f'Give {variable.label} a plain number, not "{self.operand}".')
            operand = f"{entry.text} {entry.unit}".strip()
        elif self.test == IS:
            operand = "|".join(dict.fromkeys(_level(variable, typed) for typed in self.levels))
        return self._replace(moment=moment, operand=operand)

    def describe(self, catalogue: Catalogue, at_a_visit: bool = False) -> str:
        """In words, without its group: "LVEF under 40 % during the stay"."""
        if self.variable != HEART_ATTACK and self.variable not in catalogue:
            return str(self._replace(group=ALL))
        variable = self.variable_in(catalogue)
        moment = (
            f"within {self.days} days after"
            if self.moment == WITHIN
            else moment_names(at_a_visit)[self.moment]
        )
        if self.moment == AT_DISCHARGE and AT_DISCHARGE in variable.label:
            moment = ""
        if self.test in COMPARISONS:
            number, _, unit = self.operand.partition(" ")
            said = f"{variable.label} {COMPARISONS[self.test]} {number} {unit_label(unit)}".strip()
        elif self.test == RECORDED:
            said = variable.label if variable is ATTACK_TYPE else f"{variable.label} recorded"
        elif self.operand == YES:
            said = variable.label
        else:
            said = f"{variable.label}: {' or '.join(variable.levels.get(one, one) for one in self.levels)}"
        return f"{said} {moment}".strip()


def _level(variable: Variable, typed: str) -> str:
    if code := level_named(typed.strip(), variable.levels):
        return code
    advice = ["compare it with <, <=, > or >="] if variable.kind == Variable.Kind.NUMBER else []
    advice += [f"use {_answers_of(variable)}"] if variable.levels else []
    raise UserError(f'{variable.label} has no answer or grade "{typed[:60]}": {", or ".join(advice)}.')


def _answers_of(variable: Variable) -> str:
    return f"one of {', '.join(variable.levels)}"
