"""The forms that choose a study's cohort, outcome and settings, and the fields that several kinds share."""

from collections.abc import Callable, Mapping
from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict

from core.errors import UserError
from core.form_data import as_query, check_forms
from hospitals.gate import Gate, Scope
from patients.catalogue.current import Catalogue, catalogue_for
from patients.forms.cohort import CohortForm, OutcomeForm, Picker
from patients.models import Variable


class ParsedField(forms.CharField):
    """Cleans to what `parse` makes of the text, or to None. A refusal by `parse` is the field's error."""

    def __init__(self, parse: Callable[[str], Any], **options: Any) -> None:
        super().__init__(**options)
        self._parse = parse

    def clean(self, value: Any) -> Any:
        try:
            return self._parse(text) if (text := super().clean(value)) else None
        except UserError as refusal:
            raise forms.ValidationError(str(refusal)) from None


class VariablesField(forms.MultipleChoiceField):
    """Variables and groups. Cleans to the keys of the variables that they hold."""

    widget = Picker

    def offer(self, catalogue: Catalogue, variables: list[Variable]) -> None:
        self._lineages = {v.key: [each.key for each in (v, *catalogue.ancestors(v.key))] for v in variables}
        offered = {key for lineage in self._lineages.values() for key in lineage}
        self.choices = [
            (key, each.label if key in self._lineages else f"{each.label} (all)")
            for key, each in catalogue.items()
            if key in offered
        ]

    def clean(self, value: Any) -> list[str]:
        chosen = set(super().clean(value))
        return [key for key, lineage in self._lineages.items() if chosen.intersection(lineage)]


def treatments_field() -> forms.BooleanField:
    return forms.BooleanField(
        label="Count treatments as findings",
        help_text="The ill are the ones who get them, so they will seem to go with bad outcomes.",
    )


class SettingsForm(forms.Form):
    """A kind's own settings. A field that is left out or blank takes its `initial`."""

    # These stand in the open. The others are behind "More settings".
    prominent: tuple[str, ...] = ()
    heading = ""  # Settings that state the question have one, and come before the patients.

    def __init__(self, scope: Scope, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.scope = scope
        self.catalogue = catalogue_for(scope)
        for each in self.fields.values():
            each.required = False
        self.offer(self.fields)

    def offer(self, fields: dict[str, Any]) -> None:
        """Fills in the choices that depend on the scope or the catalogue."""

    @property
    def uses_outcome(self) -> bool:
        """False where these settings ask about something other than the event."""
        return True

    @property
    def has_more(self) -> bool:
        return any(each.name not in self.prominent for each in self.visible_fields())

    def clean(self) -> dict[str, Any]:
        for name, value in self.cleaned_data.items():
            if value in (None, "") and self.fields[name].initial is not None:
                self.cleaned_data[name] = self.fields[name].clean(self.fields[name].initial)
        return self.cleaned_data


class ConfirmedSettingsForm(SettingsForm):
    """For a kind that calls `Study.held_out`."""

    command_line = {"confirm_at": ""}

    confirm_at = forms.TypedChoiceField(label="Confirm the patterns on", coerce=int, empty_value=None)

    def offer(self, fields: dict[str, Any]) -> None:
        hospitals = [(each.pk, each.name) for each in self.scope.hospitals]
        fields["confirm_at"].choices = [("", "Half of the patients"), *hospitals]
        if self.scope.hospital:
            del fields["confirm_at"]


class StudyForm:
    """The cohort, outcome and settings of an analysis or a model, as three forms that are checked together.

    `fields` is a query string, or a mapping of plain values and lists.
    """

    def __init__(
        self,
        scope: Scope,
        fields: Mapping[str, Any],
        settings_form: type[SettingsForm] = SettingsForm,
        *,
        has_outcome: bool = True,
    ) -> None:
        self.scope = scope
        data = fields if isinstance(fields, MultiValueDict) else as_query(fields)
        self.cohort_form = CohortForm(scope, data)
        self.settings_form = settings_form(scope, data)
        self.outcome_form = OutcomeForm(scope, data, cohort_form=self.cohort_form) if has_outcome else None
        self.forms: list[forms.Form] = [
            form for form in (self.outcome_form, self.cohort_form, self.settings_form) if form is not None
        ]
        names = {name for form in self.forms for name in form.fields}
        if self.outcome_form and data is fields and not self.settings_form.uses_outcome:
            names -= set(self.outcome_form.fields)  # The page hides them, but sends them all the same.
        self.parameters = {name: data.getlist(name) for name in sorted(names) if any(data.getlist(name))}
        self._sent = [] if data is fields else list(fields)

    def is_valid(self) -> bool:
        return all([form.is_valid() for form in self.forms])  # noqa: C419 - every form gathers its errors

    def check(self) -> None:
        """Raises UserError with what a page would show beside the fields."""
        check_forms(self.forms, self._sent)

    def job_fields(self, gate: Gate) -> dict[str, Any]:
        """Checks the forms, and gives the arguments of a job that binds them again from `parameters`."""
        self.check()
        return {"owner": gate.user, "hospital_id": self.scope.hospital_id, "parameters": self.parameters}
