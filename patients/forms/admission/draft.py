"""Changes to an admission as typed into a stage or sent to the API, and the entries that they would write."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from core.errors import UserError
from patients.catalogue.current import Catalogue
from patients.forms.admission.times import (
    AFTER,
    BEFORE,
    READING_ORDER,
    SAME_DAY,
    Neighbour,
    is_approximate,
    neighbour_of,
    now_in,
    read_typed_time,
)
from patients.forms.dates import (
    counts_days,
    format_day_and_time,
    format_instant,
    read_required_when,
)
from patients.forms.values import LONGEST_SOURCE_ID, CheckedValue, TypedValue
from patients.models.variable import UNKNOWN
from patients.records.admission_times import unusual_times
from patients.records.conflicts import Rebase
from patients.records.dates import CALENDAR, NO_DATE, When, date_of
from patients.records.encounters import (
    ARRIVAL_ROUTE,
    ARRIVED_AT,
    DIED,
    DISCHARGE_STATUS,
    DISCHARGED_AT,
    TIME_LABELS,
    Encounter,
)
from patients.records.entries import (
    ADMISSION,
    DEATH,
    DEATH_CAUSE,
    DEATH_CODE,
    FOLLOW_UP_CONTACT,
    VISIT,
    Entry,
)
from patients.records.errors import InvalidValue, RepeatedHour
from patients.records.moves import days_between, move
from patients.records.placement import place
from patients.records.record import Record
from patients.records.times import Instant, instant_of, is_time, time_entry
from patients.records.validation import plan_changes

NEW = "new"  # The label that ties a new encounter's values to it.
DEATH_TAKEN_BACK = tuple(Entry(key).removal() for key in (DEATH, DEATH_CAUSE, DEATH_CODE))


@dataclass
class Reading(CheckedValue):
    """One value of an encounter. Blank text removes `stored`."""

    stored: Entry | None = None
    at: str | None = None  # The day and time of a result that has its own, as typed.
    chosen_hour: str = ""  # Which of a repeated hour is meant, as an ISO time.
    hours: Sequence[datetime] = ()  # Both, once the time turns out to be repeated.
    instant: Instant | None = None
    shown: tuple[TypedValue, str | None] | None = None  # How the form showed `stored`.

    @classmethod
    def of(cls, entry: Entry, zone: str, is_timed: bool = False) -> "Reading":
        """A stored value, untouched."""
        typed, at = TypedValue.of(entry), None
        if is_time(entry):
            typed = TypedValue(entry.variable, format_instant(entry, zone), source_id=entry.source_id)
        elif is_timed:
            typed, at = typed._replace(time=""), format_day_and_time(entry)
        return cls(typed, stored=entry, at=at, shown=(typed, at))

    @property
    def is_changed(self) -> bool:
        return (self.typed, self.at) != self.shown if self.stored else bool(self.typed.text)


class EncounterDraft:
    """Readings against the version that their author saw, checked against the record as it is now."""

    def __init__(
        self, seen: Record, current: Record, catalogue: Catalogue, zone: str, readings: Sequence[Reading]
    ) -> None:
        self.seen, self.current, self.catalogue, self.zone = seen, current, catalogue, zone
        self.readings, self.after = readings, current
        self.entries: list[Entry] = []
        self.date_error = ""
        self.errors: list[str] = []  # Those that belong to no one field.

    @property
    def is_valid(self) -> bool:
        return not (self.date_error or self.errors or any(reading.refusal for reading in self.readings))

    def _read_value(self, reading: Reading, when: When) -> None:
        if not reading.is_changed:
            reading.entry = reading.stored
        elif reading.typed.text:
            reading.read(when, self.seen, self.catalogue, self.zone)

    def _add_changes(self, encounter_id: str) -> None:
        for reading in (reading for reading in self.readings if reading.is_changed):
            entry, stored = reading.entry, reading.stored
            if entry and stored:
                is_redated = reading.at is not None
                kept = entry if is_redated else entry._replace(basis=stored.basis, day=stored.day)
                reading.entry = kept.replacing(stored)
            elif entry:
                reading.entry = entry._replace(encounter=encounter_id)
            if reading.entry:
                self.entries.append(reading.entry)
            elif stored and not reading.typed.text:
                self.entries.append(stored.removal())

    def _check(self) -> None:
        """Puts each problem beside the value that is to blame for it."""
        rebase = Rebase(self.seen, self.current, self.entries, self.zone)
        if rebase.deletions:  # Saving asks about that first, and checks what is chosen.
            return
        plan = plan_changes(self.current, rebase.mine.values(), self.zone)
        self.after = plan.after
        placed = zip(self.entries, place(self.current, self.entries), strict=True)
        slots = {id(entry): own.slot for entry, own in placed}
        by_slot = {slots.get(id(each.entry), each.entry.slot): each for each in self.readings if each.entry}
        of_date = [problem.message for problem in plan.problems if problem.entry.variable == VISIT]
        for entry, message in plan.problems:
            reading = by_slot.get(entry.slot)
            if message in of_date:  # A wrong date is said once, and not beside every value.
                self.date_error = self.date_error or message
            elif reading:
                reading.error = reading.error or message
            elif message not in self.errors:
                self.errors.append(message)


class AdmissionDraft(EncounterDraft):
    """With no `admission` it starts one, on the day of its time of arrival or else on `date`."""

    def __init__(
        self,
        seen: Record,
        current: Record,
        catalogue: Catalogue,
        zone: str,
        readings: Sequence[Reading],
        admission: Encounter | None = None,
        *,
        number: str | None = None,
        date: str = "",
    ) -> None:
        super().__init__(seen, current, catalogue, zone, readings)
        self.admission, self.number_error = admission, ""
        self.when = admission.when if admission else NO_DATE
        self.times = {
            e.variable: at for e in (admission.values if admission else []) if (at := instant_of(e))
        }
        self._read_times()
        if ARRIVED_AT in self.times:
            self.when = self.times[ARRIVED_AT].when
        elif admission is None:
            self._read_date(date)
        for reading in readings:
            if not self._is_time(reading):
                self._read_value(reading, self.when)
        self._date_results()
        self._add_header(number)
        self._add_changes(admission.id if admission else NEW)
        self._correct_death()
        self.id = admission.id if admission else place(current, self.entries)[0].encounter
        if not self.date_error:
            self._check()
            self._add_doubts()

    @property
    def is_valid(self) -> bool:
        return super().is_valid and not self.number_error

    def saved_in(self, record: Record) -> Encounter | None:
        """A new admission's id is settled only as it is saved, so it is found by its day and number."""
        if self.admission:
            return record.encounter(self.admission.id)
        number = self.entries[0].source_id
        same_day = [each for each in record.admissions if each.when.day == self.when.day]
        return next((each for each in same_day if each.number == number), same_day[0] if same_day else None)

    def answer(self, key: str) -> str:
        """As typed, or else as stored."""
        if typed := [reading for reading in self.readings if reading.typed.variable == key]:
            return typed[-1].entry.text if typed[-1].entry else ""
        return self.admission.answer(key) if self.admission else ""

    def _is_time(self, reading: Reading) -> bool:
        return self.catalogue.is_time(reading.typed.variable)

    def _read_date(self, date: str) -> None:
        if date or counts_days(self.seen):
            try:
                self.when = read_required_when(date, self.seen)
            except InvalidValue as refusal:
                self.date_error = str(refusal)
        else:
            self.date_error = "Give the time of arrival, or at least its day."

    def _read_times(self) -> None:
        def order(reading: Reading) -> int:
            key = reading.typed.variable
            return READING_ORDER.index(key) if key in READING_ORDER else len(READING_ORDER)

        routes = [reading.typed.text for reading in self.readings if reading.typed.variable == ARRIVAL_ROUTE]
        is_inpatient = (routes[-1] if routes else self.answer(ARRIVAL_ROUTE)) == "inpatient"
        for reading in sorted(filter(self._is_time, self.readings), key=order):
            key = reading.typed.variable
            if not reading.is_changed:
                reading.entry, reading.instant = reading.stored, instant_of(reading.stored)
                continue
            if key != ARRIVED_AT:
                neighbour = neighbour_of(key, self._known_times(), is_inpatient)
            elif day := self._known_times().get(ARRIVED_AT):
                neighbour = Neighbour(day, SAME_DAY)
            else:
                neighbour = None if self.admission else Neighbour(now_in(self.zone), BEFORE)
            self.times.pop(key, None)
            if reading.typed.text and self._read_instant(reading, reading.typed.text, neighbour):
                reading.entry = time_entry(key, reading.instant)
                self.times |= {key: reading.instant} if reading.instant else {}

    def _known_times(self) -> dict[str, Instant]:
        """Without a time of arrival, the admission's day stands in for it."""
        day = self.when.day if self.when.basis in CALENDAR else None
        return ({} if day is None else {ARRIVED_AT: Instant(day)}) | self.times

    def _read_instant(self, reading: Reading, typed: str, neighbour: Neighbour | None) -> bool:
        arrived = self._known_times().get(ARRIVED_AT)
        try:
            reading.instant = read_typed_time(typed, self.zone, neighbour, arrived.day if arrived else None)
        except RepeatedHour as question:
            reading.hours = question.choices
            chosen = next((at for at in question.choices if at.isoformat() == reading.chosen_hour), None)
            reading.instant = Instant.of(chosen, self.zone, is_approximate(typed)) if chosen else None
            reading.error = "" if chosen else str(question)
        except InvalidValue as refusal:
            reading.error = str(refusal)
        return not reading.error

    def _date_results(self) -> None:
        """A serial result without a day follows the one before it."""
        arrived, left = self._known_times().get(ARRIVED_AT), self.times.get(DISCHARGED_AT)
        replaced = {reading.stored for reading in self.readings if reading.is_changed}
        stored = self.admission.values if self.admission else []
        taken = {entry.reference for entry in stored if entry not in replaced}
        previous: dict[str, Instant] = {}
        for reading in self.readings:
            if reading.at is None or reading.entry is None:
                continue
            key, was = reading.typed.variable, reading.stored
            if was and reading.shown and reading.at == reading.shown[1]:
                reading.entry = reading.entry._replace(basis=was.basis, day=was.day, time=was.time)
                reading.instant = _taken_at(was)
            else:
                self._date_result(reading, _neighbour_of_result(was, previous.get(key), arrived))
                if reading.instant and not reading.error:
                    reading.error = _outside_the_stay(reading.instant, arrived, left)
            if reading.entry and reading.is_changed and reading.entry.reference in taken:
                reading.error = reading.error or "There is a result at that time. Give each its own."
            if reading.error:
                reading.entry = None
            elif reading.entry and reading.instant:
                taken.add(reading.entry.reference)
                previous[key] = reading.instant

    def _date_result(self, reading: Reading, neighbour: Neighbour | None) -> None:
        if reading.at and not self._read_instant(reading, reading.at, neighbour):
            return
        if reading.instant is None or reading.instant.is_approximate:
            reading.error = "Give the time of this result, or its day alone."
        elif reading.entry:
            basis, day = reading.instant.when
            reading.entry = reading.entry._replace(
                basis=basis, day=day, time=reading.instant.clock, has_own_date=True
            )

    def _add_header(self, typed_number: str | None) -> None:
        own = self.admission.header if self.admission else None
        number = (own.source_id if own else "") if typed_number is None else typed_number.strip()
        others = [each for each in self.seen.admissions if each is not self.admission]
        if len(number) > LONGEST_SOURCE_ID or "\0" in number:
            self.number_error = f"An admission number is plain text of up to {LONGEST_SOURCE_ID} characters."
            number = ""
        elif same := next((each for each in others if number and each.number == number), None):
            self.number_error = f"The admission of {same.when} has that number."
        if own:
            self.entries += [own._replace(source_id=number)] if number != own.source_id else []
        else:
            self.entries.append(Entry(VISIT, *self.when, ADMISSION, source_id=number, encounter=NEW))
        if not (own and own.day == self.when.day):
            self.date_error = self.date_error or _second_on_day(others, self.when, number)

    def _correct_death(self) -> None:
        """A death in hospital that Outcomes or a file also states follows the corrected discharge."""
        stay, stated = self.admission, self.seen.field(DEATH)
        if not (stay and stated and stay is self.seen.fatal_admission):
            return
        if stated.day not in (None, stay.discharged_on.day):
            return
        status, left = self.answer(DISCHARGE_STATUS), self.times.get(DISCHARGED_AT)
        if status not in (DIED, UNKNOWN, ""):
            self.entries += DEATH_TAKEN_BACK
        elif status == DIED and left and stated.day not in (None, left.day):
            self.entries.append(Entry(DEATH, *left.when))

    def _add_doubts(self) -> None:
        before, after = self.current.encounter(self.id), self.after.encounter(self.id)
        known = unusual_times(before) if before else []
        changed = {reading.typed.variable: reading for reading in self.readings if reading.is_changed}
        for doubt in unusual_times(after) if after else []:
            keys = (doubt.second, doubt.first, "reperfusion", ARRIVAL_ROUTE)
            reading = next((changed[key] for key in keys if key in changed), None)
            if reading and doubt not in known:
                reading.doubt = f"{reading.doubt} {doubt.message}".strip()
        discharge = changed.get(DISCHARGED_AT)
        if after and discharge and discharge.instant:
            later = _result_after(after, discharge.instant)
            discharge.doubt = f"{discharge.doubt} {later}".strip()


