"""Filling visits and admissions from letters, on the pages and by the API."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from hospitals.gate import Gate
from patients.models import Revision
from patients.notes.identity import strangers_in
from patients.records.read import read_record
from patients.records.save import save_record
from tests.fixtures.records import add_patient, entries
from tests.notes import letters
from tests.notes.letters import values_in
from tests.records.ways_in import form_of, words_of


class Desk:
    """A doctor with one patient's record."""

    def __init__(self, client, patient):
        self.client, self.patient = client, patient

    @property
    def record(self):
        return read_record(self.patient.pk)

    def read(self, text, target, **others):
        self.path = f"/patients/{self.patient.pk}/from-text/{target}/"
        return self.client.post(self.path, {"text": text.replace("\n", "\r\n"), **others})

    def save(self, review, typed=None):
        return self.client.post(self.path, form_of(review) | (typed or {}))

    def api(self, path, **body):
        return self.client.post(f"/api/v1/patients/{self.patient.pk}/notes/{path}", body, "application/json")


@pytest.fixture
def desk(cast, client_of):
    return Desk(client_of(cast.doctor), add_patient(cast.hospital, **letters.WHO))


@pytest.mark.parametrize(
    ("style", "target"),
    [("HEADED", "admission"), ("PROSE", "admission"), ("SHORTHAND", "admission"), ("CLINIC", "visit")],
)
def test_a_letter_is_recorded_only_once_accepted_and_each_value_links_to_its_sentence(desk, style, target):
    text, revisions = getattr(letters, style), Revision.objects.count()
    review = desk.read(text, target)
    assert Revision.objects.count() == revisions and "another patient" not in words_of(review)
    saved = desk.save(review)
    assert saved.status_code == 302, words_of(saved)
    (encounter,) = desk.record.encounters
    assert values_in(encounter) == getattr(letters, f"FROM_{style}")
    assert {entry.source for entry in encounter.values} == {"note"}

    version = desk.record.version
    assert (desk.save(review).status_code, desk.record.version) == (302, version)  # A double click.
    (note,) = desk.client.get(f"/api/v1/patients/{desk.patient.pk}/notes/").json()["results"]
    assert note["text"] == text.strip() and len(note["values"]) == len(encounter.values) - 1
    (pressure,) = [each for each in note["values"] if each["variable"] == "sbp"]
    assert encounter.last("sbp").text in text[pressure["start"] : pressure["end"]]
    link = f"/patients/{desk.patient.pk}/notes/{note['id']}/#at-{pressure['start']}"
    assert link in desk.client.get(saved.url).text
    assert f'id="at-{pressure["start"]}"' in desk.client.get(link).text


def test_a_report_joins_a_stay_and_a_value_that_differs_is_a_conflict(desk, cast):
    desk.save(desk.read(letters.HEADED, "admission"))
    (stay,) = desk.record.admissions
    report = SimpleUploadedFile("report.txt", letters.LABORATORY.encode("utf-16"))
    assert desk.save(desk.read("", stay.key, file=report)).status_code == 302
    now = values_in(desk.record.admissions[0])
    assert all(now[key].endswith(value) for key, value in letters.FROM_LABORATORY.items())
    assert now["creatinine"].startswith("132 µmol/L; ")

    review = desk.read("LVEF 45%. LDL 3.9 mmol/L. Killip III. Peak CK 900 U/L. Weight 230 kg.", stay.key)
    assert "The record has 32 %" in words_of(review) and "LDL cholesterol: 3.9 mmol/L" in words_of(review)
    assert not [name for name in form_of(review) if name.endswith(".accept")]
    wanted = {f"p.{key}.accept": "on" for key in ("lvef", "ck", "weight")}
    refused = desk.save(review, wanted | {"p.lvef": "450"})
    assert "cannot be 450" in words_of(refused) and "Give the time of this result" in words_of(refused)

    save_record(Gate(cast.colleague), desk.patient, [stay.last("lvef")._replace(text="38", value=38.0)])
    overtaken = desk.save(refused, {"p.lvef": "44", "p.ck.at": "21 Nov 0900"})
    assert "were not shown" in words_of(overtaken) and "The record has 38 %" in words_of(overtaken)
    assert desk.save(overtaken, wanted).status_code == 302
    now = values_in(desk.record.admissions[0])
    assert [now[key] for key in ("lvef", "killip_class", "ck", "weight")] == [
        "44 %",
        "2",
        "900 U/L 2025-11-21 09:00",
        "230 kg",
    ]
    # The forms leave the letters alone.
    path = f"/patients/{desk.patient.pk}/admissions/{stay.key}/stages/arrival/"
    desk.client.post(path, form_of(desk.client.get(path)) | {"v.heart_rate": "99"})
    assert len(desk.record.by_variable["letter_or_report"]) == 3


