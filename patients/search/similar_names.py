"""Names that are spelled or sound nearly alike, and the patients who have one."""

from collections.abc import Sequence
from itertools import islice, product
from string import ascii_lowercase

from django.db import connection
from django.db.models import QuerySet
from jellyfish import metaphone
from rapidfuzz.distance import OSA

from patients.models import Patient, SearchTerm
from patients.records.search_terms import words_of
from patients.search.text import LAST_LETTER, split_dates, with_words

SHORTEST_WORD, LONGEST_WORD, MOST_WORDS = 4, 24, 4
MOST_SPELLINGS = 12
# Spellings of one sound that differ by more than one letter, and the particles that people leave off.
_SOUNDS = [
    ("ph", "f"),
    ("ck", "c"),
    ("ks", "x"),
    ("sch", "sh"),
    ("mac", "mc"),
    ("ie", "y"),
    ("ey", "i"),
    ("w", "v"),
]
_PARTICLES = (
    *("o", "d", "l", "al", "el", "de", "di", "da", "le", "la"),
    *("mc", "mac", "van", "von", "del", "dell"),
)


def sound_of(word: str) -> str:
    """Metaphone knows Latin letters only, so any other word stands for itself."""
    return (word.isascii() and word.isalpha() and metaphone(word)) or word


def are_alike(one: str, other: str) -> bool:
    """Two folded words: one slip of the hand apart, or two if they are long or sound the same."""
    shorter = min(len(one), len(other))
    slips = 2 if shorter >= 8 or sound_of(one) == sound_of(other) else int(shorter >= SHORTEST_WORD)
    return OSA.distance(one, other, score_cutoff=slips) <= slips


def near_searches(
    patients: QuerySet[Patient], hospital_id: int, words: Sequence[str]
) -> list[QuerySet[Patient]]:
    """A search for each other spelling of these words that the hospital's records hold, nearest first."""
    words = words[:MOST_WORDS]
    options = [[word, *_spellings_in_use(hospital_id, word)][:MOST_SPELLINGS] for word in words]
    spellings = sorted(product(*options), key=lambda spelled: sum(map(OSA.distance, spelled, words)))
    return [
        with_words(patients, hospital_id, list(each)) for each in islice(spellings, 1, MOST_SPELLINGS + 1)
    ]


def near_matches(patients: QuerySet[Patient], hospital_id: int, text: str, most: int) -> list[Patient]:
    """The patients whom a search would find with a name spelled a little differently."""
    found: dict[int, Patient] = {}
    for search in near_searches(patients, hospital_id, words_of(split_dates(text)[1])):
        found |= {patient.pk: patient for patient in search[: most - len(found)]}
        if len(found) >= most:
            break
    return list(found.values())


def _spellings_in_use(hospital_id: int, word: str) -> list[str]:
    """Each is one look into the index, so the cost does not grow with the hospital."""
    if not (SHORTEST_WORD <= len(word) <= LONGEST_WORD and word.isalpha()):
        return []
    # A term is words with spaces between them, and "!" is the character after the space.
    whole = _starting_terms(hospital_id, _spellings_of(word) - {word}, " ", "!")
    begun = _starting_terms(hospital_id, {particle + word for particle in _PARTICLES}, "", LAST_LETTER)
    return sorted(whole | begun, key=lambda other: (sound_of(other) != sound_of(word), other))


def _starting_terms(hospital_id: int, words: set[str], least: str, beyond: str) -> set[str]:
    """The words with which some term starts, and goes on with a character in this range."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH spellings (word) AS (VALUES {', '.join(['(%s)'] * len(words))})"
            f" SELECT word FROM spellings WHERE (SELECT 1 FROM {SearchTerm._meta.db_table}"
            " WHERE hospital_id = %s AND term >= word || %s AND term < word || %s LIMIT 1) = 1",
            [*words, hospital_id, least, beyond],
        )
        return {row[0] for row in cursor}


def _spellings_of(word: str) -> set[str]:
    letters = set(ascii_lowercase if word.isascii() else "") | set(word)
    spellings = set()
    for one, other in _SOUNDS:
        spellings |= {word.replace(one, other), word.replace(other, one)}
    for cut in range(len(word) + 1):
        start, rest = word[:cut], word[cut:]
        spellings |= {start + rest[1:], start + rest[1:2] + rest[:1] + rest[2:]}
        spellings |= {start + letter + end for letter in letters for end in (rest, rest[1:])}
    return spellings
