"""Spreadsheets as wards keep them: titles, units, codes, flags, totals and repeated columns."""

import io

import pytest
import xlsxwriter

from patients.exchange.storage import blocks_of
from tests.exchange.conftest import counts, left_out
from tests.exchange.samples import table, workbook

GERMAN = {"Fall": "record_number", "Geboren": "birth_date", "Tag": "visit_date", "Frequenz": "heart_rate"}
GERMAN_ROWS = [["Fall", "Geboren", "Tag", "Frequenz"], ["K1", "1947-05-06", "2024-02-01", 64]]


def column(report, name):
    return next(item for file in report["files"] for item in file["columns"] if item["name"] == name)


def written(write):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        write(book, book.add_worksheet())
    return file.getvalue()


def test_the_unit_in_a_heading_wins_over_that_of_a_saved_mapping(desk):
    mapping = {"Sucre": {"to": "glucose", "unit": "mmol/L"}}
    desk.load(table("1,2022-01-01,88", columns="Sucre (mg/dL)"), columns=mapping)
    assert desk.values("1", "glucose") == [88]


@pytest.mark.parametrize(("heading", "mapping"), [("Unit", {}), ("Maat", {"Maat": "unit"})])
def test_a_column_of_units_belongs_to_the_number_before_it(desk, heading, mapping):
    rows = "1,2022-01-01,6.0,mmol/L,80,umol/L", "2,2022-01-01,97,mg/dL,1.1,mg/dL"
    desk.load(table(*rows, columns=f"glucose,{heading},creatinine,{heading}"), columns=mapping)
    assert [desk.records()[n].by_variable["glucose"][0].unit for n in "12"] == ["mmol/L", "mg/dL"]
    assert desk.values("2", "creatinine") == [1.1]


def test_a_code_for_not_measured_is_asked_about_and_never_graded_unasked(desk):
    file = table(
        "1,2022-01-01,999,999",
        "2,2022-01-01,999.0,101",
        "3,2022-01-01,85,140",
        columns="glucose (mg/dL),TG (mg/dL)",
    )
    report = desk.send(file, skip_invalid=True)
    assert "not measured" in report["errors"][0]["message"]
    assert report["files"][0]["codes"] == {"999": ["glucose (mg/dL)", "TG (mg/dL)"]}
    assert left_out(desk.load(file, missing=["999"]), "Marked as missing") == {
        "glucose (mg/dL)": 2,
        "TG (mg/dL)": 1,
    }
    assert desk.values("1", "glucose") == []
    desk.load(file, columns={"glucose": {"to": "glucose", "answers": {"999": "999"}}})
    assert desk.values("2", "glucose") == [999]


def test_each_column_is_summed_up_with_its_range_blanks_and_unlikely_values(desk):
    rows = "1,2022-01-01,4.1", "2,2022-01-01,", "3,2022-01-01,8.4 H"
    found = column(desk.send(table(*rows, columns="K"), dry_run=True), "K")
    assert (found["range"], found["blanks"], found["unlikely"]) == ("4.1 to 8.4 mmol/L", 1, ["8.4 H"])


def test_a_merged_cell_holds_for_each_of_its_rows(desk):
    def write(book, sheet):
        sheet.merge_range("A1:D1", "Coronary care unit")
        sheet.write_row("A2", ["MRN", "age", "visit_date", "heart_attack"])
        sheet.merge_range("A3:A4", "P1")
        sheet.write("A5", "P2")
        sheet.write_column("B3", [70, 70, 55])
        sheet.write_column("C3", ["2021-01-04", "2021-06-04", "2021-06-05"])
        sheet.merge_range("D4:D5", "yes")

    assert counts(desk.load(written(write)))[:2] == (2, 3)
    assert [len(record.attacks) for record in desk.records().values()] == [1, 1]


def test_headings_under_a_row_of_group_titles_are_found(desk):
    def write(book, sheet):
        for place, heading in zip("ABC", ["MRN", "age", "visit_date"], strict=True):
            sheet.merge_range(f"{place}1:{place}2", heading)
        sheet.merge_range("D1:E1", "BP")
        sheet.write_row("D2", ["systolic", "diastolic"])
        sheet.write_row("A3", ["P1", 70, "2021-01-04", 131, 77])

    desk.load(written(write))
    assert desk.values("P1", "dbp") == [77]