def test_what_the_text_leaves_open_is_asked_and_never_guessed(desk):
    text = "Re: Mr Anton Quillet\nAdmitted 03/04/2025 at 10:00. Discharged 07/04/2025. <b>Creatinine</b> 98."
    review = desk.read(text, "admission")
    assert "Which comes first in 03/04/2025?" in words_of(review) and "&lt;b&gt;" in review.text
    assert "Nothing is saved yet" in words_of(desk.save(review))
    review = desk.save(review, {"set_order": "dmy"})
    assert "may be about another patient. It names Mr Anton Quillet." in words_of(desk.save(review))
    assert not desk.record.encounters
    desk.save(review, {"same_patient": "on"})
    assert values_in(desk.record.admissions[0]) == {
        "arrived_at": "2025-04-03 10:00",
        "discharged_at": "2025-04-07",
    }
    assert "There is no text" in words_of(desk.read(" ", "visit"))
    assert "more than 32,000 characters" in words_of(desk.read("word " * 7000, "visit"))


def test_a_new_visit_joins_that_of_its_day_and_an_earlier_answer_is_not_overturned_unseen(desk, cast):
    visits = {"2024-01-05": {"diabetes": "yes"}, "2025-03-03": {"weight": "70 kg"}}
    save_record(Gate(cast.colleague), desk.patient, entries(visits))
    review = desk.read(letters.CLINIC, "visit")
    assert "The record has yes (5 Jan 2024)." in words_of(review) and "The record has 70 kg" in words_of(
        review
    )
    desk.save(review)
    _, visit = desk.record.encounters
    assert values_in(visit) | {"diabetes": "no"} == letters.FROM_CLINIC | {"weight": "70 kg"}
    assert not visit.results("diabetes")


def test_a_follow_up_contact_is_filled_and_its_form_keeps_the_letter(desk, cast):
    save_record(Gate(cast.colleague), desk.patient, entries({"2025-02-01": {"heart_attack": "stemi"}}))
    path = f"/patients/{desk.patient.pk}/admissions/{desk.record.admissions[0].key}/stages/30-days/"
    assert "/from-text/follow-up/" in desk.client.get(path).text
    desk.save(desk.read(letters.CLINIC, "follow-up"))
    form = form_of(desk.client.get(path))
    assert (form["date"], form["v.sbp"]) == ("2025-03-03", "142")
    assert desk.client.post(path, form | {"v.sbp": "144", "save": "overview"}).status_code == 302
    assert desk.record.encounters[1].last("letter_or_report").text == letters.CLINIC.strip()


def test_a_letter_about_somebody_else_is_noticed(desk):
    others = [
        "Re: Mr Anton Varnek",
        "Patient: QUILLET, Odile",
        "I saw Mrs Quillet today.",
        "DOB 14/03/1952",
        "MRN: 418",
    ]
    own = [
        "Re: Mrs O. Várnek DOB 03/14/51",
        "Re: Discharge Summary",
        "Dear Mr Quillet, thank you for seeing her.",
    ]
    own += ["Mrs Varnek's surgeon is Mr Quillet.", "Consultant name: Anton Quillet", "Hospital no. 0417"]
    assert [text for text in others + own if strangers_in(text, desk.record)] == others


