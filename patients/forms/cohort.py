"""The fields that choose a cohort and an outcome, for pages, the API and commands alike."""

from collections.abc import Mapping
from html import escape
from typing import Any

from django import forms
from django.db.models import Q
from django.forms.utils import flatatt
from django.utils.html import format_html
from django.utils.safestring import SafeString

from core.dates import DateField
from core.errors import UserError
from core.form_data import as_query, check_forms
from core.shortcuts import LARGEST_ID
from hospitals.gate import Scope
from hospitals.workplace import ALL_HOSPITALS
from patients.catalogue.current import Catalogue, catalogue_for
from patients.forms.cohort_builder import Line, lines_of
from patients.models import PatientList, SavedCohort, Variable
from patients.records.entries import SEXES
from patients.records.values import OLDEST_AGE
from patients.warehouse.cohort_counts import Step, steps_of
from patients.warehouse.cohorts import INDEX_EVENTS, MOST_CONDITIONS, VISIT, Cohort
from patients.warehouse.conditions import EXAMPLE, MOST_DAYS, Condition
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

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        # Django renders a template for each option, and there are hundreds of findings.
        chosen = self.format_value(value) or []
        options = "".join(
            f'<option value="{escape(str(key))}"{" selected" if str(key) in chosen else ""}>'
            f"{escape(str(label))}</option>"
            for key, label in self.choices
        )
        attributes = flatatt(self.build_attrs(self.attrs, attrs))
        return format_html('<select name="{}"{} multiple>{}</select>', name, attributes, SafeString(options))


