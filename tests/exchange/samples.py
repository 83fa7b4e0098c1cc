"""Small files of each format."""

import io
import json

import xlsxwriter

PLAIN = """\
record_number,surname,given_name,sex,birth_date,visit_date,heart_attack,sbp (mmHg),ldl (mmol/L),hsTnT (ng/L)
00417,Brändli,Zoë,female,1951-03-14,2019-06-02,no,148,3.2,<5
00417,Brändli,Zoë,female,1951-03-14,2021-11-23,yes,162,3.9,840
00418,Quillet,Tomas,male,1960-12-31,2020-01-15,no,121,,
"""


def table(*rows, columns=""):
    """Rows that start at the record number, for patients born in 1950."""
    return f"birth_date,record_number,visit_date,{columns}\n" + "".join(f"1950-01-01,{row}\n" for row in rows)


def workbook(*sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "dd/mm/yy"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


PATIENT = {
    "resourceType": "Patient",
    "id": "p1",
    "identifier": [{"value": "007"}],
    "gender": "female",
    "birthDate": "1954",
}


def observation(value=4.2, code="2823-3", **elements):
    return {
        "resourceType": "Observation",
        "id": "o1",
        "status": "final",
        "code": {"coding": [{"system": "http://loinc.org", "code": code}]},
        "subject": {"reference": "Patient/p1"},
        "effectiveDateTime": "2022-05-01T08:00:00+02:00",
        "valueQuantity": {"value": value, "unit": "mmol/L"},
    } | elements


def condition(code, onset, system="http://snomed.info/sct", **elements):
    return {
        "resourceType": "Condition",
        "code": {"coding": [{"system": system, "code": code}]},
        "subject": {"reference": "Patient/p1"},
        "onsetDateTime": onset,
    } | elements


def bundle(*resources):
    return json.dumps({"resourceType": "Bundle", "entry": [{"resource": each} for each in resources]})


def oru(*results, order="A1", ending="\r"):
    """Each result is its value, status and time."""
    segments = [
        "MSH|^~\\&|LAB||||20220501||ORU^R01|1|P|2.5",
        "PID|1||99^^^^PI~007^^^^MR||O\\T\\Neil^Pat||19540203|F",
        f"OBR|1||{order}||||202205010800",
        *(f"OBX|1|NM|2823-3^K^LN||{value}|mmol/L|||||{status}|||{time}" for value, status, time in results),
    ]
    return ending.join(segments)
