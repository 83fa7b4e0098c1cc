"""Reads an address's query string into a selection of admissions, and writes it back."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from zoneinfo import ZoneInfo

from django.utils import timezone

from core.errors import UserError
from core.typed_dates import read_date
from hospitals.gate import Scope
from hospitals.models import Hospital
from reports.audit.selection import GROUPINGS, Period, Selection

ALL_YEARS = "all"
PARAMETERS = {
    "period": "A year such as 2025, a quarter such as 2025-Q3, a month such as 2025-11, "
    "two days such as 2025-10-01..2025-10-15, or all.",
    "from": "The first day of arrival, as 2025-10-01. With `until`, it takes the place of `period`.",
    "until": "The last day of arrival, which is included.",
} | {key: f"{grouping.label}: {', '.join(grouping.choices)}." for key, grouping in GROUPINGS.items()}


def _day(query: Mapping[str, str], name: str) -> date | None:
    try:
        day = read_date(query[name]) if query.get(name) else None
    except ValueError as refusal:
        raise UserError(f'Give "{name}" as a date. {refusal}') from None
    if day and not 1800 <= day.year < 2200:
        raise UserError(f'"{name}" has to be between the years 1800 and 2199.')
    return day


def selection_of(query: Mapping[str, str]) -> Selection:
    first, last = _day(query, "from"), _day(query, "until")
    if not (first or last) and ".." in query.get("period", ""):
        days = dict(zip(("from", "until"), query["period"].split("..", 1), strict=True))
        first, last = _day(days, "from"), _day(days, "until")
    elif not (first or last) and query.get("period", "") not in ("", ALL_YEARS):
        period = Period.named(query["period"])
        first, last = period.first, period.last
    return Selection(first, last, {key: query[key] for key in GROUPINGS if query.get(key)})


def spelled_period(selection: Selection) -> str:
    if selection.period:
        return selection.period.name
    has_limit = selection.first or selection.last
    return f"{selection.first or ''}..{selection.last or ''}" if has_limit else ALL_YEARS


def query_of(selection: Selection) -> dict[str, str]:
    """The reverse of `selection_of`."""
    return {"period": spelled_period(selection), **selection.groups}


def local_day(hospital: Hospital | None) -> date:
    """In the hospital's zone or, across hospitals, the site's."""
    return timezone.localdate(timezone=ZoneInfo(hospital.time_zone) if hospital else None)


def for_report(selection: Selection, scope: Scope) -> Selection:
    """A report is compared with the period before, so it needs both ends. By default, the last quarter."""
    today = local_day(scope.hospital)
    if not (selection.first or selection.last):
        ended = Period.around(today, "quarter").shifted(-1)
        return replace(selection, first=ended.first, last=ended.last)
    if not (selection.first and selection.last):
        raise UserError("A report needs both its first and its last day, or a period such as 2025-Q3.")
    if selection.first > today:
        raise UserError(f"{selection.period_text} has not begun.")
    return selection
