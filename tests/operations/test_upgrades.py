import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.operations.sample_backup import FOLDER


@pytest.mark.parametrize("archive", sorted(FOLDER.glob("*.zip")), ids=lambda archive: archive.stem)
def test_the_backup_of_each_release_opens_whole(archive, new_installation):
    new_installation.command("restore", archive)
    expected = json.loads(archive.with_suffix(".json").read_text())
    assert new_installation.run("sample_registry:open_everything") == expected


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
