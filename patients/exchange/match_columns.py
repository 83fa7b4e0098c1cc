"""Lists how columns were matched to the catalogue for the review page, and applies corrections."""

import re
from collections import Counter
from collections.abc import Mapping as Posted
from dataclasses import dataclass, field, replace
from typing import Any

from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import fold_unit
from patients.exchange import columns
from patients.exchange.column_context import minutes_of, split_repeat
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
    columns.DIED: {"yes": "Died", "no": "Alive"},
    columns.ENCOUNTER_KIND: {"visit": "Visit", "admission": "Admission", "follow_up": "Follow-up contact"},
    fields.HEART_ATTACK: ATTACK_ANSWERS | {"no": "No", "unspecified": "Yes, type not specified"},
}
_MOMENT_FIELDS = ("after", "on", "time_from")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?( ?[ap]m)?", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}[./ -]\w{1,9}[./ -]\d{2,4}")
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
    seen: list[dict[str, Any]] = field(default_factory=list)  # How each sheet that has it describes it.
    moments: dict[str, str] = field(default_factory=dict)  # The choices for when it was measured.
    is_repeated: bool = False

    @property
    def label(self) -> str:
        return columns.label_of(self.to, self.catalogue) if self.to not in ("", columns.IGNORE) else ""

    @property
    def sample(self) -> str:
        return " · ".join(list(self.values)[:3])

    @property
    def found(self) -> dict[str, Any]:
        return self.seen[0] if self.seen else {}

    @property
    def when(self) -> str:
        """A key of `moments`."""
        rule = self.found.get("rule", {})
        return next((f"{name}:{rule[name]}" for name in _MOMENT_FIELDS if rule.get(name, "0") != "0"), "")

    @property
    def when_choices(self) -> dict[str, str]:
        if self.is_test or not (self.when or (self.is_repeated and self.to in self.catalogue)):
            return {}
        later = self.when if self.when.startswith("after:") else f"after:{self.name[:60]}"
        delay = later.removeprefix("after:")
        said = f"{delay} later" if minutes_of(delay) else "A later result of that visit"
        chosen = {self.when: f"From {self.when.partition(':')[2]}"} if self.when else {}
        return {"": "At the row's date"} | chosen | {later: said} | self.moments

    @property
    def units(self) -> list[tuple[str, str, bool]]:
        """Each with its label, and whether it is the one in use."""
        if self.to == fields.AGE:
            return [(unit, label, unit == (self.unit or "years")) for unit, label in _AGE_UNITS.items()]
        variable = None if self.found.get("rule", {}).get("unit_from") else self.catalogue.get(self.to)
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
        if to == self.to:
            return self
        unit = "" if self.is_test else split_repeat(self.name).unit
        variable = self.catalogue.get(to)
        is_number = bool(variable and variable.kind == Variable.Kind.NUMBER)
        unit = unit if variable and fold_unit(unit) in variable.conversions else ""
        return replace(
            self, to=to, unit=unit, values=dict.fromkeys(self.values), seen=[], is_repeated=is_number
        )


def matches_of(transfer: Transfer, catalogue: Catalogue) -> list[Match]:
    """A column that several sheets share is one match, so that it is asked about once."""
    faults = {error["column"]: error["message"] for error in reversed(transfer.details.get("errors", []))}
    found: dict[tuple[str, str], Match] = {}
    for file in transfer.details.get("files", []):
        moments, uses = _moments_in(file["columns"]), Counter(item["to"] for item in file["columns"])
        for item in [*file["columns"], *file["tests"]]:
            name, to, is_test = item["name"], item["to"], "values" not in item
            new = Match(
                len(found), catalogue, file["name"], name, to, item["unit"], {}, is_test, faults.get(name, "")
            )
            match = found.setdefault((name, to), new)
            match.unit = match.unit if match.unit == item["unit"] else ""
            match.values |= dict(item.get("values", []))
            match.seen.append(item)
            match.moments |= moments
            match.is_repeated |= uses[to] > 1
    return list(found.values())


def _moments_in(described: list[dict[str, Any]]) -> dict[str, str]:
    """The columns that could date another."""
    moments = {}
    for item in described:
        name, first = item["name"], item["values"][0][0] if item["values"] else ""
        if _CLOCK.fullmatch(first):
            moments[f"time_from:{name}"] = f"At the time in {name}"
        elif _DATE.match(first) and item["to"] not in (fields.BIRTH, columns.VISIT_DATE):
            moments[f"on:{name}"] = f"On the date in {name}"
    return moments


def codes_of(transfer: Transfer) -> dict[str, list[str]]:
    """The numbers that may stand for "not measured", each with the columns that hold it."""
    codes: dict[str, list[str]] = {}
    for file in transfer.details.get("files", []):
        for code, names in file.get("codes", {}).items():
            codes[code] = list(dict.fromkeys(codes.get(code, []) + names))
    return codes


def apply_review(
    mapping: Mapping, matches: list[Match], codes: dict[str, list[str]], posted: Posted[str, Any]
) -> Mapping:
    """The mapping with what the doctor changed. A field that was not sent is unchanged."""
    changed: dict[str, list[Rule]] = {}
    dating = {posted.get(f"when-{match.place}", "").partition(":")[2] for match in matches}
    for before in matches:
        after = before.retargeted(posted.get(f"to-{before.place}", before.to))
        if not after.to and (posted.get("ignore_unmatched") or before.name in dating):
            after = after.retargeted(columns.IGNORE)
        names = (before.name, columns.split_unit(before.name)[0])
        own = (file.rules_for(name) for name in names for file in [mapping, *mapping.files])
        rules = next(
            (rules for rules in own if rules and rules[0].to == after.to), [Rule(after.to, after.unit)]
        )
        unchanged = replace(rules[0], unit=after.unit or rules[0].unit)
        rule = _with_review(unchanged, after, codes, posted)
        # A unit that was only inferred for one sheet is stated for all once it is confirmed.
        if after.to and (after is not before or rule != unchanged or posted.get(f"unit-{before.place}")):
            changed[before.name] = [rule, *rules[1:]]
    return Mapping.from_json(mapping.overlaid(Mapping(columns=changed)).to_json())


def _with_review(rule: Rule, match: Match, codes: dict[str, list[str]], posted: Posted[str, Any]) -> Rule:
    answers = dict(rule.answers)
    for number, (cell, shown) in enumerate(match.answers):
        if (said := posted.get(f"answer-{match.place}-{number}", shown)) != shown:
            answers[cell] = "" if said == NOT_RECORDED else said or cell
    for code, names in codes.items():
        if match.name in names and (said := posted.get(f"code.{code}")):
            answers[code] = "" if said == "missing" else code
    if (when := posted.get(f"when-{match.place}", match.when)) != match.when:
        name, _, stated = when.partition(":")
        moment: dict[str, Any] = {name: stated} if name in _MOMENT_FIELDS else {"after": "0"}
        rule = replace(replace(rule, after="", on="", time_from=""), **moment)
    return replace(rule, unit=posted.get(f"unit-{match.place}") or rule.unit, answers=answers)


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
