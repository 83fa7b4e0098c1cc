"""Events, shares and spans of time in words."""

import math
import re

from core.errors import UserError
from patients.records.dates import DAYS_PER_YEAR

UNITS = {"day": 1, "week": 7, "month": DAYS_PER_YEAR / 12, "year": DAYS_PER_YEAR}
LONGEST_GAP_YEARS = 50


def days_in(span: str) -> int:
    """Reads "18 months"."""
    parts = re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]+)?) *(day|week|month|year)s?", span.strip().lower())
    days = int(float(parts[1]) * UNITS[parts[2]] + 0.25) if parts else 0
    if not 1 <= days <= LONGEST_GAP_YEARS * DAYS_PER_YEAR + 1:
        raise UserError(f"Give a time from 1 day to {LONGEST_GAP_YEARS} years, such as 30 days or 18 months.")
    return days


def unit_for(days: float) -> str:
    return "day" if days <= 90 else "month" if days < 5 * 365 else "year"


def in_words(days: float) -> str:
    """Rounded up, so that "within" stays true."""
    unit = unit_for(days)
    steps = 10 if unit == "year" else 1
    # Whole days make a span up to a day longer than the months or years that were asked for.
    amount = math.ceil((days - 0.9) / UNITS[unit] * steps) / steps
    return f"{amount:g} {unit}{'' if amount == 1 else 's'}"


def had(event: str) -> str:
    """Such as "had a first heart attack", or "died within 30 days", from the event's name."""
    return re.sub(r"^had death\b", "died", f"had {event}")


def percent(share: float) -> str:
    """Whole from 10% up."""
    return f"{share:.{0 if share >= 0.095 else 1}%}"
