"""The date field that every form uses.

The input is plain text, because a browser's own date input posts an impossible day as blank.
`static/js/dates.js` adds a calendar to it.
"""

from datetime import date
from typing import Any

from django import forms

from core.typed_dates import read_date

DATE_ATTRIBUTES = {"data-date": "", "placeholder": "e.g. 3 Apr 2022", "autocomplete": "off"}


class DateInput(forms.DateInput):
    def __init__(self, attrs: dict[str, Any] | None = None) -> None:
        super().__init__(DATE_ATTRIBUTES | (attrs or {}), "%Y-%m-%d")


class DateField(forms.DateField):
    widget = DateInput

    def to_python(self, value: Any) -> date | None:
        if not isinstance(value, str):
            return super().to_python(value)
        try:
            return read_date(value) if value.strip() else None
        except ValueError as refusal:
            raise forms.ValidationError(str(refusal), code="invalid") from None
