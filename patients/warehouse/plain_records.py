"""Makes the snapshot's rows for plain records, which most are, from a sample of each shape.

The samples go through the same rules as any record. Each patient then takes the days of its own entries in
the places that the rules picked.
"""

from collections.abc import Callable, Iterable
from itertools import chain, compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.coded_columns import NONE, Coded
from patients.catalogue.grades import ADULT_AGE
from patients.models import Patient
from patients.records import derived
from patients.records import entries as fields
from patients.records.entries import Entry
from patients.records.entry_table import EntryTable
from patients.records.record import Record
from patients.records.shapes import Shapes
from patients.warehouse.facts import Facts

_TEXTS_READ = (fields.SEX, fields.DEATH_CAUSE, fields.VISIT, fields.HEART_ATTACK)
# The columns of `patients` that hold the day of an entry, each with that of the age on it.
_DAYS = {
    "birth_day": None,
    "first_day": "first_age",
    "last_day": "last_age",
    "death_day": "death_age",
    "followed_for_attacks_to": None,
}


class PlainRecords:
    def __init__(self, entries: EntryTable, is_plain: np.ndarray, facts: Facts) -> None:
        """Adds the records of these rows to the facts."""
        self._entries, self._is_plain = entries, is_plain
        variables = entries["variable"]
        is_in_place = entries["encounter"].is_in("") & entries["item"].is_in("")
        self._shapes = shapes = Shapes(
            entries,
            is_plain & entries.outlines(),
            entries["basis"],
            Coded.counting(is_in_place),
            _only(entries["text"], variables.is_in(*_TEXTS_READ)),
        )
        self.samples = shapes.records
        self._are_active = [record.state == Patient.State.ACTIVE for record in self.samples]
        self._is_active = np.array(self._are_active, bool)[shapes.codes]
        # For each sample and day, the place of an entry on that day.
        self._places = [
            {entry.day: place for place, entry in enumerate(record.entries.values())}
            for record in self.samples
        ]
        sexes = np.array([record.sex for record in self.samples], object)[shapes.codes]
        facts.sexes[shapes.patients[self._is_active]] = sexes[self._is_active]
        facts.ages.add_by_births(_picked(shapes, lambda record: filter(None, [record.field(fields.BIRTH)])))
        self._ages = facts.ages.column()
        self._derive(facts)

    def patients(self, samples: pa.Table) -> dict[str, pa.Array]:
        """The columns of `patients`, given the samples' rows of it."""
        shapes, entries = self._shapes, self._entries
        columns = dict(zip(samples.column_names, samples.take(shapes.codes).columns, strict=True))
        for name, age in _DAYS.items():
            days = zip(self._places, samples[name].to_pylist(), strict=True)
            rows = shapes.rows_at([[NONE if day is None else places[day]] for places, day in days])
            columns[name] = _cells(entries["day"], rows)
            if age:
                columns[age] = _cells(self._ages, rows)
        columns["patient"] = entries["patient"].values.take(shapes.patients)
        doctors = Shapes(entries, self._is_plain & entries["variable"].is_in(fields.DOCTOR), entries["text"])
        ids = pa.array([record.doctor_id for record in doctors.records], pa.int64()).take(doctors.codes)
        columns["doctor"] = ids.take(pc.index_in(shapes.patients, pa.array(doctors.patients)))
        return {name: cells.filter(self._is_active) for name, cells in columns.items()}

    def visits(self, samples: pa.Table) -> dict[str, pa.Array]:
        """The columns of `visits`, given the samples' rows of `patients`."""
        shapes, entries = self._shapes, self._entries
        each = zip(self.samples, self._places, self._are_active, strict=True)
        rows = shapes.rows_at(
            [[places[day] for day in record.contact_days if is_active] for record, places, is_active in each]
        )
        own = samples.select(["hospital", "is_calendar"]).take(
            shapes.codes[np.searchsorted(shapes.patients, entries["patient"].codes[rows])]
        )
        days = _cells(entries["day"], rows).cast(pa.int32())
        return {
            "patient": _cells(entries["patient"], rows),
            "hospital": own["hospital"],
            "day": days,
            "date": pc.if_else(own["is_calendar"], days, None),
            "age": _cells(self._ages, rows),
        }

    def _derive(self, facts: Facts) -> None:
        entries, ages = self._entries, self._ages
        variables, values = entries["variable"], entries["value"]
        is_measured = Coded.counting(values.values.fill_null(0).to_numpy() != 0).at(values.codes)

        def shapes(read: Iterable[str], *traits: Coded) -> Shapes:
            is_read = self._is_plain & variables.is_in(*read)
            return Shapes(entries, is_read, is_measured, entries["comparator"], *traits)

        is_height = variables.is_in("height")
        is_adult = Coded.counting(ages.values.fill_null(0).to_numpy() >= ADULT_AGE).at(ages.codes)
        pairs = _picked(
            shapes(
                [fields.BIRTH, *derived.BMI_VARIABLES],
                _only(is_adult, is_height),
                _only(entries["time"], is_height),
            ),
            lambda record: chain(*derived.weights_with_heights(record.by_variable, record.age_on)),
        )
        weights, heights = (values.at(pairs[n::2]).to_list() for n in (0, 1))
        facts.add_derived("bmi", pairs[::2], list(map(derived.body_mass_index, weights, heights)))

        rows = _picked(
            shapes(derived.EGFR_VARIABLES), lambda record: derived.sources_of("egfr", record.by_variable)
        )
        sexes = facts.sexes[entries["patient"].codes[rows]]
        rates = list(map(derived.egfr, values.at(rows).to_list(), sexes, ages.at(rows).to_list()))
        facts.add_derived("egfr", np.fromiter(compress(rows, rates), int), list(filter(None, rates)))


def _picked(shapes: Shapes, rule: Callable[[Record], Iterable[Entry]]) -> np.ndarray:
    """The rows of the entries that the rule picks, for one patient after another."""

    def places(record: Record) -> list[int]:
        by_slot = {slot: place for place, slot in enumerate(record.entries)}
        return [by_slot[entry.slot] for entry in rule(record)]

    return shapes.rows_at(list(map(places, shapes.records)))


def _only(column: Coded, is_read: np.ndarray) -> Coded:
    """A trait in which the other rows are all alike."""
    return Coded(column.values, column.codes * is_read)


def _cells(column: Coded, rows: np.ndarray) -> pa.Array:
    """Null for NONE."""
    return column.values.take(pa.array(column.codes[rows], mask=rows == NONE))
