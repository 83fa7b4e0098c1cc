"""The fields that choose a cohort and an outcome, for pages, the API and commands alike."""

from typing import Any

from django import forms

from hospitals.gate import Scope
from jobs.errors import UserError
from patients.catalogue.current import Catalogue, current_catalogue
from patients.models import Variable
from patients.records.entries import SEXES
from patients.records.values import OLDEST_AGE
from patients.warehouse.cohorts import Cohort
from patients.warehouse.outcomes import EVENTS, INDEXES, LONGEST_HORIZON_YEARS, Outcome


def finding_choices(catalogue: Catalogue, *, abnormal_only: bool = False) -> list[tuple[str, str]]:
    return [
        (f"{variable.key}:{level}", variable.finding(level))
        for variable in sorted(catalogue.recordable, key=lambda variable: variable.label.casefold())
        for level in variable.levels
        if variable.distance(level) or not abnormal_only
    ]


class Picker(forms.SelectMultiple):
    """Type to add, and click to remove. Without scripts it is a plain multiple select."""

    def __init__(self) -> None:
        super().__init__({"data-picker": ""})


class CohortForm(forms.Form):
    """Bind it to a query string, so that a cohort lives in the URL."""

    date_from = forms.DateField(
        label="Seen from", required=False, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d")
    )
    date_to = forms.DateField(
        label="Seen until", required=False, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d")
    )
    age_min = forms.IntegerField(label="Age from", required=False, min_value=0, max_value=OLDEST_AGE)
    age_max = forms.IntegerField(label="Age to", required=False, min_value=0, max_value=OLDEST_AGE)
    sex = forms.ChoiceField(required=False, choices=[("", "Any"), *SEXES.items()])
    had_attack = forms.NullBooleanField(
        label="Heart attack",
        required=False,
        widget=forms.Select(choices=[("", "Either"), ("true", "Had one"), ("false", "Had none")]),
    )
    findings = forms.MultipleChoiceField(label="Findings at that visit", required=False, widget=Picker)
    hospitals = forms.TypedMultipleChoiceField(required=False, coerce=int, widget=Picker)

    def __init__(self, scope: Scope, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        fields: dict[str, Any] = self.fields
        fields["findings"].choices = finding_choices(current_catalogue())
        fields["hospitals"].choices = [(hospital.pk, hospital.name) for hospital in scope.hospitals]
        if scope.hospital:
            fields["hospitals"].widget = forms.MultipleHiddenInput()

    def clean(self) -> None:
        for low, high in (("date_from", "date_to"), ("age_min", "age_max")):
            ends: list[Any] = [self.cleaned_data.get(low), self.cleaned_data.get(high)]
            if None not in ends and ends[0] > ends[1]:
                self.add_error(high, f'This is before "{self.fields[low].label}".')

    @property
    def cohort(self) -> Cohort:
        lists: dict[str, Any] = {
            name: tuple(sorted(self.cleaned_data[name])) for name in ("findings", "hospitals")
        }
        return Cohort(**self.cleaned_data | lists)


class OutcomeForm(forms.Form):
    """A field left out takes the default: a first heart attack within ten years of the first visit."""

    event = forms.ChoiceField(label="Event", required=False)
    horizon_years = forms.FloatField(
        label="Within (years)",
        required=False,
        min_value=0,
        max_value=LONGEST_HORIZON_YEARS,
        widget=forms.NumberInput({"placeholder": "10"}),
        help_text="0 is the same visit.",
    )
    index = forms.ChoiceField(
        label="Counted from",
        required=False,
        choices=[(key, text.capitalize()) for key, text in INDEXES.items()],
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.initial = Outcome().to_json() | dict(self.initial)
        self._catalogue = current_catalogue()
        variables = [(v.key, v.name) for v in self._catalogue.recordable if v.kind == Variable.Kind.YES_NO]
        event: Any = self.fields["event"]
        event.choices = [*((key, text.capitalize()) for key, text in EVENTS.items()), ("Other", variables)]

    def clean(self) -> None:
        try:
            self.outcome.check(self._catalogue)
        except UserError as refusal:
            self.add_error("event", str(refusal))

    @property
    def outcome(self) -> Outcome:
        return Outcome(
            **{name: value for name, value in self.cleaned_data.items() if value not in (None, "")}
        )