def test_a_number_format_that_adds_to_the_value_is_read(desk):
    def write(book, sheet):
        sheet.write_row("A1", ["MRN", "age", "arrived_at", "hsTnT (ng/L)", "LVEF (%)", "weight (kg)"])
        cells = [
            (63, '"CV"00000'),
            (70, "0"),
            (45000, "dd/mm/yyyy hh:mm"),
            (3, '"<"0'),
            (0.45, "0%"),
            (80.26, "#,##0.0"),
        ]
        for place, (value, code) in enumerate(cells):
            sheet.write_number(1, place, value, book.add_format({"num_format": code}))

    desk.load(written(write))
    (stay,) = desk.records()["CV00063"].admissions
    assert (stay.last("hs_troponin_t").comparator, stay.instant("arrived_at").clock) == ("<", "00:00")
    assert (stay.last("lvef").value, stay.last("weight").value) == (45, 80.26)


def test_a_formula_that_was_never_calculated_is_refused(desk):
    def write(book, sheet):
        sheet.write_row("A1", ["MRN", "age", "visit_date", "sbp"])
        sheet.write_row("A2", ["P1", 70, "2021-01-04", "=100+30"])
        sheet.write_row("A3", ["P2", 70, "2021-01-04"])
        sheet.write_formula("D3", "=100+40", None, 140)

    (error,) = desk.load(written(write), skip_invalid=True)["errors"]
    assert (error["row"], error["column"], "never calculated" in error["message"]) == (2, "sbp", True)
    assert desk.values("P2", "sbp") == [140]


def test_text_in_a_guessed_code_page_is_shown_for_checking(desk):
    file = table("1,2022-01-01,ПЕТРОВА", columns="surname").encode("cp1251")
    report = desk.send(file, dry_run=True, encoding="cp1252")
    assert report["files"][0]["accented"] == ["ÏÅÒÐÎÂÀ"]
    assert desk.send(file, dry_run=True, encoding="cp1251")["files"][0]["accented"] == ["ПЕТРОВА"]


def test_every_table_of_a_workbook_is_matched_and_a_cover_sheet_is_listed(desk):
    lab = [["Fall", "Tag", "Natrium"], ["K1", "2024-02-01", 139]]
    file = workbook([["Auszug"], ["Stand", "02.01.2024"]], GERMAN_ROWS, lab)
    report = desk.send(file)
    assert [sheet["title"] for sheet in report["files"]] == ["Sheet2", "Sheet3"]
    assert [sheet["title"] for sheet in report["skipped_sheets"]] == ["Sheet1"]
    assert desk.refusal(file, columns=GERMAN)["column"] == "Natrium"
    report = desk.load(file, columns=GERMAN, sheets={"Sheet3": False})
    assert list(left_out(report, "Sheet that was not chosen")) == ["file1.csv [Sheet3]"]
    assert "None of its sheets" in desk.refusal(file, sheets={"*": False})["message"]


@pytest.mark.parametrize(
    ("rows", "heading_row"),
    [
        ([["Spital Aarwil", "Station 3", "Stand Februar"], [], *GERMAN_ROWS], 3),
        ([["No", "Seen", "Illness", "Drug", "Pulse"], ["1", "2024-02-01", "Diabetes", "Statin", 70]], 1),
        ([["Printed", "2024-02-02", "by ward", "3"], *GERMAN_ROWS], 2),
        (GERMAN_ROWS[1:], None),
    ],
)
def test_neither_a_title_nor_a_patient_is_taken_for_the_headings(desk, rows, heading_row):
    assert desk.send(workbook(rows))["files"][0]["heading_row"] == heading_row


def test_the_heading_row_can_be_stated(desk):
    file = workbook([["MRN", "DOB", "visit_date", "pulse"], *GERMAN_ROWS])
    desk.load(file, columns=GERMAN, heading_rows={"Sheet1": 2})
    assert desk.values("K1", "heart_rate") == [64]
    assert "cannot hold the headings" in desk.refusal(file, heading_rows={"*": 9})["message"]


def test_units_totals_and_notes_are_no_patients(desk):
    report = desk.load(
        "MRN,DOB,visit_date,weight,hs-TnI\n,dd/mm/yyyy,,lb,ng/mL\nT1,1950-01-01,2022-01-01,200,0.4\n"
        "Total,,,200,0.4\n,Mean,,200,0.4\nPrinted by the ward clerk\n"
    )
    assert desk.values("T1", "hs_troponin_i") == [400]
    assert round(desk.values("T1", "weight")[0]) == 91
    assert len(left_out(report, "A total, not a patient")) == 2
    assert list(left_out(report, "A note, not a patient")) == ["file1.csv, row 6: Printed by the ward clerk"]


