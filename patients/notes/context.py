"""Marks each mention with what the words around it say: negation, doubt, history, family, a moment.

The method is that of ConText (Harkema, Dowling, Thornblade and Chapman, 2009): a cue holds from its place
until a word that ends it. Headings hold for their section. The cues are in `data/cues.toml`.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from patients.notes.tokens import Phrases, Text
from patients.notes.vocabulary import MEDICINE, NUMBER, TERM, TIME, Mention, data, phrases_of

_LONGEST_LIST, _LONGEST_ITEM, _LONGEST_HEADING = 30, 4, 5
_LONGEST_ENTRY = 9  # Words in a line of a list.
_FILLERS = ("his", "her", "the", "their", "taking", "a", "an", "any", ":", "both", "all", "coronary")
_NOT_TAKING = ("being", "been", "or", "currently", "started")
_BULLETS = ("-", "*", "#", "–", "\n")
_SHORTHAND_NO = re.compile(r"[^0-9]?[°∅]")  # "°SOB", but not "1°PCI".
_REPLIES = dict.fromkeys(("no", "none", "nil", "n", "never", "denied", "denies", "absent"), "negated")
_REPLIES |= {"yes": "", "y": "", "unknown": "doubt", "unsure": "doubt"}


class Cue(NamedTuple):
    """A group of `data/cues.toml`, which explains the fields."""

    name: str
    mark: str = ""
    ahead: int = 0
    back: int = 0
    ends: frozenset[str] = frozenset()


class _Placed(NamedTuple):
    first: int
    last: int
    cues: list[Cue]


@cache
def _cues() -> Phrases[Cue]:
    phrases: Phrases[Cue] = Phrases()
    for name, group in data("cues")["cues"].items():
        ends = frozenset(group.get("ends", "").split())
        cue = Cue(name, group.get("mark", ""), group.get("ahead", 0), group.get("back", 0), ends)
        for phrase in phrases_of(group["phrases"]):
            phrases.add(phrase, cue)
    return phrases


@cache
def _headings() -> Phrases[frozenset[str]]:
    return Phrases(
        (phrase, frozenset(marks.split()) - {"other"})
        for marks, patterns in data("cues")["headings"].items()
        for phrase in phrases_of(patterns)
    )


def mark(text: Text, mentions: Sequence[Mention]) -> None:
    """Adds to each mention's `marks`."""
    fences = {mention.first for mention in mentions if mention.kind != TIME}
    by_sentence: dict[int, list[Mention]] = {}
    for mention in mentions:
        by_sentence.setdefault(text.sentence_of(mention.first)[0], []).append(mention)
    section, in_fluids = _Section(text), data("phrases")["also_in_other_fluids"]
    for first, last in pairwise(text.sentence_starts):
        body = section.enter(first, last)
        may_carry = any(each.finding.variable in in_fluids for each in by_sentence.get(last, ()))
        if first in by_sentence or may_carry or section.marks:
            cues = [_Placed(*found) for found in _cues().longest(text.words, fences, range(body, last))]
            items: list[_Placed | Mention] = [*cues, *by_sentence.get(first, [])]
            _Sentence(text, last, section, fences).mark(sorted(items, key=attrgetter("first")))
        else:
            section.carried = frozenset()


class _Section:
    """A heading alone on its line holds to the next heading or blank line, and any other for its own line."""

    def __init__(self, text: Text) -> None:
        self._text, self._is_inline, self._has_content, self._has_prose = text, False, False, False
        self.marks: frozenset[str] = frozenset()
        self.carried: frozenset[str] = frozenset()  # From the sentence before.
        self._is_column = False  # A list of one item to a line, which starts beside its heading.

    def enter(self, first: int, last: int) -> int:
        """Returns the first word of the sentence after any heading."""
        text = self._text
        is_new_line = text.word(first - 1) == "\n"
        is_blank = is_new_line and text.words[first] == "\n"
        is_listed = text.words[first] in _BULLETS or text.words[first].isdigit()
        is_listed = is_listed or (self._is_column and _is_item(text.words[first:last]))
        # A PDF has no blank lines, so a full sentence also ends a list.
        is_prose = text.words[last - 1] == "." and last - first > _LONGEST_ENTRY and not is_listed
        is_past_list = is_prose and self._has_content and not self._has_prose
        self._has_prose = self._has_prose or is_prose
        if (is_new_line and (is_past_list or (self._is_inline and not is_listed))) or (
            is_blank and self._has_content
        ):
            self.marks = frozenset()
        while first < last - 1 and text.words[first] in _BULLETS:
            first += 1
        found = _headings().at(text.words, first)
        end, marks = found[-1] if found else (last - 2, [frozenset[str]()])
        is_alone = text.word(end + (text.word(end) == ":")) == "\n"
        if found and (is_alone or text.word(end) in (":", "-", "–")):
            self.marks, self._is_inline, self._has_content = marks[0], not is_alone, not is_alone
            self._has_prose = False
            self._is_column = self.marks == {"history"} and _is_item(text.words[end + 1 : last])
            if "contraindicated" in self.marks and text.word(end + 1) in ("none", "nil", "nkda", "nka"):
                self.marks = frozenset()
            return end + 1
        is_titled = is_alone and text.word(end) == ":" and 0 < end - first <= _LONGEST_HEADING
        if is_new_line and is_titled:
            self.marks = frozenset()
        self._has_content = self._has_content or text.words[first] != "\n"
        return first


def _is_item(line: Sequence[str]) -> bool:
    return len(line) <= _LONGEST_ITEM + 1 and not {".", ",", ":"}.intersection(line)


