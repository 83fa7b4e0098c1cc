"""The cohort builder's two parts: the list of conditions, and the form that makes a new one."""

from typing import Any, NamedTuple

from django import forms

from core.errors import UserError
from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import fold_name, unit_label
from patients.models import Variable
from patients.warehouse import conditions
from patients.warehouse.cohort_counts import Step
from patients.warehouse.cohorts import Cohort
from patients.warehouse.conditions import Condition

MOST_MATCHES = 8
# The builder stands inside other forms. To stay out of them, these fields name a form that does not exist.
_APART = {"form": "cohort-draft-only"}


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


def variables_matching(text: str, catalogue: Catalogue) -> list[Variable]:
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
    return sorted(found, key=distance)[:MOST_MATCHES]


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
