"""CSV and XLSX as people save them."""

import csv
import io
import zipfile
from datetime import date, datetime

import pytest
import xlsxwriter

from core import csv_files
from patients.exchange import limits
from tests.exchange.conftest import counts, left_out
from tests.exchange.samples import PLAIN, table, workbook

ROWS = list(csv.reader(io.StringIO(PLAIN)))
TYPED = [
    ["00417", "Brändli", "Zoë", "female", date(1951, 3, 14), datetime(2019, 6, 2), False, 148, 3.2, "<5"],
    ["00417", "Brändli", "Zoë", "female", date(1951, 3, 14), 44523, True, 162, 3.9, 840],
    ["00418", "Quillet", "Tomas", "male", "31 Dec 1960", date(2020, 1, 15), "N", 121],
]
SAVED_OTHERWISE = {
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "Windows-1252": PLAIN.encode("cp1252"),
    "old Mac line ends": PLAIN.replace("\n", "\r"),
    "title and empty rows": "Ward 4, export\n\n,,,\n" + PLAIN.replace("\n", "\r\n,,,\r\n"),
    "capitals": PLAIN.replace("record_number", "RECORD NUMBER").replace("sbp", "SBP").replace("female", "F"),
    "separator at the end": PLAIN.replace("\n", ",\n"),
    "spelled dates": PLAIN.replace("2019-06-02", "2-Jun-19").replace("2021-11-23", "11/23/2021 12:00 AM"),
    "workbook": workbook([["Ward 4"], [], ROWS[0], *TYPED], [["Notes", "on the ward"]]),
}


@pytest.mark.parametrize("way", SAVED_OTHERWISE)
def test_a_file_saved_another_way_gives_the_same_records(desk, other_desk, way):
    assert counts(desk.load(PLAIN)) == (2, 3, 7)
    other_desk.load(SAVED_OTHERWISE[way])
    assert other_desk.entries() == desk.entries()
    assert desk.records()["00417"].text("family_name") == "Brändli"


def test_the_order_of_day_and_month_is_settled_once_per_file(desk):
    assert "--dates" in desk.refusal(table("1,03/04/2022"), skip_invalid=True)["message"]
    assert "mixes" in desk.refusal(table("1,25/04/2022", "2,04/25/2022"), skip_invalid=True)["message"]
    desk.load(table("1,03/04/2022", "1,25/04/2022"))
    desk.load(table("2,03/04/2022"), dates="mdy")
    days = {number: [str(visit.when) for visit in record.visits] for number, record in desk.records().items()}
    assert days == {"1": ["3 Apr 2022", "25 Apr 2022"], "2": ["4 Mar 2022"]}


def test_a_birth_year_of_two_digits_is_read_only_where_one_century_is_possible(desk):
    file = "record_number,visit_date,dob\n1,2022-01-01,14/03/{}"
    assert "1919 or 2019" in desk.refusal(file.format(19))["message"]
    desk.load(file.format(61))
    assert str(desk.records()["1"].birth) == "14 Mar 1961"


def test_an_instant_keeps_its_local_date(desk):
    desk.hospital.time_zone = "America/New_York"
    desk.hospital.save()
    desk.load(table("1,2024-01-01T00:30+05:30", "2,2024-01-01T00:30Z"))
    assert [str(record.visits[0].when) for record in desk.records().values()] == ["1 Jan 2024", "31 Dec 2023"]


def test_an_age_gives_only_an_estimated_birth(desk):
    desk.load("record_number,visit_date,age\n1,2021-06-10,67")
    record = desk.records()["1"]
    assert (record.birth.basis, record.age_on(record.visits[0].day)) == ("e", 67)


def test_record_numbers_stay_text(desk):
    file = table("004217,2022-01-01", "4217,2022-01-01", "12E3,2022-01-01", "NA,2022-01-01")
    desk.load(file, answers={"4217": ""})
    assert set(desk.records()) == {"004217", "4217", "12E3", "NA"}


@pytest.mark.parametrize(("cell", "mark", "value"), [("1,250", ",", 1.25), ("1.250", ",", 1250)])
def test_a_mark_that_could_part_thousands_needs_a_stated_format(desk, cell, mark, value):
    file = f"record_number;visit_date;age;potassium;hsTnT (ng/L)\n1;2022-01-01;60;4,2;{cell}"
    assert "decimal mark" in desk.refusal(file, skip_invalid=True)["message"]
    desk.load(file, decimal_mark=mark)
    assert desk.values("1", "potassium") + desk.values("1", "hs_troponin_t") == [4.2, value]


def test_a_missing_unit_is_asked_for_unless_the_values_leave_one(desk):
    assert "in ng/mL or ng/L" in desk.refusal(table("1,2022-01-01,0.045", columns="hs_troponin_t"))["message"]
    assert "not a unit" in desk.refusal(table("1,2022-01-01,5", columns="ldl (g/mL)"))["message"]
    desk.load(table("1,2022-01-01,210,0.045,ng/mL", columns="cholesterol,hs_troponin_t,hs_troponin_t unit"))
    assert desk.values("1", "total_cholesterol") + desk.values("1", "hs_troponin_t") == [210, 45]


def test_one_slip_does_not_decide_a_unit(desk):
    rows = [f"{number},2022-01-01,{value}" for number, value in enumerate([0.4, 1.2, 3, 900])]
    assert "no unit" in desk.refusal(table(*rows, columns="crp"))["message"]


