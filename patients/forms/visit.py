"""A visit as typed into the form or sent to the API, and the entries that saving it would write."""

from collections.abc import Sequence

from core.errors import UserError
from patients.catalogue.current import Catalogue
from patients.forms.admission.draft import moved_to
from patients.forms.dates import read_required_when
from patients.forms.values import CheckedValue, corrections, read_values, show_problems
from patients.records.dates import NO_DATE
from patients.records.display import value_of
from patients.records.encounters import RESULTS, Encounter
from patients.records.entries import CLINIC_VISIT, LETTER, TYPED_NOTE, VISIT, Entry
from patients.records.errors import InvalidValue, Problem
from patients.records.moves import move
from patients.records.placement import place
from patients.records.record import Record
from patients.records.validation import plan_changes
from patients.records.values import LONGEST_NOTE


def values_of_the_day(encounter: Encounter) -> list[Entry]:
    """An admission's later results are not on its first day's form, and a letter has a page of its own."""
    return [
        entry for entry in encounter.values if entry.day == encounter.when.day and entry.variable != LETTER
    ]


def _joined(note: str, addition: str) -> str:
    """A second note of one day goes under the first, and sent twice it does so once."""
    return note if f"\n\n{addition}\n\n" in f"\n\n{note}\n\n" else f"{note}\n\n{addition}"


class VisitDraft:
    """Corrects `encounter`, whose day is to hold the readings and no more, or makes a new one of `kind`.

    The kind RESULTS adds the values without an encounter.
    """

    def __init__(
        self,
        record: Record,
        catalogue: Catalogue,
        zone: str,
        date: str,
        readings: Sequence[CheckedValue],
        encounter: Encounter | None = None,
        kind: str = CLINIC_VISIT,
    ) -> None:
        self.record, self.catalogue, self.encounter, self.readings = record, catalogue, encounter, readings
        self.when, self.date_error = NO_DATE, ""
        try:
            self.when = read_required_when(date, record, encounter.when if encounter else None)
            self._check_day_is_free()
            if encounter and encounter.is_admission:
                moved_to(record, encounter, date)
        except UserError as refusal:
            self.date_error = str(refusal)
        stored = values_of_the_day(encounter) if encounter else []
        read_values(readings, stored, self.when, record, catalogue, zone)
        self.entries = self._corrected(encounter, stored) if encounter else self._new(kind)
        plan = plan_changes(record, self.entries, zone)
        self.after = plan.after
        if not self.date_error:
            self._show(plan.problems)

    @property
    def is_valid(self) -> bool:
        return not self.date_error and not any(reading.refusal for reading in self.readings)

    def _check_day_is_free(self) -> None:
        own = self.encounter
        if own is None or own.when.day == self.when.day:
            return
        if any(each.kind == own.kind and each.when.day == self.when.day for each in self.record.encounters):
            raise InvalidValue(f"There is already a visit or result on {self.when}.")

    def _new(self, kind: str) -> list[Entry]:
        filled = [reading for reading in self.readings if reading.entry]
        entries = [reading.entry for reading in filled if reading.entry]
        if kind != RESULTS:
            entries.append(Entry(VISIT, *self.when, kind))
        if self.date_error:
            return entries
        for position, (reading, placed) in enumerate(zip(filled, place(self.record, entries), strict=False)):
            there = self.record.entries.get(placed.slot)
            if not (there and placed.changes(there)):
                continue
            if there.variable != TYPED_NOTE:
                reading.error = self._already_there(there)
            elif len(joined := _joined(there.text, placed.text)) > LONGEST_NOTE:
                reading.error = (
                    f"With the note that this date has, it is longer than {LONGEST_NOTE:,} characters."
                )
            else:
                entries[position] = reading.entry = there._replace(text=joined)
        return entries

    def _already_there(self, there: Entry) -> str:
        variable = self.catalogue.get(there.variable)
        takes_time = variable is not None and variable.kind not in (variable.Kind.TEXT, variable.Kind.TIME)
        remedy = "Add a time to keep both, or edit that visit." if takes_time else "Edit that visit instead."
        return f"This date already has {value_of(there, self.catalogue)}. {remedy}"

    def _corrected(self, encounter: Encounter, stored: list[Entry]) -> list[Entry]:
        if self.when == encounter.when or self.date_error:
            return corrections(self.readings, stored, encounter)
        return move(encounter, self.when) + corrections(self.readings, stored, encounter, is_moved=True)

    def _show(self, problems: list[Problem]) -> None:
        """A wrong date is said once, beside the date, and not beside every value."""
        of_date = [each.message for each in problems if each.entry.variable == VISIT]
        of_date += [each.message for each in problems if each.message.startswith(str(self.when))]
        of_values = [each for each in problems if each.message not in of_date]
        elsewhere = show_problems(self.readings, self.record, self.entries, of_values)
        self.date_error = next(iter(of_date + elsewhere), "")
