"""The form that edits a variable of the catalogue, with lists as lines and cut points as a grid."""

from typing import Any

from django import forms
from django.forms.boundfield import BoundField

from patients.catalogue.current import Catalogue
from patients.catalogue.grades import GRADES, grade_label
from patients.models import Variable
from patients.records.edit_catalogue import CODE_SYSTEMS, CUT_SEXES, FIXED, MOST_WEIGHT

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
    "is_on_form": "On the visit form",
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


class VariableForm(forms.Form):
    synonyms = _lines("Synonyms", "One a line. Imports and the visit form know it by these too.")
    units = _lines(
        "Other units",
        "One a line: the unit, then | and its factor to the stored unit, then | and any offset.",
    )
    choices = _lines("Answers", "One a line: the code, then | and its label, then | abnormal if it is.")

    def __init__(self, catalogue: Catalogue, variable: Variable | None, data: Any) -> None:
        super().__init__(data)
        self.variable = shown = variable or Variable(
            position=max(v.position for v in catalogue.values()) + 10
        )
        short: dict[str, Any] = {name: forms.Textarea({"rows": 2}) for name in ("basis", "source")}
        self.fields |= forms.fields_for_model(Variable, _PLAIN_FIELDS, widgets=short, labels=_LABELS)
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
                label = f"{_SEX_LABELS[sex]}: {grade_label(cut)}"
                widget = forms.NumberInput({"class": "form-control form-control-sm", "aria-label": label})
                self.fields[f"{sex}_{cut}"] = forms.FloatField(label=label, required=False, widget=widget)
                self.initial[f"{sex}_{cut}"] = shown.cuts.get(sex, {}).get(cut)
        self.initial = {
            **self.initial,
            **{name: getattr(shown, name) for name in _PLAIN_FIELDS},
            "parent": shown.parent_id,
            "synonyms": "\n".join(shown.synonyms),
            "units": "\n".join(
                f"{unit} | {factor}" + (f" | {offset}" if offset else "")
                for unit, (factor, offset) in shown.units.items()
            ),
            "choices": "\n".join(
                f"{choice['code']} | {choice['label']}" + (" | abnormal" if choice.get("abnormal") else "")
                for choice in shown.choices
            ),
        }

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
                unit: [float(factor), float(offset or 0)] for unit, factor, offset in self._cells("units")
            }
        except ValueError:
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