def moved_to(record: Record, admission: Encounter, date: str) -> list[Entry]:
    """The change that puts a whole admission on another day. Every form that can move one calls it."""
    when = read_required_when(date, record, admission.when)
    others = [each for each in record.admissions if each is not admission]
    if when.day != admission.when.day and (refusal := _second_on_day(others, when, admission.number)):
        raise UserError(refusal)
    first, last = when.day, admission.discharged_on.day
    if first is not None and last is not None and (days := days_between(admission.when, when)):
        for contact in (each for each in record.encounters if each.kind == FOLLOW_UP_CONTACT):
            if contact.when.day in range(first + 1, last + days):
                raise UserError(
                    f"The follow-up contact of {contact.when} would fall within the stay. "
                    "Correct its date first."
                )
    return move(admission, when)


def deletion_of(admission: Encounter) -> list[Entry]:
    """Results that came alone, such as a laboratory's, stay in the record."""
    return [entry.removal() for entry in admission.entries if entry.encounter == admission.id]


def _result_after(admission: Encounter, left: Instant) -> str:
    """A result that was entered for the stay and is dated after its end suggests a slip in one of the two."""
    for entry in admission.values:
        if entry.encounter == admission.id and entry.day is not None and entry.day > left.day:
            return f"This admission has a result of {entry.when}, after the discharge ({left})."
    return ""


