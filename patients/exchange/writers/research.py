"""Writes the de-identified research table, a row per patient and day, with its data dictionary."""

import pickle
import random
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO

from core.csv_files import csv_text
from patients.catalogue.current import Catalogue
from patients.exchange.writers.table import Cell, dated_entries, plain_number
from patients.models.variable import NO, YES, Variable
from patients.records import entries as fields
from patients.records.record import Record

OLDEST_SHOWN = 90
_OWN_COLUMNS = {
    "study_id": "A random number, drawn anew for each export",
    "sex": "female, male, other or unknown",
    "day": "Days since the patient's first visit. Blank where the record is undated",
    "age": f"Completed years on that day. {OLDEST_SHOWN} stands for {OLDEST_SHOWN} and over",
    "visit": "yes if there was a visit that day",
    "heart_attack": "The type of a heart attack recorded that day, or no. Blank is unknown",
    "first_heart_attack_day": "Day of the patient's first heart attack",
    "followed_for_heart_attack_day": "Day up to which heart attacks would have been recorded",
    "died": "yes, or no if alive on last_day. Blank is unknown",
    "last_day": "Day of death, or the last day on which the patient was known to be alive",
    "death_cause": ", ".join(fields.DEATH_CAUSES),
}
Rows = list[dict[str, Cell | None]]


def write_research(records: Iterable[Record], catalogue: Catalogue, file: IO[bytes]) -> None:
    """The columns are known only at the end, and patients go out in random order, so rows wait on disk."""
    places, used = [], set[str]()
    with tempfile.TemporaryFile() as waiting, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for record in records:
            rows = _rows_of(record, catalogue)
            used.update(*rows)
            places.append(waiting.tell())
            pickle.dump(rows, waiting)
        random.SystemRandom().shuffle(places)
        dictionary = list(_dictionary(catalogue, used))
        headings = [row[0] for row in dictionary[1:]]
        archive.writestr("dictionary.csv", csv_text(dictionary).encode("utf-8-sig"))
        with archive.open("table.csv", "w", force_zip64=True) as table:
            table.write(csv_text([headings]).encode("utf-8-sig"))
            for study_id, place in enumerate(places, 1):
                waiting.seek(place)
                lines = ([study_id, *map(row.get, headings[1:])] for row in pickle.load(waiting))
                table.write(csv_text(lines).encode())


def _rows_of(record: Record, catalogue: Catalogue) -> Rows:
    origin = next(iter(record.contact_days), None)

    def since_first(day: int | None) -> int | None:
        return None if day is None or origin is None else day - origin

    is_alive = record.last_day is not None or record.field(fields.LAST_ALIVE)
    patient: dict[str, Cell | None] = {
        "sex": record.sex,
        "first_heart_attack_day": since_first(record.attacks[0].when.day) if record.attacks else None,
        "followed_for_heart_attack_day": since_first(record.followed_for_attacks_to),
        "died": YES if record.death else NO if is_alive else None,
        "last_day": since_first(record.last_day),
        "death_cause": record.text(fields.DEATH_CAUSE),
    }
    days: dict[int | None, dict[str, Cell | None]] = {}
    for entry in dated_entries(record):
        key = entry.variable
        if key == fields.AGE or (key in catalogue and catalogue[key].kind == Variable.Kind.TEXT):
            continue
        if entry.day not in days:
            age = record.age_on(entry.day)
            days[entry.day] = dict(patient, day=since_first(entry.day), age=age and min(age, OLDEST_SHOWN))
        row = days[entry.day]
        if key not in row:
            row[key] = entry.text or YES if entry.value is None else plain_number(entry.value)
            row |= {f"{key}_comparator": entry.comparator} if entry.comparator else {}
    return list(days.values()) or [dict(patient)]


def _dictionary(catalogue: Catalogue, used: set[str]) -> Iterator[list[str]]:
    yield ["column", "meaning", "kind", "unit", "answers", "loinc"]
    yield from ([column, meaning, "", "", "", ""] for column, meaning in _OWN_COLUMNS.items())
    for variable in (variable for variable in catalogue.recordable if variable.key in used):
        is_number = variable.kind == Variable.Kind.NUMBER
        answers = (
            "" if is_number else "; ".join(f"{code} = {label}" for code, label in variable.levels.items())
        )
        loinc = next(iter(variable.codes.get("loinc", [])), "")
        meaning = f"{variable.name}, the first of that day" if is_number else variable.name
        yield [variable.key, meaning, variable.kind, variable.unit, answers, loinc]
        if (column := f"{variable.key}_comparator") in used:
            yield [column, f"< or > where {variable.key} is only the limit of measurement", "", "", "", ""]
