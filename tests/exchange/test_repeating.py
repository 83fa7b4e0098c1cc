"""Imports are all or nothing, and safe to send again."""

import json
from datetime import date, timedelta

import pytest
from django.db import connection

from hospitals.gate import Gate
from patients.exchange import storage
from patients.models import Patient, Revision, StoredFile
from patients.records.entries import Entry
from patients.records.read import history
from patients.records.save import save_record
from patients.warehouse.erase import erase_patient
from tests.exchange.conftest import counts
from tests.exchange.samples import PLAIN, table
from tests.fixtures.processes import environment_of_test_database, running, wait_until
from tests.fixtures.records import add_patient


def test_the_same_rows_twice_change_nothing_and_one_cell_changes_one_value(desk):
    desk.load(PLAIN)
    again = desk.load(PLAIN)
    assert (counts(again), again["rows"]["unchanged"]) == ((0, 0, 0), 3)

    heading, *rows = PLAIN.replace("162", "165").replace("no,148", ",").splitlines()
    changed = desk.load("\n".join([heading, *reversed(rows)]))
    assert (changed["observations"], changed["rows"]["updated"], changed["rows"]["unchanged"]) == (1, 1, 2)
    assert desk.values("00417", "sbp") == [148, 165]
    ((before, after),) = history(Patient.objects.get(record_number="00417"))[-1].changes
    assert (before.value, after.value) == (162, 165)


def test_a_clash_names_both_rows(desk):
    error = desk.refusal(table("1,2022-01-01,70", "2,2022-01-01,70", "1,2022-01-01,75", columns="pulse"))
    assert "Row 2 says 70 /min, but row 4 says 75" in error["message"]


def test_one_bad_row_saves_nothing_unless_the_good_ones_are_chosen_and_it_can_be_sent_later(desk):
    rows = [f"{number},2022-02-{31 if number == 61 else 10},=1+1" for number in range(2, 102)]
    file = table(*rows, columns="note")
    assert desk.refusal(file)["row"] == 61
    assert not Revision.objects.exists()
    assert counts(desk.send(file, dry_run=True)) == (99, 99, 99)
    assert not desk.records()

    assert counts(desk.load(file, skip_invalid=True)) == (99, 99, 99)
    refused = b"".join(storage.blocks_of(desk.transfer.files.get())).decode()
    assert "is not a date" in refused
    assert ",'=1+1" in refused
    assert counts(desk.load(refused.replace("02-31", "02-10"))) == (1, 1, 1)
    assert desk.values("61", "note") == ["=1+1"]


def test_a_record_number_is_never_matched_at_another_hospital(desk, other_desk):
    other_desk.load(PLAIN)
    assert "not registered" in desk.refusal("record_number,visit_date\n00417,2022-01-01")["message"]
    assert desk.load(PLAIN)["new_patients"] == 2


def test_somebody_else_under_a_known_number_is_refused(desk):
    desk.load(PLAIN)
    stranger = PLAIN.replace("Quillet", "Varnek").replace("1960-12-31", "1971-01-01")
    assert "somebody else" in desk.refusal(stranger)["message"]


def test_rows_follow_a_merge_and_are_refused_for_a_deleted_record(desk):
    kept, duplicate, deleted = (
        add_patient(desk.hospital, number, birth_date=born)
        for number, born in {"1": "1950-01-02", "2": "1950-01-01", "3": "1950-01-02"}.items()
    )
    save_record(Gate.operator(), duplicate, [Entry("merged_into", text=str(kept.pk))])
    save_record(Gate.operator(), deleted, [Entry("deleted", text="yes")])
    desk.load(table("2,2022-01-01,70", columns="pulse"))
    assert desk.values("1", "heart_rate") == [70]
    assert str(desk.records()["1"].birth) == "2 Jan 1950"
    assert "Restore it" in desk.refusal(table("3,2022-01-01"))["message"]


@pytest.mark.parametrize("cause", ["erasure", "age"])
def test_stored_files_and_quoted_cells_do_not_linger(desk, cause):
    desk.load(PLAIN.replace("121", "Quillet"), skip_invalid=True)
    if cause == "erasure":
        erase_patient(Gate.operator(), Patient.objects.get().pk)
    else:
        desk.transfer.created_at -= timedelta(hours=49)
        desk.transfer.save()
        storage.drop_expired()
    desk.transfer.refresh_from_db()
    assert not StoredFile.objects.exists()
    assert (desk.transfer.details, desk.transfer.counts["patients"]) == ({}, 1)


@pytest.mark.slow
def test_a_killed_import_leaves_nothing_visible_and_blocks_nobody(transactional_db, desk):
    days = [date(2000, 1, 1) + timedelta(day) for day in range(10)]
    rows = [f"{number},{day},70" for number in range(4_000) for day in days]
    path = desk.file(table(*rows, columns="pulse"))
    environment = environment_of_test_database()
    with running("import", path, "--hospital", desk.hospital.name, environment=environment) as process:
        wait_until(lambda: Revision.objects.exists() or process.poll() is not None)
        assert process.poll() is None
        add_patient(desk.hospital, "typed meanwhile")
        process.kill()
    connection.close()
    assert list(desk.records()) == ["typed meanwhile"]
    assert counts(desk.load(table(*rows[:20], columns="pulse"))) == (2, 20, 20)
    assert len(desk.records()) == 3


def test_the_command_reports_as_json_and_keeps_no_hospital_of_a_failed_import(cardiomine, tmp_path):
    path = tmp_path / "ward.csv"
    path.write_text(PLAIN.replace("sbp (mmHg)", "upper").replace("female", "2"))
    command = ["import", path, "--hospital", "Fenwick", "--json"]
    failed = json.loads(cardiomine(*command, "--create-hospital", succeeds=False).stdout)
    assert (failed["patients"], failed["errors"][0]["row"], failed["errors"][0]["column"]) == (0, 1, "upper")
    assert (
        "No hospital is named"
        in json.loads(cardiomine(*command, succeeds=False).stdout)["errors"][0]["message"]
    )

    done = cardiomine(*command, "--create-hospital", "--map", "upper=sbp:mmHg", "--answer", "sex:2=female")
    assert counts(json.loads(done.stdout)) == (2, 3, 7)
    cardiomine("export", "--hospital", "fenwick", "--format", "csv", "-o", path)
    assert ",2021-11-23,yes,,unspecified,,ldl,,150.813,mg/dL," in path.read_text()
