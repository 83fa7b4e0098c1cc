"""Turns a note into the words and phrases that an analysis may count and show.

Only known words are kept: those of `data/words.toml`, the catalogue and the list of medicines. So no name,
number, date or place gets through, however it is written and however many notes have it.

>>> sorted(Terms().of("Dr Okafor saw her in Leeds on 3 May. No ankle swelling."))
[('absent', 'ankle'), ('absent', 'ankle swelling'), ('absent', 'swelling')]
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cache

from patients.catalogue.built_in import ingredients
from patients.notes.findings import HISTORY, PRESENT
from patients.notes.reader import MOST_TERMS, MOST_WORDS_IN_TERM, read_findings
from patients.notes.tokens import Phrases, Text, words_of
from patients.notes.vocabulary import data, phrases_of

Term = tuple[str, str]  # A status, and the words.
LONGEST_PHRASE = 3
_WORDS_IN_A_NAME, _WORDS_IN_A_SIGNATURE = 2, 16
_CLOSINGS = {"sincerely", "faithfully", "regards", "signed", "cc"}
_JUDGING = {"negated", "doubt", "hypothetical", "family", "relative", "stopped", "history", "earlier"}


@cache
def _cues() -> Phrases[None]:
    """Those that give a term its status are no part of it."""
    groups = [group for group in data("cues")["cues"].values() if group.get("mark") in _JUDGING]
    return Phrases((phrase, None) for group in groups for phrase in phrases_of(group["phrases"]))


def _words_in(names: Iterable[str]) -> set[str]:
    return {word for name in names for word in words_of(name) if word.isalpha()}


class Terms:
    """`variables` are the catalogue's names. The words of `people` are left out, even known ones."""

    def __init__(self, variables: Iterable[str] = (), people: Iterable[str] = ()) -> None:
        own = data("words")
        self._links, self._titles = set(own["links"].split()), set(own["titles"].split())
        medicines = [
            *(name for each in ingredients().values() for name in each["names"]),
            *(name for names in data("phrases")["medicines"].values() for name in names),
        ]
        drugs = [f"{name}{ending}" for name in phrases_of(medicines) for ending in ("", "e")]
        named = {word for word in _words_in([*variables, *drugs]) if len(word) > 2}
        known = _words_in(own["groups"].values()) | named - set(own["ignored"].split())
        self.known = (known | {f"{word}s" for word in known if len(word) > 2}) - self._titles
        self._everyday = _words_in(own["groups"][group] for group in ("body", "living", "qualities"))
        self.known -= _words_in(people)

    def of(self, raw: str, patient_names: Iterable[str] = ()) -> set[Term]:
        """What is history counts as present."""
        text = Text(raw)
        runs = {
            text.starts[run[0]]: [text.words[at] for at in run]
            for run in self._runs(text, _words_in(patient_names))
        }
        # The leading space keeps a phrase apart from the catalogue's keys.
        asked = {start: " " + " ".join(words) for start, words in runs.items()}
        return {
            (PRESENT if finding.status == HISTORY else finding.status, phrase)
            for finding in read_findings(raw, terms=list(dict.fromkeys(asked.values()))[:MOST_TERMS])
            if asked.get(finding.start) == finding.variable
            for phrase in self._phrases(runs[finding.start])
        }

    def _runs(self, text: Text, own_names: Collection[str]) -> Iterator[list[int]]:
        """The places of known words that follow each other. A run has one status."""
        words = text.words
        cues = {at for first, last, _ in _cues().longest(words) for at in range(first, last)}
        hidden = set(cues)
        for at in (at for at, word in enumerate(words) if word in self._titles):
            first = at + 1 + (text.word(at + 1) == ".")
            # After the first, only a capital tells a surname from the rest of the sentence.
            rest = range(first + 1, min(first + _WORDS_IN_A_NAME, len(words)))
            hidden |= {first, *(each for each in rest if text.raw[text.starts[each]].isupper())}
        # In "Jo Sharp", the known word is a surname.
        capitals = {
            at for at, word in enumerate(words) if word.isalpha() and text.written(at, at + 1).istitle()
        }
        hidden |= {at + 1 for at in capitals - cues if at + 1 in capitals and words[at] not in self.known}
        # So it is in "J. Sharp", though not in "hepatitis C. Cough".
        initials = (at for at in capitals if len(words[at]) == 1 and text.word(at - 1) not in self.known)
        hidden |= {at + 2 for at in initials if text.word(at + 1) == "." and at + 2 in capitals}
        # A lone everyday word with a capital inside a sentence is a name, and so are those of a signature.
        hidden |= {
            at
            for at in capitals
            if words[at] in self._everyday and text.word(at + 1) not in self.known
            if at and text.written(at - 1, at).islower()
        }
        for at in (at for at, word in enumerate(words) if word in _CLOSINGS):
            hidden |= capitals.intersection(range(at, at + _WORDS_IN_A_SIGNATURE))

        def is_known(at: int) -> bool:
            return text.word(at) in self.known and at not in hidden and words[at] not in own_names

        run: list[int] = []
        for at, word in enumerate([*words, ""]):
            is_link = run and word in self._links and at not in hidden and is_known(at + 1)
            if len(run) < MOST_WORDS_IN_TERM - 1 and (is_link or is_known(at)):
                run.append(at)
            elif run:
                yield run
                run = []

    def _phrases(self, words: list[str]) -> Iterator[str]:
        """A link does not count towards a phrase's length."""
        places = [at for at, word in enumerate(words) if word not in self._links]
        for number, first in enumerate(places):
            for last in places[number : number + LONGEST_PHRASE]:
                yield " ".join(words[first : last + 1])