def _second_on_day(others: Sequence[Encounter], when: When, number: str) -> str:
    if any(each.when.day == when.day and not (number and each.number) for each in others):
        return (
            f"This patient already has an admission on {when}. "
            "If this is a second one, give each of them its admission number."
        )
    return ""


def _neighbour_of_result(
    was: Entry | None, previous: Instant | None, arrived: Instant | None
) -> Neighbour | None:
    if was and (was.time or was.has_own_date) and (taken := _taken_at(was)):
        return Neighbour(taken, SAME_DAY)
    start = previous or arrived
    return Neighbour(start, AFTER) if start else None


def _taken_at(result: Entry) -> Instant | None:
    """Good for its day and clock only, since a result's time has no offset."""
    if result.day is None or result.basis not in CALENDAR:
        return None
    at = datetime.fromisoformat(f"{date_of(result.day)}T{result.time}Z") if result.time else None
    return Instant(result.day, at)


def _outside_the_stay(taken: Instant, arrived: Instant | None, left: Instant | None) -> str:
    """A sample from the ambulance or the first hospital may be from the day before."""
    if arrived and taken.day < arrived.day - 1:
        return f"This result ({taken}) is from before the {TIME_LABELS[ARRIVED_AT]} ({arrived})."
    if left and taken.day > left.day:
        return f"This result ({taken}) is from after the {TIME_LABELS[DISCHARGED_AT]} ({left})."
    return ""
