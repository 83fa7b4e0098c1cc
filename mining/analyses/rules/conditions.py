"""The conditions of rules. A key means the same in every run and hospital, so marks and files can use it.

diabetes:yes   ldl:very_high     an answer, or exactly that grade
ldl>=very_high   killip_class>=2  that grade or class, or beyond
ldl>4.9 mmol/L   age<55          a number, as somebody typed it
ldl:older_than:365               last measured over so many days ago
sbp.slope:up                     the course of a measurement before the index
lipids:any                       anything abnormal in a group of the catalogue
sex=female   year=2021           the patient, the date, an event, and the like
"""

import re
from dataclasses import dataclass
from functools import cache

from django.utils.text import capfirst

from core.errors import UserError
from core.words import mid_sentence
from mining.analyses import phrases
from mining.analyses.wording import days_in, in_words
from patients.catalogue.current import Catalogue
from patients.catalogue.grades import GRADE_OF
from patients.catalogue.spelling import unit_label
from patients.models import Variable
from patients.models.variable import YES
from patients.records.entries import AGE, ATTACK_TYPES
from patients.records.values import read_entry
from patients.warehouse.course import Course
from patients.warehouse.findings import THRESHOLD, Finding, findings_of

OUTCOME, HEART_ATTACK, DEATH = "outcome=yes", "heart_attack=yes", "death=yes"
FINDINGS, GROUPS, BROAD_GROUPS = range(3)
NO_ATTACK = "attack_type=none"

_SIGNS = {">=": "≥", "<=": "≤", ">": ">", "<": "<"}
_OPERATORS = {sign: operator for operator, sign in _SIGNS.items()} | {
    **{"above": ">", "over": ">", "at least": ">=", "below": "<", "under": "<", "at most": "<="},
    **{operator: operator for operator in (">=", "<=")},
}
_BOUND = re.compile(r"(.+?) ?(>=|<=|[<>≥≤]| above | over | at least | below | under | at most ) ?(.+)", re.I)
_STALE = re.compile(r"(.+?) (?:last )?measured (?:over|more than) (?:an? |one )?(.+) ago", re.I)
_FIXED_LABELS = {f"attack_type={code}": label for code, label in ATTACK_TYPES.items()} | phrases.LABELS


@dataclass(frozen=True)
class Condition:
    """`test` is SQL on the readings of `variables`, with `operand` as $operand."""

    key: str
    label: str
    variables: tuple[str, ...]
    test: str = "level = $operand"
    operand: object = None
    groups: tuple[str, ...] = ()  # The keys of the group conditions that it falls under, nearest first.
    direction: str = ""  # Of two bounds on one variable in one direction, one implies the other.
    level: int = FINDINGS

    @property
    def is_age_or_sex(self) -> bool:
        return self.subject in (AGE, "sex")

    @property
    def subject(self) -> str:
        """The variable or group that it is about."""
        if self.level != FINDINGS:
            return self.key.removesuffix(":any")
        return AGE if self.variables == ("aged=",) else self.variables[0].rstrip("=")