def test_the_api_proposes_and_accepts_as_the_page_does(desk, cast):
    save_record(
        Gate(cast.colleague), desk.patient, entries({"2025-03-03": {"weight": "70 kg", "note": "Well."}})
    )
    asked = {"text": letters.CLINIC, "target": desk.record.encounters[0].key}
    proposals = {each["id"]: each for each in desk.api("read/", **asked).json()["proposals"]}
    assert (proposals["weight"]["state"], proposals["weight"]["recorded"]) == ("conflict", "70 kg")
    assert desk.api("", **asked, accept=[{"id": "weight"}]).status_code == 409
    assert desk.api("", **asked, accept=[{"id": "ldl"}]).status_code == 400
    assert (
        "rarely over"
        in desk.api("", **asked, accept=[{"id": "sbp", "value": 290}]).json()["accept"]["sbp"][0]
    )
    accept = [{"id": "weight", "replaces": "70 kg"}, {"id": "sbp", "value": 290, "confirmed": True}]
    note = desk.api("", **asked, accept=accept).json()
    assert sorted(each["variable"] for each in note["values"]) == ["sbp", "weight"]
    recorded = {"weight": "71.5 kg", "sbp": "290 mmHg", "note": "Well."}
    assert values_in(desk.record.encounters[0]) == recorded

    path = f"/api/v1/patients/{desk.patient.pk}/notes/"
    sent = {"file": SimpleUploadedFile("scan.png", b"\x89PNG"), "target": "visit"}
    assert "It is a scan" in desk.client.post(f"{path}read/", sent).json()["detail"]
    assert desk.client.delete(f"{path}{note['id']}/").status_code == 204
    assert [each["text"] for each in desk.client.get(path).json()["results"]] == ["Well."]
    assert values_in(desk.record.encounters[0]) == recorded


def test_a_troponin_with_no_assay_is_left_to_the_doctor_and_a_dose_stays_with_its_value(desk):
    text = (
        "Arrived 20/11/2025 07:05. Troponin 840 ng/L (peak 2,100).\n"
        "Medications on discharge:\nAtorvastatin 80mg ON (simvastatin stopped)\nThe very last words."
    )

    def troponins(text):
        proposals = desk.api("read/", text=text, target="admission").json()["proposals"]
        return [(each["id"], each["value"], each["state"]) for each in proposals if "troponin" in each["id"]]

    assert troponins(text) == [
        ("hs_troponin_t", "840 ng/L", "to_decide"),
        ("hs_troponin_i", "840 ng/L", "to_decide"),
        ("hs_troponin_t~2", "2100 ng/L", "to_decide"),
        ("hs_troponin_i~2", "2100 ng/L", "to_decide"),
    ]
    assert troponins("Troponin 840 ng/L. TnT 900 ng/L at 12:00.")[0] == ("hs_troponin_t", "840 ng/L", "ready")

    review = desk.read(text, "admission")
    assert "troponin T or I" in words_of(review) and "atorvastatin 80 mg" in words_of(review)
    saved = desk.save(review, {"p.hs_troponin_i.accept": "on"})
    (stay,) = desk.record.admissions
    assert (stay.last("hs_troponin_i").value, stay.last("hs_troponin_t")) == (840, None)
    assert troponins("Troponin 50 ng/L.") == [("hs_troponin_i", "50 ng/L", "to_decide")]
    assert "yes atorvastatin 80 mg" in words_of(desk.client.get(saved.url))
    (note,) = desk.client.get(f"/api/v1/patients/{desk.patient.pk}/notes/").json()["results"]
    doses = {each["variable"]: each["dose"] for each in note["values"] if each["dose"]}
    assert doses == {"statin_at_discharge": "atorvastatin 80 mg"}
    history = words_of(desk.client.get(f"/patients/{desk.patient.pk}/history/"))
    assert "Arrived 20/11/2025" in history and "The very last words" not in history
