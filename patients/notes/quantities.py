"""Reads one number with its unit, however the unit is spelled: "88 beats per minute", "7.5 x10^9/L"."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from patients.catalogue.spelling import fold_unit
from patients.notes.tokens import Text
from patients.notes.vocabulary import data, phrases_of

_LONGEST_NUMBER = 15
_PLAIN = re.compile(r"[0-9]+(?:[.,·][0-9]+)?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]+)?")
_POWER = r"[x×*]? ?10 ?(?:[\^*e]? ?(?:[3569³⁵⁶⁹]|12)(?![0-9])|\([369]\))"
# Between a result and its unit, a laboratory may print a flag or the normal range.
_BEFORE_UNIT = r"[ \t|]{0,40}(?:(?:[HL]|\*|↑|↓|high|low|\([0-9.,<>–\- ]{1,20}\))[ \t|]{1,40})?-?"
# Only a count of cells has its thousands set off by a space or a point: "24 500/mm3".
_CELLS = re.compile(
    r"([1-9][0-9]{0,2})(?:[ .](?=[0-9]{3} ?(?:cells)?/ ?(?:mm|[uµμ][lL]))| (?=000\b))([0-9]{3})"
)
_FEET = re.compile(
    r"([4-7]) ?(?:ft\.?|feet|foot|['’′]),? ?(1[01]|[0-9])(?![0-9])(?: ?(?:inches|in\b|[\"”″]))?"
)


class Quantity(NamedTuple):
    value: float
    unit: str  # As written.
    folded: str  # The unit, as `fold_unit` spells it.
    first: int
    last: int  # The word after the unit.


def number_of(word: str) -> float | None:
    """A comma before three digits groups thousands, and any other is a decimal mark."""
    if len(word) > _LONGEST_NUMBER or not word[:1].isdigit():
        return None
    if _THOUSANDS.fullmatch(word):
        return float(word.replace(",", ""))
    return float(word.replace(",", ".").replace("·", ".")) if _PLAIN.fullmatch(word) else None


def quantity_at(text: Text, at: int) -> Quantity | None:
    value = number_of(text.word(at))
    if value is None:
        return None
    start = text.starts[at]
    if text.raw[start - 1 : start] == "." and not text.raw[start - 2 : start - 1].isalnum():
        value = number_of(f"0.{text.words[at]}") or value
    if feet := _FEET.match(text.raw, start):
        return Quantity(12.0 * int(feet[1]) + int(feet[2]), "in", "in", at, text.word_from(feet.end()))
    if cells := _CELLS.match(text.raw, start):
        unit, last = unit_from(text, cells.end())
        return Quantity(float(cells[1] + cells[2]), unit, folded(unit), at, last)
    unit, last = unit_from(text, text.ends[at])
    return Quantity(value, unit, folded(unit), at, last)


def unit_from(text: Text, position: int) -> tuple[str, int]:
    """The unit that stands at a character, if any does, and the word after it."""
    found = _unit_pattern().match(text.raw, position)
    return (found["unit"], text.word_from(found.end())) if found else ("", text.word_from(position))


@lru_cache(maxsize=4096)
def folded(unit: str) -> str:
    plain = " ".join(data("units")["by_case"].get(unit, unit).lower().split())
    plain = re.sub(r"^[x×*]? ?10 ?[\^*e(]? ?([0-9]+)\)?", r"10*\1", plain)
    plain = _words_pattern().sub(lambda word: _spellings()[word[0]], plain)
    plain = fold_unit(re.sub(r"\bper\b", "/", plain)).replace("cells", "").replace("beats", "")
    return fold_unit(data("units")["same"].get(plain, plain))


@cache
def _spellings() -> dict[str, str]:
    return {
        word: unit for unit, words in data("units")["words"].items() for word in [unit, *phrases_of(words)]
    }


@cache
def _words_pattern() -> re.Pattern[str]:
    words = "|".join(map(re.escape, sorted(_spellings(), key=len, reverse=True)))
    return re.compile(rf"(?:{words})(?![^\W\d_])", re.IGNORECASE)


@cache
def _unit_pattern() -> re.Pattern[str]:
    word = _words_pattern().pattern
    per = rf"(?:(?: ?/ ?| ?per )(?:1[.,]73 ?(?=m)|24 ?(?=h)|100 ?(?=ml))?{word})"
    unit = rf"{_POWER} ?(?:cells)?{per}{{1,2}}|{word}{per}{{0,3}}|(?! ){per}{{1,2}}"
    return re.compile(rf"{_BEFORE_UNIT}(?P<unit>{unit})", re.IGNORECASE)
