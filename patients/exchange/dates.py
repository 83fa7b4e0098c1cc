"""Parses the dates and times of imported files, and formats them for exports."""

import calendar
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from patients.catalogue.spelling import fold_name
from patients.exchange.mapping import DAY_FIRST, DAYS_SINCE_ENTRY, MONTH_FIRST
from patients.records.dates import ESTIMATED, EXACT, NO_DATE, RELATIVE, When
from patients.records.errors import InvalidValue

UNDATED = "undated"
_TIME = re.compile(
    r"(?:^|t|[\s,]+(?:at )?)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([ap])?(?(4)\.?m\.?)"
    r"\s*(z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/. ]+(\d{1,2})(?:[-/. ]+(\d{1,2}))?)?\.?|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d\d)(?!\d)\.?")
_ABOUT = re.compile(r"(?:~|about|approx\.?|approximately|circa|ca?\.)\s*")
# "2310", "23.10" and "23h10", alone or after a whole date. A spreadsheet turns 0135 into 135.
_LOOSE_CLOCK = re.compile(
    r"(^|.{6,}?\d[\s,t]+(?:at )?)(\d\d?(?=\d\d)|\d\d?[.h])(\d\d)\s*(?:h|hrs|uhr)?(\s*[ap]\.?m\.?)?"
)
_WHOLE_HOUR = re.compile(r"(?<![\d:.])(\d\d?)(?=\s*[ap]\.?m\.?$)")
_NOT_KNOWN = ("unknown", "notknown", "unk", "nk")
_SPREADSHEET_DAY = re.compile(r"[1-7]\d{4}(?:[.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_DAY_NUMBER = re.compile(r"(day )?(-?\d{1,5})(?:[.,]0*)?")
_MONTHS = {
    spelling.casefold(): month
    for month in range(1, 13)
    for spelling in (calendar.month_name[month], calendar.month_abbr[month])
} | {"sept": 9}
_FILLERS = {"st", "nd", "rd", "th", "of", *map(str.casefold, [*calendar.day_name, *calendar.day_abbr])}
_WEEKDAY = re.compile(rf"^(?:{'|'.join(calendar.day_abbr).casefold()})[a-z]*[., ]+")


def orders_allowed(cell: str) -> set[str]:
    """The orders of day and month that could have written this. Empty where order makes no difference."""
    text = cell[:80].strip().casefold()
    if not text[:1].isdigit():
        text = _WEEKDAY.sub("", text[about.end() :] if (about := _ABOUT.match(text)) else text)
    match = _YEAR_LAST.match(text)
    if not match or int(match[1]) == int(match[2]):
        return set()
    first, second = int(match[1]), int(match[2])
    fits = {DAY_FIRST: first <= 31 and second <= 12, MONTH_FIRST: first <= 12 and second <= 31}
    return {order for order, is_possible in fits.items() if is_possible}


def with_iso_day(cell: str, style: str) -> str:
    """Respells a date whose order of day and month is in doubt. Any other cell stays as it is."""
    found = _YEAR_LAST.search(cell) if style in (DAY_FIRST, MONTH_FIRST) else None
    if not found or len(orders_allowed(cell)) < 2:
        return cell
    month, day = map(int, (found[1], found[2]) if style == MONTH_FIRST else (found[2], found[1]))
    if not (month and day):
        return cell
    spelled = (
        f"{found[3]}-{month:02}-{day:02}"
        if len(found[3]) == 4
        else f"{day} {calendar.month_abbr[month]} {found[3]}"
    )
    return cell[: found.start()] + spelled + cell[found.end() :]


def read_moment(cell: str, style: str, time_zone: str, *, is_birth: bool = False) -> tuple[When, str]:
    """Day and time of day. A time in UTC moves to the hospital's zone; any other stands as written."""
    if len(cell) == 10 and cell[4] == cell[7] == "-" and cell >= "1800":
        with suppress(ValueError):
            return When.on(date.fromisoformat(cell)), ""
    text = " ".join(cell[:80].casefold().split())
    if text == UNDATED:
        return NO_DATE, ""
    if (counted := _DAY_NUMBER.fullmatch(text)) and (counted[1] or style == DAYS_SINCE_ENTRY):
        return When(RELATIVE, int(counted[2])), ""
    with suppress(ValueError, OverflowError):
        if _SPREADSHEET_DAY.fullmatch(text):
            moment, basis = _spreadsheet_moment(text), EXACT
        else:
            text = _with_colon(text) if len(text) > 12 else text
            clock = _TIME.search(text)
            day, basis = _read_day(text[: clock.start()] if clock else text, style, is_birth)
            moment = datetime.combine(day, _time_of(clock) if clock else time())
            is_utc = clock and clock[5] and not clock[5].strip("zutcgm+-0:")
            # A date that a database padded with midnight is still only a date.
            if is_utc and not is_birth and moment.time() != time():
                moment = moment.replace(tzinfo=UTC).astimezone(ZoneInfo(time_zone))
        if moment.year >= 1800:
            return When.on(moment.date(), basis), _spell_time(
                moment.time()
            ) if moment.time() != time() else ""
    raise InvalidValue(f'"{cell[:60]}" is not a date. Check its day and month, or write it as 2021-11-23.')


class IsoTime(NamedTuple):
    day: str  # Blank for a bare time of day.
    clock: str  # With its offset, if it has one. Blank for a bare date.
    is_approximate: bool

    def in_full(self) -> str:
        if not self.day:
            raise InvalidValue(f"{self.clock} has no date. Write it as 2025-11-20 {self.clock}.")
        return f"{'~' * self.is_approximate}{self.day} {self.clock}".strip()


def iso_time(cell: str, style: str) -> IsoTime | None:
    """A time of an admission as people type it, spelled the ISO way. None says that it is not known."""
    if len(cell) == 16 and cell[4] == cell[7] == "-" and cell[13] == ":" and cell[11:13] != "24":
        return IsoTime(cell[:10], cell[11:], False)
    if fold_name(cell[:80]) in _NOT_KNOWN:
        return None
    text = " ".join(cell[:80].casefold().split())
    about = _ABOUT.match(text)
    is_approximate = bool(about) or text.endswith("~")
    text = text[about.end() if about else 0 :].removesuffix("~")
    with suppress(ValueError, OverflowError):
        if _SPREADSHEET_DAY.fullmatch(text):
            moment = _spreadsheet_moment(text)
            return IsoTime(str(moment.date()), "" if text.isdecimal() else f"{moment:%H:%M}", is_approximate)
        text = _with_colon(text)
        found = _TIME.search(text)
        written = text[: found.start()] if found else text
        day, basis = _read_day(written, style, False) if written else (None, EXACT)
        if day and found and found.group(1, 2) == ("24", "00"):
            return IsoTime(str(day + timedelta(1)), f"00:00{_offset_of(found)}", is_approximate)
        if basis == EXACT and (day or found):
            clock = f"{_time_of(found):%H:%M}{_offset_of(found)}" if found else ""
            return IsoTime(str(day or ""), clock, is_approximate)
    raise InvalidValue(f'"{cell[:60]}" is not a time. Write it as 2025-11-20 23:10, or "not known".')


def _with_colon(text: str) -> str:
    loose = None if ":" in text else _LOOSE_CLOCK.fullmatch(text)
    if loose and (not loose[1] or len(re.findall(r"\d+|[a-z]{3,}", loose[1])) >= 3):
        return f"{loose[1]}{loose[2].rstrip('.h')}:{loose[3]}{loose[4] or ''}"
    return _WHOLE_HOUR.sub(r"\1:00", text)


def _offset_of(clock: re.Match[str]) -> str:
    return "Z" if clock[5] in ("z", "utc", "gmt") else clock[5] or ""


def _spreadsheet_moment(text: str) -> datetime:
    return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))


