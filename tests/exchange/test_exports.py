import csv
import errno
import io
import json
import os
import pickle
import shutil
import zipfile
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from unittest.mock import Mock

import pytest
from fhir.resources.R4B.bundle import Bundle
from python_calamine import CalamineWorkbook

from hospitals.models import AuditEvent
from patients.exchange import exporting
from patients.exchange.exporting import export_here
from patients.records.entries import Entry
from patients.warehouse.cohorts import Cohort
from tests.analyses.test_cohorts_in_commands import run
from tests.fixtures.records import add_patients, entries, when


@pytest.fixture
def filled(desk):
    first = {"total_cholesterol": "5.17 mmol/L", "hs_troponin_t": "<5 ng/L", "st_depression": "-2.5 mm"}
    first |= {"note": '@SUM(1,2)\n"second" line', "smoking": "former", "diabetes": "unknown", "inr": "1.250"}
    first["height"] = "93.1 cm"
    second = {"heart_attack": "nstemi", "hypertension": "yes", "aspirin": "contraindicated", "note": "NA"}
    second |= {"letter_or_report": "Dear colleague,\n" + "She is well. " * 2000 + "Yours"}
    day = when("2021-11-23")
    extras = [
        Entry("potassium", *day, "4.2", 4.2, "", "mmol/L", "00:00", "lab-1"),
        Entry("potassium", *day, "4.20", 4.2, "", "meq/L", "14:30:05"),
        Entry("statin", *day, "yes", end_day=day.day + 10),
        Entry("heart_attack", *when("2022-01-10"), "stemi", source_id="c-9"),
    ]
    woman = {"family_name": "=2+3", "given_name": "Zoë Ann", "sex": "female", "birth_date": "1951-03-14"}
    woman |= {"death_date": "2022-02-02", "death_cause": "mi", "death_code": "I21.9"}
    relative = {0: {"age": 93, "heart_attack": "no"}, 412: {"heart_attack": "mi_or_coronary_death"}}
    patients = {
        "004217": entries({"2019-06-02": first, "2021-11-23": second, "2022-01-01": {}}, **woman) + extras,
        "12E3": entries(relative, sex="male", last_known_alive=900, followed_for_heart_attack=412),
        "+44": entries({None: {"age": "58.76522929500342", "heart_attack": "yes"}}, death_date=None),
        "estimated": [Entry("birth_date", "e", -5000), *entries({"2021-06-10": {"note": "<r>x</r>"}})],
        "bare": [],
    }
    add_patients(desk.hospital, patients)
    return desk


def exported(desk, file_format, **options):
    path = desk.folder / f"export.{file_format}"
    export_here(desk.hospital, file_format, path, **options)
    return path


@pytest.mark.parametrize("file_format", ["csv", "xlsx", "fhir", "ndjson"])
def test_an_export_imports_as_the_same_records(filled, other_desk, file_format):
    path = exported(filled, file_format)
    other_desk.load(path)
    assert other_desk.entries() == filled.entries()
    assert filled.load(path)["patients"] == 0
    assert AuditEvent.objects.get(action="records.exported").details == {"format": file_format, "patients": 5}


@pytest.mark.parametrize("file_format", ["csv", "fhir", "ndjson"])
def test_an_export_is_the_same_in_pieces_that_travel_between_processes(filled, monkeypatch, file_format):
    def by_pickle(function, chunks):
        for patient_id in chain(*chunks, [0]):  # The last piece is empty.
            yield pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(function))([patient_id])))

    whole = exported(filled, file_format).read_bytes()
    monkeypatch.setattr(exporting, "process_map", lambda is_worthwhile: nullcontext(by_pickle))
    assert exported(filled, file_format).read_bytes() == whole


def test_an_export_that_fills_another_disk_leaves_the_earlier_one(filled, monkeypatch, tmp_path):
    def copy_until_full(source, target, **options):
        Path(target).write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    (folder := tmp_path / "other disk").mkdir()
    path = folder / "all.csv"
    command = ["export", "--hospital", filled.hospital.name, "-o", str(path)]
    monkeypatch.setattr(os, "rename", Mock(side_effect=OSError(errno.EXDEV, "Invalid cross-device link")))
    run(*command)
    whole = path.read_text()
    assert "004217" in whole
    assert path.stat().st_mode & 0o777 == 0o600

    monkeypatch.setattr(shutil, "copyfile", copy_until_full)
    with pytest.raises(OSError, match="No space"):
        run(*command)
    assert [file.read_text() for file in folder.iterdir()] == [whole]


def test_the_fhir_export_is_valid(filled, other_desk):
    bundle = json.loads(exported(filled, "fhir").read_text("utf-8"))
    kinds = {type(entry.resource).__name__ for entry in Bundle.model_validate(bundle).entry}
    assert kinds == {"Patient", "Encounter", "Observation", "Condition", "MedicationStatement"}
    assert Bundle.model_validate_json(exported(other_desk, "fhir").read_text()).entry is None


def test_text_stays_text_and_numbers_stay_numbers(filled):
    rows = list(csv.DictReader(io.StringIO(exported(filled, "csv").read_text("utf-8-sig"))))
    values = {row["variable"]: row["value"] for row in reversed(rows) if row["record_number"] == "004217"}
    assert (rows[0]["family_name"], values["note"][:5], values["st_depression"]) == ("'=2+3", "'@SUM", "-2.5")
    assert values["total_cholesterol"] == "199.9239"

    path = exported(filled, "xlsx")
    cells = [
        cell
        for row in CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
        for cell in row
    ]
    assert {"=2+3", "004217", "12E3", -2.5} <= set(cells)
    assert b"<f>" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")


def test_a_value_edited_in_an_export_wins_over_what_was_first_typed(filled):
    filled.load(exported(filled, "csv").read_bytes().replace(b"199.9239", b"210"))
    assert filled.values("004217", "total_cholesterol") == [210]


def test_a_cohort_narrows_an_export(filled, other_desk):
    other_desk.load(exported(filled, "csv", cohort=Cohort(sex="male")))
    assert list(other_desk.records()) == ["12E3"]


def test_the_research_table_names_nobody_and_explains_every_column(filled):
    archive = zipfile.ZipFile(exported(filled, "research"))
    text, dictionary = (archive.read(name).decode("utf-8-sig") for name in ("table.csv", "dictionary.csv"))
    assert not [word for word in ("004217", "Zoë", "2+3", "1951", "2021", "SUM", "14:30") if word in text]
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["column"] for row in csv.DictReader(io.StringIO(dictionary))] == list(rows[0])
    first = next(row for row in rows if row["hs_troponin_t"])
    wanted = {"day": "0", "age": "68", "hs_troponin_t_comparator": "<", "first_heart_attack_day": "905"}
    assert wanted.items() <= first.items()
    assert {row["age"] for row in rows if row["sex"] == "male"} == {"90"}
