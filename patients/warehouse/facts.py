"""Turns observations into the snapshot's `facts` table. Python grades each distinct value once."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from core.coded_columns import Coded, combined, last_of_each
from patients.catalogue.current import Catalogue
from patients.catalogue.grades import ADULT_AGE, GRADES
from patients.models.variable import UNKNOWN, YES, Variable
from patients.records.encounters import ARRIVED_AT, MEASURED_IN_STAY, Encounter
from patients.records.entries import FIELD_LABELS, Entry, Slot
from patients.records.record import Record

BEFORE_ALL_DAYS, AFTER_ALL_DAYS = -(2**30), 2**30
_MOST_REMEMBERED = 200_000

_DAY, _TEXT, _FLAG = pa.int32(), pa.string(), pa.bool_()
_MEASURE = pa.struct(
    # `value` is canonical, or 1 and 0 for yes and no. `level` is the grade's name or the answer.
    {"comparator": _TEXT, "value": pa.float64(), "level": _TEXT, "grade": pa.int8(), "distance": pa.int8()}
    # `estimate` is the value for a mean or model: half the limit of "<5", and the limit of ">90".
    | {"estimate": pa.float64()}
)
_PLACE = pa.struct(
    # The first index day on which it counts. At an admission, only its arrival values count.
    {"encounter": _TEXT, "known_on": _DAY}
    # Its moment among its variable's values in an admission. Null outside one.
    | {"is_on_arrival": _FLAG, "is_peak": _FLAG, "is_at_discharge": _FLAG}
)
COLUMNS = (
    {"variable": _TEXT, "time": _TEXT, "end_day": _DAY}
    | {field.name: field.type for field in (*_MEASURE, *_PLACE)}
    # The `known_on` of the patient's next fact of this variable. Null if any of them has an end.
    | {"replaced_on": _DAY}
    # How many of the patient's facts of this variable came before it: by day, time, and then the lower value.
    | {"earlier_facts": pa.int32()}
)
# The fields of an entry that facts are made of.
FIELDS = ("variable", "day", "text", "value", "comparator", "unit", "time", "end_day", "encounter")

Row = tuple[Any, ...]


class Measures(dict[Row, Row | None]):
    """The columns from `comparator` to `estimate` for each value met so far. None if it is no fact."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue

    def __missing__(self, key: Row) -> Row | None:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        self[key] = measured = self._measure(*key)
        return measured

    def _measure(
        self, key: str, text: str, value: float | None, comparator: str, unit: str, sex: str, is_child: bool
    ) -> Row | None:
        if not (variable := self.catalogue.get(key)):
            return None
        if value is not None:
            grade = variable.grade(value, comparator, sex, 0 if is_child else None, unit)
            level = None if grade is None else GRADES[grade]
            estimate = value / 2 if comparator in ("<", "<=") else value
            return (comparator, value, level, grade, variable.distance(level) if level else 0, estimate)
        if variable.kind in (Variable.Kind.TEXT, Variable.Kind.TIME) or text == UNKNOWN:
            return None
        answer = float(text == YES) if variable.kind == Variable.Kind.YES_NO else None
        return ("", answer, text, None, variable.distance(text), answer)


class Facts:
    """Asks each record for what only it can say, and does the rest on the columns of all the entries."""

    def __init__(self, entries: Mapping[str, Coded], held: np.ndarray, measures: Measures) -> None:
        """`entries` has FIELDS, and `patient`, whose codes are the records' numbers.

        `held` are the rows of the entries that the records hold, which need be only their outlines.
        """
        self._entries, self._held, self._measures = entries, held, measures
        patients = entries["patient"]
        numbers = np.arange(len(patients.values) + 1)
        self._rows = np.flatnonzero(~entries["variable"].is_in(*FIELD_LABELS))
        self._moments = combined(patients.at(self._rows), entries["day"].at(self._rows))
        samples = self._rows[last_of_each(self._moments)]
        self._days = entries["day"].at(samples).to_list()  # Each record's, from its `_first_days` on.
        self._first_days = np.searchsorted(patients.codes[samples], numbers).tolist()
        self._first_held = np.searchsorted(patients.codes[held], numbers).tolist()

        self._ages: list[int | None] = [None] * len(self._days)
        self._sexes = [""] * len(patients.values)  # Blank until the record is added.
        self._places: dict[Row | None, int] = defaultdict(count().__next__)
        self._held_places = np.full(len(held), self._places[None])
        self._derived: list[tuple[Entry, int, int | None, int]] = []  # With record's number, age and place.

    def add(self, number: int, record: Record) -> None:
        """Records that are not added give no facts."""
        days = slice(*self._first_days[number : number + 2])
        self._ages[days] = map(record.age_on, self._days[days])
        self._sexes[number] = record.sex
        places = _places_in_stays(record) if record.admissions else {}
        if places:
            own = slice(*self._first_held[number : number + 2])
            self._held_places[own] = [self._places[place] for place in map(places.get, record.entries)]
        for entry in record.derived:
            self._derived.append(
                (entry, number, record.age_on(entry.day), self._places[places.get(entry.slot)])
            )

    def columns(self) -> dict[str, pa.Array]:
        """COLUMNS with `patient`, `day` and `age`, in order of variable and patient."""
        facts = self._observations()
        sexes = Coded.of(pa.array(self._sexes, _TEXT)).at(facts["patient"].codes)
        ages, moments = facts["age"]
        is_child = Coded.of(ages.fill_null(ADULT_AGE).to_numpy() < ADULT_AGE).at(moments)
        said = [facts["variable"], *map(facts.pop, ("text", "value", "comparator", "unit")), sexes, is_child]
        kinds = combined(*said)
        samples = last_of_each(kinds)
        keys = zip(*(column.at(samples).to_list() for column in said), strict=True)
        measured = pa.array(map(self._measures.__getitem__, keys), _MEASURE)
        is_fact = measured.is_valid().to_numpy(zero_copy_only=False)[kinds] & ~sexes.is_in("")
        facts |= _columns_of(measured, kinds)
        order, earlier = _in_order(facts, np.flatnonzero(is_fact))
        facts = {name: column.at(order) for name, column in facts.items()}
        return {name: column.to_array() for name, column in facts.items()} | {
            "replaced_on": _replacements(facts),
            "earlier_facts": pa.array(earlier),
        }

    def _observations(self) -> dict[str, Coded]:
        """The stored ones and then the derived ones, each with its patient, age and place."""
        derived, numbers, ages, own = zip(*self._derived, strict=True) if self._derived else [()] * 4
        rows, (ids, patients) = self._rows, self._entries["patient"]
        columns = {
            name: self._entries[name].at(rows).followed_by(list(map(attrgetter(name), derived)))
            for name in FIELDS
        }
        columns["patient"] = Coded(ids, np.append(patients[rows], np.array(numbers, int)))
        columns["age"] = Coded(pa.array(self._ages, pa.int16()), self._moments).followed_by(ages)
        places = np.full(len(patients), self._places[None])
        places[self._held] = self._held_places
        places = np.append(places[rows], np.array(own, int))
        in_stays = _columns_of(pa.array([*self._places], _PLACE), places)
        is_placed = places != self._places[None]
        in_stays["encounter"] = in_stays["encounter"].where(is_placed, columns["encounter"])
        in_stays["known_on"] = in_stays["known_on"].where(is_placed, columns["day"])
        return columns | in_stays


