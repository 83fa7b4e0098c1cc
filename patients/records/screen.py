"""Picks out, from many new records at once, the plain ones of which no rule of `validation` can complain.

A plain record has an exact birth date, exact days between that and today, and no death, age, follow-up,
heart attack or time of an admission. Each diastolic pressure is under each systolic one. The screen refuses
nothing: any other record goes to the validator. A new rule must send here the records that it could refuse.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from patients.models.variable import NO, UNKNOWN
from patients.records import entries as fields
from patients.records.dates import EXACT
from patients.records.encounters import DISCHARGE_STATUS
from patients.records.entries import Entry
from patients.records.times import TIME_UNIT
from patients.records.values import OLDEST_AGE

Numbers = NDArray[np.float64]


class Role(IntEnum):
    NOT_PLAIN = 0
    NAME = 1  # Or the number, or the sex.
    BIRTH = 2
    # From here on, what happens on a day.
    VISIT = 3
    NO_ATTACK = 4
    SYSTOLIC = 5
    DIASTOLIC = 6
    RESULT = 7


_ROLES = (
    dict.fromkeys([*fields.FIELD_LABELS, DISCHARGE_STATUS], Role.NOT_PLAIN)
    | dict.fromkeys(fields.IDENTITY, Role.NAME)
    | {fields.BIRTH: Role.BIRTH, fields.VISIT: Role.VISIT, "sbp": Role.SYSTOLIC, "dbp": Role.DIASTOLIC}
)
_ATTACK_ROLES = {NO: Role.NO_ATTACK, UNKNOWN: Role.RESULT}


def role_of(entry: Entry) -> Role:
    if entry.variable == fields.HEART_ATTACK:
        return _ATTACK_ROLES.get(entry.text, Role.NOT_PLAIN)
    return Role.NOT_PLAIN if entry.unit == TIME_UNIT else _ROLES.get(entry.variable, Role.RESULT)


def exact_day(entry: Entry) -> float:
    """NaN for any other date, which then fails every comparison."""
    return entry.day if entry.basis == EXACT and entry.day is not None else np.nan


class Screened(NamedTuple):
    """An element for each record. The days are those that lists show of a plain one, or infinite for none."""

    is_plain: NDArray[np.bool_]
    birth_day: Numbers
    last_visit_day: Numbers
    followed_to_day: Numbers
    last_day: Numbers


def screen(
    starts: NDArray[np.intp], role: NDArray[np.int64], day: Numbers, value: Numbers, today: int
) -> Screened:
    """Takes an element for each entry, and where each record starts. No entry has an end or is a removal."""

    def highest(numbers: Numbers, among: NDArray[np.bool_]) -> Numbers:
        return np.maximum.reduceat(np.where(among, numbers, -np.inf), starts)

    def lowest(numbers: Numbers, among: NDArray[np.bool_]) -> Numbers:
        return -highest(-numbers, among)

    is_event, is_visit = role >= Role.VISIT, role == Role.VISIT
    born, last = highest(day, role == Role.BIRTH), highest(day, is_event)
    is_plain = (
        ~np.logical_or.reduceat(role == Role.NOT_PLAIN, starts)
        & np.isfinite(born)
        & (born <= lowest(day, is_event))
        & (np.maximum(born, last) <= np.minimum(today, born + OLDEST_AGE * 365))
        & (highest(value, role == Role.DIASTOLIC) <= lowest(value, role == Role.SYSTOLIC))
    )
    followed = highest(day, role == Role.NO_ATTACK)
    for otherwise in (lowest(day, is_visit), last):
        followed = np.where(np.isfinite(followed), followed, otherwise)
    return Screened(is_plain, born, highest(day, is_visit), followed, last)
