"""Findings as thresholds. A finding's code means the same in every hospital, and is worded in its units.

diabetes:yes   ldl:very_high     an answer, or exactly that grade
ldl>=very_high   sbp<=low        that grade or beyond
killip_class>=3                  that class or worse
age>=70
sbp.slope:up                     the course of a measurement
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from core.phrases import phrase
from patients.catalogue.current import Catalogue
from patients.catalogue.grades import GRADE_OF
from patients.catalogue.spelling import unit_label
from patients.models import Variable
from patients.records.display import rounded, usual_unit
from patients.records.entries import AGE
from patients.warehouse.course import Course

# The ages from which a patient has a finding, each with its distance from normal.
AGE_STEPS = {50: 1, 60: 1, 70: 2, 80: 3}
IS, FROM, UP_TO = ":", ">=", "<="
# Results store a label's code, with the name and the cut by which their patients were counted.
THRESHOLD = phrase("threshold", "{name} {sign} {amount}")
_ONLY_IN = phrase("only_in", "{finding} in {sexes}")
_BUT_IN = phrase("but_in", "{finding} ({sex}: {amount})")
_SEXES = {"male": "men", "female": "women"}
# The variables of each set say much the same, so a pattern with two of them is no news.
_SAME_THING = [
    {"sbp", "dbp", "ambulance_sbp", "ambulance_dbp", "hypertension", "hypertension_stage", "bp_medicine"},
    {"sbp", "dbp", "ambulance_sbp", "ambulance_dbp", "shock_on_admission", "cardiogenic_shock"},
    {"killip_class", "shock_on_admission", "cardiogenic_shock", "lung_oedema_on_admission", "lung_oedema"},
    {"glucose", "hba1c", "raised_glucose", "fasting_glucose_over_120", "diabetes"},
    {"total_cholesterol", "ldl", "high_cholesterol", "statin"},
    {"bmi", "waist", "obesity"},
    {"creatinine", "egfr", "urea", "bun", "kidney_disease"},
    {"coronary_disease", "previous_mi", "previous_pci", "previous_cabg"},
    {"coronary_disease", "angina", "angina_class", "recent_angina", "unstable_angina"},
    {"hs_troponin_t", "hs_troponin_i", "ck", "ck_mb", "ck_mb_activity", "marker_raised"},
    {"alt", "ast"},
    {"haemoglobin", "haematocrit"},
    {"heart_rate", "ecg_sinus_tachycardia", "ecg_sinus_bradycardia"},
    {"atrial_fibrillation", "af_on_admission", "ecg_af", "ecg_paroxysmal_af", "ecg_persistent_af"}
    | {"past_paroxysmal_af", "past_persistent_af"},
]


class Finding(NamedTuple):
    variable: str
    test: str
    level: str

    @classmethod
    def read(cls, code: str) -> "Finding":
        return cls(*re.split(r"(:|>=|<=)", code, maxsplit=1))

    @classmethod
    def at(cls, variable: Variable, level: str) -> "Finding":
        """A grade or a numbered class stands for itself and all beyond it."""
        if variable.kind == Variable.Kind.NUMBER and GRADE_OF[level]:
            return cls(variable.key, FROM if GRADE_OF[level] > 0 else UP_TO, level)
        *milder, worst = variable.levels
        is_scale = all(code.isdecimal() for code in variable.levels) and variable.distance(worst)
        return cls(
            variable.key, FROM if is_scale and level in milder and variable.distance(level) else IS, level
        )

    @property
    def code(self) -> str:
        return "".join(self)

    def levels(self, catalogue: Catalogue) -> list[str]:
        """The grades or answers that meet it. Not for age."""
        if Course.named(self.variable, catalogue):
            return [self.level]
        return _levels(self, catalogue[self.variable])

    def distance(self, catalogue: Catalogue) -> int:
        if self.variable == AGE:
            return AGE_STEPS[int(self.level)]
        return 1 if Course.named(self.variable, catalogue) else catalogue[self.variable].distance(self.level)

    def label(self, catalogue: Catalogue, units: Mapping[str, str]) -> str:
        """Such as "LDL cholesterol ≥ 4.9 mmol/L", given the hospital's usual units."""
        if self.variable == AGE:
            return THRESHOLD(name="Age", sign="≥", amount=self.level)
        if course := Course.named(self.variable, catalogue):
            return course.finding(self.level, units)
        variable = catalogue[self.variable]
        if self.test == IS:
            return variable.finding(self.level)
        unit = usual_unit(variable, units)
        amounts = {
            sex: rounded(variable.in_unit(cut, unit))
            for sex in sorted(variable.cuts, reverse=True)
            if (cut := variable.cuts_for(sex, unit).get(self.level)) is not None
        }
        if not amounts:  # A class, whose label may go on to describe it.
            return THRESHOLD(
                name=variable.label, sign="≥", amount=variable.levels[self.level].partition(",")[0]
            )
        (_, first), *others = amounts.items()
        sign, amount = "≥" if self.test == FROM else "<", f"{first} {unit_label(unit)}".strip()
        text = THRESHOLD(name=variable.label, sign=sign, amount=amount)
        if len(amounts) < len(variable.cuts):
            return _ONLY_IN(finding=text, sexes=" and ".join(_SEXES.get(sex, "others") for sex in amounts))
        for sex, other in others:
            if other != first:
                text = _BUT_IN(finding=text, sex=_SEXES.get(sex, "others"), amount=str(other))
        return text


def findings_of(variable: Variable) -> list[Finding]:
    """One for each abnormal grade or answer."""
    return [Finding.at(variable, level) for level in variable.levels if variable.distance(level)]


def findings_met(variable: Variable, level: str) -> list[Finding]:
    """A pressure of 165 is both "≥ 140" and "≥ 160"."""
    return [finding for finding in findings_of(variable) if level in _levels(finding, variable)]


def topic_of(variable: str) -> str:
    """One name for the variables that say much the same."""
    return next((min(same) for same in _SAME_THING if variable in same), variable)


def says_a_thing_twice(variables: Iterable[str]) -> bool:
    """Whether two of the variables are names for one thing, or two ways to measure it."""
    named = set(variables)
    return any(len(named & same) > 1 for same in _SAME_THING)


def _levels(finding: Finding, variable: Variable) -> list[str]:
    levels = list(variable.levels)
    if finding.test == IS or finding.level not in levels:
        return [finding.level]
    place = levels.index(finding.level)
    return levels[place:] if finding.test == FROM else levels[: place + 1]
