"""Splits a text into words and sentences, and finds phrases among the words in linear time."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, compress, count, pairwise, product
from typing import Any, Generic, TypeVar

Meaning = TypeVar("Meaning")

# A hyphen or apostrophe inside a word is dropped, so "non-smoker" is "non smoker".
_TOKEN = re.compile(r"([^\W\d_]+|\d+(?:[.,·]\d+)*|\n|[-–‐'’](?:(?<![^\W\d_].)|(?![^\W\d_]))|[^\w\s\-–‐'’])")
_STOPS = frozenset(".\n?!•")
_ABBREVIATIONS = frozenset({"dr", "mr", "mrs", "ms", "prof", "vs", "approx", "ca", "fig", "ref", "st", "tab"})
_UNFINISHED = re.compile(
    r"(?:,|\b(?:a|an|and|any|at|by|denies|for|from|in|is|no|not|of|on|or|the|to|was|were|with|without))$"
)
_CONTINUED = re.compile(r"[a-z(]|\d+(?![.)]\s|\d)")
_ODD_SPACES = re.compile("[\xa0\u2002-\u200b\u202f\u205f\u3000\ufeff]")
_COLOUR_CODE = re.compile("\x1b\\[[0-9;]{0,20}[mK]")
_ODD_LINE_ENDS = re.compile("[\r\v\f\x85\u2028\u2029]")
_SHORTEST_WRAPPED_LINE, _LONGEST_BRACKET = 55, 24
_END = ""


class Text:
    """`words` are in lower case, and `starts` and `ends` say where each stands in `raw`."""

    def __init__(self, raw: str) -> None:
        self.raw = _unwrapped(_COLOUR_CODE.sub(lambda code: " " * len(code[0]), raw))
        parts = _TOKEN.split(self.raw)  # Gaps and words by turns.
        places = list(accumulate(map(len, parts)))
        self.words = list(map(str.lower, parts[1::2]))
        self.starts, self.ends = places[:-1:2], places[1::2]
        marks = compress(count(), map(_STOPS.__contains__, self.words))
        self.sentence_starts = [0, *(at + 1 for at in marks if self._is_stop(at))]
        if self.sentence_starts[-1] < len(self.words):
            self.sentence_starts.append(len(self.words))

    def word(self, at: int) -> str:
        """Empty beyond either end."""
        return self.words[at] if 0 <= at < len(self.words) else ""

    def written(self, first: int, last: int) -> str:
        return self.raw[self.starts[first] : self.ends[last - 1]]

    def gap_before(self, at: int) -> str:
        return self.raw[self.ends[at - 1] : self.starts[at]] if 0 < at < len(self.words) else ""

    def word_from(self, position: int) -> int:
        """The first word that starts at this character or later."""
        return bisect_left(self.starts, position)

    def past_bracket(self, at: int) -> int | None:
        """The word after the bracket that opens here, if that closes soon."""
        inside = self.words[at + 1 : at + _LONGEST_BRACKET]
        return next((at + 2 + step for step, word in enumerate(inside) if word in (")", "]")), None)

    def sentence_of(self, at: int) -> tuple[int, int]:
        """Its first word, and the one after its last."""
        number = bisect_right(self.sentence_starts, at)
        return self.sentence_starts[number - 1], self.sentence_starts[number]

    def _is_stop(self, at: int) -> bool:
        mark, before, end = self.words[at], self.word(at - 1), self.ends[at]
        following = self.raw[end : end + 2]
        if mark == "?":  # "?MI" is a doubt, and "Diabetes? No" an answer.
            is_answered = self.word(at + 1) in ("no", "yes", "n", "y")
            return at > 0 and self.ends[at - 1] == end - 1 and not following[:1].isalpha() and not is_answered
        if mark != ".":
            return True
        if before in _ABBREVIATIONS or (
            len(before) == 1 and before.isalpha() and following.strip().islower()
        ):
            return False
        return not following[:1].isalnum() or (following[0].isupper() and len(before) > 1)


def _unwrapped(raw: str) -> str:
    """Line ends inside a sentence, as a PDF has them, become spaces. Every character keeps its place."""
    lines = _ODD_LINE_ENDS.sub("\n", _ODD_SPACES.sub(" ", raw.replace("\r\n", " \n"))).split("\n")
    joined = []
    for line, following in pairwise(lines):
        said, rest = line.strip(), following.strip()
        is_prose = len(said) >= _SHORTEST_WRAPPED_LINE and "\t" not in said and "   " not in said
        is_wrapped = (
            _UNFINISHED.search(said[-10:]) and ":" not in rest[:30] and (is_prose or rest[:1].islower())
        )
        is_running_on = is_prose and said[-1] not in ".:" and _CONTINUED.match(rest)
        joined += [line, " " if rest and (is_wrapped or is_running_on) else "\n"]
    return "".join([*joined, lines[-1]])


def words_of(phrase: str) -> list[str]:
    return [word.lower() for word in _TOKEN.findall(phrase) if word != "\n"]


def spellings(pattern: str) -> Iterator[str]:
    """Every phrase that a pattern of the data files stands for.

    >>> list(spellings("{ex|former} smoker{s|}"))
    ['ex smokers', 'ex smoker', 'former smokers', 'former smoker']
    """
    parts = re.split(r"[{}]", pattern)
    return map("".join, product(*(part.split("|") if at % 2 else [part] for at, part in enumerate(parts))))


class Phrases(Generic[Meaning]):
    """A tree of words. A search costs the same however many phrases it holds."""

    def __init__(self, meanings: Iterable[tuple[str, Meaning]] = ()) -> None:
        self._root: dict[str, Any] = {}
        for phrase, meaning in meanings:
            self.add(phrase, meaning)

    def add(self, phrase: str, meaning: Meaning) -> None:
        """A phrase that is added again gains a meaning."""
        node = self._root
        for word in words_of(phrase):
            node = node.setdefault(word, {})
        if node is not self._root and meaning not in node.setdefault(_END, []):
            node[_END].append(meaning)

    def at(
        self, words: list[str], first: int, fences: Collection[int] = ()
    ) -> list[tuple[int, list[Meaning]]]:
        """The end and meanings of each phrase that starts here, shortest first. None crosses a fence."""
        found, node = [], self._root
        for at in range(first, len(words)):
            if (at > first and at in fences) or (following := node.get(words[at])) is None:
                break
            node = following
            if _END in node:
                found.append((at + 1, node[_END]))
        return found

    def every(self, words: list[str]) -> Iterator[tuple[int, int, list[Meaning]]]:
        """Also phrases that overlap."""
        for first in self._candidates(words, range(len(words))):
            for last, meanings in self.at(words, first):
                yield first, last, meanings

    def longest(
        self, words: list[str], fences: Collection[int] = (), within: range | None = None
    ) -> Iterator[tuple[int, int, list[Meaning]]]:
        """From left to right, the longest phrase at each place."""
        taken = 0
        for first in self._candidates(words, range(len(words)) if within is None else within):
            if first >= taken and (found := self.at(words, first, fences)):
                taken, meanings = found[-1]
                yield first, taken, meanings

    def _candidates(self, words: list[str], within: range) -> list[int]:
        """Most words start no phrase, and most of the others fail at the next word."""
        root, last = self._root, len(words) - 1
        starting = compress(within, map(root.__contains__, words[within.start : within.stop]))
        return [
            at
            for at in starting
            if _END in (node := root[words[at]]) or (at < last and words[at + 1] in node)
        ]
