"""A visit as typed into the form or sent to the API, and the entries that saving it would write."""

from collections.abc import Sequence

from patients.catalogue.current import Catalogue
from patients.forms.dates import read_required_when
from patients.forms.values import CheckedValue, TypedValue
from patients.records import entries as fields
from patients.records.dates import NO_DATE
from patients.records.display import value_of
from patients.records.encounters import Encounter
from patients.records.entries import Entry
from patients.records.errors import InvalidValue
from patients.records.moves import move
from patients.records.placement import place
from patients.records.record import Record
from patients.records.validation import plan_changes


def values_of_the_day(encounter: Encounter) -> list[Entry]:
    """An admission's later results are not on its first day's form."""
    return [entry for entry in encounter.values if entry.day == encounter.when.day]


class VisitDraft:
    """When an encounter is being edited, the readings are all that its day should hold afterwards."""

    def __init__(
        self,
        record: Record,
        catalogue: Catalogue,
        zone: str,
        date: str,
        readings: Sequence[CheckedValue],
        encounter: Encounter | None = None,
        *,
        is_visit: bool = True,
    ) -> None:
        self.record, self.catalogue, self.encounter, self.readings = record, catalogue, encounter, readings
        self.date_error = ""
        try:
            self.when = read_required_when(date, record, encounter.when if encounter else None)
        except InvalidValue as refusal:
            self.when, self.date_error = NO_DATE, str(refusal)
        others = [
            each for each in record.encounters if each is not encounter and each.when.day == self.when.day
        ]
        if (
            encounter
            and self.when.day != encounter.when.day
            and any(e.kind == encounter.kind for e in others)
        ):
            self.date_error = self.date_error or f"There is already a visit or result on {self.when}."

        self.entries = self._corrected(encounter, zone) if encounter else self._new(is_visit, zone)
        plan = plan_changes(record, self.entries, zone)
        self.after = plan.after
        placed = place(record, self.entries)
        slots = {id(entry): own.slot for entry, own in zip(self.entries, placed, strict=True)}
        problems = {} if self.date_error else {each.entry.slot: each.message for each in plan.problems}
        of_date = [message for slot, message in problems.items() if slot[0] == fields.VISIT]
        for reading in readings:
            if reading.entry and not reading.error:
                message = problems.pop(slots.get(id(reading.entry), reading.entry.slot), "")
                # A wrong date is said once, and not beside every value.
                is_of_date = message in of_date or message.startswith(str(self.when))
                reading.error = "" if is_of_date else message
                of_date += [message] if is_of_date else []
        self.date_error = self.date_error or next(iter([*of_date, *problems.values()]), "")

    @property
    def is_valid(self) -> bool:
        return not self.date_error and not any(reading.refusal for reading in self.readings)

    def _read(self, zone: str, stored: dict[TypedValue, Entry]) -> list[CheckedValue]:
        """The readings that hold a value."""
        places = set()
        for reading in self.readings:
            if untouched := stored.get(reading.typed):  # It stays, even if the catalogue is stricter now.
                reading.entry = untouched
            elif reading.typed.text:
                reading.read(self.when, self.record, self.catalogue, zone)
            if reading.entry and reading.typed.place in places:
                reading.error, reading.entry = "Give each result of the day its own time.", None
            elif reading.entry:
                places.add(reading.typed.place)
        return [reading for reading in self.readings if reading.entry]

    def _new(self, is_visit: bool, zone: str) -> list[Entry]:
        readings = self._read(zone, {})
        values = [reading.entry for reading in readings if reading.entry]
        entries = [*values, Entry(fields.VISIT, *self.when)] if is_visit else values
        for reading, placed in zip(readings, place(self.record, entries), strict=False):
            there = self.record.entries.get(placed.slot)
            if there and placed.changes(there) and not self.date_error:
                reading.error = (
                    f"This date already has {value_of(there, self.catalogue)}. "
                    "Add a time to keep both, or edit that visit."
                )
        return entries

    def _corrected(self, encounter: Encounter, zone: str) -> list[Entry]:
        stored = {TypedValue.of(entry): entry for entry in values_of_the_day(encounter)}
        readings = self._read(zone, stored)
        left = {
            typed.place: entry
            for typed, entry in stored.items()
            if all(r.entry is not entry for r in readings)
        }
        changed = [reading for reading in readings if reading.typed not in stored]
        # A value keeps its slot when it is corrected, and so it does when only its time is.
        replaced = {id(reading): left.pop(reading.typed.place, None) for reading in changed}
        is_moved = self.when != encounter.when and not self.date_error
        entries = move(encounter, self.when) if is_moved else []
        for reading in changed:
            assert reading.entry is not None
            alike = next(
                (spot for spot, entry in left.items() if entry.variable == reading.entry.variable), None
            )
            earlier = replaced[id(reading)] or (left.pop(alike) if alike else None)
            entry = (
                reading.entry.replacing(earlier)
                if earlier
                else reading.entry._replace(encounter=encounter.id)
            )
            is_alone = encounter.header is None or entry.encounter != encounter.id
            reading.entry = entry._replace(has_own_date=True) if is_moved and is_alone else entry
            entries.append(reading.entry)
        return entries + [entry.removal() for entry in left.values()]
