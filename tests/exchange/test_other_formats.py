"""SPSS, Stata, Excel 97 and OpenDocument files."""

import io
import struct
import zipfile
from datetime import date

import pandas as pd
import pyreadstat
import pytest
import xlwt

from patients.exchange import limits
from tests.exchange.conftest import counts, left_out

STUDY = {
    "mrn": ["007", "008"],
    "v1": [date(2020, 2, 3), date(2020, 4, 5)],
    "age": [61.0, 72.0],
    "sex": [2, 1],
    "diabetes": [1, 2],
    "chol": [5.2, 99.0],
}
LABELS = {
    "column_labels": {"v1": "Date of visit", "chol": "Fasting lipids, mmol/L"},
    "variable_value_labels": {"sex": {1: "Male", 2: "Female"}, "diabetes": {1: "No", 2: "Yes"}},
}


def spss(desk):
    pyreadstat.write_sav(pd.DataFrame(STUDY), desk.folder / "s.sav", missing_ranges={"chol": [99]}, **LABELS)
    return desk.folder / "s.sav"


def stata(desk):
    frame = pd.DataFrame(STUDY).assign(
        chol=pd.Series([5.2, None], dtype="float32"), v1=pd.to_datetime(STUDY["v1"])
    )
    frame.to_stata(
        desk.folder / "s.dta",
        write_index=False,
        convert_dates={"v1": "td"},
        variable_labels=LABELS["column_labels"],
        value_labels=LABELS["variable_value_labels"],
    )
    return desk.folder / "s.dta"


def old_workbook(desk):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Ward")
    for place, heading in enumerate(["MRN", "age", "visit_date", "pulse"]):
        sheet.write(0, place, heading)
    sheet.write_merge(1, 2, 0, 0, 52, xlwt.easyxf(num_format_str="0000"))
    for row in (1, 2):
        sheet.write(row, 1, 66)
        sheet.write(row, 2, date(2020, row, 9), xlwt.easyxf(num_format_str="dd/mm/yy"))
        sheet.write(row, 3, 70 + row)
    book.add_sheet("Old").visibility = 1
    book.save(desk.folder / "w.xls")
    return desk.folder / "w.xls"


def cell(shown, kind="string", value="", more=""):
    stored = {"string": "", "float": f'office:value="{value}"', "date": f'office:date-value="{value}"'}[kind]
    attributes = f'office:value-type="{kind}" {stored} {more}'
    return f"<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>"


def open_document(desk, last_row=""):
    rows = [
        "".join(map(cell, ["MRN", "age", "visit_date", "pulse"])),
        cell("0052", "float", 52, 'table:number-rows-spanned="2"'),
        "<table:covered-table-cell/>",
    ]
    for row in (1, 2):
        rows[row] += (
            cell(66, "float", 66) + cell("9/1/20", "date", f"2020-0{row}-09") + cell(70, "float", 70 + row)
        )
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows) + last_row
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Ward">{body}'
            "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return desk.file(file.getvalue(), "w.ods")


@pytest.mark.parametrize("make", [spss, stata])
def test_a_statistics_file_is_read_with_its_labels_units_and_missing_values(desk, make):
    desk.load(make(desk))
    first, second = desk.records().values()
    assert (first.text("record_number"), first.sex, str(first.visits[0].when)) == (
        "007",
        "female",
        "3 Feb 2020",
    )
    assert desk.values("007", "diabetes") + desk.values("008", "diabetes") == ["no", "yes"]
    assert [(entry.text, entry.unit) for entry in first.by_variable["total_cholesterol"]] == [
        ("5.2", "mmol/L")
    ]
    assert "total_cholesterol" not in second.by_variable


@pytest.mark.parametrize("make", [old_workbook, open_document])
def test_a_workbook_of_another_kind_keeps_zeros_and_merged_cells(desk, make):
    report = desk.load(make(desk))
    assert counts(report) == (1, 2, 2)
    assert desk.values("0052", "heart_rate") == [71, 72]
    assert bool(left_out(report, "Hidden sheet")) == (make is old_workbook)


@pytest.mark.parametrize("make", [spss, stata, old_workbook, open_document])
def test_the_limits_hold_and_a_cut_file_is_refused(desk, make, monkeypatch):
    content = make(desk).read_bytes()
    assert "damaged" in desk.refusal(content[: len(content) // 3])["message"]
    monkeypatch.setattr(limits, "COLUMNS", 3)
    assert "columns" in desk.refusal(content)["message"]
    monkeypatch.undo()
    monkeypatch.setattr(limits, "SHEET_CELLS", 10)
    assert "spans more than" in desk.refusal(content)["message"]


@pytest.mark.parametrize("is_signed", [False, True])
def test_an_old_workbooks_blank_formula_is_refused_unless_a_spreadsheet_calculated_it(desk, is_signed):
    book = xlwt.Workbook()
    book.add_sheet("Empty")
    sheet = book.add_sheet("Ward")
    rows = [["MRN", "age", "visit_date", "pulse"], [52, 66, "2020-01-09", xlwt.Formula("2*36")]]
    for row, cells in enumerate(rows):
        for column, content in enumerate(cells):
            sheet.write(row, column, content)
    if is_signed:
        book._Workbook__useselfs_rec = lambda: struct.pack("<HHII", 0x1C1, 8, 0x1C1, 101_716)
    book.save(desk.folder / "w.xls")
    errors = desk.send(desk.folder / "w.xls")["errors"]
    found = [(each["row"], each["column"], "never calculated" in each["message"]) for each in errors]
    assert found == ([] if is_signed else [(2, "pulse", True)])


def test_an_open_document_that_repeats_a_cell_without_end_is_refused(desk):
    wide = cell("x", more='table:number-columns-repeated="1000"')
    row = '<table:table-row table:number-rows-repeated="1000000">{}</table:table-row>'
    assert "spans more than" in desk.refusal(open_document(desk, row.format(wide)))["message"]
    desk.load(open_document(desk, row.format('<table:table-cell table:number-columns-repeated="1000"/>')))
