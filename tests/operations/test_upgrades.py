import json
import sqlite3
import zlib
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from hashlib import sha256
from zipfile import ZipFile

import pytest

from tests.operations.sample_backup import FOLDER


def first_backup_with(added, path):
    """The first release's sample, with these rows in these tables."""
    with ZipFile(FOLDER / "0.1.0.zip") as sample:
        members = {name: sample.read(name) for name in sample.namelist()}
    manifest = json.loads(members["manifest.json"])
    for table, rows in added.items():
        members[f"tables/{table}.jsonl"] = "".join(f"{json.dumps(row)}\n" for row in rows)
        manifest["tables"][table]["rows"] = len(rows)
    with ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return path


@pytest.mark.database
@pytest.mark.parametrize("archive", sorted(FOLDER.glob("*.zip")), ids=lambda archive: archive.stem)
def test_the_backup_of_each_release_opens_whole(archive, new_installation):
    new_installation.command("restore", archive)
    expected = json.loads(archive.with_suffix(".json").read_text())
    assert new_installation.run("sample_registry:open_everything") == expected


@pytest.mark.database
def test_the_files_of_the_first_release_survive_the_move_into_one_storage(new_installation, tmp_path):
    large, at, uuid = bytes(range(251)) * 9000, "2026-01-01 00:00:00+00:00", "0" * 32
    pieces = [b64encode(zlib.compress(piece)).decode() for piece in (large[: 2**20], large[2**20 :])]
    added = {
        "patients.transfer": [[1, "export", 1, None, at, {}, None, None, {}, {}, True]],
        "patients.storedfile": [[1, 1, "export", "a.csv", len(large)], [2, 1, "export", "empty.csv", 0]],
        "patients.chunk": [[1, 1, pieces[0]], [2, 1, pieces[1]]],
        "mining.upload": [[uuid, "a.xml", b64encode(b"<a/>").decode(), at]],
        "reports.reportfile": [[1, "A", "pdf", b64encode(large).decode(), at, None, 1, False, *[None] * 3]],
    }
    new_installation.command("restore", first_backup_with(added, tmp_path / "files.zip"))
    expected = [sha256(content).hexdigest() for content in (large, b"", b"<a/>", large)]
    assert new_installation.run("inside:digests_of_files") == expected


@pytest.mark.database
def test_saved_reports_of_the_first_release_keep_their_schedule(new_installation, tmp_path):
    saved = [
        [1, "Due", 1, False, 1, "age", "hospital=1&sex=female", True, "2026-01-01"],
        [2, "Made", 1, False, 1, "year", "hospital=1", True, "2199-01-01"],
        [3, "On request", 1, False, 1, "year", "hospital=1", False, None],
    ]
    backup = first_backup_with({"reports.savedreport": saved}, tmp_path / "saved.zip")
    new_installation.command("restore", backup)
    assert new_installation.run("inside:scheduled_reports") == ["Monthly PDF: Due", "Monthly Workbook: Due"]


@pytest.mark.database
def test_the_first_release_keeps_its_starters_and_its_work_list_is_dated_by_visit(new_installation):
    with ZipFile(FOLDER / "0.1.0.zip") as sample:
        tables = json.loads(sample.read("manifest.json"))["tables"]

        def stored(table, *columns):
            rows = map(json.loads, sample.read(f"tables/{table}.jsonl").splitlines())
            return [[row[tables[table]["columns"].index(name)] for name in columns] for row in rows]

        expected = {
            "models": stored("mining.riskmodel", "id", "starter", "auroc"),
            "entries": [[*row, False] for row in stored("mining.worklistentry", "id", "day")],
        }
    new_installation.command("restore", FOLDER / "0.1.0.zip")
    assert new_installation.run("inside:models_and_work_list") == expected


def test_processes_that_start_together_migrate_once(new_installation):
    with ThreadPoolExecutor() as pool:
        listed = list(pool.map(lambda _: new_installation.command("models", "list"), range(2)))
    assert listed[0] == listed[1] != ""


def test_a_database_that_a_later_release_has_used_is_refused(embedded):
    with closing(sqlite3.connect(embedded.home / "cardiomine.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO django_migrations (app, name, applied) VALUES ('jobs', '9999', '2099-01-01')"
        )
    assert "A later version" in embedded.command("serve", "--port", "0", succeeds=False)
