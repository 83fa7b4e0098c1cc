"""A record day by day. Days and results are addressed by keys that give no date away."""

from functools import cached_property
from itertools import groupby

from django.utils.crypto import salted_hmac

from core.errors import NotFound
from patients.records.dates import When
from patients.records.entries import ONCE_PER_PATIENT, VISIT, Entry, Slot
from patients.records.record import Record, in_time_order


def key_of(patient_id: int, slot: Slot) -> str:
    """Addresses reach logs and the browser's history, so they hold this instead of a date."""
    return salted_hmac("patients.slot", repr((patient_id, *slot)), algorithm="sha256").hexdigest()[:12]


class Day:
    """A visit, or results and events of a day without one."""

    def __init__(self, patient_id: int, entries: list[Entry]) -> None:
        self.patient_id = patient_id
        self.visit = next((entry for entry in entries if entry.variable == VISIT), None)
        self.values = [entry for entry in entries if entry.variable != VISIT]
        self.entries = entries
        self.when: When = (self.visit or entries[0]).when

    @cached_property
    def key(self) -> str:
        return key_of(self.patient_id, (VISIT, self.when.day, "", ""))


def days_of(record: Record) -> list[Day]:
    """Oldest first."""
    dated = [entry for entry in record.entries.values() if entry.variable not in ONCE_PER_PATIENT]
    by_day = groupby(sorted(dated, key=in_time_order), lambda entry: entry.day)
    return [Day(record.patient_id, list(entries)) for _, entries in by_day]


def day_with_key(record: Record, key: str) -> Day:
    for day in days_of(record):
        if day.key == key:
            return day
    raise NotFound
