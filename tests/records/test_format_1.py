"""Records in which a visit was a day keep every value, and their addresses."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.utils.crypto import salted_hmac

from patients.models import Revision
from patients.records.batches import catch_up_lists
from patients.records.read import read_record
from tests.fixtures.records import add_patient, when

MAY, JUNE, JULY = (when(f"2021-0{month}-01").day for month in (5, 6, 7))


def format_1_id(patient, variable, day, time="", source_id=""):
    spelled = repr((patient.pk, variable, day, time, source_id))
    return salted_hmac("patients.slot", spelled, algorithm="sha256").hexdigest()[:12]


@pytest.fixture
def patient(cast):
    patient = add_patient(cast.hospital, birth_date="1950-01-01")
    troponin = {"variable": "hs_troponin_t", "unit": "ng/L", "day": JUNE}
    for row in [
        {"variable": "visit", "day": MAY},
        {"variable": "sbp", "day": MAY, "text": "150", "value": 150},
        {"variable": "sbp", "day": MAY, "text": "160", "value": 160},
        {"variable": "ldl", "day": MAY, "text": "90", "value": 90},
        {"variable": "ldl", "day": MAY, "is_removal": True},
        {"variable": "glucose", "day": MAY + 1, "text": "99", "value": 99},
        {"variable": "visit", "day": JUNE},
        {"variable": "heart_attack", "day": JUNE, "text": "stemi"},
        {"variable": "onset_time", "day": JUNE, "text": "after supper"},
        troponin | {"text": "40", "value": 40, "time": "08:00", "source_id": "a|b's"},
        troponin | {"text": "900", "value": 900, "time": "11:00"},
        {"variable": "discharge_status", "day": JULY, "text": "died"},
        {"variable": "smoking", "basis": "u", "text": "never"},
    ]:
        Revision.objects.create(
            patient=patient, batch=patient.created_in, **{"basis": "x", "is_removal": False} | row
        )
    migration = import_module("patients.migrations.0008_encounters")
    migration.place_revisions(apps, SimpleNamespace(connection=connection))
    return patient


def test_each_day_is_an_encounter_and_a_heart_attack_an_admission(patient):
    found = [
        (each.kind, [entry.text for entry in each.values]) for each in read_record(patient.pk).encounters
    ]
    assert found == [
        ("results", ["never"]),
        ("", ["160"]),
        ("results", ["99"]),
        ("admission", ["stemi", "after supper", "40", "900"]),
        ("results", ["died"]),
    ]
    assert {entry.source for entry in read_record(patient.pk).entries.values()} == {"form"}


def test_the_ids_of_visits_and_results_stay_valid_even_after_a_move(api, patient):
    visits = api.send("get", f"patients/{patient.pk}/visits/").json()["results"]
    assert [visit["id"] for visit in visits] == [
        format_1_id(patient, "visit", day) for day in (None, MAY, MAY + 1, JUNE, JULY)
    ]
    assert visits[3]["values"][2]["id"] == format_1_id(patient, "hs_troponin_t", JUNE, "08:00", "a|b's")
    change = {"date": "2021-06-03", "version": visits[3]["version"]}
    moved = api.send("patch", f"patients/{patient.pk}/visits/{visits[3]['id']}/", change).json()
    assert (moved["id"], moved["date"], len(moved["values"])) == (visits[3]["id"], "2021-06-03", 4)


def test_a_stay_that_ended_in_death_is_a_death_in_lists(patient):
    catch_up_lists(patient.hospital_id)
    patient.refresh_from_db()
    assert patient.is_dead