def _columns_of(rows: pa.StructArray, codes: np.ndarray) -> dict[str, Coded]:
    return {field.name: Coded(cells, codes) for field, cells in zip(rows.type, rows.flatten(), strict=True)}


def _in_order(facts: dict[str, Coded], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With their `earlier_facts`. Sorting once here spares each query the search for a first or last."""
    ids = facts["patient"].at(rows).ranks()
    series = facts["variable"].at(rows).ranks() * (ids.max(initial=0) + 1) + ids
    order = np.argsort(series, kind="stable")
    rows, series = rows[order], series[order]
    # Most facts are the only one of their series.
    several = np.flatnonzero((np.diff(series, prepend=-1) == 0) | (np.diff(series, append=-1) == 0))
    keys = [facts[name].at(rows[several]).ranks() for name in ("level", "estimate", "time", "day")]
    own, earlier = series[several], np.zeros(len(rows), np.int32)
    rows[several] = rows[several][np.lexsort([*keys, own])]
    is_on_arrival = facts["is_on_arrival"].at(rows[several]).is_in(True)
    known_on = facts["known_on"].at(rows[several]).ranks()
    order = np.lexsort([is_on_arrival, known_on, own])
    rows[several], earlier[several] = rows[several][order], order - np.searchsorted(own, own)
    return rows, earlier


def _replacements(facts: dict[str, Coded]) -> pa.Array:
    variables, patients = facts["variable"].ranks(), facts["patient"].codes
    is_last = (np.diff(variables, append=-1) != 0) | (np.diff(patients, append=-1) != 0)
    next_days = np.roll(facts["known_on"].to_array().fill_null(BEFORE_ALL_DAYS).to_numpy(), -1)
    series = np.cumsum(is_last) - is_last
    has_end = np.bincount(series, ~facts["end_day"].is_in(None))[series] > 0
    return pa.array(np.where(is_last, AFTER_ALL_DAYS, next_days), _DAY, mask=has_end)


def _places_in_stays(record: Record) -> dict[Slot, Row]:
    """The columns from `encounter` to `is_at_discharge`, for each value of an admission."""
    places: dict[Slot, Row] = {}
    for admission in record.admissions:
        stay, day = _with_derived_values(record, admission), admission.when.day
        # A visit with a heart attack may be one examination, in which all was known at once.
        has_course = bool(admission.header and admission.header.text) or bool(stay.results(ARRIVED_AT))
        for key, results in stay.by_variable.items():
            only = results[0]
            if len(results) == 1 and not (
                only.time or only.has_own_date or only.day != day or key in MEASURED_IN_STAY
            ):
                places[only.slot] = (stay.id, day, True, only.value is not None, True)  # As most are.
                continue
            first, peak, last = stay.on_arrival(key), stay.peak(key), stay.last(key)
            known = first
            if not (first or has_course) and key in MEASURED_IN_STAY:
                known = next((entry for entry in results if entry.day == day), None)
            for entry in results:
                known_on = day if entry is known else _day_known(entry, day)
                places[entry.slot] = (stay.id, known_on, entry is first, entry is peak, entry is last)
    return places


def _with_derived_values(record: Record, admission: Encounter) -> Encounter:
    sources = {(entry.encounter, entry.item) for entry in admission.values} if record.derived else set()
    derived = [entry for entry in record.derived if (entry.encounter, entry.item) in sources]
    return (
        Encounter(record.patient_id, admission.header, admission.values + derived) if derived else admission
    )


def _day_known(entry: Entry, arrival_day: int | None) -> int:
    """For a value that was not there on arrival."""
    if arrival_day is None or entry.day is None:
        return AFTER_ALL_DAYS
    return entry.day if entry.day != arrival_day else arrival_day + 1
