"""Finds the values that a patient's notes give and their record lacks.

A record lacks a "yes" if it has never said yes, and any other value if it has none for that variable.
Whatever the reader doubts is left to the page that reviews one note.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.models import Variable
from patients.models.variable import NO, UNKNOWN, YES
from patients.notes.proposals import propose
from patients.notes.reader import read_findings
from patients.notes.stored import Note, Span, notes_of, vocabulary_of
from patients.records.entries import Entry
from patients.records.errors import InvalidValue
from patients.records.record import Record
from patients.records.values import read_entry


class Gap(NamedTuple):
    note: Note
    span: Span
    text: str
    entry: Entry  # What accepting it would save.

    @property
    def answer(self) -> str:
        """Blank for a measurement."""
        return self.entry.text if self.entry.value is None else ""


def gaps_in(record: Record, catalogue: Catalogue, usual_units: Mapping[str, str]) -> list[Gap]:
    """Oldest note first. Several notes may give the same finding."""
    said = [gap for note in notes_of(record) for gap in _values_in(note, record, catalogue, usual_units)]
    if not said:
        return []
    recorded: dict[str, set[str]] = {}
    for entry in record.observations:
        if entry.text != UNKNOWN:
            recorded.setdefault(entry.variable, set()).add(entry.text)
    affirmed = {gap.entry.variable for gap in said if gap.answer == YES}

    def is_lacking(gap: Gap) -> bool:
        key = gap.entry.variable
        if gap.answer == YES:
            # A treatment or heart attack that is on record is the "previous" one of later letters.
            answers = {*recorded.get(key, ()), *recorded.get(key.removeprefix("previous_"), ())}
            return YES not in answers and not (key == "previous_mi" and record.attacks)
        if gap.answer == NO and (key in affirmed or not catalogue[key].is_lasting):
            return False
        return key not in recorded

    return list(filter(is_lacking, said))


def _values_in(
    note: Note, record: Record, catalogue: Catalogue, usual_units: Mapping[str, str]
) -> Iterator[Gap]:
    """A note of a stay is read as one, so that what came later does not pass for a value on arrival."""
    home = record.encounter_of(note.entry)
    findings = read_findings(note.text, vocabulary_of(catalogue))
    for each in propose(findings, catalogue, usual_units, is_admission=bool(home and home.is_admission)):
        variable = catalogue.get(each.variable)
        is_plain = not each.doubt and each.at is None
        if not (each.span and is_plain and variable) or variable.kind == Variable.Kind.TIME:
            continue
        with suppress(InvalidValue):
            entry = read_entry(catalogue, each.variable, each.text, home.when if home else note.entry.when)
            if entry.value is None or variable.is_likely(entry.value, entry.comparator):
                encounter = home.id if home and home.header else ""
                yield Gap(note, each.span, each.text, entry._replace(encounter=encounter))
