"""Undoing an import leaves what the other imports and the edits would, and says so truthfully."""

import random

import pytest

from hospitals.gate import Gate
from patients.models import Patient
from patients.records.dates import date_of
from patients.records.history import revert
from patients.records.merge import merge_patients
from patients.records.moves import move
from patients.records.read import read_record
from patients.records.save import save_record
from patients.records.undo_import import undo_import
from tests.exchange.conftest import Desk
from tests.fixtures.records import entries, when
from tests.records.ways_in import words_of

HEADING = "record_number,birth_date,visit_date,sbp,heart_attack\n"
DAY, GATE = "2023-01-05", Gate.operator()


def load(desk, *rows):
    desk.load(HEADING + "".join(f"{number},1950-01-01,{day},{rest}\n" for number, day, rest in rows))
    return desk.transfer.batch


def edit(desk, number, visits=None, **fields):
    patient = Patient.objects.get(hospital=desk.hospital, record_number=number)
    return save_record(GATE, patient, entries(visits, **fields))


def test_what_another_import_also_sent_stays_until_that_is_undone_too(desk):
    first = load(desk, ("C1", DAY, "150,"))
    second = load(desk, ("C1", DAY, "150,"), ("C2", DAY, "130,"))
    (stay,) = undo_import(GATE, first)["stays"]
    assert [(each["reason"], each["batch"]) for each in stay["reasons"]] == [("sent_again", second.pk)]
    assert desk.values("C1", "sbp") == [150]
    assert undo_import(GATE, second)["patients_removed"] == 2
    assert desk.records() == {}


@pytest.mark.parametrize("order", [1, -1])
def test_values_go_whichever_import_is_undone_first(desk, order):
    for batch in [load(desk, ("1", DAY, f"{sbp},")) for sbp in (150, 160)][::order]:
        undo_import(GATE, batch)
    assert desk.records() == {}


@pytest.mark.parametrize("is_import_kept", [False, True])
def test_values_go_from_a_record_that_they_were_merged_into(desk, is_import_kept):
    load(desk, ("old", "2020-01-01", "120,"))
    batch = load(desk, ("new", DAY, "150,stemi"))
    ids = [desk.records()[number].patient_id for number in ("old", "new")]
    merge_patients(GATE, *(ids[::-1] if is_import_kept else ids))
    undo_import(GATE, batch)
    (record,) = desk.records().values()
    assert [[entry.text for entry in each.values] for each in record.encounters] == [["120"]]


def test_a_corrected_date_or_a_reverted_edit_keeps_nothing(desk):
    batch = load(desk, ("1", DAY, "150,stemi"))
    patient = Patient.objects.get()
    revert(GATE, patient.pk, edit(desk, "1", {DAY: {"sbp": "155 mmHg"}}).number)
    save_record(GATE, patient, move(read_record(patient.pk).encounters[0], when("2023-05-01")))
    undo_import(GATE, batch)
    assert desk.records() == {}


class TestThePage:
    @pytest.fixture(autouse=True)
    def _imported(self, cast, client_of, tmp_path, run_jobs):
        self.desk, self.doctor, self.run_jobs = (
            Desk(cast.hospital, tmp_path),
            client_of(cast.doctor),
            run_jobs,
        )

    def press(self, **data):
        path = f"/imports/{self.desk.transfer.pk}/undo/"
        self.doctor.post(path, data)
        self.run_jobs()
        return self.doctor.get(path)

    def confirm(self):
        self.desk.transfer.refresh_from_db()
        return words_of(self.press(previewed=self.desk.transfer.counts["undo"]["digest"]))

    def test_it_names_who_stays_before_and_after(self):
        load(self.desk, *((number, DAY, "150,stemi") for number in "ABC"))
        for number in "AB":
            edit(self.desk, number, {DAY: {"sbp": "145 mmHg"}})
        preview = self.press()
        stays = "Record AA Systolic pressure Entered or corrected since. Heart attack"
        assert stays in words_of(preview) and "Who goes Record C" in words_of(preview)
        assert f'href="/patients/{self.desk.records()["A"].patient_id}/"' in preview.text
        assert len(self.desk.records()) == 3
        after = self.confirm()
        assert "This import was undone" in after and stays in after
        assert {number: self.desk.values(number, "sbp") for number in self.desk.records()} == {
            "A": [145],
            "B": [145],
        }

    def test_a_preview_that_no_longer_holds_is_shown_again(self):
        load(self.desk, ("A", DAY, "150,"), ("B", DAY, "150,"))
        self.press()
        edit(self.desk, "A", {DAY: {"sbp": "145 mmHg"}})
        assert "nothing was undone" in self.confirm()
        assert len(self.desk.records()) == 2

    def test_a_record_that_would_become_impossible_is_named(self):
        heading = "record_number,birth_date,visit_date,death_date\n"
        for died in ("2023-02-01", "2023-09-01"):
            self.desk.load(f"{heading}A,1950-01-01,{DAY},{died}\n")
        edit(self.desk, "A", {"2023-05-01": {"sbp": "120 mmHg"}})
        page = words_of(self.press())
        assert "Record A: The record has a visit: 1 May 2023 is after the date of death (1 Feb 2023)" in page
        assert "This import was undone" not in self.confirm()


@pytest.mark.parametrize("seed", range(12))
def test_any_imports_edits_and_undos_leave_what_the_rest_would(desk, seed):
    chance, said = random.Random(seed), []  # Each step's batch, and its values by patient and day.
    cells = [(number, day) for number in "ABC" for day in ("2022-03-01", DAY)]
    for _ in range(12):
        imports = [step for step in said if step[0].kind == "import"]
        action = chance.choice(["import", "import", "edit", "undo", "undo"])
        if action == "undo" and imports:
            said.remove(step := chance.choice(imports))
            foreseen = undo_import(GATE, step[0], dry_run=True)
            assert undo_import(GATE, step[0]) == foreseen | {"done": True}
        elif action == "edit" and (numbers := sorted(desk.records())):
            cell, sbp = (chance.choice(numbers), chance.choice(cells)[1]), chance.choice([120, 130, 140])
            if batch := edit(desk, cell[0], {cell[1]: {"sbp": f"{sbp} mmHg"}}):
                said.append((batch, {cell: sbp}))
        else:
            values = {cell: chance.choice([120, 130]) for cell in chance.sample(cells, chance.randint(1, 4))}
            said.append((load(desk, *((*cell, f"{sbp},") for cell, sbp in values.items())), values))

        expected = {cell: sbp for _, values in said for cell, sbp in values.items()}
        records = desk.records()
        assert set(records) == {number for number, _ in expected}
        stored = {
            (number, str(date_of(each.when.day))): (each.kind, [entry.value for entry in each.values])
            for number, record in records.items()
            for each in record.encounters
        }
        assert stored == {cell: ("", [sbp]) for cell, sbp in expected.items()}
        assert all(record.birth == when("1950-01-01") for record in records.values())
