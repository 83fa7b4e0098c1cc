"""Files with a row per admission, and exports of admissions."""

import csv
import io
import json
import zipfile

import pytest

from core.errors import UserError
from patients.exchange.exporting import export_here
from patients.exchange.new_hospital import provisional_hospital
from patients.exchange.report import warnings_of
from tests.exchange.conftest import counts

HEAD = "record_number,birth_date,admission_number,heart_attack,call_at,arrived_at,wire_at,discharged_at,"
HEAD += "discharge_status,heart_rate\n"
NIGHT = "7,1949-08-30,A1,stemi,2024-07-20 22:31,2024-07-20 23:10,2024-07-21 00:05,2024-07-24 14:00,home,108\n"
TWICE = (
    "8,1960-01-05,,nstemi,,2024-03-02 01:00,,2024-03-02 09:00,home,70\n"
    "8,1960-01-05,,stemi,not known,~2024-03-02 20:15,2024-03-02 21:00,2024-03-03,died,120\n"
)


@pytest.fixture
def ward(desk, other_desk):
    for each in (desk, other_desk):
        each.hospital.time_zone = "Europe/Warsaw"
        each.hospital.save()
    return desk


def course(desk):
    return {
        number: [
            (each.kind, each.number, each.when, sorted(e[:10] for e in each.values))
            for each in record.encounters
        ]
        for number, record in desk.records().items()
    }


def test_a_row_is_one_admission_across_midnight(ward):
    assert counts(ward.load(HEAD + NIGHT))[:2] == (1, 1)
    (stay,) = ward.records()["7"].encounters
    assert (stay.kind, stay.number, str(stay.when)) == ("admission", "A1", "20 Jul 2024")
    assert (stay.minutes("arrived_at", "wire_at"), stay.on_arrival("heart_rate").value) == (55, 108)
    assert stay.instant("arrived_at").iso == "2024-07-20T23:10+02:00"
    assert ward.load(HEAD + NIGHT)["patients"] == 0


@pytest.mark.parametrize(
    ("call", "arrival", "wire"),
    [
        ("20/07/2024 22:31", "20/07/2024 23:10:00", "21/07/2024 0:05"),
        ("7/20/24 10:31 PM", "7/20/24 11:10 PM", "7/21/24 12:05 AM"),
        ("20 Jul 2024 2231", "20.07.2024 23.10", "21-Jul-24 00h05"),
        ("2024-07-20T20:31Z", "2024-07-21T02:40+05:30", "2024-07-20 22:05 UTC"),
        ("22:31", "2024-07-20 23:10", "0005"),
        ("45493.938194444", "45493.965277778", "45494.003472222"),
    ],
)
def test_times_are_read_as_people_type_them(ward, other_desk, call, arrival, wire):
    ward.load(HEAD + NIGHT)
    other_desk.load(f"{HEAD}7,1949-08-30,A1,stemi,{call},{arrival},{wire},2024-07-24 14:00,home,108\n")
    assert course(other_desk) == course(ward)


@pytest.mark.parametrize(
    ("old", "new", "column", "cause"),
    [
        ("2024-07-21 00:05", "2024-07-20 00:05", "wire_at", "before the call for help (20 Jul 2024, 22:31)"),
        ("2024-07-21 00:05", "soon", "wire_at", "not a time"),
        ("2024-07-24 14:00", "14:00", "discharged_at", "has no date"),
        ("2024-07-24 14:00", "2024-10-27 02:30", "discharged_at", "happened twice"),
        ("2024-07-20 22:31", "2024-03-31 02:30", "call_at", "clocks went forward"),
    ],
)
def test_an_impossible_time_is_refused_in_its_column(ward, old, new, column, cause):
    error = ward.refusal(HEAD + NIGHT.replace(old, new))
    assert (error["row"], error["column"]) == (2, column)
    assert cause in error["message"]


def test_the_admission_number_finds_an_admission_whose_arrival_was_corrected_or_is_blank(ward):
    ward.load(HEAD + NIGHT)
    ward.load(HEAD + NIGHT.replace("2024-07-20 23:10", "2024-07-21 00:01"))
    ward.load(HEAD + "7,,A1,,2024-07-20 22:40,,,,,99\n")
    (stay,) = ward.records()["7"].encounters
    assert (str(stay.when), stay.minutes("call_at", "arrived_at")) == ("21 Jul 2024", 81)
    assert ward.values("7", "heart_rate") == [99]
    assert "row 3" in ward.refusal(HEAD + NIGHT + NIGHT.replace("07-20 23:10", "07-21 00:02"))["message"]


def test_two_admissions_of_one_day_stay_two_in_any_order(ward, other_desk):
    ward.load(HEAD + TWICE)
    first, second = TWICE.splitlines(keepends=True)
    other_desk.load(HEAD + first)
    other_desk.load(HEAD + second)
    assert course(other_desk) == course(ward)
    assert ward.load(HEAD + second + first)["patients"] == 0
    record = ward.records()["8"]
    assert [stay.on_arrival("heart_rate").value for stay in record.admissions] == [70, 120]
    assert str(record.death) == "3 Mar 2024"