def test_limits_of_measurement_and_paired_pressures_are_kept(desk):
    desk.load(table("1,2022-01-01 08:00,<5,120/80", "1,2022-01-01 11:00,>50000,", columns="hsTnT (ng/L),BP"))
    troponins = desk.records()["1"].by_variable["hs_troponin_t"]
    assert [(e.time, e.comparator, e.value) for e in troponins] == [("08:00", "<", 5), ("11:00", ">", 50000)]
    assert desk.values("1", "sbp") + desk.values("1", "dbp") == [120, 80]


@pytest.mark.parametrize("cell", ["90", "<60"])
def test_one_number_in_a_column_of_both_pressures_is_only_the_systolic(desk, cell):
    desk.load(table(f"1,2022-01-01,{cell}", columns="BP"))
    assert (desk.values("1", "sbp"), desk.values("1", "dbp")) == ([int(cell.lstrip("<"))], [])


def test_an_unmatched_column_stops_the_import_until_it_is_mapped_or_ignored(desk):
    file = table("1,2022-01-01,2,4B,?", columns="Sugar,Ward,HR")
    assert desk.refusal(file, skip_invalid=True)["column"] == "Sugar"
    report = desk.load(file, columns={"sugar": {"to": "diabetes", "answers": {"2": "no"}}, "ward": "ignore"})
    assert desk.values("1", "diabetes") == ["no"]
    assert left_out(report, "Marked as missing") == {"HR": 1}


def test_a_row_per_result_is_matched_by_name_or_code(desk):
    desk.load(table("1,2022-01-01"))
    file = (
        "MRN,Collected,Test,Result,Units\n1,2022-02-01,2093-3,5.17,mmol/L\n1,2022-02-01,Na,140,\n"
        "1,2022-02-01,Trop,12,ng/L\n1,2022-02-02,I21.4,,\n1,2022-06-01,410.72,,"
    )
    assert '"Trop"' in desk.refusal(file)["message"]
    report = desk.load(file, columns={"Trop": "hs_troponin_i", "410.72": "ignore"})
    assert counts(report) == (1, 0, 3)
    assert desk.values("1", "sodium") + desk.values("1", "heart_attack") == [140, "nstemi"]
    absent = desk.refusal("MRN,Collected,Test,Result\n2,2022-02-01,Na,140")
    assert "not registered" in absent["message"]


@pytest.mark.parametrize(
    ("row", "column", "cause"),
    [
        ("1,2022-02-31,120", "visit_date", "not a date"),
        ("1,,120", "visit_date", "missing"),
        ("1,1949-01-01,120", "visit_date", "before the birth"),
        ("1,2999-01-01,120", "visit_date", "future"),
        (",2022-01-01,120", "record_number", "missing"),
        ("1,2022-01-01,1200", "sbp (mmHg)", "cannot be"),
        ("1,2022-01-01,120,5", None, "5 cells"),
        ("1,2022-01-01", None, "3 cells"),
        ('1,2022-01-01,"120', None, "quote"),
    ],
)
def test_a_refusal_names_row_column_and_cause(desk, row, column, cause):
    error = desk.refusal(table("2,2022-01-01,120", row, columns="sbp (mmHg)"))
    assert (error["row"], error["column"]) == (3, column)
    assert cause in error["message"]


def test_a_workbook_names_rows_as_excel_numbers_them(desk):
    file = workbook([[], [], ["", "record_number", "visit_date", "age"], ["", "1", "never", 60]])
    assert desk.refusal(file)["row"] == 4


def test_a_workbook_is_read_as_excel_shows_it(desk):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["visit_date", "age", "MRN", "pulse"], *[["2022-01-01", 60, 417]] * 3]):
            sheet.write_row(number + 1, 1, row)
        sheet.write_number("D3", 417, book.add_format({"num_format": "00000"}))
        sheet.write_formula("E5", "=1/0", None, "#DIV/0!")
    (error,) = desk.load(file.getvalue(), skip_invalid=True)["errors"]
    assert (error["row"], error["message"]) == (5, "It shows #DIV/0!. Correct or clear it.")
    assert set(desk.records()) == {"00417", "417"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["Zoë", "Müller", "O’Neil", "Ébert"])
def test_a_lone_accent_is_not_garbled(desk, name, encoding):
    desk.load(table(f"1,2022-01-01,{name},80", columns="surname,creatinine (µmol/L)").encode(encoding))
    assert desk.records()["1"].text("family_name") == name


def test_an_accent_after_the_sample_is_not_garbled(desk, monkeypatch):
    monkeypatch.setattr(csv_files, "_SAMPLE_BYTES", 50)
    desk.load(table("1,2022-01-01,Zoë", columns="surname"))
    assert desk.records()["1"].text("family_name") == "Zoë"


def test_files_past_the_limits_are_refused(desk, monkeypatch):
    far_cell = io.BytesIO()
    with zipfile.ZipFile(far_cell, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.writestr("xl/worksheets/sheet1.xml", '<c r="A1"/><c r="XFD1048576"/>')
    assert "spans more than" in desk.refusal(far_cell.getvalue())["message"]
    assert "nested" in desk.refusal('{"a":' * 100_000)["message"]
    assert "cell is longer" in desk.refusal(table("1," + "x" * 200_000))["message"]
    assert "line is longer" in desk.refusal("x" * 1_100_000)["message"]
    assert "columns" in desk.refusal("record_number,visit_date" + ",x" * 3_000)["message"]
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1_000)
    assert "unpacks" in desk.refusal(workbook(ROWS))["message"]
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    assert "larger than" in desk.refusal(PLAIN)["message"]


def test_a_percent_sign_in_a_heading_is_its_unit(desk):
    desk.load("MRN,age,visit_date,HbA1c (%)\n1,60,2020-01-01,14\n")
    assert [entry.unit for entry in desk.records()["1"].by_variable["hba1c"]] == ["%"]
