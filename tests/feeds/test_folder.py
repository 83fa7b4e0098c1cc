"""The watched folder."""

import json
import sys

import pytest

from core.errors import UserError
from hospitals.models import AuditEvent
from patients.exchange import importing
from patients.exchange.feeds import access, folder
from patients.exchange.feeds.intake import Intake
from patients.exchange.mapping import Mapping
from patients.models import Patient, Transfer
from patients.warehouse.erase import erase_patient
from tests.feeds.conftest import all_rows
from tests.feeds.samples import HIP, adt, bundle, encounter, observation, oru, patient, pid

TABLE = "record_number,sex,birth_date,visit_date,sbp (mmHg)\n{},female,1951-03-14,2023-06-02,148\n"


@pytest.fixture
def look(ward, tmp_path, monkeypatch):
    """Looks once, and returns the files that are then there."""
    monkeypatch.setattr(folder, "QUIET_SECONDS", 0)
    watcher = folder.FolderWatcher(ward.intake, tmp_path)

    def look():
        watcher.look()
        return sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file())

    return look


def test_a_taken_file_leaves_a_receipt_that_names_nobody(ward, look, tmp_path):
    (tmp_path / "a.hl7").write_bytes(oru() + adt() + adt(diagnosis=HIP, person=pid("008", "Tarnwick^Bea")))
    resources = [patient("009", "Orme"), encounter("009"), observation(55, number="009")]
    (tmp_path / "b.json").write_text(json.dumps(bundle(*resources)))
    (tmp_path / "c.ndjson").write_text(
        json.dumps(observation(60, 5, "009")) + "\n" + json.dumps(resources[0])
    )
    assert look() == ["done/a.hl7.txt", "done/b.json.txt", "done/c.ndjson.txt"]
    assert (ward.values(), ward.values("009")) == ([840], [55, 60])
    assert "2 of 3: It is stored." in (receipt := (tmp_path / "done/a.hl7.txt").read_text())
    assert "Tarnwick" not in receipt


def test_a_result_in_a_file_before_its_admission_joins_the_record(ward, look, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "RECALL_SECONDS", 0)
    (tmp_path / "a.hl7").write_bytes(oru() + oru(person=pid("008", "Tarnwick^Bea")))
    (tmp_path / "b.json").write_text(
        json.dumps(bundle(patient("009", "Orme"), observation(55, number="009")))
    )
    assert look() == look() == ["done/a.hl7.txt", "done/b.json.txt"]
    assert "Quillet" not in all_rows()
    ward.intake = Intake(ward.feed)  # As after a restart.
    ward.send(adt())
    ward.post(bundle(patient("009", "Orme"), encounter("009")))
    assert (ward.values(), ward.values("009"), ward.held()) == ([840], [55], ["early"])
    assert "Tarnwick" not in all_rows()
    (table := tmp_path / "new.tmp").write_text(TABLE.format("008"))
    importing.import_here(ward.hospital, [table], Mapping())
    look()
    assert (ward.values("008"), ward.held()) == ([840], [])


@pytest.mark.parametrize(("others", "held"), [("refuse", ["early"] * 3), ("drop", [])])
def test_failed_holds_nothing_of_those_who_are_not_enrolled(ward, look, tmp_path, others, held):
    ward.for_others(others)
    stranger = pid("008", "Tarnwick^Bea")
    (tmp_path / "a.hl7").write_bytes(adt() + oru(person=stranger) + oru("high") + oru("low", 2, stranger))
    resources = [patient("009", "Orme"), encounter("009"), observation("high", number="009")]
    resources += [patient("010", "Vane"), encounter("010"), patient("008", "Tarnwick")]
    (tmp_path / "b.json").write_text(json.dumps(bundle(*resources)))
    assert look() == ["failed/a.hl7", "failed/a.hl7.txt", "failed/b.json", "failed/b.json.txt"]
    kept = "".join(path.read_text() for path in (tmp_path / "failed").iterdir())
    assert not any(word in kept for word in ("Tarnwick", '"low"', "Vane"))
    assert (ward.held(), Patient.objects.count()) == (held, 2)
    for name, wrong in [("a.hl7", b"high"), ("b.json", b'"high"')]:
        (tmp_path / name).write_bytes((tmp_path / "failed" / name).read_bytes().replace(wrong, b"9"))
    look()
    assert ward.values() == ward.values("009") == [9]