@pytest.fixture
def busy(ward):
    ward.load(
        HEAD + NIGHT + TWICE,
        "record_number,date,time,variable,value,unit,admission_number,encounter_start\n"
        "7,2024-07-20,23:30,hs_troponin_t,40,ng/L,A1,2024-07-20\n"
        "7,2024-07-21,06:00,hs_troponin_t,2900,ng/L,A1,2024-07-20\n"
        "7,2024-07-22,,hs_troponin_t,800,ng/L,,\n",
        "record_number,visit_date,encounter_kind,readmitted\n7,2024-08-20,follow_up,no\n7,2024-08-20,visit,\n",
    )
    return ward


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_an_export_loads_back_to_the_same_encounters(busy, other_desk, file_format):
    path = busy.folder / f"export.{file_format}"
    export_here(busy.hospital, file_format, path)
    other_desk.load(path)
    assert course(other_desk) == course(busy)
    assert [kind for kind, *_ in course(busy)["7"]] == ["admission", "", "follow_up"]
    assert busy.load(path)["patients"] == 0


def test_a_death_at_discharge_makes_a_fhir_patient_deceased_and_loads_back_as_it_was(ward, other_desk):
    ward.load(HEAD + NIGHT + TWICE)
    export_here(ward.hospital, "ndjson", path := ward.folder / "export.ndjson")
    resources = map(json.loads, path.read_text().splitlines())
    deaths = [each.get("deceasedDateTime") for each in resources if each["resourceType"] == "Patient"]
    assert deaths == [None, "2024-03-03"]
    other_desk.load(path)
    record = other_desk.records()["8"]
    assert (str(record.death), record.field("death_date")) == ("3 Mar 2024", None)


def test_an_export_without_the_columns_of_encounters_still_loads(desk):
    desk.load(
        "record_number,birth_date,date,visit,age,heart_attack,time,variable,comparator,value,unit,result_id\n"
        "5,1944-02-11,2020-05-06,yes,,stemi,08:00,hs_troponin_t,>,90,ng/L,\n"
        "5,1944-02-11,2020-05-06,yes,,stemi,,arrival_time,,about eight,,\n"
    )
    (stay,) = desk.records()["5"].admissions
    assert (stay.answer("arrival_time"), stay.peak("hs_troponin_t").value) == ("about eight", 90)


def research_table(desk):
    export_here(desk.hospital, "research", desk.folder / "research.zip")
    text = zipfile.ZipFile(desk.folder / "research.zip").read("table.csv").decode("utf-8-sig")
    return text, list(csv.DictReader(io.StringIO(text)))


def test_the_research_table_has_arrival_and_peak_values_and_minutes_in_place_of_times(busy):
    text, rows = research_table(busy)
    stay = next(row for row in rows if row["hs_troponin_t"])
    wanted = {"hs_troponin_t": "40", "hs_troponin_t_peak": "2900", "days_in_hospital": "4"}
    assert (wanted | {"call_at_minutes": "-39", "wire_at_minutes": "55"}).items() <= stay.items()
    assert "2024" not in text
    assert "A1" not in text


@pytest.mark.parametrize("born", ["1918-06-01", "1910-06-01"])
def test_no_age_over_90_can_be_worked_out_from_the_research_table(desk, born):
    visits = "".join(f"3,{born},{year}-01-10,2019-11-12,55\n" for year in (2006, 2007, 2015))
    desk.load("record_number,birth_date,visit_date,death_date,egfr\n" + visits)
    _, rows = research_table(desk)
    days = [int(row[key]) for row in rows for key in ("day", "last_day") if row[key]]
    assert int(rows[0]["age"]) + max(days) / 365.25 < 91
    assert [(row["died"], row["cut_at_90"]) for row in rows] == [("no", "yes")] * 3
    assert (rows[2]["day"], rows[2].get("egfr", "")) == ("", "")


def test_a_new_hospital_takes_the_stated_zone_and_a_known_one_keeps_its_own(ward):
    with provisional_hospital(None, "Saltmarsh General", "Asia/Kolkata") as hospital:
        assert hospital.time_zone == "Asia/Kolkata"
    for known, zone, cause in [(None, "Mars/Base", "not a time zone"), (ward.hospital, "UTC", "Warsaw")]:
        with pytest.raises(UserError, match=cause), provisional_hospital(known, "Other", zone):
            pass


def test_the_template_for_admissions_loads_once_it_is_filled_in(cast, client_of, desk):
    headings = (
        client_of(cast.doctor).get("/imports/template.csv?layout=admissions").content.decode("utf-8-sig")
    )
    filled = {"record_number": "1", "birth_date": "1950-01-01", "arrived_at": "2024-05-05 10:00"}
    desk.load(headings + ",".join(filled.get(name, "") for name in headings.strip().split(",")))
    assert desk.records()["1"].admissions[0].is_open


TIMED = "record_number,birth_date,arrived_at,reperfusion,wire_at\n7,1950-01-02,2025-11-21 {},primary_pci,{}\n"


def test_a_wire_that_a_slip_puts_on_the_next_day_is_worth_a_look(desk):
    (warning,) = warnings_of(desk.load(TIMED.format("10:20", "10:05")))
    assert warning.startswith("Record 7: ") and "23 h 45 min after the arrival" in warning
    assert warnings_of(desk.load(TIMED.format("10:20", "10:05"))) == []
    assert warnings_of(desk.load(TIMED.format("10:20", "11:05"))) == []


def test_times_whose_leading_zero_a_spreadsheet_dropped_are_read(desk):
    desk.load(TIMED.format("815", "905"))
    assert [desk.values("7", key)[0][11:16] for key in ("arrived_at", "wire_at")] == ["08:15", "09:05"]
