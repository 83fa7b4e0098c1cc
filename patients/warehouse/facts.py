"""Turns observations into the snapshot's `facts` table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa

from core.coded_columns import Coded, columns_of_struct
from patients.catalogue.current import Catalogue
from patients.records import derived
from patients.records.encounters import ARRIVED_AT, MEASURED_IN_STAY, Encounter
from patients.records.entries import FIELD_LABELS, Entry, Slot
from patients.records.record import Record
from patients.warehouse.ages import Ages
from patients.warehouse.measures import MEASURE, measured

BEFORE_ALL_DAYS, AFTER_ALL_DAYS = -(2**30), 2**30

_DAY, _TEXT, _FLAG = pa.int32(), pa.string(), pa.bool_()
_PLACE = pa.struct(
    # The first index day on which it counts. At an admission, only its arrival values count.
    {"encounter": _TEXT, "known_on": _DAY}
    # Its moment among its variable's values in an admission. Null outside one.
    | {"is_on_arrival": _FLAG, "is_peak": _FLAG, "is_at_discharge": _FLAG}
)
COLUMNS = (
    {"variable": _TEXT, "time": _TEXT, "end_day": _DAY}
    | {field.name: field.type for field in (*MEASURE, *_PLACE)}
    # The `known_on` of the patient's next fact of this variable. Null if any of them has an end.
    | {"replaced_on": _DAY}
    # How many of the patient's facts of this variable came before it: by day, time, and then the lower value.
    | {"earlier_facts": pa.int32()}
)
# The fields of an entry that facts are made of.
FIELDS = ("variable", "day", "text", "value", "comparator", "unit", "time", "end_day", "encounter")

Row = tuple[Any, ...]


class Facts:
    """Is told what only the records' rules can say, and does the rest on the columns of all the entries."""

    def __init__(self, entries: Mapping[str, Coded]) -> None:
        """`entries` has FIELDS, and `patient`, whose codes are the records' numbers."""
        self._entries, self.ages = entries, Ages(entries)
        self.sexes = np.full(len(entries["patient"].values), "", object)  # Those left blank give no facts.
        self._places: dict[Row | None, int] = defaultdict(count().__next__)
        self._row_places = np.full(len(entries["patient"].codes), self._places[None])
        # By variable: the rows that they come from, their values and their places.
        self._derived: dict[str, tuple[list[int], list[float | None], list[int]]] = {
            key: ([], [], []) for key in derived.SOURCES
        }

    def add(self, record: Record, rows: np.ndarray) -> None:
        """`rows` are those of the record's entries, which need be only its outlines."""
        number = self._entries["patient"].codes[rows[0]]
        self.ages.add(number, record)
        self.sexes[number] = record.sex
        places = _places_in_stays(record) if record.admissions else {}
        if places:
            self._row_places[rows] = [self._places[place] for place in map(places.get, record.entries)]
        by_slot = dict(zip(record.entries, rows.tolist(), strict=True)) if record.derived else {}
        for entry in record.derived:
            sources, values, own = self._derived[entry.variable]
            sources.append(by_slot[derived.SOURCES[entry.variable], *entry.slot[1:]])
            values.append(entry.value)
            own.append(self._places[places.get(entry.slot)])

    def add_derived(self, key: str, rows: np.ndarray, worked_out: Sequence[float | None]) -> None:
        """Values from outside any admission, each with the row that it comes from."""
        sources, values, own = self._derived[key]
        sources += rows.tolist()
        values += worked_out
        own += [self._places[None]] * len(rows)

    def columns(self, catalogue: Catalogue) -> dict[str, pa.Array]:
        """COLUMNS with `patient`, `day` and `age`, in order of variable and patient."""
        facts = self._observations()
        measures, is_fact = measured(facts, catalogue)
        facts |= measures
        order, earlier = _in_order(facts, np.flatnonzero(is_fact & ~facts["sex"].is_in("")))
        facts = {name: facts[name].at(order) for name in (*COLUMNS, "patient", "day", "age") if name in facts}
        return {name: column.to_array() for name, column in facts.items()} | {
            "replaced_on": _replacements(facts),
            "earlier_facts": pa.array(earlier),
        }

    def _observations(self) -> dict[str, Coded]:
        """The stored ones and then the derived ones, each with its patient, sex, age and place."""
        entries = self._entries
        stored = np.flatnonzero(~entries["variable"].is_in(*FIELD_LABELS))
        sources, values, own = ([*chain(*lists)] for lists in zip(*self._derived.values(), strict=True))
        rows = np.append(stored, np.array(sources, int))
        columns = {name: entries[name].at(rows) for name in (*FIELDS, "patient")}
        keys = np.repeat(np.arange(len(self._derived)), [len(each) for each, *_ in self._derived.values()])
        for name, more in {
            "variable": Coded(pa.array([*self._derived]), keys),
            "unit": Coded(pa.array(map(derived.UNITS.get, self._derived)), keys),
            "value": Coded(pa.array(values, pa.float64()), np.arange(len(values))),
        }.items():
            columns[name] = entries[name].at(stored).followed_by(more)
        columns["age"] = self.ages.column().at(rows)
        columns["sex"] = Coded.of(pa.array(self.sexes.tolist(), _TEXT)).at(columns["patient"].codes)
        places = np.append(self._row_places[stored], np.array(own, int))
        in_stays = columns_of_struct(pa.array([*self._places], _PLACE), places)
        is_placed = places != self._places[None]
        in_stays["encounter"] = in_stays["encounter"].where(is_placed, columns["encounter"])
        in_stays["known_on"] = in_stays["known_on"].where(is_placed, columns["day"])
        return columns | in_stays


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