def read_time(cell: str) -> str:
    with suppress(ValueError):
        if clock := _TIME.match(_with_colon(cell[:40].strip().casefold())):
            return _spell_time(_time_of(clock))
    raise InvalidValue(f'"{cell[:60]}" is not a time of day. Write it as 14:30.')


def format_date(when: When) -> str:
    """ISO 8601, as short as an estimate is vague. "~" is that standard's mark for "about"."""
    if when.date is None:
        return UNDATED if when.day is None else f"day {when.day}"
    iso = when.date.isoformat()
    if when.basis == EXACT:
        return iso
    return iso[:4] if iso.endswith("-07-02") else iso[:7] if iso.endswith("-15") else f"{iso}~"


def _time_of(clock: re.Match[str]) -> time:
    hour = int(clock[1])
    if clock[4] and hour <= 12:
        hour = hour % 12 + 12 * (clock[4] == "p")
    return time(hour, int(clock[2]), int(clock[3] or 0))


def _spell_time(clock: time) -> str:
    return clock.isoformat("seconds" if clock.second else "minutes")


def _read_day(text: str, style: str, is_birth: bool) -> tuple[date, str]:
    basis = ESTIMATED if text.endswith("~") else EXACT
    text = text.removesuffix("~")
    if match := _YEAR_FIRST.fullmatch(text):
        year, *rest = (int(part) for part in match.groups() if part)
        if len(rest) == 2:
            return date(year, *rest), basis
        return date(year, rest[0], 15) if rest else date(year, 7, 2), ESTIMATED
    if match := _YEAR_LAST.fullmatch(_WEEKDAY.sub("", text)):
        month, day = (match[1], match[2]) if style == MONTH_FIRST else (match[2], match[1])
        return date(_full_year(match[3], is_birth), int(month), int(day)), basis
    (name,) = (word for word in re.findall(r"[^\W\d_]+", text) if word not in _FILLERS)
    numbers = re.findall(r"\d+", text)
    day, written_year = numbers[::-1] if numbers and len(numbers[0]) == 4 else numbers
    return date(_full_year(written_year, is_birth), _MONTHS.get(name, 0), int(day)), basis


def _full_year(written: str, is_birth: bool) -> int:
    year = int(written)
    if len(written) != 2:
        return year
    if 2000 + year > date.today().year:
        return 1900 + year
    if is_birth:
        raise InvalidValue(
            f"A birth in {written} could be 19{written} or 20{written}. Write the year in full."
        )
    return 2000 + year
