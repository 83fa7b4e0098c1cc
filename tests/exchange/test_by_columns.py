"""What is parsed by columns comes out as it does row by row, and as saving each patient alone would."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest

from core.csv_files import csv_text
from hospitals.gate import Gate
from hospitals.models import Hospital
from patients.catalogue.current import current_catalogue
from patients.exchange import parse_columns, plan_groups, staging, storage
from patients.models import Patient, Reminder, Revision, SearchTerm, Variable
from patients.records.dates import ESTIMATED, When
from patients.records.entries import IMPORT, Entry
from patients.records.errors import InvalidRecord
from patients.records.save import register_patient
from patients.records.undo_import import undo_import
from patients.records.values import read_entry
from tests.exchange.conftest import Desk

TODAY = date.today()
ANSWERS = {
    "heart_attack": ["no"] * 6 + ["unknown", "stemi", "yes"],
    "discharge_status": [""] * 30 + ["died"],
    "sbp": ["150", "120", "95"],
    "dbp": ["60"] * 6 + ["95", "96"],
    "letter_or_report": [""] * 8 + ["Seen\ttoday, \\N"],
}
SLIPS = [
    "",
    "",
    "n/a",
    "not done",
    "many",
    "-1",
    "#REF!",
    "unknown",
    "2020-02-30",
    "1999",
    "day 3",
    "undated",
]


def answers_of(variable):
    if variable.kind != Variable.Kind.NUMBER:
        return list(variable.levels) or ["Some words"]
    lowest, highest = variable.possible_min or 0, variable.possible_max or 100
    return [f"{sign}{lowest + (highest - lowest) / part:.2f}" for sign, part in [("", 2), ("", 3), ("<", 4)]]


class Clinic:
    """Made-up patients. Many are at the edge of a rule, or just over it."""

    def __init__(self, seed, keys, size=60):
        self.chance, self.catalogue = random.Random(seed), current_catalogue()
        self.answers = {key: answers_of(self.catalogue[key]) for key in keys} | ANSWERS
        self.people = [self._person(f"N{number:03}") for number in range(size)]

    def _person(self, number):
        pick, is_odd = self.chance.choice, self.chance.random() < 0.4
        recent = [TODAY - timedelta(days) for days in (2, 40, 41, 3000)]
        born = TODAY - timedelta(self.chance.randrange(12_000, 30_000))
        born = pick([born, born, recent[1], date(1897, 1, 1), TODAY + timedelta(9)]) if is_odd else born
        days = self.chance.sample(recent + [TODAY + timedelta(2)] * is_odd, pick([1, 1, 2, 3]))
        fields = {
            "record_number": number,
            "family_name": pick(["", f"Öst-Berg{number}", f"Li {number}"]),
            "sex": pick(["", "female", "male"]),
            "birth_date": str(born.year) if is_odd and pick([True, False, False]) else str(born),
            "death_date": pick(["", "", str(recent[1])]) if is_odd else "",
            "last_known_alive": pick(["", "", "", str(recent[0])]) if is_odd else "",
        }
        return fields, {day: {key: pick([*each, ""]) for key, each in self.answers.items()} for day in days}

    def unit(self, key):
        return self.catalogue[key].unit if key in self.catalogue else ""

    def by_visit(self):
        named = [f"{key} ({self.unit(key)})" if self.unit(key) else key for key in self.answers]
        rows = [
            [*who.values(), day, *said.values()] for who, days in self.people for day, said in days.items()
        ]
        return [[*self.people[0][0], "visit_date", *named], *rows]

    def by_result(self, day_heading):
        pick = self.chance.choice
        parts = [day_heading, "time", "result_id", "variable", "value", "unit", "status"]
        rows = [
            [*who.values(), day, pick(["", "08:30"]), pick(["", "S1"]), key, typed, self.unit(key), status]
            for who, days in self.people
            for day, said in days.items()
            for key, typed in said.items()
            for status in [pick([""] * 200 + ["corrected", "cancelled"])]
        ]
        return [[*self.people[0][0], *parts], *rows]

    def with_slips(self, table):
        headings, *rows = table
        for _ in range(len(self.people) // 2):
            row, other = self.chance.choice(rows), self.chance.choice(rows)
            if self.chance.random() < 0.5:
                rows.append(row := row.copy())
            place = self.chance.randrange(min(len(row), len(other)))
            row[place] = self.chance.choice([*SLIPS, *[other[place], row[place]] * 6])
        self.chance.choice(rows).pop()
        return [headings, *rows]

    def entries(self, who, days):
        def when(typed):
            is_year = len(typed) == 4
            return (
                When.on(date(int(typed), 7, 2), ESTIMATED) if is_year else When.on(date.fromisoformat(typed))
            )

        for key, typed in who.items():
            if typed:
                is_date = key in ("birth_date", "death_date", "last_known_alive")
                yield Entry(key, *when(typed)) if is_date else read_entry(self.catalogue, key, typed)
        for day, said in days.items():
            yield Entry("visit", *When.on(day))
            for key, typed in said.items():
                if typed:
                    yield read_entry(self.catalogue, key, typed, When.on(day), self.unit(key))


def stored(hospital):
    """Every row that a patient has, but for ids. Revisions are in the order in which they were written."""
    rows = {}
    for patient in Patient.objects.filter(hospital=hospital).exclude(state=Patient.State.EMPTY).values():
        rows[patient.pop("id")] = [patient]
        del patient["hospital_id"], patient["created_in_id"]
    reminder = ["kind", "encounter", "first_day", "last_day", "lacks"]
    for model, names in [(Revision, Entry._fields), (SearchTerm, ["term"]), (Reminder, reminder)]:
        for pk, *cells in (
            model.objects.filter(patient__in=rows).order_by("pk").values_list("patient", *names)
        ):
            rows[pk].append(cells)
    return {own[0]["record_number"]: own for own in rows.values()}


@pytest.fixture
def ways(monkeypatch):
    """Counts how patients were parsed. The groups are small, and readings are soon forgotten."""
    parse, counts = parse_columns.ColumnParser.parse, Counter()

    def counting(*arguments):
        parsed = parse(*arguments)
        counts.update("rows" if not each else "screened" if each.listing else "validated" for each in parsed)
        return parsed

    monkeypatch.setattr(parse_columns.ColumnParser, "parse", counting)
    monkeypatch.setattr(parse_columns, "MOST_READINGS", 150)
    monkeypatch.setattr(staging, "PATIENTS_PER_QUERY", 16)
    return counts


def plain_keys():
    return [each.key for each in current_catalogue().recordable if each.kind != Variable.Kind.TIME]


@pytest.mark.parametrize("seed", range(2))
def test_an_import_stores_what_saving_each_patient_alone_does(desk, other_desk, ways, seed):
    """With every variable, so that a rule which the screen does not know shows here."""
    clinic = Clinic(seed, plain_keys()[seed::2])
    report = desk.load(csv_text(clinic.by_visit()), skip_invalid=True)
    refused = set()
    for who, days in clinic.people:
        try:
            register_patient(Gate.operator(), other_desk.hospital, [*clinic.entries(who, days)], IMPORT)
        except InvalidRecord:
            refused.add(who["record_number"])
    table = clinic.by_visit()
    assert {table[error["row"] - 1][0] for error in report["errors"]} == refused
    imported = {number: rows for number, rows in stored(desk.hospital).items() if number not in refused}
    saved = stored(other_desk.hospital)
    assert imported.keys() == saved.keys()
    for number, (listed, *rows) in saved.items():
        assert imported[number][0] == listed
        assert sorted(imported[number][1:], key=str) == sorted(rows, key=str)
    assert refused
    assert min(ways["screened"], ways["validated"]) >= 10


@pytest.mark.parametrize("seed", range(6))
def test_columns_and_rows_agree_on_files_with_slips(db, tmp_path, ways, monkeypatch, seed):
    clinic = Clinic(seed, random.Random(seed).sample(plain_keys(), 3))
    table = clinic.by_result(["date", "visit_date"][seed % 2]) if seed % 3 else clinic.by_visit()
    first, second = (csv_text(clinic.with_slips(each)) for each in ([*map(list, table[:30])], table))

    def history(name):
        desk, steps = Desk(Hospital.objects.create(name=name), tmp_path), []
        for file, skip_invalid in [(second, False), (first, True), (second, True)]:
            report = desk.send(file, skip_invalid=skip_invalid, list_other_codes=True)
            refused = [b"".join(storage.blocks_of(each)) for each in desk.transfer.files.all()]
            steps.append((report, refused, stored(desk.hospital)))
        undo_import(Gate.operator(), desk.transfer.batch, lambda share: None)
        return [*steps, stored(desk.hospital)]

    by_columns = history("Columns")
    assert min(ways["screened"], ways["validated"], ways["rows"]) >= 5
    monkeypatch.setattr(plan_groups, "can_parse_columns", lambda layout: False)
    assert by_columns == history("Rows")
