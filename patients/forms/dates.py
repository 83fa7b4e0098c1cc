"""Parses and formats the dates and times of forms and the API: calendar dates, or days since entry."""

import re
from contextlib import suppress
from datetime import date, time

from core.typed_dates import read_date
from patients.records.dates import EARLIEST_YEAR, ESTIMATED, EXACT, NO_DATE, RELATIVE, UNDATED, When
from patients.records.entries import Entry
from patients.records.errors import InvalidValue
from patients.records.record import Record
from patients.records.times import instant_of, read_instant

_DAY_AND_CLOCK = re.compile(r"(~?)\s*(.*?)(?:(?:^|(?<=~)|[T\s,]+)([0-9]{1,2}:[0-9]{2}.*))?")


def counts_days(record: Record) -> bool:
    return RELATIVE in record.bases


def format_when(when: When | None) -> str:
    """Blank for an estimate, so that it is never shown or saved again as an exact date."""
    if when is None or when.day is None or when.basis == ESTIMATED:
        return ""
    return str(when.date if when.basis == EXACT else when.day)


def format_day_and_time(result: Entry) -> str:
    return f"{format_when(result.when)} {result.time}".strip()


def read_when(typed: str, record: Record, stored: When | None = None) -> When | None:
    """None for a blank, unless the stored date is one that is spelled as a blank."""
    typed = typed.strip()
    if not typed:
        return stored if stored and stored.basis in (ESTIMATED, UNDATED) else None
    if counts_days(record):
        if not re.fullmatch(r"-?[0-9]{1,5}", typed):
            raise InvalidValue("This record counts days since entry. Give a whole number of days.")
        return When(RELATIVE, int(typed))
    return When.on(_read_day(typed))


def _read_day(typed: str) -> date:
    try:
        on = read_date(typed)
    except ValueError as refusal:
        raise InvalidValue(str(refusal)) from None
    if on.year < EARLIEST_YEAR:
        raise InvalidValue(f"The year {on.year} is too early. Give all four of its digits.")
    return on


def read_required_when(typed: str, record: Record, stored: When | None = None) -> When:
    """A record with no dates at all may go on without them."""
    when = read_when(typed, record, stored)
    if when is None and not (record.visits and record.bases == {UNDATED}):
        raise InvalidValue("Give the day since entry." if counts_days(record) else "Give the date.")
    return when or NO_DATE


def format_instant(entry: Entry, zone: str) -> str:
    """A stored time as it would be typed. The offset shows only where the zone does not tell it."""
    instant = instant_of(entry)
    if instant is None:
        return "not known"
    plain = f"{entry.comparator}{instant.when.date} {instant.clock}".strip()
    with suppress(InvalidValue):
        if read_instant(plain, zone) == instant:
            return plain
    return entry.comparator + instant.iso.replace("T", " ")


def with_iso_day(typed: str, when: When) -> str:
    """Makes "2022-04-03 14:30" of "3 Apr 2022 14:30", and of "14:30" on that day. Words stay as they are."""
    found = _DAY_AND_CLOCK.fullmatch(typed) if len(typed) <= 60 else None
    tilde, day, clock = found.groups("") if found else ("", "", "")
    if any(map(str.isdigit, day)):
        return f"{tilde}{_read_day(day)} {clock}".strip()
    return f"{tilde}{when.date} {clock}" if clock and not day and when.basis == EXACT else typed


def read_time(typed: str) -> str:
    typed = typed.strip()
    try:
        if re.fullmatch(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?", typed):
            moment = time(*map(int, typed.split(":")))  # type: ignore[arg-type]
            return moment.isoformat("seconds" if moment.second else "minutes")
    except ValueError:
        pass
    if typed:
        raise InvalidValue("Write the time as hours and minutes, such as 14:30.")
    return ""
