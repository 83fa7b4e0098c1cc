"""Finds dates and times of day in a text, and gives each to the event or result that it belongs to."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import compress, count, product
from operator import itemgetter
from string import digits
from typing import NamedTuple

from core.typed_dates import SHORT_MONTHS
from patients.notes.findings import Finding
from patients.notes.tokens import Text
from patients.notes.vocabulary import CHOICE, CONDITION, SAMPLED_AT, TIME, Mention, Vocabulary

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_YEAR = r"(?:19|20)[0-9]{2}(?![0-9:]|[ ]?h(?:rs|ours)?\b)"
DATE = re.compile(
    rf"""(?P<iso>{_YEAR}-[01][0-9]-[0-3][0-9])(?![0-9])
    |(?P<a>[0-3]?[0-9])(?P<mark>[./-])(?P<b>[0-3]?[0-9])(?P=mark)(?P<year>{_YEAR}|[0-9]{{2}}(?![0-9:/]|\.[0-9]))
    |(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?(?:\ of)?[ -]?(?P<month>{_MONTH})
        (?:[,. -]{{1,2}}(?P<its_year>{_YEAR}))?
    |(?P<month_first>{_MONTH})\.?\ (?P<its_day>[0-3]?[0-9])(?:st|nd|rd|th)?(?![0-9:]|[.,][0-9])
        (?:,?\ (?P<last_year>{_YEAR}))?""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_CLOCK = re.compile(
    r"(?P<hour>[012]?[0-9])(?:(?P<mark>[:.h]?)(?P<minute>[0-5][0-9])(?::[0-5][0-9])?)?(?![0-9]|[.,/][0-9])"
    r"(?: ?(?P<half>[ap])\.?m\b| ?(?P<hours>h|hrs|hours)\b)?(?! ?(?:mg|ng|%|/|mm|units|ml|min|bpm|beats))",
    re.IGNORECASE | re.ASCII,
)
# The first three characters of a word with which a date or a time can begin.
_STARTS_STAMP = frozenset(
    [*SHORT_MONTHS, *("".join(each) for n in range(3) for each in product(digits, *[digits + "."] * n))]
)
_ABOUT = ("about", "around", "approximately", "approx", "~", "roughly", "circa")
_JOINING = (",", "at", "on", "t", "(", "@", "-", "the", *_ABOUT)
_ANNOUNCING = ("at", "@", "onset", "ecg", "arrived", "arrival", "call", "wire", "balloon", "door", *_ABOUT)
_FURTHEST = 16


class Stamp(NamedTuple):
    first: int
    last: int
    date: str = ""
    clock: str = ""


def stamps_in(text: Text, order: str = "") -> list[Stamp]:
    """A date and the time beside it are one stamp."""
    words, taken = text.words, 0
    found: list[tuple[int, int, re.Match[str]]] = []
    for at in compress(count(), map(_STARTS_STAMP.__contains__, map(itemgetter(slice(3)), words))):
        start = text.starts[at]
        if at < taken or (text.raw[start - 1 : start] in (":", "/", ".") and text.word(at - 2).isdigit()):
            continue
        follows_date = bool(found) and found[-1][1] == at and found[-1][2].re is DATE
        if match := DATE.match(text.raw, start) or _clock_at(text, at, follows_date):
            taken = text.word_from(match.end())
            found.append((at, taken, match))
    order = order or order_of([match for _, _, match in found if match.re is DATE])
    stamps: list[Stamp] = []
    for first, last, match in found:
        about = "~" if text.word(first - 1) in _ABOUT else ""
        date, clock = (date_of(match, order), "") if match.re is DATE else ("", about + _clock_of(match))
        before = stamps[-1] if stamps else Stamp(-9, -9)
        is_beside = first - before.last < 4 and all(word in _JOINING for word in words[before.last : first])
        if is_beside and not (before.date and date) and not (before.clock and clock):
            stamps[-1] = Stamp(before.first, last, before.date or date, before.clock or clock)
        else:
            stamps.append(Stamp(first, last, date, clock))
    return stamps


def _clock_at(text: Text, at: int, follows_date: bool) -> re.Match[str] | None:
    match = _CLOCK.match(text.raw, text.starts[at])
    if not match or int(match["hour"]) > (12 if match["half"] else 23):
        return None
    if match["half"] or match["mark"] in (":", "h"):
        return match
    is_announced = follows_date or text.word(at - 1) in _ANNOUNCING or text.words[at][0] == "0"
    is_measured = text.word(at - 2) in ("peaked", "peaking", "raised", "elevated", "stable", "high", "low")
    has_four_digits = match["minute"] and (
        len(match["hour"]) == 2 or (match["mark"] and match["hour"] != "0")
    )
    return match if has_four_digits and (match["hours"] or (is_announced and not is_measured)) else None


def _clock_of(match: re.Match[str]) -> str:
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].lower() == "p" else 0)
    return f"{hour:02}:{match['minute'] or '00'}"