class _Sentence:
    def __init__(self, text: Text, last: int, section: _Section, fences: set[int]) -> None:
        self._text, self._last, self._section, self._fences = text, last, section, fences
        self._active: dict[Cue, int] = {}  # With the word after each.
        self._seen: list[_Placed | Mention] = []
        self._inside = 0  # The words before this one belong to a name, or to the reply that follows it.

    def mark(self, items: Sequence[_Placed | Mention]) -> None:
        carried, self._section.carried = self._section.carried, frozenset()
        for item in items:
            if isinstance(item, Mention):
                item.marks |= self._section.marks | carried
                self._mention(item)
            elif item.first >= self._inside:
                self._cue(item)
                if carried and any(cue.name == "blood" for cue in item.cues):
                    carried = frozenset()
            else:
                continue
            self._seen.append(item)
        if any(cue.name == "other_test" for cue in self._active):
            self._section.carried = frozenset({"after_other_test"})

    def _mention(self, mention: Mention) -> None:
        text = self._text
        is_on = mention.kind == MEDICINE and text.word(mention.first - 1) in ("on", "despite")
        is_on = is_on and text.word(mention.first - 2) not in _NOT_TAKING
        for cue, since in self._active.items():
            # A cue that opens a name, as in "previous MI", speaks of it only if it is about the past.
            is_own = since > mention.first and cue.mark not in ("history", "earlier", "specimen")
            # "No angina on bisoprolol" denies the angina alone.
            is_taken = is_on and cue.name == "negation" and since < mention.first - 1
            if mention.first - since < cue.ahead and not is_own and not is_taken:
                mention.marks.add(cue.mark)
        if mention.kind in (NUMBER, TIME):
            return
        opens_line = text.word(mention.first - 2) in ("", ".", ":", "-", "\n")
        if opens_line and text.word(mention.first - 1) == "for":
            mention.marks.add("planned")  # "For CABG."
        if _SHORTHAND_NO.fullmatch(text.raw[max((start := mention.finding.start) - 2, 0) : start]):
            mention.marks.add("negated")
        if mention.kind != TERM:
            self._inside = max(self._inside, mention.last)
        reply, following = text.word(mention.last + 1), mention.last + 2
        is_asked = text.word(mention.last) in (":", "?", "-", "–", "=") and reply in _REPLIES
        if is_asked and (
            not text.word(following).isalpha() or text.word(following + 1) == ":" or reply == "yes"
        ):
            mention.marks = mention.marks - {"negated", "doubt"} | {_REPLIES[reply]}
            self._inside = following

    def _cue(self, placed: _Placed) -> None:
        if self._active or self._section.marks:
            self._end_cues(placed)
        for cue in placed.cues:
            is_before_name = cue.ahead and (self._is_before_name(placed.last) or self._has_object(placed))
            has_looked_back = cue.back and not is_before_name and self._look_back(cue, placed.first)
            if cue.ahead and not has_looked_back:
                self._active[cue] = placed.last

    def _end_cues(self, placed: _Placed) -> None:
        names = {cue.name for cue in placed.cues}
        if (
            "comma" in names
            and any("end_of_list" in cue.ends for cue in self._active)
            and not self._is_in_list(placed.last)
        ):
            names.add("end_of_list")
        if "present" in names:
            self._section.marks -= {"history", "family"}
        if "taking" in names:
            self._section.marks -= {"contraindicated"}
        if "blood" in names:
            self._section.marks -= {"specimen"}
        for cue, since in list(self._active.items()):
            is_firm = names & {"comma", "witness"} or (cue.name == "family" and "present" in names)
            if cue.ends & names and (since < placed.first or is_firm):
                del self._active[cue]
            elif cue.ends & names:  # "Did not have": the verb belongs to the cue.
                self._active[cue] = placed.last

    def _look_back(self, cue: Cue, first: int) -> bool:
        is_used, cue_start = False, first
        for item in self._seen[: -cue.back - 1 : -1]:
            if isinstance(item, _Placed):
                if item.last < first and any(other.name in cue.ends for other in item.cues):
                    break
                first = item.first if item.last == first and item.cues[0].name == "verb" else first
            elif first - item.last < cue.back and item.kind != TIME:
                between = self._text.words[item.last : cue_start]
                if is_used and between.count("(") > between.count(")"):
                    break  # "Atorvastatin (simvastatin stopped)"
                item.marks.add(cue.mark)
                is_used = True
        return is_used

    def _is_before_name(self, at: int) -> bool:
        return at in self._fences or (self._text.word(at) in _FILLERS and at + 1 in self._fences)

    def _has_object(self, placed: _Placed) -> bool:
        """Tells "ramipril, hold metformin" from "ramipril, held for now", whatever the second drug is."""
        following = self._text.word(placed.last)
        return (
            self._text.word(placed.first - 1) in (",", ";", "and")
            and following.isalpha()
            and not following.endswith("ly")
            and following not in data("cues")["not_objects"]
        )

    def _is_in_list(self, at: int) -> bool:
        """After a comma: "no fever, chills or pain" goes on, and "no arrest, ST elevation in V2" does not."""
        ahead = self._text.words[at : min(at + _LONGEST_LIST, self._last)]
        if "or" in ahead or "nor" in ahead:
            return True
        item = ahead[1:] if ahead[:1] == ["and"] else ahead
        if item and item[0] in data("cues")["affirming"]:
            return False
        length = next(
            (count for count, word in enumerate(item) if not word.isalpha() or word == "and"), len(item)
        )
        return length <= _LONGEST_ITEM and not "".join(item[length : length + 1]).isdigit()