@pytest.mark.parametrize(
    "headings",
    [
        "pid,redcap_repeat_instrument,redcap_repeat_instance,dob,intake_complete,visit_date,pulse,clinic_complete",
        "Record ID,Repeat Instrument,Repeat Instance,Date of birth,Complete?,Visit date,Pulse,Complete?",
    ],
)
def test_a_redcap_export_needs_no_mapping(desk, headings):
    rows = "\n4,,,1939-09-09,2,,,\n4,clinic,1,,,2021-03-01,71,2\n4,clinic,2,,,2021-09-01,75,0\n"
    rows += "9,,,1970-01-20,2,,,\n"
    assert counts(desk.load(headings + rows)) == (2, 2, 2)
    assert desk.refusal(headings + "\n4,clinic,3,,,,80,2\n")["message"] == "The date is missing."


def test_a_redcap_form_filled_in_twice_on_a_day_keeps_both_measurements(desk):
    file = "record_id,redcap_repeat_instance,dob,date,pulse\n"
    file += "4,,1939-09-09,,\n4,1,,2021-03-01,71\n4,2,,2021-03-01,90"
    desk.load(file)
    assert desk.values("4", "heart_rate") == [71, 90]
    assert desk.load(file)["patients"] == 0


def test_a_row_of_dashes_is_left_out_and_full_width_characters_are_read(desk):
    report = desk.load("MRN,age,visit_date,sex,K\n,,,-,-\n1,60,2022-01-01,ｍａｌｅ,４．５")
    assert (desk.records()["1"].sex, desk.values("1", "potassium")) == ("male", [4.5])
    assert len(left_out(report, "Only dashes or marks")) == 1


def test_the_unit_that_is_suggested_is_the_one_that_makes_the_values_likely(desk):
    rows = [f"{number},2022-01-01,{value}" for number, value in enumerate([2.7, 3.4, 4.1, 5.5])]
    assert "ldl:mmol/L" in desk.refusal(table(*rows, columns="ldl"))["message"]


def test_columns_at_hours_after_the_arrival_are_all_kept(desk):
    mapping = {name: {"to": "hs_troponin_i", "unit": "ng/L"} for name in ("Tn 0h", "Tn 3h")}
    file = table("1,2022-01-01,9,410", columns="Tn 0h,Tn 3h")
    desk.load(file, columns=mapping)
    (visit,) = desk.records()["1"].encounters
    assert (visit.on_arrival("hs_troponin_i").value, visit.last("hs_troponin_i").value) == (9, 410)
    assert desk.load(file, columns=mapping)["patients"] == 0

    desk.load("MRN,age,arrived_at,hsTnT 0h (ng/L),hsTnT 3h (ng/L)\n2,60,2022-01-01 22:30,12,95")
    later = desk.records()["2"].admissions[0].peak("hs_troponin_t")
    assert (str(later.when), later.time, later.value) == ("2 Jan 2022", "01:30", 95)


@pytest.mark.parametrize(
    "headings", ["date_1,sbp_1,date_2,sbp_2", "Date,SBP,Date,SBP", "visit_date,sbp,sbp 2 date,sbp 2"]
)
def test_a_repeated_column_takes_its_own_date(desk, headings):
    mapping = {"sbp 2": "sbp"} if "sbp 2" in headings else {}
    desk.load(f"MRN,DOB,{headings}\n1,1950-01-01,2022-01-20,150,2022-07-20,135", columns=mapping)
    found = [(str(entry.when), entry.value) for entry in desk.records()["1"].by_variable["sbp"]]
    assert found == [("20 Jan 2022", 150), ("20 Jul 2022", 135)]


def test_a_digit_in_a_name_does_not_tie_a_column_to_a_second_date(desk):
    desk.load("MRN,DOB,date_1,SpO2,sbp_1,date_2,sbp_2\n1,1950-01-01,2022-01-20,97,150,2022-07-20,135")
    assert str(desk.records()["1"].by_variable["spo2"][0].when) == "20 Jan 2022"


def test_a_row_that_ended_up_in_one_cell_is_refused_and_no_note(desk):
    assert desk.refusal('MRN,age,visit_date,surname\n"1,60,2022-01-01,van Dijk"')["row"] == 2


