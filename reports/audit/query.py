"""Reads an address's query string into a selection of admissions, and writes it back."""

from collections.abc import Mapping
from datetime import date

from core.errors import UserError
from reports.audit.selection import GROUPINGS, Period, Selection

ALL_YEARS = "all"
PARAMETERS = {
    "period": "A year such as 2025, a quarter such as 2025-Q3, a month such as 2025-11, or all.",
    "from": "The first day of arrival, as 2025-10-01. With `until`, it takes the place of `period`.",
    "until": "The last day of arrival, which is included.",
} | {key: f"{grouping.label}: {', '.join(grouping.choices)}." for key, grouping in GROUPINGS.items()}


def _day(query: Mapping[str, str], name: str) -> date | None:
    try:
        day = date.fromisoformat(query[name]) if query.get(name) else None
    except ValueError:
        raise UserError(f'Give "{name}" as a date such as 2025-10-01.') from None
    if day and not 1800 <= day.year < 2200:
        raise UserError(f'"{name}" has to be between the years 1800 and 2199.')
    return day


def selection_of(query: Mapping[str, str]) -> Selection:
    first, last = _day(query, "from"), _day(query, "until")
    if not (first or last) and query.get("period", "") not in ("", ALL_YEARS):
        period = Period.named(query["period"])
        first, last = period.first, period.last
    return Selection(first, last, {key: query[key] for key in GROUPINGS if query.get(key)})


def query_of(selection: Selection) -> dict[str, str]:
    """The reverse of `selection_of`."""
    days = {"from": selection.first, "until": selection.last}
    dates = {name: day.isoformat() for name, day in days.items() if day}
    period = {"period": selection.period.name} if selection.period else dates or {"period": ALL_YEARS}
    return period | dict(selection.groups)
