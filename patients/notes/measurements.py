"""Finds the value that belongs to a measurement's name, past reference ranges, doses and other numbers."""

from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from patients.notes.findings import PEAK, Finding
from patients.notes.quantities import Quantity, folded, quantity_at, unit_from
from patients.notes.tokens import Phrases, Text
from patients.notes.vocabulary import (
    ASSAYS,
    BLOOD_PRESSURE,
    NUMBER,
    TROPONIN,
    Mention,
    Vocabulary,
    data,
    phrases_of,
)

# How many words may stand between a name and its value, and in a list of names or values.
_FURTHEST, _LONGEST_LIST = 14, 40
_MOST_IN_SERIES = 12
_DASHES = ("-", "–", "—", "~")
_SEPARATORS = (",", "and", "/", ";")
_BEFORE_VALUE = ("up", "down", "to", "at", "about", "approximately", "now")
_COMPARATORS = {"<": "<", ">": ">", "≤": "<=", "≥": ">=", "less": "<", "greater": ">", "more": ">"}
_COMPARATORS |= {"under": "<", "below": "<", "over": ">", "above": ">"}


@cache
def _words(name: str) -> frozenset[str]:
    return frozenset(data("units")[name].split())


@cache
def _now_phrases() -> Phrases[None]:
    return Phrases((phrase, None) for phrase in phrases_of(data("units")["present_value"]))


