"""Lists how columns were matched to the catalogue for the review page, and applies corrections."""

from collections.abc import Mapping as Posted
from dataclasses import dataclass, replace
from typing import Any

from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import fold_unit
from patients.exchange import columns
from patients.exchange.infer_format import MOST_VALUES_SHOWN
from patients.exchange.layout import units_of
from patients.exchange.mapping import Mapping, Rule
from patients.models import Transfer, Variable
from patients.records import entries as fields
from patients.records.display import ATTACK_ANSWERS

NOT_RECORDED = "-"
_FIELD_LEVELS = {
    fields.SEX: fields.SEXES,
    fields.DEATH_CAUSE: fields.DEATH_CAUSES,
    fields.HEART_ATTACK: ATTACK_ANSWERS | {"no": "No", "unspecified": "Yes, type not specified"},
}
_AGE_UNITS = {"years": "years", "months": "months", "days": "days"}


@dataclass
class Match:
    """One column, or one test of a file with a row per result."""

    place: int
    catalogue: Catalogue
    file: str
    name: str
    to: str
    unit: str
    values: dict[str, str | None]  # The first distinct cells, each with what the mapping says it means.
    is_test: bool
    fault: str

    @property
    def label(self) -> str:
        return columns.label_of(self.to, self.catalogue) if self.to not in ("", columns.IGNORE) else ""

    @property
    def sample(self) -> str:
        return " · ".join(list(self.values)[:3])

    @property
    def units(self) -> list[tuple[str, str, bool]]:
        """Each with its label, and whether it is the one in use."""
        if self.to == fields.AGE:
            return [(unit, label, unit == (self.unit or "years")) for unit, label in _AGE_UNITS.items()]
        variable = self.catalogue.get(self.to)
        if not variable or variable.kind != Variable.Kind.NUMBER or len(units := units_of(variable)) < 2:
            return []
        chosen = variable.conversions.get(fold_unit(self.unit))
        return [
            (unit, label, variable.conversions[fold_unit(unit)] == chosen) for unit, label in units.items()
        ]

    @property
    def levels(self) -> list[tuple[str, str]]:
        variable = self.catalogue.get(self.to)
        is_answer = variable and variable.kind in (Variable.Kind.YES_NO, Variable.Kind.CHOICE)
        return list((variable.levels if variable and is_answer else _FIELD_LEVELS.get(self.to, {})).items())

    @property
    def answers(self) -> list[tuple[str, str]]:
        if not self.levels or len(self.values) > MOST_VALUES_SHOWN:
            return []
        return [(cell, NOT_RECORDED if said == "" else said or "") for cell, said in self.values.items()]

    def retargeted(self, to: str) -> "Match":
        return self if to == self.to else replace(self, to=to, unit="", values=dict.fromkeys(self.values))


def matches_of(transfer: Transfer, catalogue: Catalogue) -> list[Match]:
    faults = {error["column"]: error["message"] for error in reversed(transfer.details.get("errors", []))}
    found: dict[tuple[str, str], Match] = {}
    for file in transfer.details.get("files", []):
        for item in [*file["columns"], *file["tests"]]:
            name, to = item["name"], item["to"]
            values = dict(item.get("values", []))
            is_test = "values" not in item
            match = Match(len(found), catalogue, file["name"], name, to, item["unit"], values, is_test, "")
            match.fault = faults.get(name, "")
            found.setdefault((name, to), match)
    return list(found.values())


def apply_review(mapping: Mapping, matches: list[Match], posted: Posted[str, Any]) -> Mapping:
    """The mapping with what the doctor changed. A field that was not sent is unchanged."""
    changed: dict[str, list[Rule]] = {}
    for before in matches:
        after = before.retargeted(posted.get(f"to-{before.place}", before.to))
        if not after.to and posted.get("ignore_unmatched"):
            after = after.retargeted(columns.IGNORE)
        own = (file.rules_for(before.name) for file in [mapping, *mapping.files])
        rules = next(
            (rules for rules in own if rules and rules[0].to == after.to), [Rule(after.to, after.unit)]
        )
        answers = dict(rules[0].answers)
        for number, (cell, shown) in enumerate(after.answers):
            if (said := posted.get(f"answer-{before.place}-{number}", shown)) != shown:
                answers[cell] = "" if said == NOT_RECORDED else said or cell
        rule = replace(rules[0], unit=posted.get(f"unit-{before.place}") or rules[0].unit, answers=answers)
        if after.to and (after is not before or rule != rules[0]):
            changed[before.name] = [rule, *rules[1:]]
    return Mapping.from_json(mapping.overlaid(Mapping(columns=changed)).to_json())


def target_choices(catalogue: Catalogue) -> dict[str, dict[str, str]]:
    groups = {"Patient": columns.PATIENT_TARGETS, "Visit": columns.VISIT_TARGETS | columns.ENCOUNTER_TARGETS}
    choices = {title: {key: label for key, (label, _) in group.items()} for title, group in groups.items()}
    choices["A row per result"] = {key: label for key, (label, _) in columns.RESULT_TARGETS.items()}
    sections = dict(Variable.Section.choices)
    for variable in sorted(catalogue.recordable, key=lambda variable: variable.name.casefold()):
        choices.setdefault(sections.get(catalogue.section(variable.key), "Other"), {})[variable.key] = (
            variable.name
        )
    return choices