class Vocabulary:
    def __init__(self, catalogue: Catalogue, units: dict[str, str] | None = None, outcome: str = "") -> None:
        self.catalogue, self._units = catalogue, units or {}
        self._labels = _FIXED_LABELS | ({OUTCOME: capfirst(outcome)} if outcome else {})
        self._read = cache(self._parse)
        self._groups_of = {variable.key: self._groups(variable) for variable in catalogue.recordable}

    def __getitem__(self, text: str) -> Condition:
        """By its key, or as a person writes it, such as "LDL last measured over a year ago"."""
        return self._read(text)

    def usual(self, variable: Variable) -> list[Condition]:
        """What a search looks at unasked: each abnormal answer, each treatment, and each cut of concern."""
        findings = [self[finding.code] for finding in findings_of(variable)]
        is_given = variable.key in self.catalogue.treatments and YES in variable.levels
        return [self[f"{variable.key}:{YES}"]] if is_given and not findings else findings

    def groups_above(self, findings: list[Condition]) -> list[Condition]:
        return [self[key] for key in dict.fromkeys(key for each in findings for key in each.groups)]

    def is_notable(self, variable: Variable, level: str) -> bool:
        return variable.distance(level) > 0 or (level == YES and variable.key in self.catalogue.treatments)

    def branch(self, variable: Variable) -> str:
        return [variable, *self.catalogue.ancestors(variable.key)][-1].key

    def _parse(self, text: str) -> Condition:
        if (condition := self._circumstance(text) or self._keyed(text)) is not None:
            return condition
        words = " ".join(text[:200].split())
        if stale := _STALE.fullmatch(words):
            span = stale[2] if stale[2][0].isdigit() else f"1 {stale[2]}"
            return self[f"{self._measurement(stale[1]).key}:older_than:{days_in(span)}"]
        if bound := _BOUND.fullmatch(words):
            return self._bound(bound[1], _OPERATORS[bound[2].strip().lower()], bound[3])
        raise UserError(
            f'"{words[:80]}" is not a condition that this catalogue knows. '
            'Write one like "LDL above 4.9 mmol/L" or "LDL last measured over a year ago".'
        )

    def _circumstance(self, key: str) -> Condition | None:
        subject, _, value = key.partition("=")
        variable = self.catalogue.get(value.partition(":")[0])
        if key in self._labels:
            label = self._labels[key]
        elif subject in phrases.CIRCUMSTANCES:
            label = phrases.CIRCUMSTANCES[subject](name=value)
        elif subject == "stage" and ":" in value and variable:
            label = phrases.AT_THE_TIME(finding=self[value].label)
        elif subject in ("during", "outside") and variable:
            word = phrases.ON_THERAPY if subject == "during" else phrases.OFF_THERAPY
            label = word(name=mid_sentence(variable.label))
        else:
            return None
        return Condition(key, label, (f"{subject}=",), operand=value)

    def _keyed(self, key: str) -> Condition | None:
        name, _, level = key.partition(":")
        if (course := Course.named(name, self.catalogue)) and key in course.codes:
            return Condition(key, course.finding(level, self._units), (name,), operand=level)
        if (variable := self.catalogue.get(name)) is None:
            return None
        if variable.kind == Variable.Kind.GROUP and level == "any":
            return self._group(variable)
        if level in variable.levels:
            groups = self._groups(variable) if self.is_notable(variable, level) else ()
            # The worst class of a scale is its last step.
            is_step = variable.kind == Variable.Kind.CHOICE and level == list(variable.levels)[-1]
            direction = ">" if is_step and level.isdecimal() else ""
            return Condition(
                key, variable.finding(level), (name,), "level = $operand", level, groups, direction
            )
        if stale := re.fullmatch(r"older_than:([0-9]{1,5})", level):
            label = phrases.STALE(name=variable.label, span=in_words(int(stale[1])))
            return Condition(key, label, (name,), "days_old > $operand", int(stale[1]), direction="older")
        return None

    def _group(self, group: Variable) -> Condition:
        name = f"{group.key}:any"
        depths = {key: groups.index(name) for key, groups in self._groups_of.items() if name in groups}
        is_measured = any(self.catalogue[key].kind == Variable.Kind.NUMBER for key in depths)
        return Condition(
            name,
            (phrases.ANY_ABNORMAL if is_measured else phrases.ANY_OF)(name=group.label),
            tuple(depths),
            "distance > 0 OR level = $operand",
            YES if self.branch(group) == "treatments" else "",
            self._groups(group),
            level=BROAD_GROUPS if any(depths.values()) else GROUPS,
        )

    def _groups(self, variable: Variable) -> tuple[str, ...]:
        above = self.catalogue.ancestors(variable.key)
        return tuple(f"{group.key}:any" for group in above if group.kind == Variable.Kind.GROUP)

    def _measurement(self, name: str) -> Variable:
        variable = self.catalogue.named(name)
        if variable is None or variable.kind != Variable.Kind.NUMBER:
            raise UserError(f'"{name}" is not a measurement of the catalogue.')
        return variable

    def _bound(self, name: str, operator: str, amount: str) -> Condition:
        scale, finding = self.catalogue.get(name), Finding(name, operator, amount)
        if scale and scale.kind == Variable.Kind.CHOICE and finding in findings_of(scale):
            label, levels = finding.label(self.catalogue, {}), finding.levels(self.catalogue)
            test = "list_contains($operand, level)"
            return Condition(finding.code, label, (name,), test, levels, self._groups(scale), ">")
        variable = None if name.casefold() == AGE else self._measurement(name)
        if variable and amount in variable.levels:
            return self._grade(variable, operator, amount)
        key, label = (variable.key, variable.label) if variable else (AGE, "Age")
        entry = read_entry(self.catalogue, key, amount)
        amount = f"{entry.text} {unit_label(entry.unit)}".strip()
        # A result such as "<5" counts only where every value that it allows does.
        limit = "if(comparator LIKE '<%', 2 * estimate, estimate)"
        is_open = f"comparator = '{operator[0]}' AND {limit} = $operand"
        test = f"comparator IN ('', '{operator[0]}', '{operator[0]}=') AND {limit} {operator} $operand"
        return Condition(
            f"{key}{operator}{amount}",
            THRESHOLD(name=label, sign=_SIGNS[operator], amount=amount),
            (key,),
            f"({test}) OR ({is_open})",
            entry.value,
            direction=operator[0],
        )

    def _grade(self, variable: Variable, operator: str, level: str) -> Condition:
        grade, finding = GRADE_OF[level], Finding(variable.key, operator, level)
        if operator != (">=" if grade > 0 else "<=") or not grade:
            raise UserError(f"Write a grade of {variable.label} as >=high or <=low, or give a number.")
        groups = self._groups(variable) if variable.distance(level) else ()
        key, label = finding.code, finding.label(self.catalogue, self._units)
        return Condition(
            key, label, (variable.key,), f"grade {operator} $operand", grade, groups, operator[0]
        )
