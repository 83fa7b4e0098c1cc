"""Settings that several kinds of analysis have."""

from typing import Any

from django import forms

from hospitals.gate import Scope
from mining.analyses.kind import SettingsForm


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
