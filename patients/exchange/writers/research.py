"""Writes the de-identified research table, a row per encounter, with its data dictionary."""

import pickle
import random
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from core.csv_files import csv_text
from patients.catalogue.current import Catalogue
from patients.exchange.writers.cells import Cell, plain_number
from patients.models.variable import NO, YES, Variable
from patients.records import entries as fields
from patients.records.dates import DAYS_PER_YEAR
from patients.records.encounters import ARRIVED_AT, DISCHARGED_AT, MEASURED_IN_STAY, Encounter
from patients.records.entries import Entry
from patients.records.record import Record

OLDEST_SHOWN = 90
_OWN_COLUMNS = {
    "study_id": "A random number, drawn anew for each export",
    "sex": "female, male, other or unknown",
    "day": "Days since the patient's first visit. Blank where the record is undated, and past the age of 90",
    "age": f"Completed years on that day. {OLDEST_SHOWN} stands for {OLDEST_SHOWN} and over",
    "visit": "yes if there was a visit that day",
    "heart_attack": "The type of a heart attack recorded that day, or no. Blank is unknown",
    "first_heart_attack_day": "Day of the patient's first heart attack",
    "followed_for_heart_attack_day": "Day up to which heart attacks would have been recorded",
    "died": "yes, or no if alive on last_day. Blank is unknown",
    "last_day": "Day of death, or the last day on which the patient was known to be alive",
    "death_cause": ", ".join(fields.DEATH_CAUSES),
    "cut_at_90": "yes if the record goes on past the age of 90. Follow-up is then given only up to that age",
    "encounter": "visit, admission, follow_up, or results for those that came with none of these",
    "days_in_hospital": "Days from arrival to discharge or death",
}
Row = dict[str, Cell | None]
Rows = list[Row]
Piece = tuple[set[str], list[bytes]]  # The columns that some patients use, and each one's pickled rows.


def research_piece(catalogue: Catalogue, records: Iterable[Record]) -> Piece:
    patients = [_rows_of(record, catalogue) for record in records]
    return {column for rows in patients for row in rows for column in row}, list(map(pickle.dumps, patients))


def write_research(catalogue: Catalogue, pieces: Iterable[Piece], file: IO[bytes]) -> None:
    """The columns are known only at the end, and patients go out in random order, so rows wait on disk."""
    places, used = [], set[str]()
    with tempfile.TemporaryFile() as waiting, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for columns, patients in pieces:
            used |= columns
            for rows in patients:
                places.append(waiting.tell())
                waiting.write(rows)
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


def _last_day_shown(record: Record) -> int | None:
    """An age and a count of days add up, so the count ends before the sum can show an age over 90."""
    days = (entry.day for entry in record.entries.values() if entry.variable != fields.BIRTH)
    first = min((day for day in days if day is not None), default=None)
    if first is None or (age := record.age_on(first)) is None:
        return None
    return first + max(364, int((OLDEST_SHOWN - age) * DAYS_PER_YEAR) - 1)


def _rows_of(record: Record, catalogue: Catalogue) -> Rows:
    origin, end = next(iter(record.contact_days), None), _last_day_shown(record)

    def is_cut(day: int | None) -> bool:
        return day is not None and end is not None and day > end

    def since_first(day: int | None) -> int | None:
        return None if day is None or origin is None or is_cut(origin) or is_cut(day) else day - origin

    followed_to, last_day = record.followed_for_attacks_to, record.last_day
    is_alive = last_day is not None or record.field(fields.LAST_ALIVE)
    has_died = record.death and not is_cut(last_day)
    patient: Row = {
        "sex": record.sex,
        "first_heart_attack_day": since_first(record.attacks[0].when.day) if record.attacks else None,
        "followed_for_heart_attack_day": since_first(end if is_cut(followed_to) else followed_to),
        "died": YES if has_died else NO if is_alive else None,
        "last_day": since_first(end if is_cut(last_day) else last_day),
        "death_cause": record.text(fields.DEATH_CAUSE) if has_died else "",
        "cut_at_90": YES if is_cut(last_day) else None,
    }
    rows = []
    for encounter in record.encounters:
        age = record.age_on(encounter.when.day)
        row = dict(patient, day=since_first(encounter.when.day), age=age and min(age, OLDEST_SHOWN))
        row |= {"visit": YES if encounter.header else None, "encounter": encounter.kind or fields.VISIT}
        row["heart_attack"] = encounter.answer(fields.HEART_ATTACK)
        for key in {entry.variable for entry in encounter.values} & catalogue.keys():
            # The formula of an eGFR, with the creatinine, gives back the age.
            if not (key == "egfr" and (age or 0) >= OLDEST_SHOWN):
                row |= _cells_of(encounter, catalogue[key], is_cut)
        rows.append(row)
    return rows or [patient]


def _cells_of(encounter: Encounter, variable: Variable, is_cut: Callable[[int | None], bool]) -> Row:
    key, first = variable.key, encounter.results(variable.key)[0]
    if variable.kind == Variable.Kind.TEXT:
        return {}
    if variable.kind == Variable.Kind.TIME:
        instant, start = encounter.instant(key), encounter.when.day
        if key == ARRIVED_AT or not instant or start is None or is_cut(instant.day):
            return {}
        days: Row = {"days_in_hospital": instant.day - start} if key == DISCHARGED_AT else {}
        return days | {f"{key}_minutes": encounter.minutes(ARRIVED_AT, key)}
    if variable.kind != Variable.Kind.NUMBER:
        return {key: encounter.answer(key) if variable.is_known_later else first.text}
    if not encounter.is_admission:
        return _number(key, first) | (
            _number(f"{key}_peak", encounter.peak(key)) if encounter.results(key)[1:] else {}
        )
    on_arrival = first if key in MEASURED_IN_STAY else encounter.on_arrival(key)
    return _number(key, on_arrival) | _number(f"{key}_peak", encounter.peak(key))


def _number(column: str, entry: Entry | None) -> Row:
    if entry is None or entry.value is None:
        return {}
    sign: Row = {f"{column}_comparator": entry.comparator} if entry.comparator else {}
    return {column: plain_number(entry.value)} | sign


def _dictionary(catalogue: Catalogue, used: set[str]) -> Iterator[list[str]]:
    yield ["column", "meaning", "kind", "unit", "answers", "loinc"]
    yield from ([column, meaning, "", "", "", ""] for column, meaning in _OWN_COLUMNS.items())
    for variable in catalogue.recordable:
        key, name, loinc = variable.key, variable.name, next(iter(variable.codes.get("loinc", [])), "")
        if variable.kind == Variable.Kind.NUMBER:
            moment = "the first" if key in MEASURED_IN_STAY else "on arrival, or the first of a visit"
            peak = "the highest of an admission, or of a visit with several"
            for column, meaning in ((key, f"{name}, {moment}"), (f"{key}_peak", f"{name}, {peak}")):
                if column in used:
                    yield [column, meaning, variable.kind, variable.unit, "", loinc]
                if (sign := f"{column}_comparator") in used:
                    yield [sign, f"< or > where {column} is only the limit of measurement", "", "", "", ""]
        elif variable.kind == Variable.Kind.TIME and f"{key}_minutes" in used:
            yield [
                f"{key}_minutes",
                f"{name}, after the arrival. Before it is negative",
                "number",
                "min",
                "",
                "",
            ]
        elif key in used:
            answers = "; ".join(f"{code} = {label}" for code, label in variable.levels.items())
            yield [key, name, variable.kind, "", answers, loinc]
