"""Defines the star schema, and turns records into its rows. It holds no names, numbers or notes."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from patients.catalogue.current import Catalogue
from patients.catalogue.grades import ADULT_AGE, GRADES
from patients.models import Patient, Variable
from patients.models.variable import UNKNOWN, YES
from patients.records import entries as fields
from patients.records.derived import DERIVED
from patients.records.encounters import ARRIVED_AT, MEASURED_IN_STAY, Encounter
from patients.records.entries import Entry, Slot
from patients.records.record import Record
from patients.warehouse.admissions import COLUMNS, admission_row

FORMAT = 5
BEFORE_ALL_DAYS, AFTER_ALL_DAYS = -(2**30), 2**30

_DAY, _AGE, _TEXT, _FLAG = pa.int32(), pa.int16(), pa.string(), pa.bool_()
_WHO = {"patient": pa.int64(), "hospital": pa.int32()}
_WHEN = {"day": _DAY, "date": pa.date32(), "age": _AGE}
SCHEMAS = {
    "patients": pa.schema(
        _WHO
        | {"sex": _TEXT, "doctor": pa.int32(), "is_calendar": _FLAG, "birth_day": _DAY}
        | {"first_day": _DAY, "first_age": _AGE, "last_day": _DAY, "last_age": _AGE}
        # `is_dead` is null where nothing at all is known of the patient's survival.
        | {"is_dead": _FLAG, "death_day": _DAY, "death_age": _AGE, "death_cause": _TEXT}
        # `attacks` is null where nobody recorded whether there was one.
        | {"attacks": pa.int16(), "followed_for_attacks_to": _DAY}
    ),
    "visits": pa.schema(_WHO | _WHEN),
    "attacks": pa.schema(
        _WHO
        | _WHEN
        | {"type": _TEXT, "ordinal": pa.int16(), "has_reinfarction": _FLAG}
        # Of its first admission, except that it is fatal in hospital if any of its admissions was.
        | {"encounter": _TEXT, "referrer": pa.int64(), "discharge_day": _DAY, "died_in_hospital": _FLAG}
        | {"died_in_30_days": _FLAG}
    ),
    "admissions": pa.schema(_WHO | COLUMNS),
    "facts": pa.schema(
        _WHO
        | _WHEN
        | {"variable": _TEXT, "time": _TEXT, "end_day": _DAY, "comparator": _TEXT}
        # `value` is canonical, or 1 and 0 for yes and no. `level` is the grade's name or the answer.
        | {"value": pa.float64(), "level": _TEXT, "grade": pa.int8(), "distance": pa.int8()}
        # `estimate` is the value for a mean or model: half the limit of "<5", and the limit of ">90".
        | {"estimate": pa.float64()}
        # The first index day on which it counts. At an admission, only its arrival values count.
        | {"encounter": _TEXT, "known_on": _DAY}
        # Its moment among its variable's values in an admission. Null outside one.
        | {"is_on_arrival": _FLAG, "is_peak": _FLAG, "is_at_discharge": _FLAG}
        # The `known_on` of the patient's next fact of this variable. Null if any of them has an end.
        | {"replaced_on": _DAY}
    ),
}

Row = tuple[Any, ...]


def grading_of(variable: Variable) -> list[Any]:
    """All that a variable's facts depend on. When it changes, snapshots are built again."""
    return [variable.kind, variable.cuts, variable.concern, variable.choices]


def tables_of(records: Iterable[Record], hospital_id: int, catalogue: Catalogue) -> dict[str, pa.Table]:
    @lru_cache(maxsize=100_000)
    def measure(
        key: str, text: str, value: float | None, comparator: str, unit: str, sex: str, is_child: bool
    ) -> Row | None:
        if not (variable := catalogue.get(key)):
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

    def facts(record: Record, moments: "_Moments") -> Iterator[Row]:
        in_stays = _places_in_stays(record)
        for entry in record.observations:
            key, _, day, text, value, comparator, unit, time, _, end_day, _, _, encounter, *_ = entry
            moment = moments[day]
            age = moment[-1]
            if measured := measure(
                key, text, value, comparator, unit, record.sex, age is not None and age < ADULT_AGE
            ):
                place = (in_stays and in_stays.get(entry.slot)) or (encounter, day, None, None, None)
                yield (*moment, key, time, end_day, *measured, *place, None)

    rows: dict[str, list[Row]] = {name: [] for name in SCHEMAS}
    for record in records:
        if record.state != Patient.State.ACTIVE:
            continue
        moments = _Moments(record, hospital_id)
        rows["patients"].append(_patient_row(record, hospital_id))
        rows["visits"] += [moments[day] for day in record.contact_days]
        stays = [admission_row(record, admission) for admission in record.admissions]
        rows["admissions"] += [(record.patient_id, hospital_id, *[*stay.values()][1:]) for stay in stays]
        rows["attacks"] += [
            (
                *moments[attack.when.day],
                attack.type,
                ordinal,
                attack.has_reinfarction,
                *_course(record, ordinal, stays),
            )
            for ordinal, attack in enumerate(record.attacks, 1)
        ]
        rows["facts"] += facts(record, moments)
    tables = {
        name: pa.table(list(zip(*rows[name], strict=True)), schema=schema)
        if rows[name]
        else schema.empty_table()
        for name, schema in SCHEMAS.items()
    }
    return tables | {"facts": _with_replacements(tables["facts"])}


