"""A record's dates: exact, estimated, counted from entry, or unknown. `times` has the instants."""

from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

EXACT, ESTIMATED, RELATIVE, UNDATED = "x", "e", "r", "u"
CALENDAR = (EXACT, ESTIMATED)
DAYS_PER_YEAR = 365.25
EARLIEST_YEAR = 1850
_EPOCH = date(1970, 1, 1)


class When(NamedTuple):
    """`day` counts from 1 January 1970 on the calendar, and from the patient's entry if relative."""

    basis: str = UNDATED
    day: int | None = None

    @classmethod
    def on(cls, calendar_date: date, basis: str = EXACT) -> "When":
        return cls(basis, day_of(calendar_date))

    @property
    def date(self) -> date | None:
        return date_of(self.day) if self.day is not None and self.basis in CALENDAR else None

    def __str__(self) -> str:
        if self.day is None:
            return "Date not recorded"
        if self.basis == RELATIVE:
            return f"Day {self.day:,}"
        on = date_of(self.day)
        return f"{on.day} {on:%b %Y}" if self.basis == EXACT else f"About {on.year}"


NO_DATE = When()


def day_of(calendar_date: date) -> int:
    return (calendar_date - _EPOCH).days


@lru_cache(maxsize=65536)
def date_of(day: int) -> date:
    return _EPOCH + timedelta(day)


def today_in(time_zone: str) -> int:
    return day_of(datetime.now(ZoneInfo(time_zone)).date())


def age_from(basis: str, birth_day: int | None, day: int | None) -> int | None:
    """In completed years, given the basis and day of birth."""
    if birth_day is None or day is None:
        return None
    if basis == EXACT:
        return completed_years(birth_day, day)
    return max(0, int((day - birth_day) / DAYS_PER_YEAR))


def completed_years(birth_day: int, day: int) -> int:
    born, then = date_of(birth_day), date_of(day)
    return then.year - born.year - ((then.month, then.day) < (born.month, born.day))
