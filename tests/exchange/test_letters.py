"""Letters and reports that come in FHIR resources and HL7 messages."""

import io
import json
from base64 import b64encode

import docx
import pytest

from patients.exchange.feeds.parts import FHIR, HL7
from patients.exchange.readers.attachments import UNREADABLE, attached_text
from patients.models import Patient
from patients.records.entries import LETTER
from patients.records.read import read_records
from tests.exchange.conftest import left_out, send
from tests.exchange.samples import PATIENT, bundle, observation, oru


def word_file(text):
    document, file = docx.Document(), io.BytesIO()
    document.add_paragraph(text)
    document.save(file)
    return b64encode(file.getvalue()).decode()


def document(text="Known diabetes.", attachment=None, **elements):
    plain = {"contentType": "text/plain; charset=utf-8", "data": b64encode(text.encode()).decode()}
    return {
        "resourceType": "DocumentReference",
        "id": "d1",
        "status": "current",
        "subject": {"reference": "Patient/p1"},
        "date": "2022-05-01T08:00:00+02:00",
        "content": [{"attachment": attachment or plain}],
    } | elements


def report(*lines, order="A1", status="F"):
    results = (f"OBX|1|{kind}|{code}||{value}||||||{status}" for kind, code, value in lines)
    return "\r".join([oru(order=order), *results])


def test_a_document_is_stored_replaced_and_withdrawn(desk):
    word = {"contentType": "application/msword", "data": word_file("Zoë has angina.")}
    linked = document(id="url", attachment={"url": "Binary/1"})
    scan = document(id="scan", attachment={"contentType": "image/png", "data": "AAAA"})
    first = desk.load(bundle(PATIENT, document(), document(id="d2", attachment=word), linked, scan))
    assert sorted(desk.values("007", LETTER)) == ["Known diabetes.", "Zoë has angina."]
    assert left_out(first, "A document that is only linked to") == {"DocumentReference": 1}
    assert left_out(first, UNREADABLE) == {"It is image/png, and not text, PDF or Word": 1}

    amended = document("No diabetes.", docStatus="amended", date="2022-05-03T09:00:00Z")
    send(desk.hospital, FHIR, json.dumps([{"resource": amended}]).encode())
    desk.load(bundle(document()))
    assert desk.values("007", LETTER) == ["Zoë has angina.", "No diabetes."]

    replaces = [{"code": "replaces", "target": {"reference": "DocumentReference/d2"}}]
    desk.load(bundle(document("No angina.", id="d3", relatesTo=replaces), amended | {"status": "superseded"}))
    assert desk.values("007", LETTER) == ["No angina."]


def test_a_letter_may_follow_the_death_that_it_reports(desk):
    dead = PATIENT | {"deceasedDateTime": "2022-04-28"}
    desk.load(bundle(PATIENT, document()))
    desk.load(bundle(dead, document("She died on the ward.", id="d2")))
    assert len(desk.values("007", LETTER)) == 2
    assert "after the date of death" in desk.refusal(bundle(observation()))["message"]


def test_lines_of_text_are_one_report_that_replaces_itself(desk):
    lines = [
        ("TX", "ECHO^Findings", "D&V last week.~LVEF 35%"),
        ("FT", "ECHO^Findings", "\\H\\No\\N\\ effusion.\\.br\\A \\T\\ E s\\p fall"),
        ("TX", "IMP^Impression", "Impaired."),
        ("TX", "2823-3^K^LN", "4.2|mmol/L"),
    ]
    desk.load(report(*lines).replace("mmol/L|", "mmol/L"))
    written = "Findings:\nD&V last week.\nLVEF 35%\nNo effusion.\nA & E s\\p fall\n\nImpression:\nImpaired."
    assert (desk.values("007", LETTER), desk.values("007", "potassium")) == ([written], [4.2])

    send(desk.hospital, HL7, report(("TX", "ECHO", "LVEF is 45%"), status="C").encode())
    assert desk.values("007", LETTER) == ["LVEF is 45%"]
    send(desk.hospital, HL7, report(("TX", "ECHO", ""), status="W").encode())
    assert desk.values("007", LETTER) == []

    data = word_file("Known diabetes.")
    pieces = [("ED", "DOC", f"^AP^octet-stream^Base64^{piece}") for piece in (data[:1001], data[1001:])]
    loaded = desk.load(report(*pieces, ("TX", "HIV^Screen", "Not detected"), order="A2"))
    assert desk.values("007", LETTER) == ["Known diabetes."]
    assert left_out(loaded, "Not in the catalogue") == {"HIV Screen": 1}