class Measurements:
    """Reads the measurements of one text. Each name looks only a fixed number of words ahead."""

    def __init__(self, text: Text, vocabulary: Vocabulary, name_starts: set[int]) -> None:
        self._text, self._scales, self._name_starts = text, vocabulary.scales, name_starts
        self._taken: set[int] = set()
        self._listed: set[int] = set()
        self._second_of_pair = -1

    def after_name(self, key: str, first: int, last: int) -> list[Mention]:
        """Reads "creatinine was 98 µmol/L", and any values that go on from it: ", rising to 140"."""
        text = self._text
        if listed := self._in_list(first, last):
            self._listed.add(listed.first)
            return self._mentions(key, listed, first, is_bare_allowed=True)
        if text.word(first - 1) == "/" and text.word(first - 2).isalpha() and not self._ends_in_unit(first):
            return []
        unit, is_plain, is_earlier, at = "", True, False, last
        for _ in range(_FURTHEST):
            word = text.word(at)
            if word[:1].isdigit():
                if (upper := self._end_of_range(at)) is None or key in _words("given_as_range"):
                    break
                at = upper.last
            elif word in ("(", "[") and (closed := text.past_bracket(at)) and not self._holds_value(key, at):
                unit, at = unit or self._unit_in_bracket(at, closed), closed
            elif self._is_harmless(at, last):
                at += 1
            elif word in _words("never_between") or not word or at in self._name_starts:
                return []
            else:
                is_earlier = is_earlier or word == "from"
                is_plain = is_plain and _is_link(word)
                at += 1
        quantity = quantity_at(text, at)
        is_change = "by" in text.words[max(at - 2, last) : at]
        if quantity is None or is_change or not (is_plain or text.word(at - 1) in _words("last_links")):
            return []
        # As in "K2".
        is_glued = at == last and text.starts[at] == text.ends[at - 1] and text.words[at - 1].isalpha()
        is_plain = is_plain and not is_glued and text.word(at - 1) != "on"
        if unit and not quantity.unit:
            quantity = quantity._replace(unit=unit, folded=folded(unit))
        found = self._mentions(key, quantity, first, is_bare_allowed=is_plain or key == BLOOD_PRESSURE)
        later = list(self._series(key, found[-1], is_earlier)) if found else []
        if found and not later and (later := self._present_value(key, found[-1])):
            is_earlier = True
        for mention in found if is_earlier else ():
            mention.marks.add("from")
        return found + later

    def before_name(self, key: str, first: int, last: int) -> list[Mention]:
        """Reads "172 cm tall". The name may be the unit itself, as in "88 bpm"."""
        if self._text.words[first] == "kg" and "cm" not in self._text.words[max(first - 5, 0) : last + 3]:
            return []  # With no height beside it, it may as well be a weight lost.
        for at in range(first - 1, max(first - 5, -1), -1):
            is_inches = self._text.word(at - 1) in ("ft", "feet", "foot", "'", "’")
            if not is_inches and (quantity := quantity_at(self._text, at)):
                if key == BLOOD_PRESSURE and self._text.word(at - 1) == "/":
                    quantity = quantity_at(self._text, at - 2)
                elif key == BLOOD_PRESSURE or not quantity.unit or quantity.last < first:
                    return []
                if quantity and self._text.word(quantity.first - 1) not in ("/", *_DASHES):
                    found = self._mentions(key, quantity, quantity.first, is_bare_allowed=False)
                    for mention in found:
                        mention.marks.add("unnamed")
                    return found
        return []

    def _mentions(self, key: str, quantity: Quantity, first: int, *, is_bare_allowed: bool) -> list[Mention]:
        text, at = self._text, quantity.first
        if at in self._taken:
            return []
        parts = [(key, quantity)]
        joints = ("/", "over", "and") if key == BLOOD_PRESSURE and not quantity.unit else ("/", "over")
        lower = quantity_at(text, quantity.last + 1) if text.word(quantity.last) in joints else None
        if key in (BLOOD_PRESSURE, "sbp") and lower and lower.value < quantity.value:
            parts = [("sbp", lower._replace(value=quantity.value, first=at)), ("dbp", lower)]
            if text.word(lower.last) == "/" and not lower.unit:
                return []  # A date.
        elif key == BLOOD_PRESSURE:
            parts = [("sbp", quantity)] if quantity.unit and text.word(quantity.last) != "diastolic" else []
        upper = self._end_of_range(at) if key in _words("given_as_range") else None
        if upper:
            parts = [(key, upper._replace(value=quantity.value, first=at))]
        found = [self._mention(*part, first, is_bare_allowed) for part in parts]
        mentions = [mention for mention in found if mention]
        if len(mentions) < len(found):
            return []
        for mention, (_, part) in zip(mentions, parts, strict=True):
            mention.finding.upper = upper.value if upper else None
            self._taken.add(part.first)
        return mentions

    def _mention(self, key: str, quantity: Quantity, first: int, is_bare_allowed: bool) -> Mention | None:
        text = self._text
        value, unit, spelled, at, last = quantity
        other = data("units")["or_by_unit"].get(key)
        if other in self._scales and spelled in self._scales[other].spelling:
            key = other
        if (scale := self._scales.get(key)) is None:
            return None
        if unit.lower() in _words("flags_or_words") and spelled not in scale.spelling:
            unit, last = "", at + 1
        elif unit and spelled not in scale.spelling and last - 1 in self._name_starts:
            unit, last = "", last - 1  # The "HR" of "BP 118/72 HR 64" is not hours.
        if not unit:
            unit, last = self._own_unit(key, last)
            spelled = folded(unit)
        units: tuple[str, ...] = ()
        if not unit:
            closed = text.past_bracket(last) if text.word(last) == "(" else None
            of_range = scale.spelling.get(folded(self._unit_in_bracket(last, closed))) if closed else None
            units = (
                (of_range,) if of_range and scale.is_possible(value, of_range) else scale.likely_units(value)
            )
            if not (units and is_bare_allowed) or (at not in self._listed and self._is_something_else(last)):
                return None
        elif spelled in scale.spelling:
            units = (scale.spelling[spelled],)
            if not scale.is_possible(value, units[0]):
                return None
        elif not (
            is_bare_allowed and _is_concentration(spelled) and any(map(_is_concentration, scale.spelling))
        ):
            return None
        finding = Finding(key, text.starts[first], text.ends[last - 1], value=value, unit=unit, units=units)
        sign = "" if text.word(at - 2).isdigit() and text.word(at - 1) == "over" else text.word(at - 1)
        sign = "" if text.raw.endswith(("->", "-> "), 0, text.starts[at]) else sign
        finding.comparator = _COMPARATORS.get(text.word(at - 2) if sign in ("=", "than") else sign, "")
        finding.comparator += "=" if finding.comparator and sign == "=" else ""
        return Mention(first, last, NUMBER, finding)

    def _own_unit(self, key: str, at: int) -> tuple[str, int]:
        """A unit that only the catalogue knows, as that of a variable which an admin has added."""
        text = self._text
        for last in range(min(at + 5, len(text.words)), at, -1):
            written = text.written(at, last)
            if written[0].isalpha() and len(written) < 20 and folded(written) in self._scales[key].spelling:
                return written, last
        return "", at

    def _is_something_else(self, at: int) -> bool:
        """Whether a bare number goes on as a date, a time, a grade such as "2+", or a count."""
        text = self._text
        word = text.word(at)
        is_joined = bool(word) and text.starts[at] == text.ends[at - 1]
        if is_joined and word in (":", "/", *_DASHES):
            return text.word(at + 1)[:1].isdigit() or (word in _DASHES and text.word(at + 1) != ">")
        return (is_joined and ((word.isalpha() and word not in ("h", "l")) or word == "+")) or word in _words(
            "counted"
        )

    def _series(self, key: str, previous: Mention, is_from: bool) -> Iterator[Mention]:
        text = self._text
        for _ in range(_MOST_IN_SERIES):
            at, is_next = previous.last, False
            for _ in range(_FURTHEST):
                word = text.word(at)
                if word == "(" and text.word(at + 1) in _words("series_verbs"):
                    at += 1
                elif word == "(" and (closed := text.past_bracket(at)):
                    at = closed
                elif word == ">" and not self._is_arrow(at, previous):
                    at += 1
                elif word == "day" and text.word(at + 1).isdigit():
                    at += 2
                elif text.word(at + 1) == ":" and word.isdigit():
                    at += 3
                elif word == "at" and len(text.word(at + 1)) == 4 and text.word(at + 2) in ("and", ",", ";"):
                    at += 2
                elif word in _words("series_links") and at not in self._name_starts:
                    is_next = is_next or word in _words("series_verbs") or (is_from and word == "to")
                    at += 1
                else:
                    break
            quantity = quantity_at(text, at)
            unit = previous.finding.unit
            is_same_unit = quantity and unit and quantity.folded == folded(unit)
            if quantity and text.word(quantity.last) in ("at", "on", "by"):
                is_next = is_next or (at > previous.last and text.word(quantity.last + 1) == "discharge")
            if quantity and at == previous.last and not unit and not self._end_of_range(at):
                # A row of several results, or a normal limit and then the result. A person has to choose.
                is_next = text.gap_before(at) != " " or bool(previous.finding.comparator)
            if not quantity or not (is_next or (is_same_unit and "and" in text.words[previous.last : at])):
                return
            if text.word(quantity.last) in ("of", "for") or quantity.last in self._name_starts:
                return
            found = self._mentions(key, quantity, at, is_bare_allowed=True)
            for mention in found:
                if text.word(at - 1) == ">" and self._is_arrow(at - 1, previous):
                    mention.finding.comparator = ""
                if key in (TROPONIN, *ASSAYS):  # Each is kept, and so needs its own time.
                    mention.marks.add(PEAK)
                if unit and not mention.finding.unit:
                    mention.finding.unit, mention.finding.units = unit, previous.finding.units
                elif is_from and not unit:
                    previous.finding.unit = mention.finding.unit
                    previous.finding.units = mention.finding.units
                mention.marks.add("further")
            if not found:
                return
            yield from found
            previous, is_from = found[-1], False

    def _is_arrow(self, at: int, previous: Mention) -> bool:
        """Tells "56 -> 412" and "56>412" from a result and its normal limit, as in "49 mL/min >60"."""
        text = self._text
        is_even = text.gap_before(at) == text.gap_before(at + 1) and text.gap_before(at) in ("", " ")
        is_drawn = text.word(at - 1) == "-" and not text.gap_before(at)
        return is_drawn or (is_even and at == previous.last and not previous.finding.unit)

    def _present_value(self, key: str, previous: Mention) -> list[Mention]:
        """The 2.1 of "LDL was 4.2 last spring and is now 2.1"."""
        text = self._text
        for at in range(previous.last, previous.last + _FURTHEST):
            if (now := _now_phrases().at(text.words, at)) and (quantity := quantity_at(text, now[-1][0])):
                found = self._mentions(key, quantity, quantity.first, is_bare_allowed=True)
                for mention in found:
                    mention.marks.add("further")
                return found
            if at in self._name_starts or not text.word(at).isalpha() or text.word(at) in ("and", "but"):
                break
        return []

    def _in_list(self, first: int, last: int) -> Quantity | None:
        """As in "height and weight were 153 cm and 53 kg". Names and values align at their ends."""
        text, at, later, is_plural = self._text, last, 0, False
        separators = {text.word(first - 1)} & {"/"}
        while not (word := text.word(at))[:1].isdigit():
            if not word or word in (".", "\n", ";", "ratio") or at - last > _LONGEST_LIST:
                return None
            if word in _SEPARATORS and is_plural:
                return None
            if word in _SEPARATORS and text.word(at + 1) != "and":
                later += 1
                separators.add(word)
            is_plural = (
                is_plural or word in ("were", "are") or (word in ("of", "was") and "and" in separators)
            )
            at = (word == "(" and text.past_bracket(at)) or at + 1
        is_slashed = separators == {"/"}
        is_last = not later and "and" in text.words[max(first - 3, 0) : first]
        if not (is_slashed or "and" in separators or is_last):
            return None
        values, end = self._values_from(at, is_slashed)
        if text.word(last) == "and" and last + 1 in self._name_starts and (later, len(values)) == (1, 2):
            self._second_of_pair = last + 1  # "AST and ALT of 45 and 60"
        is_paired = (
            is_slashed
            or self._second_of_pair in (first, last + 1)
            or "respectively" in text.words[end : end + 3]
            or {"were", "are"} & set(text.words[last:at])
        )
        if not is_paired or len(values) < max(later + 1, 2):
            return None
        own, shared = values[-1 - later], values[-1]
        is_shared = (
            not own.unit and not any(each.unit for each in values[:-1]) and _is_concentration(shared.folded)
        )
        return own._replace(unit=shared.unit, folded=shared.folded) if is_shared else own

    def _values_from(self, at: int, is_slashed: bool) -> tuple[list[Quantity], int]:
        text = self._text
        values: list[Quantity] = []
        end = at
        while len(values) < _MOST_IN_SERIES and (quantity := quantity_at(text, at)):
            values.append(quantity)
            at = quantity.last
            if not is_slashed and text.word(at) == "/" and (lower := quantity_at(text, at + 1)):
                at = lower.last
            end = at = (text.word(at) == "(" and text.past_bracket(at)) or at
            while text.word(at) in _SEPARATORS and at < end + 2 and (text.word(at) == "/") == is_slashed:
                at += 1
            if at == end:
                break
        return values, end

    def _end_of_range(self, at: int) -> Quantity | None:
        """The "145 mmol/L" of "135-145 mmol/L", if a range starts here."""
        text = self._text
        dash = at + 1 + (text.word(at + 1) == "%")
        if text.word(dash) not in (*_DASHES, "to") or text.word(at - 1) == "from":
            return None
        return quantity_at(text, dash + 1)

    def _is_harmless(self, at: int, name_end: int) -> bool:
        """A word that usually ends the search, as in "sodium, 139" or "within the normal range at 139"."""
        text, word = self._text, self._text.word(at)
        if word == ".":
            return text.word(at - 1) == "approx"
        if word == "range":
            return bool({"within", "in", "above", "below", "outside"} & set(text.words[name_end:at]))
        if word in (",", "and", "but"):  # "Low, now at 129": only links follow, and so no other name.
            links = list(takewhile(_is_link, text.words[at + 1 : at + 7]))
            if links and links[-1] in _words("last_links") and text.word(at + 1 + len(links))[:1].isdigit():
                return True
        is_before_value = text.word(at + 1 + (text.word(at + 1) in ("<", ">")))[:1].isdigit()
        return is_before_value and (word == "," or (word == ";" and at == name_end))

    def _unit_in_bracket(self, bracket: int, closed: int) -> str:
        """Of "(mmol/L)", or of "(135-145 mmol/L)"."""
        text = self._text
        places = [bracket, *(at for at in range(bracket, closed) if text.words[at][0].isdigit())]
        units = (unit_from(text, text.ends[at]) for at in places)
        return next((unit for unit, last in units if unit and last == closed - 1), "")

    def _holds_value(self, key: str, bracket: int) -> bool:
        """Tells "glucose was low (41 mg/dL)" from "glucose (70-110) 41"."""
        text = self._text
        at = bracket + 1
        while at < bracket + 4 and text.word(at) in _BEFORE_VALUE:
            at += 1
        closed = text.past_bracket(bracket) or 0
        is_followed = text.word(closed)[:1].isdigit() or text.word(closed) in (":", "was", "of", "is")
        is_range = self._end_of_range(at) and key not in _words("given_as_range")
        return bool(quantity_at(text, at)) and not is_range and not is_followed

    def _ends_in_unit(self, first: int) -> bool:
        """Whether the slash before a name parts it from an earlier result, as in "139 mmol/L / K 4.1"."""
        return self._text.starts[first] > self._text.ends[first - 1]


def _is_link(word: str) -> bool:
    return word in _words("links") or word in _COMPARATORS or word.endswith("ly")


def _is_concentration(unit: str) -> bool:
    return unit.endswith(("/l", "/dl", "/ml", "/ul", "/mm3"))
