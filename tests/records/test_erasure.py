"""After an erasure, no byte of the data folder or the database holds the patient."""

import subprocess
import sys
from pathlib import Path

import pytest
from django.apps import apps
from django.db import connection

from hospitals.gate import Gate
from jobs.scratch import scratch_folder
from patients.models import Revision
from patients.records.history import revert
from patients.records.merge import merge_patients
from patients.records.read import history, read_record
from patients.records.save import save_record
from patients.warehouse.erase import erase_patient
from tests.fixtures.processes import environment_of_test_database
from tests.fixtures.records import add_patient, entries

NAME, NOTE = "Zyxwarden", "Keeps bees in Quorrowmere"
KILLED_AT_WORK = """
import os, pathlib, sys, django
django.setup()
from jobs.scratch import scratch_folder
folder = scratch_folder()
pathlib.Path(folder.name, "upload.csv").write_text(sys.argv[1])
os._exit(1)
"""


@pytest.fixture
def patient(cast):
    return add_patient(cast.hospital, "B", {"2021-05-01": {"note": NOTE}}, family_name=NAME)


def holders(folder, word):
    files = [path for path in folder.rglob("*") if path.is_file()]
    found = [path.name for path in files if word.lower().encode() in path.read_bytes().lower()]
    for model in apps.get_models():
        if word.lower() in repr(list(model._base_manager.values_list())).lower():
            found.append(model._meta.label)
    return found


def part(gate, kept, other):
    revert(gate, kept.pk, read_record(other.pk).version)


def test_nothing_is_left_in_the_log_in_scratch_folders_or_in_a_moved_database(
    transactional_db, settings, cast, patient
):
    subprocess.run([sys.executable, "-c", KILLED_AT_WORK, NAME], env=environment_of_test_database())
    settings.MOVED_DATABASE.write_text(NAME)
    expected = {"upload.csv", "cardiomine.moved", "patients.Revision"}
    if connection.vendor == "sqlite":
        expected.add(f"{Path(connection.settings_dict['NAME']).name}-wal")
    assert expected <= set(holders(settings.HOME, NAME))
    with scratch_folder() as in_use:
        erase_patient(Gate(cast.doctor), patient.pk)
        assert (settings.HOME / in_use).is_dir()
    assert holders(settings.HOME, NAME) == holders(settings.HOME, NOTE) == []


def test_nothing_is_left_in_records_that_it_was_once_merged_into(cast, patient, tmp_path):
    gate = Gate(cast.doctor)
    first = add_patient(cast.hospital, "A", {"2021-05-01": {"sbp": "150 mmHg"}})
    second = add_patient(cast.hospital, "C", {"2022-01-01": {"sbp": "120 mmHg"}})
    before = [read_record(each.pk).entries for each in (first, second)]
    merge_patients(gate, first.pk, patient.pk)
    save_record(gate, first, entries({"2021-05-01": {"note": f"{NOTE}, and hens"}}))
    merge_patients(gate, second.pk, first.pk)
    part(gate, second, first)
    part(gate, first, patient)
    assert Revision.objects.filter(text=NAME).count() == 3

    erase_patient(gate, patient.pk)
    assert holders(tmp_path, NAME) == holders(tmp_path, NOTE) == []
    assert [read_record(each.pk).entries for each in (first, second)] == before
    assert [step.batch.kind for step in history(second)] == ["edit", "merge", "undo"]
