"""The form that edits a variable of the catalogue, with lists as lines and cut points as a grid."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from django import forms
from django.forms.boundfield import BoundField

from patients.catalogue.current import Catalogue
from patients.catalogue.grades import GRADES, grade_label
from patients.models import Variable
from patients.records.edit_catalogue import CODE_SYSTEMS, CUT_SEXES, FIXED, MOST_WEIGHT
from patients.records.errors import InvalidValue
from patients.records.values import read_number

CUTS = [name for grade, name in GRADES.items() if grade]
_SEX_LABELS = {"any": "Everybody", "female": "Women", "male": "Men"}
_PLAIN_FIELDS = [
    *("key", "name", "short_name", "kind", "section", "position", "is_on_form", "unit"),
    *("possible_min", "possible_max", "likely_min", "likely_max", "basis", "source"),
    *("concern", "weight", "is_lasting", "is_modifiable", "is_known_later"),
]
_LABELS = {
    "section": "Section of the visit form",
    "position": "Order in its group",
    "is_on_form": "On the clinic visit form",
    "unit": "Stored unit",
    "possible_min": "Lowest possible",
    "possible_max": "Highest possible",
    "likely_min": "Lowest likely",
    "likely_max": "Highest likely",
    "basis": "Basis of the cut points",
    "concern": "Harmful direction",
    "is_lasting": "Lasting",
    "is_modifiable": "Modifiable",
    "is_known_later": "Known only afterwards",
}


def _lines(label: str, help_text: str) -> forms.CharField:
    widget = forms.Textarea({"rows": 4})
    return forms.CharField(label=label, required=False, widget=widget, help_text=help_text, max_length=20_000)


def _number(typed: str) -> float:
    comparator, number, rest = read_number(typed)
    if comparator or rest:
        raise InvalidValue("Give a plain number.")
    return float(number)


def _plain(number: float) -> str:
    return str(float(number)).removesuffix(".0")


class NumberField(forms.FloatField):
    """Plain text, because a browser's number input drops the comma of 17,5."""

    widget = forms.TextInput

    def to_python(self, value: Any) -> Any:
        try:
            return _number(str(value)) if str(value).strip() and value is not None else None
        except InvalidValue as refusal:
            raise forms.ValidationError(str(refusal)) from None


class Overtaken(NamedTuple):
    """A field that somebody else saved while this form was open."""

    label: str
    was: Any
    theirs: Any
    is_clash: bool  # This editor changed it too, and the form keeps their own value.


