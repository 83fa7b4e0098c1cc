"""Reads the ISO dates and times of messages on the hospital's clock."""

import re
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from patients.records.dates import EARLIEST_YEAR, ESTIMATED, NO_DATE, When, day_of
from patients.records.entries import Entry
from patients.records.errors import InvalidValue, RepeatedHour
from patients.records.times import Instant

_ISO = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)([T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?)?)?)?", re.ASCII)
_LATEST_YEAR = 9998


class Moment(NamedTuple):
    when: When = NO_DATE
    time: str = ""
    at: datetime | None = None  # As it was sent, with or without an offset.
    as_written: tuple[int, str] | None = None


@lru_cache(maxsize=4096)
def read_moment(text: str, zone: str) -> Moment:
    """A year or a month gives an estimate in its middle. Midnight is a date that a database has padded."""
    if not text:
        return Moment()
    try:
        match = _ISO.fullmatch(text)
        if not match or not EARLIEST_YEAR <= int(match[1]) <= _LATEST_YEAR:
            raise ValueError
        year, month, day, clock = match.groups()
        if not day:
            middle = date(int(year), int(month), 15) if month else date(int(year), 7, 2)
            return Moment(When.on(middle, ESTIMATED))
        at = datetime.fromisoformat(text).replace(microsecond=0)
    except ValueError:
        raise InvalidValue(f'"{text[:60]}" is not a date or time.') from None
    if at.time() == time():
        return Moment(When.on(at.date()), "", at if clock else None)
    local = _local(at, zone)
    is_shifted = local.utcoffset() != at.utcoffset()
    return Moment(
        When.on(local.date()), _spelled(local), at, (day_of(at.date()), _spelled(at)) if is_shifted else None
    )


def instant_at(moment: Moment, zone: str) -> Instant | None:
    """None unless at least the day is known."""
    if moment.when.day is None or moment.when.basis == ESTIMATED:
        return None
    if moment.at is None:
        return Instant(moment.when.day)
    if moment.at.tzinfo:
        local = datetime.fromisoformat(_local(moment.at, zone).isoformat(timespec="minutes"))
        return Instant(day_of(local.date()), local)
    try:
        return Instant.of(moment.at, zone)
    except RepeatedHour:  # Nobody can be asked which of the two it was.
        return Instant.of(moment.at.replace(tzinfo=ZoneInfo(zone)), zone, is_approximate=True)


def posix_time(text: str, zone: str) -> float | None:
    """For the order of versions. None if it is absent or unreadable."""
    try:
        at = datetime.fromisoformat(text)
        return (at if at.tzinfo else at.replace(tzinfo=ZoneInfo(zone))).timestamp()
    except (ValueError, OverflowError):
        return None


def span_of(entry: Entry) -> range:
    """The days that an entry's date allows: a month or a year if it is an estimate."""
    on, day = entry.when.date, entry.day
    if day is None or on is None or entry.basis != ESTIMATED:
        return range(0) if day is None else range(day, day + 1)
    if on.day == 15:
        return range(day - 14, day_of((on + timedelta(20)).replace(day=1)))
    return range(day - 183, day + 183)


def _local(at: datetime, zone: str) -> datetime:
    # UTC is what a hospital has until it sets its zone, and then the sender's clock is the better guess.
    return at.astimezone(ZoneInfo(zone)) if at.tzinfo and (zone != "UTC" or at.tzinfo == UTC) else at


def _spelled(at: datetime) -> str:
    return at.time().isoformat("seconds" if at.second else "minutes")
