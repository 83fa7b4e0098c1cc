"""Marks the mentions that a year, or a sentence's opening words, put in the past."""

import re
from collections.abc import Sequence

from patients.notes.tokens import Text
from patients.notes.vocabulary import CHOICE, CONDITION, MEDICINE, NUMBER, TERM, TIME, Mention

_YEAR = re.compile(
    r"[ (,]{1,2}(?:[^\W\d]+ ){0,5}?\(?(?<!at )(?<![0-9] [A-Z][a-z]{2} )(?:(?:19|20)[0-9]{2}|['’][0-9]{2})\b"
    r"(?![-:/][0-9]| ?h)"
)
_YEAR_OF_RESULT = re.compile(
    r" (?:\(?(?:on )?(?:echo )?in |\((?:echo )?)(?:[A-Z][a-z]{2,8} )?(?:19|20)[0-9]{2}\b(?![-:/])"
)
# A sentence that opens in the past stays there until it comes to the present.
_OPENS_IN_THE_PAST = re.compile(
    r"\s*(?:(?:back )?in (?:[a-z]{3,9} (?:of )?)?(?:19|20)[0-9]{2}\b|last year"
    r"|in the past(?=,| s?he| the patient)"
    r"|(?:[\w-]{1,13} ){1,3}(?:years?|months?) (?:ago|earlier|previously|before|prior)\b)",
    re.IGNORECASE,
)
_IN_THE_PRESENT = frozenset(
    {"now", "today", "currently", "since", "this", "presents", "presented", "admitted", "but"}
)
_PROCEDURES = ("pci", "cabg", "thrombolysis", "reperfusion", "culprit_vessel", "angiography")
_FURTHEST_PAST, _FURTHEST_PROCEDURE = 30, 8


def mark_past(text: Text, mentions: Sequence[Mention]) -> None:
    """What has a year and no day lies in the past, and so does its treatment: "STEMI 2019, PCI to RCA"."""
    dated = -1
    for mention in mentions:
        finding, opening = mention.finding, text.sentence_of(mention.first)[0]
        if mention.kind == NUMBER:
            is_past = bool(_YEAR_OF_RESULT.match(text.raw, finding.end))
        elif is_past := mention.kind in (CONDITION, CHOICE, TERM) and bool(
            _YEAR.match(text.raw, finding.end)
        ):
            dated = mention.first
        elif finding.variable in _PROCEDURES and max(opening, mention.first - _FURTHEST_PROCEDURE) <= dated:
            is_past = _IN_THE_PRESENT.isdisjoint(text.words[dated : mention.last + 3])
        if is_past:
            mention.marks.add("earlier")
        elif (
            mention.kind not in (MEDICINE, TIME)
            and mention.first - opening < _FURTHEST_PAST
            and _OPENS_IN_THE_PAST.match(text.raw, text.starts[opening])
            and _IN_THE_PRESENT.isdisjoint(text.words[opening : mention.first])
        ):  # A habit that began then may go on.
            mention.marks.add("earlier" if mention.kind == NUMBER else "history")
