"""The follow-ups at 30 days and a year after an admission: when each is due, and which contact settles it."""

from typing import NamedTuple

from patients.records.dates import NO_DATE, When
from patients.records.encounters import Encounter
from patients.records.entries import FOLLOW_UP_CONTACT
from patients.records.record import Record


class FollowUp(NamedTuple):
    """A contact counts for the follow-up in whose span of days after the arrival it lies."""

    key: str
    label: str
    days: int
    span: range

    def covers(self, admission: Encounter, when: When | None) -> bool:
        first = admission.when.day
        return (
            first is not None and when is not None and when.day is not None and when.day - first in self.span
        )

    def due(self, admission: Encounter) -> When:
        basis, day = admission.when
        return NO_DATE if day is None else When(basis, day + self.days)

    def contact(self, record: Record, admission: Encounter) -> Encounter | None:
        """Of several, the one nearest to its day."""
        contacts = [
            each
            for each in record.encounters
            if each.kind == FOLLOW_UP_CONTACT and self.covers(admission, each.when)
        ]
        due = self.due(admission).day or 0
        return min(contacts, key=lambda each: abs((each.when.day or 0) - due), default=None)

    def applies(self, record: Record, admission: Encounter) -> bool:
        """Not without a date, and not if the patient died before its span began."""
        if admission.when.day is None or record.fatal_admission is admission:
            return False
        died = record.death.day if record.death else None
        return died is None or died - admission.when.day >= self.span.start


FOLLOW_UPS = {
    each.key: each
    for each in (
        FollowUp("30-days", "30 days", 30, range(1, 183)),
        FollowUp("1-year", "One year", 365, range(183, 730)),
    )
}
