"""Finds patients from the search box: parts of a name, a record number, a birth date, or several."""

import re
from contextlib import suppress
from datetime import date, datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from patients.models import Patient, SearchTerm
from patients.records.dates import day_of
from patients.records.search_terms import MOST_WORDS, words_of

_DATE = re.compile(r"\b(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]+(?:\d\d?|[^\W\d]{3,9})[-/. ]+\d{4})\b")
_DATE_FORMATS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y")
LAST_LETTER = "\U0010ffff"


def split_dates(text: str) -> tuple[list[date], str]:
    """The dates that the text may mean, such as both readings of 03/04/1951, and the rest of it."""
    if not (found := _DATE.search(text)):
        return [], text
    dates = []
    for spelling in _DATE_FORMATS:
        with suppress(ValueError):
            dates.append(datetime.strptime(re.sub(r"[-/. ]+", " ", found[0]), spelling).date())
    return list(dict.fromkeys(dates)), _DATE.sub(" ", text, 1) if dates else text


def matching(patients: QuerySet[Patient], hospital_id: int, text: str) -> QuerySet[Patient]:
    """In the order of the index that answers it, so that a page costs the same in any hospital."""
    dates, rest = split_dates(text)
    if dates:
        born_then = patients.filter(birth_day__in=map(day_of, dates), is_birth_exact=True)
        if words := words_of(rest):
            born_then = born_then.filter(Exists(_own_terms(words)))
        if born_then.exists():  # Otherwise it may be a record number that looks like a date.
            return born_then.order_by("birth_day", "pk")
    return with_words(patients, hospital_id, words_of(text))


def with_words(patients: QuerySet[Patient], hospital_id: int, words: list[str]) -> QuerySet[Patient]:
    if not words:
        return patients.none()
    # "an" meets Anna Andersen twice. Only her first term counts.
    earlier = _own_terms(words).filter(term__lt=OuterRef("terms__term"))
    found = patients.filter(
        Q(terms__hospital_id=hospital_id) & _starts(words, "terms__term") & ~Exists(earlier)
    )
    return found.order_by("terms__term", "terms__patient_id")


def _own_terms(words: list[str]) -> QuerySet[SearchTerm]:
    return SearchTerm.objects.filter(_starts(words, "term"), patient_id=OuterRef("pk"))


def _starts(words: list[str], term: str) -> Q:
    longest, *others = sorted(dict.fromkeys(words[:MOST_WORDS]), key=len, reverse=True)
    return Q(
        (f"{term}__gte", longest),
        (f"{term}__lt", longest + LAST_LETTER),
        *((f"{term}__contains", f" {word}") for word in others),
    )
