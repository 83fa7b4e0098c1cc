"""Validates a visit from the form or the API, and gives the entries that saving it would write."""

from collections.abc import Sequence

from patients.catalogue.current import Catalogue
from patients.forms.dates import read_required_when
from patients.forms.values import CheckedValue, TypedValue
from patients.records import entries as fields
from patients.records.dates import NO_DATE
from patients.records.days import Day, days_of
from patients.records.display import value_of
from patients.records.entries import Entry, Slot
from patients.records.record import Record
from patients.records.validation import find_problems
from patients.records.values import InvalidValue


class VisitDraft:
    """When `day` is being edited, the readings are all that it should hold afterwards."""

    def __init__(
        self,
        record: Record,
        catalogue: Catalogue,
        today: int,
        date: str,
        readings: Sequence[CheckedValue],
        day: Day | None = None,
        *,
        is_visit: bool = True,
    ) -> None:
        self.record, self.catalogue, self.day, self.readings = record, catalogue, day, readings
        self.date_error = ""
        try:
            self.when = read_required_when(date, record, day.when if day else None)
        except InvalidValue as refusal:
            self.when, self.date_error = NO_DATE, str(refusal)
        self._own = {entry.slot: entry for entry in day.entries} if day else {}
        if (
            day
            and self.when.day != day.when.day
            and any(d.when.day == self.when.day for d in days_of(record))
        ):
            self.date_error = self.date_error or f"There is already a visit or result on {self.when}."
        wanted = self._read()
        if day.visit if day else is_visit:
            visit = Entry(fields.VISIT, *self.when)
            wanted[visit.slot] = visit
        self.entries = [entry.removal() for slot, entry in self._own.items() if slot not in wanted]
        self.entries += wanted.values()
        self.after = record.after(self.entries)
        if not self.date_error:
            self._check_against_record(today)

    @property
    def is_valid(self) -> bool:
        return not self.date_error and not any(reading.refusal for reading in self.readings)

    def _read(self) -> dict[Slot, Entry]:
        stored = {TypedValue.of(entry): entry for entry in self._own.values()}
        wanted: dict[Slot, Entry] = {}
        for reading in self.readings:
            if untouched := stored.get(reading.typed):  # It stays, even if the catalogue is stricter now.
                is_moved = untouched.day != self.when.day
                reading.entry = (
                    untouched._replace(basis=self.when.basis, day=self.when.day) if is_moved else untouched
                )
            elif reading.typed.text:
                reading.read(self.when, self.record, self.catalogue)
            if not reading.entry:
                continue
            slot = reading.entry.slot
            there = None if slot in self._own else self.record.entries.get(slot)
            if slot in wanted:
                reading.error = "Give each result of the day its own time."
            elif there and reading.entry.changes(there) and not self.date_error:
                reading.error = (
                    f"This date already has {value_of(there, self.catalogue)}. "
                    "Add a time to keep both, or edit that visit."
                )
            wanted.setdefault(slot, reading.entry)
        return wanted

    def _check_against_record(self, today: int) -> None:
        changed = self.record.changed_by(self.entries)
        problems = {
            problem.entry.slot: problem.message for problem in find_problems(self.after, changed, today)
        }
        for reading in self.readings:
            if reading.entry and not reading.error:
                reading.error = problems.get(reading.entry.slot, "")
        probe = Entry(fields.VISIT, *self.when)
        if problems:
            for problem in find_problems(self.record.after([probe]), [probe], today):
                # A wrong date is said once, and not beside every value.
                self.date_error = problem.message
                for reading in self.readings:
                    reading.error = "" if reading.error == problem.message else reading.error