class ConditionsField(forms.Field):
    """Any number of conditions, each as text. The builder writes them."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> tuple[Condition, ...]:
        texts = [text for text in value or () if text.strip()]
        if len(texts) > MOST_CONDITIONS:
            raise forms.ValidationError(f"A cohort has at most {MOST_CONDITIONS} conditions.")
        try:
            return tuple(map(Condition.read, texts))
        except UserError as refusal:
            raise forms.ValidationError(str(refusal)) from None


class CohortForm(forms.Form):
    """Bind it to a query string, so that a cohort lives in the URL."""

    has_builder = True
    counted_steps: list[Step] | None = None

    command_line = {
        "saved_cohort": "--cohort NAME",
        "date_from": "--from DATE",
        "date_to": "--until DATE",
        "sex": "--sex SEX  female, male, other or unknown.",
        "findings": "--finding VARIABLE:LEVEL",
        "hospitals": "",
        "patient_list": "",
        "index_event": f"--index-event EVENT  {', '.join(filter(None, INDEX_EVENTS))}.",
        "where": f"--where CONDITION...  A condition, {EXAMPLE}.",
        "landmark_days": "--landmark DAYS",
    }

    saved_cohort = forms.ModelChoiceField(SavedCohort.objects.none(), required=False, empty_label="None")
    index_event = forms.ChoiceField(label="Index", required=False, choices=list(INDEX_EVENTS.items()))
    date_from = DateField(label="From", required=False)
    date_to = DateField(label="Until", required=False)
    age_min = forms.IntegerField(label="Age from", required=False, min_value=0, max_value=OLDEST_AGE)
    age_max = forms.IntegerField(label="Age to", required=False, min_value=0, max_value=OLDEST_AGE)
    sex = forms.ChoiceField(required=False, choices=[("", "Any"), *SEXES.items()])
    had_attack = forms.NullBooleanField(
        label="Heart attack",
        required=False,
        widget=forms.Select(choices=[("", "Either"), ("true", "Had one"), ("false", "Had none")]),
    )
    findings = forms.MultipleChoiceField(
        label="Findings at that visit", required=False, widget=forms.MultipleHiddenInput
    )
    where = ConditionsField(label="Conditions", required=False)
    landmark_days = forms.IntegerField(
        label="Landmark (days)",
        required=False,
        min_value=1,
        max_value=MOST_DAYS,
        help_text="Outcomes count from then, in those still alive.",
    )
    hospitals = forms.TypedMultipleChoiceField(required=False, coerce=int, widget=Picker)
    patient_list = forms.IntegerField(
        required=False, min_value=1, max_value=LARGEST_ID, widget=forms.HiddenInput
    )

    def __init__(self, scope: Scope, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        fields: dict[str, Any] = self.fields
        self.scope, self.hospital_key = scope, scope.hospital_id or ALL_HOSPITALS
        self.catalogue = catalogue_for(scope)
        fields["findings"].choices = finding_choices(self.catalogue)
        fields["hospitals"].choices = [(hospital.pk, hospital.name) for hospital in scope.hospitals]
        # A deleted cohort is no longer offered, but still serves the reports that name it.
        named = str(self.data.get("saved_cohort", ""))
        is_named = Q(pk=named) if named.isdecimal() and len(named) < 18 else Q()
        saved = SavedCohort.objects.of(scope).filter(Q(is_deleted=False) | is_named)
        fields["saved_cohort"].queryset = saved
        if not saved.exists():
            fields["saved_cohort"].widget = forms.HiddenInput()
        if scope.hospital:
            fields["hospitals"].widget = forms.MultipleHiddenInput()

    def clean_patient_list(self) -> int | None:
        own = PatientList.objects.filter(hospital=self.scope.hospital, verified_only=self.scope.verified_only)
        if (chosen := self.cleaned_data["patient_list"]) and not own.filter(pk=chosen).exists():
            raise forms.ValidationError("There is no such list of patients here.")
        return chosen

    def clean_where(self) -> tuple[Condition, ...]:
        """A condition that names no moment takes the usual one, which depends on the index."""
        typed = self.cleaned_data
        stored = typed["saved_cohort"].filters if typed.get("saved_cohort") else {}
        at_a_visit = (
            Cohort(index_event=typed.get("index_event") or stored.get("index_event", "")).unit == VISIT
        )
        try:
            return tuple(dict.fromkeys(each.checked(self.catalogue, at_a_visit) for each in typed["where"]))
        except UserError as refusal:
            raise forms.ValidationError(str(refusal)) from None

    def clean(self) -> None:
        for low, high in (("date_from", "date_to"), ("age_min", "age_max")):
            ends: list[Any] = [self.cleaned_data.get(low), self.cleaned_data.get(high)]
            if None not in ends and ends[0] > ends[1]:
                self.add_error(high, f'This is before "{self.fields[low].label}".')

    @property
    def lines(self) -> list[Line]:
        """What the builder lists. While the form has a fault, the conditions stay as they were sent."""
        if self.is_valid():
            steps = self.counted_steps or steps_of(self.cohort, self.catalogue)
            return lines_of(steps, self.cohort, self.cleaned_data, bool(self.counted_steps))
        sent = [(name, text) for name in ("findings", "where") for text in self[name].value() or () if text]
        return [Line(text, "Conditions", ((name, text),)) for name, text in sent]

    @property
    def cohort(self) -> Cohort:
        lists: dict[str, Any] = {
            name: tuple(sorted(self.cleaned_data[name])) for name in ("findings", "hospitals")
        }
        typed = self.cleaned_data | lists
        saved = typed.pop("saved_cohort")
        stored = saved.filters if saved else {}
        # Conditions add to a saved cohort's. Whatever else was typed beside it replaces that part of it.
        typed["where"] = tuple(dict.fromkeys(Cohort.from_json(stored).where + typed["where"]))
        return Cohort.from_json(stored | Cohort(**typed).to_json())


def read_cohort(scope: Scope, filters: Mapping[str, Any]) -> Cohort:
    """From the plain values of a `CohortForm`'s fields. Raises UserError for a wrong or unknown one."""
    form = CohortForm(scope, as_query(filters))
    check_forms([form], filters)
    return form.cohort


class CohortNameForm(forms.Form):
    name = forms.CharField(max_length=120)


class OutcomeForm(forms.Form):
    """A field left out takes the default: a first heart attack within ten years of the first visit."""

    command_line = {
        "event": "--event EVENT  heart_attack (a first), any_heart_attack, death or a yes/no variable.",
        "horizon_years": "--horizon YEARS  The default is 10; 0 is the same visit.",
    }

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

    def __init__(
        self, scope: Scope, *arguments: Any, cohort_form: CohortForm | None = None, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        self._cohort_form = cohort_form
        self.initial = Outcome().to_json() | dict(self.initial)
        self._catalogue = catalogue_for(scope)
        variables = [(v.key, v.name) for v in self._catalogue.recordable if v.kind == Variable.Kind.YES_NO]
        event: Any = self.fields["event"]
        event.choices = [*((key, text.capitalize()) for key, text in EVENTS.items()), ("Other", variables)]

    def clean(self) -> None:
        stated = {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}
        chosen = self._cohort_form
        cohort = chosen.cohort if chosen is not None and chosen.is_valid() else Cohort()
        try:
            self.outcome = Outcome(**stated).in_cohort(cohort, self._catalogue)
        except UserError as refusal:
            self.add_error("event", str(refusal))