def test_two_columns_for_one_moment_are_refused_with_the_remedy(desk):
    assert (
        "its own date or time"
        in desk.refusal(table("1,2022-01-01,150,135", columns="SBP,Systolic"))["message"]
    )


def test_a_date_and_a_time_in_two_columns_are_one_instant(desk):
    desk.load(
        "MRN,age,Arrival date,Arrival time,Discharge date,Discharge time\n"
        "1,60,20/01/2022,2310,22/01/2022,9:30"
    )
    (stay,) = desk.records()["1"].admissions
    assert stay.minutes("arrived_at", "discharged_at") == 50 + 24 * 60 + 570


def test_a_flag_is_dropped_and_a_range_is_refused_as_a_range(desk):
    rows = "1,2022-01-01,5.9 H,30-35,", "2,2022-01-01,2.9(L),50 to 60%,", "3,2022-01-01,4.4 mmol/L,,5-15"
    (error,) = desk.load(table(*rows, columns="K,EF,cigarettes_per_day"), skip_invalid=True)["errors"]
    assert "is a range" in error["message"]
    assert [desk.values(n, "potassium") + desk.values(n, "lvef") for n in "12"] == [[5.9, 32.5], [2.9, 55]]


def test_died_is_yes_or_no_in_several_languages(desk):
    rows = "1,2022-01-01,oui,,ja", "2,2022-01-01,Non,,NEIN", "3,2022-01-01,dead,2022-03-03,sí"
    desk.load(table(*rows, columns="died,death_date,diabetes"))
    assert [record.death and str(record.death) for record in desk.records().values()] == [
        "Date not recorded",
        None,
        "3 Mar 2022",
    ]
    assert [desk.values(n, "diabetes") for n in "123"] == [["yes"], ["no"], ["yes"]]
    assert (
        "says alive"
        in desk.refusal(table("4,2022-01-01,no,2022-03-03", columns="died,death_date"))["message"]
    )


@pytest.mark.parametrize(
    ("test", "unit", "key"),
    [
        ("WBC", "10*3/mm3", "wbc"),
        ("WBC", "/nL", "wbc"),
        ("WBC", "x10^9/L", "wbc"),
        ("WBC", "×10⁹/l", "wbc"),
        ("17856-6", "%{HbA1c}", "hba1c"),
        ("eGFR", "mL/min/{1.73m2}", "egfr"),
        ("14749-6", "mmol/L", "glucose"),
        ("1558-6", "mmol/L", "glucose"),
        ("6598-7", "ng/L", "hs_troponin_t"),
    ],
)
def test_laboratories_spellings_of_units_and_codes_load(desk, test, unit, key):
    desk.load(f"MRN,DOB,date,test,value,unit\n1,1950-01-01,2022-01-01,{test},8,{unit}")
    assert desk.values("1", key) == [pytest.approx(144.1, abs=0.1) if key == "glucose" else 8]


def test_refused_rows_keep_the_date_order_decimal_mark_and_unit_of_their_file(desk):
    file = "MRN;age;visit_date;CK (U/L);cholesterol;pulse\n"
    file += "1;60;12/25/2021;90;200;70\n2;60;03/04/2022;1.250;210;fast"
    desk.load(file, decimal_mark=",", skip_invalid=True)
    refused = b"".join(blocks_of(desk.transfer.files.get()))
    assert b"cholesterol (mg/dL)" in refused
    desk.load(refused.replace(b",fast", b",120"))
    assert (str(desk.records()["2"].visits[0].when), desk.values("2", "ck")) == ("4 Mar 2022", [1250])


def test_short_and_foreign_words_for_yes_and_no_answer_a_choice_but_digits_do_not(desk):
    heading = "Hospital No,DOB,Date seen,Smoking\n"
    desk.load(heading + "1,1950-01-02,2024-01-15,Y\n1,1950-01-02,2024-02-15,nein\n")
    assert desk.values("1", "smoking") == ["current", "not_current"]
    assert "not an answer" in desk.refusal(heading + "1,1950-01-02,2024-03-15,1\n")["message"]


def test_a_visit_cell_is_read_like_any_other_yes_or_no(desk):
    heading = "record_number,birth_date,date,visit,variable,value\n"
    row = "1,1950-01-02,2024-01-0{},{},heart_rate,70\n"
    desk.load(
        heading + "".join(row.format(*each) for each in enumerate(["ja", "nein", "0.0", "unknown", "V2"], 1))
    )
    assert [str(visit.when) for visit in desk.records()["1"].visits] == ["1 Jan 2024", "5 Jan 2024"]
