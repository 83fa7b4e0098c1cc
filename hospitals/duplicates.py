"""Flags on an application that may repeat a registered hospital or another application."""

import re
import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import NamedTuple

from hospitals.models import Application, Hospital, Ticket

COMMON_WORDS = {
    "the",
    "of",
    "st",
    "saint",
    "dr",
    "hospital",
    "clinic",
    "centre",
    "center",
    "medical",
    "practice",
}
ALIKE_FROM = 0.85


class Flag(NamedTuple):
    reason: str
    other: Hospital | Application


class Duplicates:
    """Reads the registry once, however many applications it is asked about."""

    @cached_property
    def _others(self) -> list[Hospital | Application]:
        return [*Hospital.objects.all(), *Application.objects.exclude(outcome=Ticket.Outcome.APPROVED)]

    def of(self, application: Application) -> list[Flag]:
        if not application.is_undecided:
            return []
        return [
            Flag(" and ".join(reasons).capitalize(), other)
            for other in self._others
            if other != application and (reasons := list(_likenesses(application, other)))
        ]


def _likenesses(application: Application, other: Hospital | Application) -> Iterator[str]:
    if other.licence_number and _words(application.licence_number, "") == _words(other.licence_number, ""):
        yield "same licence number"
    names = SequenceMatcher(a=_telling_part(str(application)), b=_telling_part(str(other)))
    if (
        names.real_quick_ratio() >= ALIKE_FROM
        and names.quick_ratio() >= ALIKE_FROM
        and names.ratio() >= ALIKE_FROM
    ):
        yield "similar name"
    if application.email == (other.email if isinstance(other, Application) else other.contact_email.lower()):
        yield "same email address"


@lru_cache(maxsize=10_000)
def _words(text: str, separator: str = " ") -> str:
    """Without case, accents or punctuation."""
    plain = re.sub(r"['’\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return separator.join(re.findall(r"[^\W_]+", plain))


def _telling_part(name: str) -> str:
    words = _words(name).split()
    return " ".join(sorted(set(words) - COMMON_WORDS) or words)