class VariableForm(forms.Form):
    """`seen` goes into the page and comes back, so that a save never puts back what it merely showed."""

    synonyms = _lines("Synonyms", "One a line. Imports and the visit form know it by these too.")
    units = _lines(
        "Other units",
        "One a line: the unit, then | and its factor to the stored unit, then | and any offset.",
    )
    choices = _lines("Answers", "One a line: the code, then | and its label, then | abnormal if it is.")

    def __init__(
        self, catalogue: Catalogue, variable: Variable | None, data: Any, *, is_own: bool = False
    ) -> None:
        super().__init__(data)
        self.variable = shown = variable or Variable(
            position=max(v.position for v in catalogue.values()) + 10
        )
        short: dict[str, Any] = {name: forms.Textarea({"rows": 2}) for name in ("basis", "source")}
        self.fields |= forms.fields_for_model(Variable, _PLAIN_FIELDS, widgets=short, labels=_LABELS)
        for name in ("possible_min", "possible_max", "likely_min", "likely_max"):
            help_text = self.fields[name].help_text
            self.fields[name] = NumberField(label=_LABELS[name], required=False, help_text=help_text)
        if is_own:
            kinds: Any = self.fields["kind"]
            kinds.choices = [kind for kind in kinds.choices if kind[0] != Variable.Kind.GROUP]
        self.fields[
            "weight"
        ].help_text = f"0 to {MOST_WEIGHT}. It multiplies a finding's utility in pattern mining."
        groups = [
            (
                group.key,
                " › ".join(above.name for above in [*reversed(catalogue.ancestors(group.key)), group][-2:]),
            )
            for group in catalogue.values()
            if group.kind == Variable.Kind.GROUP or group.key == shown.parent_id
        ]
        choices = [("", ""), *sorted(groups, key=lambda group: group[1])]
        self.fields["parent"] = forms.ChoiceField(label="Group", choices=choices, required=False)
        for name in FIXED:
            self.fields[name].disabled = variable is not None
        for system in CODE_SYSTEMS:
            self.fields[system] = forms.CharField(label=system.upper().replace("ICD", "ICD-"), required=False)
            self.initial[system] = ", ".join(shown.codes.get(system, []))
        for sex in CUT_SEXES:
            for cut in CUTS:
                label = f"{_SEX_LABELS[sex]}: {grade_label(cut, shown.key)}"
                widget = forms.TextInput({"class": "form-control form-control-sm", "aria-label": label})
                self.fields[f"{sex}_{cut}"] = NumberField(label=label, required=False, widget=widget)
                self.initial[f"{sex}_{cut}"] = shown.cuts.get(sex, {}).get(cut)
        self.initial = {
            **self.initial,
            **{name: getattr(shown, name) for name in _PLAIN_FIELDS},
            "parent": shown.parent_id,
            "synonyms": "\n".join(shown.synonyms),
            "units": "\n".join(
                f"{unit} | {_plain(factor)}" + (f" | {_plain(offset)}" if offset else "")
                for unit, (factor, offset) in shown.units.items()
            ),
            "choices": "\n".join(
                f"{choice['code']} | {choice['label']}" + (" | abnormal" if choice.get("abnormal") else "")
                for choice in shown.choices
            ),
        }
        self.seen = json.dumps(self.initial)
        self.overtaken: list[Overtaken] = []
        with suppress(ValueError):
            seen = json.loads(data.get("seen", "")) if variable and data else None
            if isinstance(seen, dict):
                self._take_in_changes_since(seen)

    def _take_in_changes_since(self, seen: dict[str, Any]) -> None:
        merged = self.data = dict(self.data.items())
        for name, field in self.fields.items():
            was, theirs, typed = seen.get(name), self.initial[name], self[name].data
            if isinstance(typed, str):
                typed = typed.replace("\r\n", "\n")
            if was != theirs and field.has_changed(theirs, typed):
                is_clash = field.has_changed(was, typed)
                self.overtaken.append(Overtaken(str(field.label), was, theirs, is_clash))
                if not is_clash:
                    merged[name] = theirs

    def clean(self) -> None:
        if self.overtaken:
            raise forms.ValidationError("Nothing is saved yet. Check the form, and save again.")

    def cut_rows(self) -> list[tuple[str, list[BoundField]]]:
        return [(_SEX_LABELS[sex], [self[f"{sex}_{cut}"] for cut in CUTS]) for sex in CUT_SEXES]

    def code_fields(self) -> list[BoundField]:
        return [self[system] for system in CODE_SYSTEMS]

    def _cells(self, name: str) -> list[list[str]]:
        lines = filter(str.strip, self.cleaned_data[name].splitlines())
        return [[cell.strip() for cell in [*line.split("|"), "", ""][:3]] for line in lines]

    def clean_units(self) -> dict[str, list[float]]:
        try:
            return {
                unit: [_number(factor), _number(offset or "0")]
                for unit, factor, offset in self._cells("units")
            }
        except InvalidValue:
            raise forms.ValidationError("Write each line like this: mmol/L | 38.67") from None

    def clean_choices(self) -> list[dict[str, Any]]:
        old = {choice["code"]: choice for choice in self.variable.choices}
        return [
            {name: value for name, value in old.get(code, {}).items() if name != "abnormal"}
            | {"code": code, "label": label or code}
            | ({"abnormal": True} if mark.casefold() == "abnormal" else {})
            for code, label, mark in self._cells("choices")
        ]

    def variable_fields(self) -> dict[str, Any]:
        said = self.cleaned_data
        cuts = {
            sex: {cut: said[f"{sex}_{cut}"] for cut in CUTS if said[f"{sex}_{cut}"] is not None}
            for sex in CUT_SEXES
        }
        codes = self.variable.codes | {
            system: said[system].replace(",", " ").split() for system in CODE_SYSTEMS
        }
        return {name: said[name] for name in (*_PLAIN_FIELDS, "units", "choices")} | {
            "parent_id": said["parent"] or None,
            "synonyms": [line.strip() for line in said["synonyms"].splitlines() if line.strip()],
            "cuts": {sex: found for sex, found in cuts.items() if found},
            "codes": {system: found for system, found in codes.items() if found},
        }
