"""Makes the terms by which a patient is found, ignoring case, accents and punctuation."""

import re
import unicodedata
from functools import lru_cache

from patients.models.patient import LONGEST_TERM

MOST_WORDS = 12
# Unicode does not take these apart into a letter and an accent.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "ħ": "h", "æ": "ae", "œ": "oe", "þ": "th"}
)
_FIRST_UNSPACED_SCRIPT = "\u1100"
_SERIAL_NUMBER = re.compile(r"[1-9][0-9]*$")


def fold(text: str) -> str:
    if text.isascii() and text.isalnum():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN_LETTERS)
    return "".join(
        letter
        for letter in letters
        if unicodedata.category(letter)[0] in "LMN" and not unicodedata.combining(letter)
    )


def words_of(text: str) -> list[str]:
    return [word for word in map(fold, text.replace(",", " ").split()) if word]


@lru_cache(maxsize=65536)
def name_words(name: str) -> tuple[str, ...]:
    """The later parts of a double name count as words too."""
    later_parts = [part for word in name.split() for part in word.split("-")[1:]]
    return tuple(words_of(" ".join([name, *later_parts])))


def sort_name_of(family_name: str, given_name: str) -> str:
    return " ".join(name_words(family_name) + name_words(given_name))[:LONGEST_TERM]


def terms_of(record_number: str, family_name: str, given_name: str) -> list[str]:
    """Each word, followed by the others. One stretch of an index then answers a search of several words."""
    number = fold(record_number)
    family, given = name_words(family_name), name_words(given_name)
    words = [*family, *given][:MOST_WORDS]
    if family and given and family[0] >= _FIRST_UNSPACED_SCRIPT:
        words.append(family[0] + given[0])
    words.append(number)
    if serial := _SERIAL_NUMBER.search(number):
        words.append(serial[0])
    if " " in record_number:
        words += words_of(record_number)[:MOST_WORDS]
    words = list(dict.fromkeys(filter(None, words)))
    terms, start, spelled = [], 0, " ".join(words)
    twice = f"{spelled} {spelled}"
    length = min(len(spelled), LONGEST_TERM)
    for word in words:
        terms.append(twice[start : start + length])
        start += len(word) + 1
    return terms
