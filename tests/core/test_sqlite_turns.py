"""Writers to the embedded database take turns."""

import threading
import time

import pytest
from django.db import OperationalError, connection

from core.sqlite3.base import DatabaseWrapper

pytestmark = pytest.mark.django_db


def connect(file, timeout=60):
    return DatabaseWrapper(connection.settings_dict | {"NAME": file, "OPTIONS": {"timeout": timeout}})


def test_a_writer_that_writes_again_at_once_goes_behind_one_that_waits(tmp_path):
    importer = connect(tmp_path / "db").cursor()
    importer.execute("CREATE TABLE writes (who)")
    importer.execute("BEGIN IMMEDIATE")

    def save():
        doctor = connect(tmp_path / "db")
        doctor.cursor().execute("INSERT INTO writes VALUES ('doctor')")
        doctor.close()

    saving = threading.Thread(target=save)
    saving.start()
    time.sleep(0.5)
    importer.execute("COMMIT")
    importer.execute("INSERT INTO writes VALUES ('import')")
    saving.join()
    assert importer.execute("SELECT who FROM writes").fetchall() == [("doctor",), ("import",)]
    importer.db.close()


def test_a_writer_that_gave_up_leaves_the_way_free(tmp_path):
    first, second = connect(tmp_path / "db").cursor(), connect(tmp_path / "db", timeout=0.05).cursor()
    first.execute("CREATE TABLE writes (who)")
    first.execute("BEGIN IMMEDIATE")
    with pytest.raises(OperationalError, match="locked"):
        second.execute("INSERT INTO writes VALUES ('second')")
    first.execute("COMMIT")
    first.execute("INSERT INTO writes VALUES ('first')")
    assert second.execute("SELECT who FROM writes").fetchall() == [("first",)]
    first.db.close()
    second.db.close()
