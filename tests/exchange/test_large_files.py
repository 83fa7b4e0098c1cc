"""A large import is planned by other processes and written in parcels, and comes out the same."""

import pytest

from core.bulk_sql import PackedRows
from core.csv_files import csv_text
from core.errors import UserError
from patients.exchange import pipeline, staging, storage
from patients.exchange.report import Report
from patients.models import Patient, Revision, SearchTerm
from patients.records import batches

HEADINGS = ["record_number", "family_name", "birth_date", "visit_date", "pulse", "note"]
NOTE = "Tab\there, \\N and\na second line"


def ward():
    rows = [[n, f"Name{n}", f"1950-01-{n % 28 + 1:02}", "2022-01-01", 50 + n, NOTE] for n in range(10, 40)]
    rows[25][1:3] = rows[2][1:3]  # One person under two numbers, groups apart.
    rows[7][3] = "2022-02-31"
    rows[15][4] = "n/a"
    return csv_text([HEADINGS, *rows])


def outcome(desk, report):
    refused = b"".join(storage.blocks_of(desk.transfer.files.get()))
    patients = Patient.objects.filter(hospital=desk.hospital).order_by("pk")
    terms = SearchTerm.objects.filter(patient__in=patients).values_list("term", "patient__record_number")
    return (
        report,
        refused,
        desk.entries(),
        list(patients.values_list("record_number", "recency")),
        sorted(terms),
    )


@pytest.mark.slow
def test_planning_in_other_processes_changes_nothing(
    transactional_db, desk, other_desk, settings, monkeypatch
):
    settings.MINING_THREADS = 2
    for each in (desk, other_desk):
        each.load(csv_text([HEADINGS, [20, "Name20", "1950-01-21", "2022-01-01", 99, ""]]))
    file = ward()
    with monkeypatch.context() as in_turn:
        in_turn.setattr(Report, "wants_records", True)
        expected = outcome(other_desk, other_desk.load(file, skip_invalid=True))

    monkeypatch.setattr(pipeline, "CELLS_WORTH_PROCESSES", 0)
    monkeypatch.setattr(staging, "PATIENTS_PER_QUERY", 4)
    report = desk.load(file, skip_invalid=True)
    assert outcome(desk, report) == expected
    assert [(each["number"], each["stored_number"]) for each in report["questions"]] == [("35", "12")]
    assert (report["new_patients"], report["rows"]["updated"], report["error_count"]) == (27, 1, 2)
    assert desk.values("39", "note") == [NOTE]


def test_a_fault_in_writing_the_last_revisions_leaves_nothing(transactional_db, desk, settings, monkeypatch):
    """On PostgreSQL, a second connection writes them."""
    settings.MINING_THREADS = 1
    insert = PackedRows.insert

    def failing(rows, model, owner, ids, **shared):
        if len(ids) < 10:
            raise UserError("No room.")
        insert(rows, model, owner, ids, **shared)

    monkeypatch.setattr(pipeline, "CELLS_WORTH_PROCESSES", 0)
    monkeypatch.setattr(batches, "patients_per_lock", lambda: 10)
    monkeypatch.setattr(PackedRows, "insert", failing)
    with pytest.raises(UserError, match="No room"):
        desk.send(ward(), skip_invalid=True)
    assert not Patient.objects.exists()
    assert not Revision.objects.exists()


def test_the_lock_is_taken_for_a_few_patients_at_a_time(desk, monkeypatch):
    locked, before_each = batches.locked, []

    def counting(hospital_id):
        before_each.append(Patient.objects.count())
        return locked(hospital_id)

    monkeypatch.setattr(batches, "patients_per_lock", lambda: 10)
    monkeypatch.setattr(batches, "locked", counting)
    desk.load(ward(), skip_invalid=True)
    assert before_each == [0, 10, 20, 28]
    assert desk.values("39", "note") == [NOTE]
