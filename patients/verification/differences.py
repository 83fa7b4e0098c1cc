"""What changed between two versions of a record, in words."""

from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.records.display import label_of, moment_of, value_of
from patients.records.entries import DOCTOR, FIELD_LABELS, ONCE_PER_PATIENT, Entry
from patients.records.record import Record, in_time_order


class Difference(NamedTuple):
    date: str
    what: str
    before: str  # Blank if it is new.
    after: str  # Blank if it was removed.


def differences(verified: Record, submitted: Record, catalogue: Catalogue) -> list[Difference]:
    def words(record: Record, entry: Entry) -> str:
        return value_of(record.entries[entry.slot], catalogue) if entry.slot in record.entries else ""

    return [
        Difference(
            moment_of(entry),
            label_of(entry.variable, catalogue),
            words(verified, entry),
            words(submitted, entry),
        )
        for entry in sorted(verified.difference_to(submitted), key=_reading_order)
        if entry.variable != DOCTOR
    ]


def _reading_order(entry: Entry) -> tuple[object, ...]:
    """The patient's details, then each day, with its visit first."""
    fields = list(FIELD_LABELS)
    place = fields.index(entry.variable) if entry.variable in fields else len(fields)
    return (False, place) if entry.variable in ONCE_PER_PATIENT else (True, in_time_order(entry), place)
