"""Notices when a letter gives a name, birth date or record number that is not this patient's."""

import re
from collections.abc import Collection

from patients.notes.times import DATE, date_of
from patients.records import entries as fields
from patients.records.dates import EXACT
from patients.records.record import Record
from patients.records.search_terms import fold

_TITLE = r"(?:Mr|Mrs|Ms|Miss|Mx|MR|MRS|MS|MISS)\.?"
_WORD = r"[^\W\d_a-z][\w'’-]{0,40}"
_NAME = rf"(?:{_TITLE} )?{_WORD}(?:(?:,? |\. )(?:(?:van|von|de|der|den|da|di|al|bin) ){{0,2}}{_WORD}){{0,4}}"
_LABELLED_NAME = re.compile(
    rf"(?:^|\t|  |\| ?)(?i:re|patient|name|(?:patient(?:'s)?|full) name|regarding)"
    rf"[ \t]{{0,9}}[:\t][ \t]{{0,40}}({_NAME})",
    re.MULTILINE,
)
_TITLED_NAME = re.compile(rf"(?<!Dear )\b(?=M[rsix])(?={_TITLE} )({_NAME})")
_NEXT_LABEL = re.compile(r"[,.]? (?:D\.? ?O\.? ?B|MRN|NHS|Hosp(?:ital)?|Date|Born|Aged?)\b.*", re.IGNORECASE)
_BIRTH_LABEL = re.compile(
    r"\b(?:d\.?o\.?b\.?|date of birth|birth date|born(?: on)?)[:\s]{1,40}", re.IGNORECASE
)
_NUMBER = re.compile(
    r"\b(?:mrn|(?:hosp(?:ital|\.)?|record|unit|patient) (?:number|no\.?|id))"
    r"[:#\s]{1,40}([a-z-]{0,6}[0-9][\w/-]{0,30})",
    re.IGNORECASE,
)
# Capitalised, and no part of a name.
_OTHER_WORDS = frozenset(
    "mr mrs ms miss mx dr dob d o b date born mrn nhs hospital record no age aged sex male female your our "  # noqa: SIM905
    "patient discharge summary letter clinic referral cardiology results report follow up followup admission "
    "review appointment chest pain".split()
)


def strangers_in(text: str, record: Record, numbers: Collection[str] = ()) -> list[str]:
    """A sentence for each sign that the text is about somebody else. `numbers` are other known ones."""
    signs = [_other_name(text, record), _other_birth(text, record), _other_number(text, record, numbers)]
    return [sign for sign in signs if sign]


def _parts(name: str) -> list[str]:
    return [part for part in map(fold, re.split(r"[\s,.-]+", name)) if part and part not in _OTHER_WORDS]


def _other_name(text: str, record: Record) -> str:
    family, given = (set(_parts(record.text(key))) for key in (fields.FAMILY_NAME, fields.GIVEN_NAME))
    if not family:
        return ""
    for name in _LABELLED_NAME.findall(text):
        parts = _parts(name)
        others = [part for part in parts if part not in family]
        # An initial or a short form, such as "Chris", fits. A husband or a sister does not.
        is_given = any(own.startswith(part) or part.startswith(own) for own in given for part in others)
        if parts and (family.isdisjoint(parts) or (given and others and not is_given)):
            return f"It names {_NEXT_LABEL.sub('', name)}."
    titled = _TITLED_NAME.findall(text)
    if titled and family.isdisjoint(_parts(re.sub(r"['’]s\b|[^\w'’]", " ", text))):
        return f"It names {titled[0].split('. ' if '. ' in titled[0][5:] else ',')[0]}."
    return ""


def _other_birth(text: str, record: Record) -> str:
    birth = record.field(fields.BIRTH)
    if not birth or birth.basis != EXACT:
        return ""
    for label in _BIRTH_LABEL.finditer(text):
        if written := DATE.match(text, label.end()):
            readings = {date_of(written, order) for order in ("dmy", "mdy")}
            century = 2 if len(written["year"] or "") == 2 else 0
            own = str(birth.when.date)
            if all(len(each) == len(own) and each[century:] != own[century:] for each in readings):
                return f"It gives the birth date as {written[0]}."
    return ""


def _other_number(text: str, record: Record, numbers: Collection[str]) -> str:
    written = _NUMBER.findall(text)
    own = {fold(number).lstrip("0") for number in [record.text(fields.RECORD_NUMBER), *numbers]}
    if written and own.isdisjoint(fold(number).lstrip("0") for number in written):
        return f"It gives the record number as {written[0]}."
    return ""
