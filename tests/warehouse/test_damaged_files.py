"""A snapshot is a cache: damage to it, or an erasure under its readers, changes no answer."""

import errno
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from django.db import connection

from hospitals.gate import Gate, Use
from patients.models import Patient
from patients.records.save import save_record
from patients.warehouse import files, manifest, readers
from patients.warehouse.erase import erase_patient
from patients.warehouse.snapshot import open_snapshot
from patients.warehouse.tables import SCHEMAS
from tests.fixtures.records import add_patient, add_patients, entries

DAMAGE = {
    "emptied": lambda file, whole: file.write_bytes(b""),
    "truncated": lambda file, whole: file.write_bytes(whole[:-9]),
    "one bit": lambda file, whole: file.write_bytes(whole[:40] + bytes([whole[40] ^ 1]) + whole[41:]),
    "deleted": lambda file, whole: file.unlink(),
}


@pytest.fixture
def patients(cast, settings, tmp_path):
    settings.SNAPSHOT_ROOT = tmp_path
    added = [add_patient(cast.hospital, str(sbp), {0: {"sbp": f"{sbp} mmHg"}}) for sbp in (120, 150)]
    pressures(cast)
    return added


def opened(cast):
    return open_snapshot(Gate.operator().scope(cast.hospital.pk, Use.ANALYSES))


def pressures_in(snapshot):
    for table in SCHEMAS:
        snapshot.rows(f"FROM stored_{table}")
    return [value for (value,) in snapshot.rows("SELECT value FROM facts ORDER BY patient")]


def pressures(cast):
    with opened(cast) as snapshot:
        return pressures_in(snapshot)


def patients_on_disk(folder):
    return {patient for file in folder.rglob("*.patients") for patient in pq.read_table(file)[0].to_pylist()}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_rebuilt(cast, patients, tmp_path, damage):
    for kind in [*SCHEMAS, "jsonl"]:
        file = max(tmp_path.rglob(f"*.{kind}"), key=lambda file: file.stat().st_mtime_ns)
        whole = file.read_bytes()
        DAMAGE[damage](file, whole)
        assert pressures(cast) == [120, 150]
        [listing] = tmp_path.rglob(manifest.FILE_NAME)
        rebuilt = manifest.Manifest.read(listing.parent)
        assert rebuilt.checksums and file.name not in rebuilt.checksums
        files.forget_patients(cast.hospital.pk, files.current_catalogue(cast.hospital.pk))


def test_a_file_is_checked_again_only_once_it_has_changed(cast, patients, tmp_path, monkeypatch):
    monkeypatch.setattr(manifest, "SETTLED_AFTER_SECONDS", 0)
    pressures(cast)
    checked, checksum_of = [], manifest.checksum_of
    monkeypatch.setattr(manifest, "checksum_of", lambda file: checked.append(file) or checksum_of(file))
    assert (pressures(cast), checked) == ([120, 150], [])
    [facts] = tmp_path.rglob("*.facts")
    DAMAGE["one bit"](facts, facts.read_bytes())
    assert (pressures(cast), checked) == ([120, 150], [facts])


@pytest.mark.parametrize("trouble", ["damage", "a full disk"])
def test_an_erasure_leaves_no_rows_in_spite_of(cast, patients, tmp_path, monkeypatch, trouble):
    def fail(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        if trouble == "damage":
            next(tmp_path.rglob("*.facts")).write_bytes(b"")
        else:
            patched.setattr(pq, "write_table", fail)
        erase_patient(Gate(cast.doctor), patients[1].pk)
    assert patients[1].pk not in patients_on_disk(tmp_path)
    assert pressures(cast) == [120]


def test_a_reader_keeps_its_files_until_it_ends_and_no_longer(cast, patients, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "WAIT_FOR_READERS_SECONDS", 0)
    monkeypatch.setattr(readers, "_ABANDONED_AFTER_NS", 0)
    (tmp_path / "readers" / "all-1-killed").touch()
    with opened(cast) as before:
        save_record(Gate(cast.doctor), patients[0], entries({0: {"sbp": "125 mmHg"}}))
        erase_patient(Gate(cast.doctor), patients[1].pk)
        files.forget_erased_patients()
        assert (pressures_in(before), pressures(cast)) == ([120, 150], [125])
    with opened(cast) as after:
        files.forget_erased_patients()
        assert patients_on_disk(tmp_path) == {patients[0].pk}
        assert pressures_in(after) == [125]


def test_erasing_while_others_read_charts_gives_no_error(transactional_db, cast, client_of):
    add_patients(cast.hospital, {str(number): entries({0: {"sbp": "150 mmHg"}}) for number in range(12)})
    is_over = threading.Event()

    def read(client):
        statuses = set()
        try:
            while not (statuses and is_over.is_set()):
                statuses.add(client.get("/api/v1/reports/gender/").status_code)
        finally:
            connection.close()
        return statuses

    assert client_of(cast.doctor).get("/api/v1/reports/gender/").status_code == 200
    with ThreadPoolExecutor() as pool:
        readings = pool.map(read, [client_of(person) for person in (cast.colleague, cast.hospital_admin)])
        try:
            for patient in Patient.objects.all()[:10]:
                erase_patient(Gate(cast.doctor), patient.pk)
        finally:
            is_over.set()
    assert list(readings) == [{200}, {200}]
