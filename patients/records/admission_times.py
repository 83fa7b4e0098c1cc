"""The order of an admission's times: what cannot be, and what is only unusual."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import chain, pairwise
from typing import NamedTuple

from django.utils import timezone

from patients.records.dates import RELATIVE
from patients.records.encounters import (
    ANGIOGRAPHY_AT,
    ARRIVAL_ROUTE,
    ARRIVED_AT,
    CALL_AT,
    DISCHARGE_STATUS,
    DISCHARGED_AT,
    ECG_AT,
    FIRST_CONTACT_AT,
    FIRST_HOSPITAL_AT,
    LEFT_FIRST_HOSPITAL_AT,
    LYSIS_AT,
    ONSET_AT,
    TIME_LABELS,
    WIRE_AT,
    Encounter,
)
from patients.records.entries import BIRTH, DEATH, VISIT, Entry, picker
from patients.records.errors import Problem
from patients.records.record import Record
from patients.records.times import TIME_UNIT, Instant, instant_of

APPROXIMATE_MINUTES = 60
CLOCK_DRIFT = timedelta(minutes=10)
_DAY = 24 * 60
_unit_of = picker("unit")
# Each time, with those that cannot come before it. An ECG or thrombolysis may come before the arrival.
_COMES_BEFORE = {
    ONSET_AT: (
        CALL_AT,
        FIRST_CONTACT_AT,
        ECG_AT,
        FIRST_HOSPITAL_AT,
        ARRIVED_AT,
        LYSIS_AT,
        ANGIOGRAPHY_AT,
        WIRE_AT,
    ),
    CALL_AT: (FIRST_CONTACT_AT, ARRIVED_AT, LYSIS_AT, WIRE_AT),
    FIRST_CONTACT_AT: (ECG_AT, LYSIS_AT, WIRE_AT),
    FIRST_HOSPITAL_AT: (LEFT_FIRST_HOSPITAL_AT, ARRIVED_AT),
    LEFT_FIRST_HOSPITAL_AT: (ARRIVED_AT,),
    ARRIVED_AT: (ANGIOGRAPHY_AT, WIRE_AT),
    ANGIOGRAPHY_AT: (WIRE_AT,),
}
_ORDER = [
    *((first, second) for first, later in _COMES_BEFORE.items() for second in later),
    *((first, DISCHARGED_AT) for first in TIME_LABELS if first != DISCHARGED_AT),
]
# The usual least and most minutes between two times. The limits are model-proposed.
_USUAL_MINUTES = {
    (ONSET_AT, ARRIVED_AT): (None, 14 * _DAY),
    (CALL_AT, ARRIVED_AT): (None, 12 * 60),
    (ECG_AT, ARRIVED_AT): (None, 7 * _DAY),
    (ECG_AT, LYSIS_AT): (0, _DAY),
    (ECG_AT, WIRE_AT): (0, None),
    (ARRIVED_AT, LYSIS_AT): (-12 * 60, 12 * 60),
    (ARRIVED_AT, WIRE_AT): (5, 14 * _DAY),
    (ARRIVED_AT, DISCHARGED_AT): (None, 60 * _DAY),
}
_LONGEST_PRIMARY_PCI = 12 * 60


class Doubt(NamedTuple):
    first: str
    second: str  # The time that a form asks to have confirmed.
    message: str


def time_problems(record: Record, written: Sequence[Entry]) -> Iterator[Problem]:
    """The impossible times that the written entries bring about."""
    if TIME_UNIT not in map(_unit_of, record.entries.values()):
        return
    own = {entry.slot: entry for entry in written}
    life_ends = {entry.variable: entry for entry in written if entry.variable in (BIRTH, DEATH)}

    def blame(encounter: Encounter, message: str, *variables: str) -> list[Problem]:
        entries = (entry for key in variables for entry in encounter.entries if entry.variable == key)
        found = [own[entry.slot] for entry in entries if entry.slot in own]
        return [
            Problem(entry, message) for entry in found + [life_ends[v] for v in variables if v in life_ends]
        ][:1]

    for encounter in record.encounters:
        for message, *variables in _faults_of(encounter, record):
            yield from blame(encounter, message, *variables)
    for earlier, later in pairwise(record.admissions):
        left, came = earlier.instant(DISCHARGED_AT), later.instant(ARRIVED_AT)
        if left and came and left.is_after(came):
            message = f"The admission of {earlier.when} lasts until {left}, after the next arrival ({came})."
            yield from blame(later, message, ARRIVED_AT) or blame(earlier, message, DISCHARGED_AT, ARRIVED_AT)


def _faults_of(encounter: Encounter, record: Record) -> Iterator[tuple[str, ...]]:
    """Each message, with the variables that could be to blame, the likeliest first."""
    times = {entry.variable: instant for entry in encounter.values if (instant := instant_of(entry))}
    birth, death, latest = record.field(BIRTH), record.field(DEATH), timezone.now() + CLOCK_DRIFT
    for key, instant in times.items():
        if encounter.when.basis == RELATIVE:
            yield "This record counts days since entry, so it cannot hold a time on the calendar.", key
        elif key in TIME_LABELS and not encounter.is_admission:
            yield f"The time of {TIME_LABELS[key]} ({instant}) belongs to an admission, and has none.", key
        elif instant.at > latest if instant.at else instant.when.date > (latest + timedelta(hours=14)).date():  # type: ignore[operator]
            yield f"{_said(key, instant)} is in the future.", key
        elif death and death.day is not None and instant.day > death.day:
            yield f"{_said(key, instant)} is after the date of death ({death.when}).", key, DEATH
        elif birth and birth.day is not None and instant.day < birth.day:
            yield f"{_said(key, instant)} is before the birth date ({birth.when}).", key, BIRTH
    if ARRIVED_AT not in times and times and encounter.when.day is not None:
        times[ARRIVED_AT] = Instant(encounter.when.day)
    # An attack that begins on a ward has its onset, and its call for help, after the arrival.
    was_on_ward = encounter.answer(ARRIVAL_ROUTE) == "inpatient"
    reversed_pairs = [
        (first, second)
        for first, second in _ORDER
        if first in times and second in times and not (was_on_ward and second == ARRIVED_AT)
        if _is_reversed(times[first], times[second])
    ]
    clashes = Counter(chain.from_iterable(reversed_pairs))
    for first, second in reversed_pairs:
        message = (
            f"{_said(second, times[second])} cannot be before the {TIME_LABELS[first]} ({times[first]})."
        )
        # The time that is at odds with more of the others is the likelier slip.
        yield message, *sorted((second, first), key=lambda key: -clashes[key]), ARRIVAL_ROUTE, VISIT
    left = times.get(DISCHARGED_AT)
    if encounter is record.fatal_admission and left and death and death.day not in (None, left.day):
        message = f"The patient died in hospital on {left.when}, but the date of death is {death.when}."
        yield message, DISCHARGED_AT, DISCHARGE_STATUS, DEATH


def _is_reversed(start: Instant, end: Instant) -> bool:
    return start.is_after(end, APPROXIMATE_MINUTES if start.is_approximate or end.is_approximate else 0)


def unusual_times(admission: Encounter) -> list[Doubt]:
    """Orders and delays that can be true, but are more often a slip of the day or hour."""
    doubts = []
    for (first, second), (least, most) in _USUAL_MINUTES.items():
        if (first, second) == (ARRIVED_AT, WIRE_AT) and admission.answer("reperfusion") == "primary_pci":
            most = most if admission.answer(ARRIVAL_ROUTE) == "inpatient" else _LONGEST_PRIMARY_PCI
        start, end, minutes = (
            admission.instant(first),
            admission.instant(second),
            admission.minutes(first, second),
        )
        if not (start and end):
            continue
        minutes = _DAY * (end.day - start.day) if minutes is None else minutes
        is_short = least is not None and minutes < least and ((start.at and end.at) or minutes < 0)
        if is_short or (most is not None and minutes > most):
            gap = f"{duration(abs(minutes))} {'before' if minutes < 0 else 'after'}"
            doubts.append(
                Doubt(first, second, f"{_said(second, end)} is {gap} the {TIME_LABELS[first]} ({start}).")
            )
    return doubts


def duration(minutes: int) -> str:
    """In words: "55 min", "3 h 10 min", "4 days"."""
    if minutes < 120:
        return f"{minutes} min"
    if minutes < 3 * _DAY:
        return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")
    return f"{round(minutes / _DAY)} days"


def _said(key: str, instant: Instant) -> str:
    return f"The {TIME_LABELS.get(key, 'time')} ({instant})"