def _course(record: Record, ordinal: int, stays: list[dict[str, Any]]) -> Row:
    """The columns of a heart attack that come from its admissions."""
    if not (own := [stay for stay in stays if stay["attack"] == ordinal]):
        day, last_day = record.attacks[ordinal - 1].when.day, record.last_day
        is_dead = record.death is not None and record.death.day is not None
        if day is None or last_day is None or (last_day - day < 30 and not is_dead):
            return (None,) * 5
        return (None, None, None, None, is_dead and last_day - day <= 30)
    first = own[0]
    is_fatal = any(stay["died_in_hospital"] for stay in own) or own[-1]["died_in_hospital"]
    return (first["encounter"], first["referrer"], first["discharge_day"], is_fatal, first["died_in_30_days"])


def _places_in_stays(record: Record) -> dict[Slot, Row]:
    """The columns from `encounter` to `is_at_discharge`, for each value of an admission."""
    places: dict[Slot, Row] = {}
    for admission in record.admissions:
        stay, day = _with_derived_values(record, admission), admission.when.day
        # A visit with a heart attack may be one examination, in which all was known at once.
        has_course = bool(admission.header and admission.header.text) or bool(stay.results(ARRIVED_AT))
        for key in {entry.variable for entry in stay.values}:
            only, *others = stay.results(key)
            if not (others or only.time or only.has_own_date or only.day != day or key in MEASURED_IN_STAY):
                places[only.slot] = (stay.id, day, True, only.value is not None, True)  # As most are.
                continue
            first, peak, last = stay.on_arrival(key), stay.peak(key), stay.last(key)
            known = first
            if not (first or has_course) and key in MEASURED_IN_STAY:
                known = next((entry for entry in stay.results(key) if entry.day == day), None)
            for entry in stay.results(key):
                known_on = day if entry is known else _day_known(entry, day)
                places[entry.slot] = (stay.id, known_on, entry is first, entry is peak, entry is last)
    return places


def _with_derived_values(record: Record, admission: Encounter) -> Encounter:
    sources = {entry.slot[1:] for entry in admission.values}
    derived = [e for e in record.observations if e.source_id == DERIVED and e.slot[1:] in sources]
    return (
        Encounter(record.patient_id, admission.header, admission.values + derived) if derived else admission
    )


def _day_known(entry: Entry, arrival_day: int | None) -> int:
    """For a value that was not there on arrival."""
    if arrival_day is None or entry.day is None:
        return AFTER_ALL_DAYS
    return entry.day if entry.day != arrival_day else arrival_day + 1


def _with_replacements(facts: pa.Table) -> pa.Table:
    """Sorting once here spares each query the search for the latest fact."""
    if not len(facts):
        return facts
    order = ("patient", "variable", "known_on", "rank", "day", "time", "estimate", "level")
    facts = facts.append_column("rank", facts["is_on_arrival"].fill_null(False))
    facts = facts.sort_by([(column, "ascending", "at_start") for column in order]).drop_columns("rank")
    changes = (pc.not_equal(facts[column][:-1], facts[column][1:]).to_numpy() for column in order[:2])
    is_last = np.append(np.logical_or(*changes), True)
    next_days = np.roll(facts["known_on"].fill_null(BEFORE_ALL_DAYS).to_numpy(), -1)
    series = np.cumsum(is_last) - is_last
    has_end = np.bincount(series, facts["end_day"].is_valid().to_numpy())[series] > 0
    days = pa.array(np.where(is_last, AFTER_ALL_DAYS, next_days), _DAY, mask=has_end)
    return facts.drop_columns("replaced_on").append_column("replaced_on", days)


class _Moments(dict[int | None, Row]):
    """The columns that say who and when, worked out once for each day of a record."""

    def __init__(self, record: Record, hospital_id: int) -> None:
        self._record, self._hospital_id = record, hospital_id

    def __missing__(self, day: int | None) -> Row:
        record = self._record
        self[day] = (
            record.patient_id,
            self._hospital_id,
            day,
            day if record.is_calendar else None,
            record.age_on(day),
        )
        return self[day]


def _patient_row(record: Record, hospital_id: int) -> Row:
    first_day = record.contact_days[0] if record.contact_days else None
    death = record.death
    is_survival_known = bool(death or record.last_day is not None or record.field(fields.LAST_ALIVE))
    is_attack_known = record.attacks or record.attack_answers or record.followed_for_attacks_to is not None
    return (
        record.patient_id,
        hospital_id,
        record.sex,
        record.doctor_id,
        record.is_calendar,
        record.birth.day if record.birth else None,
        first_day,
        record.age_on(first_day),
        record.last_day,
        record.age_on(record.last_day),
        death is not None if is_survival_known else None,
        death.day if death else None,
        record.age_on(death.day) if death else None,
        (record.text(fields.DEATH_CAUSE) or UNKNOWN) if death else None,
        len(record.attacks) if is_attack_known else None,
        record.followed_for_attacks_to,
    )
