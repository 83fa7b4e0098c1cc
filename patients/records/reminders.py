"""Works out what each recent admission still needs, and on which days Today lists it.

Every reminder lapses, so that the page holds current work however many old admissions were left unfinished.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from patients.catalogue.current import Catalogue, current_catalogue
from patients.models import Patient, Reminder
from patients.models.variable import NO
from patients.records import stages
from patients.records.dates import EXACT, today_in
from patients.records.encounters import DISCHARGE_STATUS, DISCHARGED_AT, LONGEST_OPEN_DAYS, Encounter
from patients.records.entries import FORM, HEART_ATTACK
from patients.records.follow_ups import FOLLOW_UPS
from patients.records.record import Record

QUIET_DAYS = 14  # An open admission that nobody has typed into is in hospital this long after its last value.
DAYS_TO_COMPLETE = 30
DAYS_OVERDUE = 60
_LONGEST_LISTED = max(each.days for each in FOLLOW_UPS.values()) + DAYS_OVERDUE


class Due(NamedTuple):
    """The columns of a `Reminder`."""

    patient_id: int
    encounter: str
    kind: str
    first_day: int
    last_day: int
    lacks: str = ""


def marked(*keys: str) -> str:
    return "".join(f"<{key}>" for key in keys)


def reminders_of(records: Sequence[Record], catalogue: Catalogue | None = None) -> list[Due]:
    """Those that have not lapsed in every time zone."""
    yesterday = today_in("UTC") - 1
    oldest = yesterday - _LONGEST_LISTED
    recent = [
        (record, admission, admission.when.day)
        for record in records
        if record.visits and (record.visits[-1].day or 0) >= oldest and record.state == Patient.State.ACTIVE
        for admission in record.admissions
        if admission.when.basis == EXACT and admission.when.day is not None and admission.when.day >= oldest
    ]
    if not recent:
        return []
    catalogue = catalogue or current_catalogue()
    return [due for each in recent for due in _of_admission(*each, catalogue) if due.last_day >= yesterday]


def _of_admission(record: Record, admission: Encounter, arrived: int, catalogue: Catalogue) -> Iterator[Due]:
    which, kinds = (record.patient_id, admission.id), Reminder.Kind
    left = admission.discharged_on.day or arrived
    if admission.is_open and not record.death and admission is record.admissions[-1]:
        last_day = _last_day_in_hospital(admission, arrived)
        yield Due(*which, kinds.IN_HOSPITAL, arrived, last_day)
        left = last_day + 1
    if admission.answer(HEART_ATTACK) == NO:  # Only a heart attack is chased.
        return
    is_closed = bool(admission.results(DISCHARGED_AT) or admission.results(DISCHARGE_STATUS))
    blank = [
        key for stage in stages.STAGES for key in stages.missing(stage, admission, catalogue, stages.NEEDED)
    ]
    medicines = [key for key in blank if key in stages.DISCHARGE_MEDICINES]
    if medicines and is_closed:
        yield Due(*which, kinds.MEDICINES, left, left + DAYS_TO_COMPLETE, marked(*medicines))
    if others := [key for key in blank if key not in medicines]:
        yield Due(*which, kinds.INCOMPLETE, left, left + DAYS_TO_COMPLETE, marked(*others))
    for follow_up in FOLLOW_UPS.values() if is_closed and not record.death else ():
        if not follow_up.contact(record, admission):
            due = arrived + follow_up.days
            yield Due(*which, kinds.FOLLOW_UP, max(due, left), due + DAYS_OVERDUE, marked(follow_up.key))


def _last_day_in_hospital(admission: Encounter, arrived: int) -> int:
    if any(entry.source == FORM for entry in admission.entries):
        return arrived + LONGEST_OPEN_DAYS
    latest = max(entry.day or arrived for entry in admission.entries)
    return min(latest + QUIET_DAYS, arrived + LONGEST_OPEN_DAYS)
