"""Spells a record's values, alike for every format of export."""

from functools import lru_cache

from patients.exchange.dates import format_date
from patients.records.dates import EXACT, RELATIVE, When
from patients.records.entries import Entry

Cell = str | int | float


@lru_cache(maxsize=100_000)
def spelled_date(basis: str, day: int | None) -> str:
    return format_date(When(basis, day))


def plain_number(value: float) -> int | float:
    return int(value) if value.is_integer() else value


def end_of(entry: Entry) -> str:
    if entry.end_day is None:
        return ""
    return spelled_date(RELATIVE if entry.basis == RELATIVE else EXACT, entry.end_day)


def as_entered(entry: Entry, unit: str) -> tuple[str, str]:
    """Value and unit, where they differ from the canonical ones or hold more digits than a spreadsheet."""
    assert entry.value is not None
    return ("", "") if (entry.text, entry.unit) == (f"{entry.value:.15g}", unit) else (entry.text, entry.unit)
