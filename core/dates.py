"""Reads a date as people type it, and provides the date field that every form uses.

The input is plain text, because a browser's own date input posts an impossible day as blank.
`static/js/dates.js` adds a calendar to it.
"""

import re
from datetime import date
from typing import Any

from django import forms

DATE_ATTRIBUTES = {"data-date": "", "placeholder": "e.g. 3 Apr 2022", "autocomplete": "off"}
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_LONGEST = 40
_HOW = "Write the date as 3 Apr 2022, or as year-month-day: 2022-04-03."


def read_date(typed: str) -> date:
    """Raises ValueError with a message for the user. Day and month are never guessed.

    >>> read_date("3rd April 2022") == read_date("2022-04-03") == read_date("Apr 3, 2022")
    True
    """
    typed = typed.strip()
    readings = _readings(typed) if len(typed) <= _LONGEST else []
    if not readings:
        raise ValueError(_HOW)
    days = list(dict.fromkeys(filter(None, (date_or_none(*reading) for reading in readings))))
    if not days:
        raise ValueError(f"There is no such day as {typed}.")
    if len(days) > 1:
        first, second = (f"{day.day} {day:%b %Y}" for day in days)
        raise ValueError(f"{typed} could be {first} or {second}. Name the month, or write year-month-day.")
    return days[0]


def _readings(typed: str) -> list[tuple[int, int, int]]:
    """Each year, month and day that the text may mean."""
    text = re.sub(r"(?<=[0-9])(st|nd|rd|th)\b|\bof\b", "", typed.lower())
    if not re.fullmatch(r"[a-z0-9][a-z0-9\s,./-]*", text):
        return []
    parts = re.findall(r"[0-9]+|[a-z]+", re.sub(r"^((?:18|19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", text))
    if len(parts) != 3:
        return []
    is_year_first = parts[0].isdigit() and len(parts[0]) == 4
    year, first, second = parts if is_year_first else (parts[2], *parts[:2])
    if not year.isdigit() or any(part.isdigit() and len(part) > 2 for part in (first, second)):
        return []
    if first.isdigit() and second.isdigit():
        orders = [(first, second)] if is_year_first else [(second, first), (first, second)]
        readings = [(int(year), int(month), int(day)) for month, day in orders]
    else:
        day, word = (first, second) if first.isdigit() else (second, first)
        months = [number for number, name in enumerate(_MONTHS, 1) if len(word) > 2 and name.startswith(word)]
        readings = [(int(year), month, int(day)) for month in months if day.isdigit()]
    if readings and len(year) != 4:
        raise ValueError("Give all four digits of the year.")
    return readings


def date_or_none(year: int, month: int, day: int) -> date | None:
    """None where the calendar has no such day."""
    try:
        return date(year, month, day)
    except ValueError:
        return None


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
