"""The cohort builder's two parts: the list of conditions, and the form that makes a new one."""

import re
from typing import Any, NamedTuple

from django import forms

from core.errors import UserError
from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import fold_name, fold_unit, unit_label
from patients.models import Variable
from patients.models.variable import NO
from patients.warehouse import conditions
from patients.warehouse.cohort_counts import Step
from patients.warehouse.cohorts import Cohort
from patients.warehouse.conditions import Condition

# The builder stands inside other forms. To stay out of them, these fields name a form that does not exist.
_APART = {"form": "cohort-draft-only"}

_SIGNS = (
    {sign: sign for sign in conditions.COMPARISONS}
    | {words: sign for sign, words in conditions.COMPARISONS.items()}
    | {"≤": "<=", "≥": ">=", "below": "<", "above": ">"}
)
_COMPARISON = re.compile(rf"(.+?) ?({'|'.join(_SIGNS)}) ?(-?[0-9][0-9.,]*) ?(.*)", re.IGNORECASE)


class Line(NamedTuple):
    text: str
    group: str = ""  # Its heading.
    inputs: tuple[tuple[str, str], ...] = ()  # The hidden fields that hold it. A saved cohort's have none.
    remaining: str = ""


def lines_of(steps: list[Step], cohort: Cohort, typed: dict[str, Any], is_counted: bool) -> list[Line]:
    """`typed` is the cleaned data of the cohort's form."""
    lines, findings = [], len(cohort.finding_conditions)
    for position, step in enumerate(steps):
        condition, inputs = step.condition, []
        if condition and position <= findings:
            inputs = [
                ("findings", one) for one in typed["findings"] if one.startswith(f"{condition.variable}:")
            ]
        elif condition in typed["where"]:
            inputs = [("where", str(condition))]
        group = conditions.GROUPS[condition.group] if condition else ""
        lines.append(Line(step.text, group, tuple(inputs), step.remaining(cohort) if is_counted else ""))
    return lines


class Match(NamedTuple):
    """A variable that the search text names, and what else the text says of the condition."""

    variable: Variable
    test: str = ""
    amount: str = ""
    unit: str = ""


def matches_of(text: str, catalogue: Catalogue) -> list[Match]:
    """Reads a name, an answer such as "NSTEMI", "no beta blocker" or "LVEF under 40%"."""
    text = " ".join(text.split())
    if compared := _COMPARISON.fullmatch(text):
        name, sign, amount, unit = compared.groups()
        numbers = [v for v in _variables_named(name, catalogue) if v.kind == Variable.Kind.NUMBER]
        if numbers:
            return [Match(variable, _SIGNS[sign.lower()], amount, unit) for variable in numbers]
    first_word, _, rest = text.partition(" ")
    denied = _variables_named(rest, catalogue) if first_word.lower() == "no" else []
    return [Match(variable, f"{conditions.IS}{NO}") for variable in denied if NO in variable.levels] + [
        Match(variable, _answer_named(text, variable)) for variable in _variables_named(text, catalogue)
    ]


def _answer_named(text: str, variable: Variable) -> str:
    """The test for the answer that the text begins to spell, unless it spells the variable's own name."""
    wanted = fold_name(text)
    if wanted in fold_name(variable.label):
        return ""
    codes = (code for code, label in variable.levels.items() if fold_name(label).startswith(wanted))
    return next((f"{conditions.IS}{code}" for code in codes), "")


def _variables_named(text: str, catalogue: Catalogue) -> list[Variable]:
    """The closest first: a whole name, then its start, then any part."""
    wanted = fold_name(text)

    def distance(variable: Variable) -> int:
        names = [fold_name(name) for name in variable.names]
        return 0 if wanted in names else 1 if any(name.startswith(wanted) for name in names) else 2

    found = [
        variable
        for variable in conditions.condition_variables(catalogue)
        if wanted and any(wanted in fold_name(name) for name in variable.names)
    ]
    return sorted(found, key=distance)


class ConditionForm(forms.Form):
    prefix = "draft"

    test = forms.ChoiceField(label="Is")
    amount = forms.CharField(label="Number", required=False, max_length=30)
    unit = forms.ChoiceField(required=False)
    moment = forms.ChoiceField(label="When")
    days = forms.IntegerField(required=False, min_value=1, max_value=conditions.MOST_DAYS)
    group = forms.ChoiceField(label="Joins", choices=list(conditions.GROUPS.items()))

    def __init__(
        self, variable: Variable, catalogue: Catalogue, usual_unit: str, at_a_visit: bool, data: Any = None
    ) -> None:
        initial = {
            "moment": conditions.usual_moment(variable, at_a_visit),
            "days": 30,
            "unit": usual_unit or variable.unit,
        }
        super().__init__(data, initial=initial)
        self.variable, self._catalogue = variable, catalogue
        fields: dict[str, Any] = self.fields
        is_number = variable.kind == Variable.Kind.NUMBER
        fields["test"].choices = [
            *(conditions.COMPARISONS.items() if is_number else ()),
            *((f"{conditions.IS}{code}", label) for code, label in variable.levels.items()),
            (conditions.RECORDED, "recorded at all"),
        ]
        units = {
            unit_label(unit): unit for unit in reversed([variable.unit, usual_unit, *variable.units]) if unit
        }
        fields["unit"].choices = [(unit, label) for label, unit in reversed(units.items())]
        moments = conditions.moment_names(at_a_visit)
        if variable.is_known_later:
            del moments[conditions.ON_ARRIVAL]
        fields["moment"].choices = list(moments.items())
        if not is_number:
            del fields["amount"]
        if not (is_number and units):
            del fields["unit"]
        for field in fields.values():
            field.widget.attrs |= _APART
        fields["test"].widget.attrs["autofocus"] = True

    def start_from(self, match: Match) -> None:
        """Fill in what the search text said. An unknown unit stays in the number, to be refused."""
        self.initial.update(test=match.test, amount=match.amount)
        if not match.unit:
            return
        field: Any = self.fields.get("unit")
        offered = {fold_unit(label): unit for unit, label in (field.choices if field else ())}
        if unit := offered.get(fold_unit(match.unit)):
            self.initial["unit"] = unit
        else:
            self.initial["amount"] = f"{match.amount} {match.unit}"

    def clean(self) -> None:
        if self.errors:
            return
        typed = self.cleaned_data
        test, operand = typed["test"], ""
        if test in conditions.COMPARISONS:
            if not typed["amount"]:
                raise forms.ValidationError({"amount": "Give the number."})
            operand = f"{typed['amount']} {typed.get('unit', '')}"
        elif test != conditions.RECORDED:
            test, operand = conditions.IS, test.removeprefix(conditions.IS)
        days = (typed["days"] or 0) if typed["moment"] == conditions.WITHIN else 0
        drafted = Condition(self.variable.key, test, operand, typed["moment"], days, typed["group"])
        try:
            self.condition = drafted.checked(self._catalogue)
        except UserError as refusal:
            raise forms.ValidationError(str(refusal)) from None