def order_of(dates: Sequence[re.Match[str]]) -> str:
    """Gives "dmy" or "mdy", if the dates of one text allow only one of them. Otherwise empty."""
    pairs = [(int(date["a"]), int(date["b"])) for date in dates if date["a"]]
    orders = {"dmy" if a > 12 else "mdy" for a, b in pairs if (a > 12) != (b > 12)}
    return orders.pop() if len(orders) == 1 else ""


def date_of(match: re.Match[str], order: str = "") -> str:
    if match["iso"]:
        return match["iso"]
    if match["a"]:
        a, b, year = int(match["a"]), int(match["b"]), match["year"].rjust(4, "_").replace("__", "20")
        order = order_of([match]) or order
        if not order and a != b:
            return f"{a:02}/{b:02}/{year}"
        day, month = (a, b) if order == "dmy" else (b, a)
        return f"{year}-{month:02}-{day:02}"
    name = (match["month"] or match["month_first"])[:3]
    day, year = int(match["day"] or match["its_day"]), match["its_year"] or match["last_year"]
    return f"{year}-{SHORT_MONTHS.index(name.lower()) + 1:02}-{day:02}" if year else f"{day} {name.title()}"


def date_conditions(text: Text, mentions: Sequence[Mention], order: str) -> None:
    """A condition or diagnosis gets the day that directly follows it: "NSTEMI on 12 March 2019"."""
    for mention in (each for each in mentions if each.kind in (CONDITION, CHOICE)):
        at = mention.last
        while at < mention.last + 3 and text.word(at) in _JOINING:
            at += 1
        if text.word(at)[:3] in _STARTS_STAMP:
            match = DATE.match(text.raw, text.starts[at])
            mention.finding.date = date_of(match, order) if match else ""


def is_ambiguous(date: str) -> bool:
    """Whether a finding's date could have its day and month either way round."""
    return "/" in date


def timed_events(
    text: Text, vocabulary: Vocabulary, results: Sequence[Mention], order: str
) -> Iterator[Mention]:
    """Yields the times of the admission. Results get the stamp that follows them, or else their report's."""
    values = {result.finding.end for result in results}
    stamps = [stamp for stamp in stamps_in(text, order) if text.ends[stamp.last - 1] not in values]
    if not stamps:
        return
    events = list(vocabulary.times.longest(text.words))
    event_starts = [first for first, _, _ in events]
    by_end: dict[int, list[Mention]] = {}
    for result in results:
        closed = text.past_bracket(result.last) if text.word(result.last) == "(" else None
        for end in filter(None, (result.last, closed)):
            by_end.setdefault(end, []).append(result)
    of_sentence: dict[int, Stamp] = {}
    of_report: dict[int, Stamp] = {}  # By the word from which each holds.
    used: set[int] = set()
    day, day_sentence = "", -1
    for stamp in stamps:
        opening, closing = text.sentence_of(stamp.first)
        lead = stamp.first
        while lead > max(opening, stamp.first - 4) and text.words[lead - 1] in _JOINING:
            lead -= 1
        if own := next((by_end[at] for at in range(lead, stamp.first + 1) if at in by_end), None):
            for result in own:
                result.finding.date, result.finding.clock = stamp.date, stamp.clock
            continue
        if day_sentence != opening:
            day, day_sentence = "", opening
        is_leading = lead == opening or text.words[lead - 1] in ("and", ";", "then")
        number = bisect_left(event_starts, stamp.first) - (0 if is_leading else 1)
        first, last, senses = events[number] if 0 <= number < len(events) else (-1, -1, [])
        is_near = opening <= first < closing and max(stamp.first - last, first - stamp.last) <= _FURTHEST
        key = senses[0].key if is_near and number not in used else ""
        if key == SAMPLED_AT:
            of_report[opening] = stamp
            used.add(number)
        elif stamp.date and (is_leading or not is_near):
            of_sentence.setdefault(opening, stamp)
        if key and key != SAMPLED_AT:
            if stamp.clock:
                used.add(number)
            first, last = min(first, stamp.first), max(last, stamp.last)
            finding = Finding(
                key, text.starts[first], text.ends[last - 1], date=stamp.date, clock=stamp.clock
            )
            # Only the first time in a sentence takes its day, since midnight may pass before the next.
            finding.date, day = stamp.date or day, ""
            yield Mention(first, last, TIME, finding)
        if stamp.date and not stamp.clock and is_leading:
            day = stamp.date
    _date_results(text, results, of_sentence, of_report)


def _date_results(
    text: Text, results: Sequence[Mention], of_sentence: dict[int, Stamp], of_report: dict[int, Stamp]
) -> None:
    """A date before a result in its sentence counts, and otherwise the time at which the sample was taken."""
    starts = list(of_report)
    for result in results:
        stamp = of_sentence.get(text.sentence_of(result.first)[0])
        if not stamp or stamp.first > result.first:
            number = bisect_left(starts, result.first + 1) - 1
            stamp = of_report[starts[number]] if number >= 0 else None
        if stamp and not (result.finding.date or result.finding.clock):
            result.finding.date, result.finding.clock = stamp.date, stamp.clock
