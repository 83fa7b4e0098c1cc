"""Reads a date as people type it. Nothing here needs Django."""

import re
from datetime import date

from core.errors import UserError

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
SHORT_MONTHS = tuple(name[:3] for name in _MONTHS)
_LONGEST = 40
_HOW = "Write the date as 3 Apr 2022, or as year-month-day: 2022-04-03."


def read_date(typed: str) -> date:
    """Raises ValueError with a message for the user. Day and month are never guessed.

    >>> read_date("3rd April 2022") == read_date("2022-04-03") == read_date("Apr 3, 2022")
    True
    """
    typed = typed.strip()
    readings = readings_of(typed)
    if not readings:
        raise ValueError(_HOW)
    days = list(dict.fromkeys(filter(None, (date_or_none(*reading) for reading in readings))))
    if not days:
        raise ValueError(f"There is no such day as {typed}.")
    if len(days) > 1:
        first, second = (f"{day.day} {day:%b %Y}" for day in days)
        raise ValueError(f"{typed} could be {first} or {second}. Name the month, or write year-month-day.")
    return days[0]


def readings_of(typed: str) -> list[tuple[int, int, int]]:
    """Each year, month and day that the text may mean. Of two, the first takes the day to come first."""
    text = re.sub(r"(?<=[0-9])(st|nd|rd|th)\b|\bof\b", "", typed.lower())
    if len(typed) > _LONGEST or not re.fullmatch(r"[a-z0-9][a-z0-9\s,./-]*", text):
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


def with_day(text: str) -> str:
    """A month by itself, such as 2005-01 or Jan 2005, stands for its first day."""
    parts = re.findall(r"[0-9]+|[a-z]+", re.sub(r"^(\d{4})m?(\d\d)$", r"\1-\2", text.lower()))
    if len(parts) != 2:
        return text
    year, month = parts if len(parts[0]) == 4 and parts[0].isdigit() else reversed(parts)
    return f"{year}-{month}-1" if len(year) == 4 else text


def read_day_or_month(text: str) -> date:
    try:
        return read_date(with_day(text.strip()))
    except ValueError as refusal:
        raise UserError(str(refusal)) from None
