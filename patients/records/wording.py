"""An entry in words, as a list of changes shows it."""

from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import unit_label
from patients.records import entries as fields
from patients.records.dates import When
from patients.records.entries import ATTACK_TYPES, DEATH_CAUSES, FIELD_LABELS, ONCE_PER_PATIENT, SEXES, Entry

_ANSWERS = {fields.SEX: SEXES, fields.HEART_ATTACK: ATTACK_TYPES, fields.DEATH_CAUSE: DEATH_CAUSES}


def entry_label(entry: Entry, catalogue: Catalogue) -> str:
    variable = catalogue.get(entry.variable)
    return FIELD_LABELS.get(entry.variable) or (variable.name if variable else entry.variable)


def entry_date(entry: Entry) -> str:
    """Blank for what a patient has once."""
    return "" if entry.variable in ONCE_PER_PATIENT else f"{entry.when} {entry.time}".strip()


def entry_words(entry: Entry, catalogue: Catalogue) -> str:
    """The value as it was typed, such as "<5 ng/L"."""
    if entry.value is not None:
        return f"{entry.comparator}{entry.text} {unit_label(entry.unit)}".strip()
    if not entry.text:
        return str(entry.when) if entry.variable in ONCE_PER_PATIENT else "recorded"
    variable = catalogue.get(entry.variable)
    words = (variable.levels if variable else _ANSWERS.get(entry.variable, {})).get(entry.text, entry.text)
    return words if entry.end_day is None else f"{words}, until {When(entry.basis, entry.end_day)}"