def test_a_link_in_place_of_done_leads_the_listener_nowhere(ward, look, tmp_path, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (tmp_path / "done").rmdir()
    (tmp_path / "done").symlink_to(elsewhere)
    (tmp_path / "a.hl7").write_bytes(adt())
    with pytest.raises(UserError, match="not a link"):
        look()
    assert not list(elsewhere.iterdir())
    (tmp_path / "done").unlink()
    assert look() == ["done/a.hl7.txt"]


def test_a_half_written_file_waits(ward, look, tmp_path):
    whole = adt() + oru()
    cut = whole.index(b"840") + 1
    (tmp_path / "a.hl7").write_bytes(whole[:cut])
    (tmp_path / "b.hl7.part").write_bytes(whole)
    (tmp_path / "c.hl7").touch()
    assert look() == ["a.hl7", "b.hl7.part", "c.hl7"]
    with (tmp_path / "a.hl7").open("ab") as file:
        file.write(whole[cut:])
    assert look() == ["b.hl7.part", "c.hl7", "done/a.hl7.txt"]
    assert ward.values() == [840]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells whether a file is open")
def test_a_file_waits_while_its_writer_has_it_open(ward, look, tmp_path):
    with (tmp_path / "a.hl7").open("wb", buffering=0) as file:
        file.write(adt())
        assert look() == ["a.hl7"]
        file.write(oru())
    assert look() == ["done/a.hl7.txt"]
    assert ward.values() == [840]


def test_a_failed_file_is_kept_with_its_reason_until_an_erasure(ward, look, tmp_path):
    (tmp_path / "a.hl7").write_bytes(adt() + oru("high") + oru(55, 2))
    (tmp_path / "b.json").write_text('{"resourceType": }')
    assert look() == ["failed/a.hl7", "failed/a.hl7.txt", "failed/b.json", "failed/b.json.txt"]
    assert 'Message 2: "high" in OBX-5' in (tmp_path / "failed/a.hl7.txt").read_text()
    assert "not valid JSON" in (tmp_path / "failed/b.json.txt").read_text()
    assert (ward.values(), len(look())) == ([55], 4)
    erase_patient(ward.doctor, ward.patient().pk)
    assert look() == []


def test_a_message_whose_header_is_cut_short_is_kept(ward, look, tmp_path):
    (tmp_path / "a.hl7").write_bytes(adt() + b"MSH|^~\\&|LAB\r" + oru().partition(b"\r")[2])
    assert look() == ["failed/a.hl7", "failed/a.hl7.txt"]
    assert "no type in MSH-9" in (tmp_path / "failed/a.hl7.txt").read_text()
    assert b"OBX" in (tmp_path / "failed/a.hl7").read_bytes()


def test_a_table_is_imported_unless_it_would_enrol_somebody(ward, look, tmp_path):
    ward.send(adt())
    (tmp_path / "known.csv").write_text(TABLE.format("007"))
    (tmp_path / "new.csv").write_text(TABLE.format("ZX-4471"))
    assert look() == ["done/known.csv.txt", "failed/new.csv.sealed", "failed/new.csv.sealed.txt"]
    assert (ward.values(variable="sbp"), Transfer.objects.count()) == ([148], 1)
    assert "ZX-4471" not in all_rows() + (tmp_path / "failed/new.csv.sealed").read_text()
    assert AuditEvent.objects.get(action="import.finished").who == "Feed: Laboratory"
    ward.enrols("all")
    (tmp_path / "failed/new.csv.sealed").rename(tmp_path / "new.csv.sealed")
    assert "done/new.csv.sealed.txt" in look()
    assert Patient.objects.count() == 2


def test_files_stay_while_the_feed_is_stopped(ward, look, tmp_path):
    access.revoke_feed(ward.admin, ward.feed.pk)
    (tmp_path / "a.hl7").write_bytes(adt())
    (tmp_path / "b.csv").write_text(TABLE.format("007"))
    assert look() == ["a.hl7", "b.csv"]
    assert not Patient.objects.exists()