@pytest.mark.parametrize(
    ("content", "media_type"),
    [
        ("Zoë\nK <5".encode("latin-1"), "text/plain; charset=ISO-8859-1"),
        ("Zoë\r\nK <5".encode("utf-16"), "TEXT"),
        (b"<head><style>p{}</style></head><p>Zo&euml;</p><p>K\n<b>&lt;5</b></p>", "text/html"),
    ],
)
def test_attached_text_reads_the_same_however_it_is_encoded(content, media_type):
    assert attached_text(content, media_type) == "Zoë\nK <5"


def mdm(event, number, *lines, parent="", hour=10, completion="AU"):
    header = f"MSH|^~\\&|EPR||||20220502{hour}00||MDM^{event}|1|P|2.5"
    txa = f"TXA|1|DS|TX|202205010800||||||||{number}|{parent}||||{completion}"
    results = (f"OBX|1|{'ED' if line[:1] == '^' else 'ST'}|BODY||{line}||||||F" for line in lines)
    return "\r".join([header, "PID|1||007^^^^MR||Neil^Pat||19540203|F", txa, *results])


def test_a_document_message_is_edited_added_to_replaced_and_cancelled(desk):
    def after(message):
        send(desk.hospital, HL7, message.encode())
        return sorted(desk.values("007", LETTER))

    first = mdm("T02", "L1", "Dear colleague,", "", "No angina.")
    desk.load(first)
    assert after(mdm("T03", "L1", hour=11)) == ["Dear colleague,\n\nNo angina."]
    assert after(mdm("T08", "L1", "Angina.", hour=12)) == after(first) == ["Angina."]
    assert after(mdm("T08", "L1", "Draft.", hour=13, completion="IP")) == ["Angina."]
    assert after(mdm("T06", "L1", "Also gout.", hour=14)) == ["Also gout.", "Angina."]
    word = f"^AP^octet-stream^Base64^{word_file('Asthma.')}"
    assert after(mdm("T10", "^^L2", word, parent="L1", hour=15)) == ["Asthma."]
    assert after(mdm("T11", "^^L2", hour=16)) == []


def test_a_reports_presented_form_is_a_letter_that_does_not_move_the_baseline(desk):
    def presented(text, **elements):
        base = document(text, resourceType="DiagnosticReport", status="final")
        form = {"presentedForm": [base.pop("content")[0]["attachment"]], "issued": base.pop("date")}
        return base | form | elements

    echo = presented("LVEF 35%.", id="r1", effectiveDateTime="2019-01-01")
    desk.load(bundle(PATIENT, observation(), echo, presented("Known diabetes.", id="r2"), document()))
    assert desk.values("007", LETTER) == ["LVEF 35%.", "Known diabetes."]
    (record,) = read_records(list(Patient.objects.values_list("pk", flat=True)))
    assert record.contact_days == [record.by_variable["potassium"][0].day]

    desk.load(bundle(presented("LVEF 45%.", id="r1", effectiveDateTime="2019-01-01", status="amended")))
    assert desk.values("007", LETTER) == ["LVEF 45%.", "Known diabetes."]
    desk.load(bundle(echo | {"status": "entered-in-error", "presentedForm": []}))
    assert desk.values("007", LETTER) == ["Known diabetes."]
