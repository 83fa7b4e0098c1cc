"""Defines the star schema, and turns records into its rows. It holds no names, numbers or notes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from patients.catalogue.current import Catalogue
from patients.models import Patient, Variable
from patients.models.variable import UNKNOWN
from patients.records import entries as fields
from patients.records.derived import BMI_VARIABLES, EGFR_VARIABLES
from patients.records.entry_table import EntryTable, columns_of
from patients.records.record import Record
from patients.warehouse.admissions import COLUMNS as ADMISSION_COLUMNS
from patients.warehouse.admissions import FROM_OTHER_ENCOUNTERS, admission_row
from patients.warehouse.facts import COLUMNS as FACT_COLUMNS
from patients.warehouse.facts import FIELDS, Facts
from patients.warehouse.plain_records import PlainRecords

FORMAT = 6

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
    "admissions": pa.schema(_WHO | ADMISSION_COLUMNS),
    "facts": pa.schema(_WHO | _WHEN | FACT_COLUMNS),
}

Row = tuple[Any, ...]


def grading_of(variable: Variable) -> list[Any]:
    """All that a variable's facts depend on. When it changes, snapshots are built again."""
    return [variable.kind, variable.cuts, variable.concern, variable.choices]


def read_tables(
    hospital_id: int, version: int, verified: bool, catalogue: Catalogue, patient_ids: Sequence[int]
) -> dict[str, pa.Table]:
    entries = EntryTable(patient_ids, version, verified, with_notes=False)
    facts, is_plain = Facts(entries), entries.is_plain()
    held = np.flatnonzero(
        entries.outlines(*FROM_OTHER_ENCOUNTERS, *BMI_VARIABLES, *EGFR_VARIABLES) & ~is_plain
    )
    tables = _tables(entries.records(held), held, facts, hospital_id)
    plain = PlainRecords(entries, is_plain, facts)
    samples = _table("patients", [_patient_row(record, hospital_id) for record in plain.samples])
    for name, columns in {"patients": plain.patients(samples), "visits": plain.visits(samples)}.items():
        tables[name] = pa.concat_tables([tables[name], _conformed(name, columns)]).sort_by("patient")
    return tables | {"facts": _facts_table(facts, tables["patients"], hospital_id, catalogue)}


def tables_of(records: Iterable[Record], hospital_id: int, catalogue: Catalogue) -> dict[str, pa.Table]:
    """For records in hand, which need not be stored."""
    records = list(records)
    entries = columns_of(records, FIELDS)
    facts = Facts(entries)
    tables = _tables(records, np.arange(len(entries["patient"].codes)), facts, hospital_id)
    return tables | {"facts": _facts_table(facts, tables["patients"], hospital_id, catalogue)}


def _tables(
    records: Iterable[Record], held: np.ndarray, facts: Facts, hospital_id: int
) -> dict[str, pa.Table]:
    """All but the facts, to which it adds each record. `held` are the rows of the records' entries."""
    patients, visits, attacks, stays, end = [], [], [], [], 0
    for record in records:  # One at a time, since thousands would keep the collector busy.
        start, end = end, end + len(record.entries)
        if record.state != Patient.State.ACTIVE:
            continue
        facts.add(record, held[start:end])
        patients.append(_patient_row(record, hospital_id))
        visits += [_moment(record, hospital_id, day) for day in record.contact_days]
        own = [
            admission_row(record, admission) | {"hospital": hospital_id} for admission in record.admissions
        ]
        stays += own
        for ordinal, attack in enumerate(record.attacks, 1):
            moment = _moment(record, hospital_id, attack.when.day)
            attacks.append(
                (*moment, attack.type, ordinal, attack.has_reinfarction, *_course(record, ordinal, own))
            )
    return {
        "patients": _table("patients", patients),
        "visits": _table("visits", visits),
        "attacks": _table("attacks", attacks),
        "admissions": _table("admissions", stays),
    }


def _table(name: str, rows: Sequence[Any]) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(SCHEMAS[name])))


def _conformed(name: str, columns: Mapping[str, pa.Array]) -> pa.Table:
    return pa.table(columns).select(SCHEMAS[name].names).cast(SCHEMAS[name])


def _facts_table(facts: Facts, patients: pa.Table, hospital_id: int, catalogue: Catalogue) -> pa.Table:
    columns = facts.columns(catalogue)
    calendars = patients.filter(patients["is_calendar"])["patient"]
    columns["hospital"] = pa.repeat(hospital_id, len(columns["day"]))
    columns["date"] = pc.if_else(pc.is_in(columns["patient"], calendars), columns["day"], None).cast(_DAY)
    return _conformed("facts", columns)


def _moment(record: Record, hospital_id: int, day: int | None) -> Row:
    """The columns that say who and when."""
    return (record.patient_id, hospital_id, day, day if record.is_calendar else None, record.age_on(day))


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
    return (
        first["encounter"],
        first.get("referrer"),
        first["discharge_day"],
        is_fatal,
        first["died_in_30_days"],
    )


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
