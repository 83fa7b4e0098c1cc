"""The times of an admission: instants, typed and shown in the hospital's zone.

An entry of a time variable has the unit "time". Its text is an ISO time with its offset, an ISO date
where only the day is known, or "unknown". The comparator "~" marks an approximate time.
"""

import re
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from patients.models.variable import UNKNOWN
from patients.records.dates import EARLIEST_YEAR, EXACT, NO_DATE, When, date_of, day_of
from patients.records.entries import Entry
from patients.records.errors import InvalidValue, RepeatedHour

TIME_UNIT, APPROXIMATE = "time", "~"
_LATEST_YEAR = 2200
_ISO = re.compile(
    r"(~?)\s*(\d{4}-\d\d-\d\d)(?:[T ]\s*(\d\d?):(\d\d)(?::\d\d(?:\.\d+)?)?\s*(Z|[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)


class Instant(NamedTuple):
    day: int  # The local day.
    at: datetime | None = None  # To the minute, with a fixed offset. None if only the day is known.
    is_approximate: bool = False

    @classmethod
    def of(cls, moment: datetime, zone: str, is_approximate: bool = False) -> "Instant":
        """From an aware time, or a naive one on the hospital's clock."""
        local = moment.astimezone(ZoneInfo(zone)) if moment.tzinfo else _on_the_clock(moment, zone)
        # Python subtracts two times of one zone by the clock, which a fixed offset prevents.
        fixed = datetime.fromisoformat(local.isoformat(timespec="minutes"))
        return cls(day_of(local.date()), fixed, is_approximate)

    @property
    def when(self) -> When:
        return When(EXACT, self.day)

    @property
    def clock(self) -> str:
        return f"{self.at:%H:%M}" if self.at else ""

    @property
    def iso(self) -> str:
        return self.at.isoformat(timespec="minutes") if self.at else date_of(self.day).isoformat()

    def minutes_to(self, later: "Instant") -> int | None:
        """Elapsed time, also across a clock change. None if either is only a day."""
        return round((later.at - self.at).total_seconds() / 60) if self.at and later.at else None

    def is_after(self, other: "Instant", slack_minutes: int = 0) -> bool:
        """Whether it is certainly later."""
        minutes = other.minutes_to(self)
        return self.day > other.day if minutes is None else minutes > slack_minutes

    def moved(self, days: int, zone: str) -> "Instant":
        """The same time on the clock, on another day."""
        if self.at is None:
            return self._replace(day=self.day + days)
        return Instant.of(self.at.replace(tzinfo=None) + timedelta(days), zone, self.is_approximate)

    def __str__(self) -> str:
        said = f"{self.when}, {self.clock}" if self.at else str(self.when)
        return f"about {said}" if self.is_approximate else said


def read_instant(typed: str, zone: str) -> Instant:
    """Reads "2025-11-20 23:10", with or without an offset, a "~" before it, or the time."""
    match = _ISO.fullmatch(typed.strip())
    if not match:
        raise InvalidValue(f'"{typed[:60]}" is not a time. Write it as 2025-11-20 23:10, or "not known".')
    tilde, day, hour, minute, offset = match.groups()
    try:
        on = date.fromisoformat(day)
    except ValueError:
        raise InvalidValue(f"There is no such day as {day}.") from None
    if not EARLIEST_YEAR <= on.year <= _LATEST_YEAR:
        raise InvalidValue(f"The year {on.year} cannot be right. Give all four of its digits.")
    if hour is None:
        return Instant(day_of(on), None, bool(tilde))
    try:
        moment = datetime.fromisoformat(f"{day}T{hour:0>2}:{minute}{(offset or '').upper()}")
    except ValueError:
        raise InvalidValue(f"There is no such time as {hour}:{minute}{offset or ''}.") from None
    return Instant.of(moment, zone, bool(tilde))


def time_entry(variable: str, instant: Instant | None, when: When = NO_DATE) -> Entry:
    """The entry of a time variable. None says that the time is not known."""
    comparator = APPROXIMATE if instant and instant.is_approximate else ""
    return Entry(variable, *when, instant.iso if instant else UNKNOWN, None, comparator, TIME_UNIT)


def is_time(entry: Entry) -> bool:
    return entry.unit == TIME_UNIT and entry.value is None


def instant_of(entry: Entry | None) -> Instant | None:
    """None for no entry, for another kind of value, and for "not known"."""
    if entry is None or not is_time(entry) or entry.text == UNKNOWN:
        return None
    return _stored(entry.text, entry.comparator == APPROXIMATE)


@lru_cache(maxsize=4096)
def _stored(text: str, is_approximate: bool) -> Instant:
    at = datetime.fromisoformat(text)
    return Instant(day_of(at.date()), at if at.tzinfo else None, is_approximate)


def _on_the_clock(naive: datetime, zone: str) -> datetime:
    first, second = (naive.replace(tzinfo=ZoneInfo(zone), fold=fold) for fold in (0, 1))
    if first.utcoffset() == second.utcoffset():
        return first
    said = f"{naive:%H:%M} on {When.on(naive.date())}"
    if first.astimezone(UTC).astimezone(first.tzinfo).replace(tzinfo=None) != naive:
        raise InvalidValue(f"There was no {said}: the clocks went forward. Give the time on the new clock.")
    spellings = " or ".join(each.isoformat(" ", "minutes") for each in (first, second))
    raise RepeatedHour(
        f"{said} happened twice, because the clocks went back. Say which: {spellings}.", (first, second)
    )
