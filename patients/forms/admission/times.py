"""Reads a time as a clinician types it: "0135", "~22:00", "yesterday 2310", "20 Nov 14:00", "?".

A time without a day takes its day from a neighbouring time of the admission, usually the arrival.
"""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.utils import timezone

from core.typed_dates import SHORT_MONTHS, date_or_none, read_date
from patients.catalogue.spelling import fold_name
from patients.records import encounters as times
from patients.records.admission_times import CLOCK_DRIFT
from patients.records.dates import date_of, day_of
from patients.records.errors import InvalidValue
from patients.records.times import Instant, read_instant

BEFORE, NEAR, AFTER, SAME_DAY = "before", "near", "after", "same day"
# Where each time lies, if it is typed without a day: beside the first of these times that is known.
_NEIGHBOURS = {
    times.ONSET_AT: [(times.FIRST_HOSPITAL_AT, BEFORE), (times.ARRIVED_AT, BEFORE)],
    times.CALL_AT: [(times.FIRST_HOSPITAL_AT, BEFORE), (times.ARRIVED_AT, BEFORE)],
    times.FIRST_CONTACT_AT: [(times.FIRST_HOSPITAL_AT, NEAR), (times.ARRIVED_AT, NEAR)],
    times.ECG_AT: [(times.FIRST_CONTACT_AT, NEAR), (times.ARRIVED_AT, NEAR)],
    times.LEFT_FIRST_HOSPITAL_AT: [(times.ARRIVED_AT, BEFORE)],
    times.FIRST_HOSPITAL_AT: [(times.LEFT_FIRST_HOSPITAL_AT, BEFORE), (times.ARRIVED_AT, BEFORE)],
    times.LYSIS_AT: [(times.ECG_AT, NEAR), (times.ARRIVED_AT, NEAR)],
    times.WIRE_AT: [(times.ANGIOGRAPHY_AT, NEAR), (times.ARRIVED_AT, AFTER)],
    times.DISCHARGED_AT: [(times.DISCHARGED_AT, SAME_DAY)],  # Too far from any other time to guess.
}
# Each time is read after those from which it takes its day.
READING_ORDER = list(
    dict.fromkeys(
        [times.ARRIVED_AT, times.LEFT_FIRST_HOSPITAL_AT, times.FIRST_HOSPITAL_AT, *times.TIME_LABELS]
    )
)

_UNKNOWN = ("unknown", "notknown", "unk", "u", "nk")
_APPROXIMATE = re.compile(r"(~|about\b|approx\b\.?|ca?\.)\s*", re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d?:\d\d\S*( ?[+-]\S+)?)?", re.ASCII | re.IGNORECASE)
_CLOCK = re.compile(r"(?:(.*?)[\s,]+)?(\d\d?)([:.h]?)(\d\d)", re.ASCII)
_DAY_AND_MONTH = re.compile(r"(\d\d?)\.?\s*([a-z]{3})[a-z]*\.?(?:\s+(\d{4}))?", re.ASCII | re.IGNORECASE)
_LONGEST = 60
_EXAMPLES = 'Write it as 2310, 20 Nov 2310 or 2025-11-20 23:10, or "?" if it is not known.'


class Neighbour(NamedTuple):
    instant: Instant
    side: str


def neighbour_of(key: str, known: Mapping[str, Instant], is_inpatient: bool = False) -> Neighbour | None:
    """An attack on a ward begins after the arrival, and everything else follows its onset.

    A time that is known already, and days from its neighbour, keeps its day.
    """
    choices = _NEIGHBOURS.get(key, [(times.ARRIVED_AT, AFTER)])
    if is_inpatient and key != times.DISCHARGED_AT:
        later = [choice for choice in choices if choice[0] != times.ARRIVED_AT]
        onset = [] if key == times.ONSET_AT else [(times.ONSET_AT, AFTER)]
        choices = [*later, *onset, (times.ARRIVED_AT, AFTER)]
    found = next((Neighbour(known[other], side) for other, side in choices if other in known), None)
    if found and key in known and abs(known[key].day - found.instant.day) > 1:
        return Neighbour(known[key], SAME_DAY)
    return found


def now_in(zone: str) -> Instant:
    """A little late, since the clock on the ward may be ahead of ours."""
    return Instant.of(timezone.now() + CLOCK_DRIFT, zone)


