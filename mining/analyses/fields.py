"""Settings that several kinds of analysis have."""

from typing import Any

from django import forms

from core.errors import UserError
from hospitals.gate import Scope
from mining.algorithms.thresholds import Support
from mining.analyses.kind import SettingsForm
from patients.catalogue.current import Catalogue
from patients.forms.cohort import Picker
from patients.models import Variable


class SupportField(forms.CharField):
    """A count or a percentage. Cleans to a `Support`, or to None."""

    def clean(self, value: Any) -> Support | None:
        try:
            return Support.parse(text) if (text := super().clean(value)) else None
        except UserError as refusal:
            raise forms.ValidationError(str(refusal)) from None


class VariablesField(forms.MultipleChoiceField):
    """Variables and groups. Cleans to the keys of the variables that they hold."""

    widget = Picker

    def offer(self, catalogue: Catalogue, variables: list[Variable]) -> None:
        self._lineages = {
            v.key: [v.key, *(above.key for above in catalogue.ancestors(v.key))] for v in variables
        }
        offered = {key for lineage in self._lineages.values() for key in lineage}
        self.choices = [
            (key, each.label if key in self._lineages else f"{each.label} (all)")
            for key, each in catalogue.items()
            if key in offered
        ]

    def clean(self, value: Any) -> list[str]:
        chosen = set(super().clean(value))
        return [key for key, lineage in self._lineages.items() if chosen.intersection(lineage)]


class ConfirmedSettingsForm(SettingsForm):
    """For a kind that calls `Study.held_out`."""

    confirm_at = forms.TypedChoiceField(label="Confirm the patterns on", coerce=int, empty_value=None)

    def __init__(self, scope: Scope, *arguments: Any, **options: Any) -> None:
        super().__init__(scope, *arguments, **options)
        if scope.hospital:
            del self.fields["confirm_at"]
        else:
            field: Any = self.fields["confirm_at"]
            field.choices = [
                ("", "Half of the patients"),
                *((each.pk, each.name) for each in scope.hospitals),
            ]
