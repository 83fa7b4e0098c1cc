"""What somebody asked for: a kind of analysis with its cohort, outcome and settings, all checked."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict

from hospitals.gate import Scope
from jobs.errors import UserError
from mining.analyses.kind import Kind
from patients.warehouse.forms import CohortForm, OutcomeForm


class Order:
    def __init__(self, kind: Kind, scope: Scope, fields: Mapping[str, Any]) -> None:
        """`fields` is a query string, or a mapping of plain values and lists."""
        self.kind, self.scope = kind, scope
        data = fields if isinstance(fields, MultiValueDict) else _as_query(fields)
        self.cohort_form = CohortForm(scope, data)
        self.settings_form = kind.form(scope, data)
        self.outcome_form = OutcomeForm(data) if kind.has_outcome else None
        self.forms: list[forms.Form] = [
            form for form in (self.outcome_form, self.cohort_form, self.settings_form) if form is not None
        ]
        names = {name for form in self.forms for name in form.fields}
        self.parameters = {name: data.getlist(name) for name in sorted(names) if any(data.getlist(name))}
        self._unknown = [] if data is fields else sorted(set(data) - names)

    def is_valid(self) -> bool:
        return all([form.is_valid() for form in self.forms])  # noqa: C419 - every form gathers its errors

    def check(self) -> None:
        if self._unknown:
            known = ", ".join(name for form in self.forms for name in form.fields)
            raise UserError(f'There is no setting "{self._unknown[0]}". The settings are: {known}.')
        if not self.is_valid():
            faults = [
                f"{name}: {message}" if name in form.fields else str(message)
                for form in self.forms
                for name, messages in form.errors.items()
                for message in messages
            ]
            raise UserError(" ".join(faults))


def _as_query(fields: Mapping[str, Any]) -> MultiValueDict[str, str]:
    lists = {name: value if isinstance(value, list | tuple) else [value] for name, value in fields.items()}
    return MultiValueDict(
        {name: [str(one) for one in values if one is not None] for name, values in lists.items()}
    )