def read_typed_time(
    typed: str, zone: str, neighbour: Neighbour | None, arrival_day: int | None = None
) -> Instant | None:
    """None for "not known". "+2 1400" counts days from `arrival_day`."""
    typed = " ".join(typed.split())
    if typed == "?" or fold_name(typed) in _UNKNOWN:
        return None
    if len(typed) > _LONGEST:
        raise InvalidValue(f"That is not a time. {_EXAMPLES}")
    about = _APPROXIMATE.match(typed)
    said = typed[about.end() :] if about else typed
    if said.lower() == "now":
        return Instant.of(timezone.now(), zone, bool(about))
    if not _ISO.fullmatch(said):
        said = _as_iso(said, zone, neighbour, arrival_day)
    return read_instant(said, zone)._replace(is_approximate=bool(about))


def is_approximate(typed: str) -> bool:
    return bool(_APPROXIMATE.match(typed.strip()))


def short_day(day: int) -> str:
    on = date_of(day)
    return f"{on:%a} {on.day} {on:%b}"


def _as_iso(said: str, zone: str, neighbour: Neighbour | None, arrival_day: int | None) -> str:
    today = timezone.now().astimezone(ZoneInfo(zone)).date()
    found = _CLOCK.fullmatch(said)
    if not found or (_is_date(said) and not _DAY_AND_MONTH.fullmatch(said)):
        return str(_read_day(said, today, arrival_day))
    day, hour, mark, minute = found.groups()
    named = _DAY_AND_MONTH.fullmatch(day or "")
    if named and not named[3] and not mark and 1900 <= int(hour + minute) <= today.year:
        whole_day = _read_day(said, today, arrival_day)
        if int(minute) > 59:
            return str(whole_day)
        raise InvalidValue(
            f"{hour}{minute} could be a year or a time. "
            f"Write {day} {hour}:{minute} for the time, or {whole_day} for the day alone."
        )
    if int(hour) > 23 or int(minute) > 59:
        raise InvalidValue(f"There is no such time as {hour}:{minute}.")
    clock = f"{hour:0>2}:{minute}"
    if day:
        return f"{_read_day(day, today, arrival_day)} {clock}"
    if neighbour is None:
        raise InvalidValue(f'Give the day too, as in "today {clock}" or "{today.day} {today:%b} {clock}".')
    return f"{date_of(_day_beside(neighbour, clock))} {clock}"


def _day_beside(neighbour: Neighbour, clock: str) -> int:
    other, side = neighbour
    if not other.clock or side == SAME_DAY:
        return other.day
    later = datetime.strptime(clock, "%H:%M") - datetime.strptime(other.clock, "%H:%M")
    if side == NEAR:
        return other.day - round(later / timedelta(1))
    if side == BEFORE:
        return other.day - (later > timedelta())
    return other.day + (later < timedelta())


def _read_day(said: str, today: date, arrival_day: int | None) -> date:
    if said.lower() in ("today", "yesterday"):
        return today - timedelta(said.lower() == "yesterday")
    if re.fullmatch(r"[+-][0-9]{1,3}", said) and arrival_day is not None:
        return date_of(arrival_day + int(said))
    if (named := _DAY_AND_MONTH.fullmatch(said)) and named[2].lower() in SHORT_MONTHS:
        month, near = (
            SHORT_MONTHS.index(named[2].lower()) + 1,
            today if arrival_day is None else date_of(arrival_day),
        )
        years = [int(named[3])] if named[3] else range(near.year - 1, near.year + 2)
        days = [on for year in years if (on := date_or_none(year, month, int(named[1])))]
        if not days:
            raise InvalidValue(f"There is no such day as {said}.")
        # With no arrival to go by, it is the last such day that has passed.
        return min(days, key=lambda on: (arrival_day is None and on > today, abs(day_of(on) - day_of(near))))
    if re.search(r"\b[0-9]{4}\b", said):
        try:
            return read_date(said)
        except ValueError as refusal:
            raise InvalidValue(str(refusal)) from None
    raise InvalidValue(f'"{said}" is not a time. {_EXAMPLES}')


def _is_date(said: str) -> bool:
    try:
        return bool(read_date(said))
    except ValueError:
        return False
