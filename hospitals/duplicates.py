"""Flags on an application that may repeat a registered hospital or another application."""

import re
import unicodedata
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from hospitals.models import Application, Hospital, Ticket

COMMON_WORDS = {"the", "of", "st", "saint", "dr", "hospital", "clinic", "centre", "center", "practice"}
ALIKE_FROM = 0.85


class Flag(NamedTuple):
    reason: str
    other: Hospital | Application


class Marks(NamedTuple):
    """What is compared, without case, accents, punctuation or the words that most names have."""

    licence: str
    name: str
    email: str

    @classmethod
    def of(cls, entry: Hospital | Application) -> "Marks":
        name = _words(str(entry))
        email = entry.email if isinstance(entry, Application) else entry.contact_email.lower()
        return cls(
            "".join(_words(entry.licence_number)), " ".join(sorted(set(name) - COMMON_WORDS) or name), email
        )


class Duplicates:
    """Reads the registry once, however many applications it is asked about."""

    @cached_property
    def _known(self) -> list[tuple[Hospital | Application, Marks]]:
        applications = Application.objects.exclude(outcome=Ticket.Outcome.APPROVED)
        known: list[Hospital | Application] = [*Hospital.objects.all(), *applications]
        return [(entry, Marks.of(entry)) for entry in known]

    def of(self, application: Application) -> list[Flag]:
        if not application.is_undecided:
            return []
        own = Marks.of(application)
        names = {marks.name for _, marks in self._known}
        alike = get_close_matches(own.name, names, n=20, cutoff=ALIKE_FROM)
        flags = []
        for other, marks in self._known:
            likenesses = {
                "same licence number": own.licence and own.licence == marks.licence,
                "similar name": marks.name in alike,
                "same email address": own.email == marks.email,
            }
            if (
                reasons := [reason for reason, holds in likenesses.items() if holds]
            ) and other != application:
                flags.append(Flag(" and ".join(reasons).capitalize(), other))
        return flags


def _words(text: str) -> list[str]:
    plain = re.sub(r"['’\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return re.findall(r"[^\W_]+", plain)
