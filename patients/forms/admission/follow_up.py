"""The contacts at 30 days and a year after an admission. Each also records survival or the death."""

from collections.abc import Sequence

from patients.catalogue.current import Catalogue
from patients.forms.admission.draft import DEATH_TAKEN_BACK, NEW, EncounterDraft, Reading
from patients.forms.dates import read_required_when
from patients.records.dates import NO_DATE, When
from patients.records.encounters import DIED, Encounter
from patients.records.entries import (
    DEATH,
    DEATH_CAUSE,
    DEATH_CAUSES,
    FOLLOW_UP_CONTACT,
    LAST_ALIVE,
    VISIT,
    Entry,
)
from patients.records.errors import InvalidValue
from patients.records.follow_ups import FollowUp
from patients.records.moves import move
from patients.records.record import Record

ALIVE = "alive"


def status_at(record: Record, contact: Encounter) -> str:
    """A contact that reports a death has the date of that death."""
    return DIED if record.death and record.death.day == contact.when.day else ALIVE


class ContactDraft(EncounterDraft):
    def __init__(
        self,
        seen: Record,
        current: Record,
        catalogue: Catalogue,
        zone: str,
        readings: Sequence[Reading],
        admission: Encounter,
        follow_up: FollowUp,
        *,
        date: str,
        status: str,
        cause: str = "",
    ) -> None:
        super().__init__(seen, current, catalogue, zone, readings)
        self.contact = contact = follow_up.contact(seen, admission)
        self.when, self.status_error = NO_DATE, ""
        try:
            self.when = read_required_when(date, seen, contact.when if contact else None)
            _check_day(self.when, admission, follow_up)
        except InvalidValue as refusal:
            self.date_error = str(refusal)
        for reading in readings:
            self._read_value(reading, self.when)
        if status not in (ALIVE, DIED) or cause not in ("", *DEATH_CAUSES):
            self.status_error = "Say whether the patient is alive."
        if self.date_error or self.status_error:
            return
        header = Entry(VISIT, *self.when, FOLLOW_UP_CONTACT, encounter=NEW)
        self.entries += move(contact, self.when) if contact else [header]
        self._add_changes(contact.id if contact else NEW)
        self._add_survival(status, cause, is_death_shown=follow_up.covers(admission, seen.death))
        self._check()

    @property
    def is_valid(self) -> bool:
        return super().is_valid and not self.status_error

    def _add_survival(self, status: str, cause: str, is_death_shown: bool) -> None:
        seen, contact = self.seen, self.contact
        was = status_at(seen, contact) if contact else ""
        alive = seen.field(LAST_ALIVE)
        is_alive_from_contact = bool(contact and alive and was == ALIVE and alive.day == contact.when.day)
        if status == ALIVE:
            if is_alive_from_contact or not alive or (alive.day or 0) < (self.when.day or 0):
                self.entries.append(Entry(LAST_ALIVE, *self.when))
            if was == DIED:
                self.entries += DEATH_TAKEN_BACK
            return
        is_correctable = was == DIED or (is_death_shown and not contact)
        if seen.death and seen.death.day not in (None, self.when.day) and not is_correctable:
            self.status_error = f"A death on {seen.death} is recorded. Correct that under Outcomes."
        said = Entry(DEATH_CAUSE, text=cause)
        self.entries += [Entry(DEATH, *self.when), said if cause else said.removal()]
        self.entries += [alive.removal()] if alive and is_alive_from_contact else []


def _check_day(when: When, admission: Encounter, follow_up: FollowUp) -> None:
    left = admission.discharged_on
    if left.day is not None and when.day is not None and when.day < left.day:
        raise InvalidValue(f"The contact ({when}) cannot be before the discharge ({left}).")
    if not follow_up.covers(admission, when):
        raise InvalidValue(
            f"The follow-up at {follow_up.label.lower()} is {follow_up.span.start} to {follow_up.span[-1]} "
            f"days after the arrival ({admission.when}), and {when} is not."
        )
