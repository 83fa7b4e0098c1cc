"""What somebody asked for: a kind of analysis with its cohort, outcome and settings, all checked."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict

from hospitals.gate import Scope
from mining.analyses.kind import Kind
from patients.forms.cohort import CohortForm, OutcomeForm, as_query, check_forms


class Order:
    def __init__(self, kind: Kind, scope: Scope, fields: Mapping[str, Any]) -> None:
        """`fields` is a query string, or a mapping of plain values and lists."""
        self.kind, self.scope = kind, scope
        data = fields if isinstance(fields, MultiValueDict) else as_query(fields)
        self.cohort_form = CohortForm(scope, data)
        self.settings_form = kind.form(scope, data)
        self.outcome_form = OutcomeForm(data) if kind.has_outcome else None
        self.forms: list[forms.Form] = [
            form for form in (self.outcome_form, self.cohort_form, self.settings_form) if form is not None
        ]
        names = {name for form in self.forms for name in form.fields}
        self.parameters = {name: data.getlist(name) for name in sorted(names) if any(data.getlist(name))}
        self._sent = [] if data is fields else list(fields)

    def is_valid(self) -> bool:
        return all([form.is_valid() for form in self.forms])  # noqa: C419 - every form gathers its errors

    def check(self) -> None:
        check_forms(self.forms, self._sent)
