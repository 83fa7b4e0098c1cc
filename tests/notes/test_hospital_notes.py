"""Searching a hospital's notes, and the review list of what they add to the records."""

import json

import pytest
from click.testing import CliRunner
from django.db import connection
from playwright.sync_api import expect

from config.commands import review_notes
from core.errors import UserError
from hospitals.gate import Gate
from hospitals.models import AuditEvent
from patients.catalogue.current import current_catalogue
from patients.models import NoteProposal, Patient
from patients.notes import review, search
from patients.notes.stored import letter_entry, sources_in
from patients.records.delete import delete_patient
from patients.records.merge import merge_patients
from patients.records.read import read_record
from patients.records.save import save_record
from patients.warehouse.cohorts import EVERYBODY, Cohort
from patients.warehouse.erase import erase_patient
from tests.fixtures.browser import assert_accessible
from tests.fixtures.records import add_patient, entries, when

DAY = "2021-06-10"


def noted(hospital, number, text, sex="female", **values):
    return add_patient(hospital, number, {DAY: {"note": text, **values}}, sex=sex)


def test_search_sets_denials_apart_and_finds_only_current_notes(cast, client, monkeypatch):
    doctor = Gate(cast.doctor)
    texts = ["Well. Some ANKLE-swelling today.", "No ankle\nswelling.", "Mother had ankle swellings."]
    texts += ["No ankle swelling in May. Ankle swelling now.", "Rankle swelling.", "Ödem and MI."]
    patients = [noted(cast.hospital, str(number), text) for number, text in enumerate(texts)]
    noted(cast.other_hospital, "1", texts[0])
    delete_patient(doctor, noted(cast.hospital, "deleted", texts[0]).pk)
    save_record(doctor, noted(cast.hospital, "edited", texts[0]), entries({DAY: {"note": "Well."}}))

    def found(phrase, page=1):
        hits = search.search_notes(doctor, cast.hospital, phrase, page)
        return {hit.patient.record_number: hit.status for hit in hits}

    assert found("ankle swelling") == {"0": "present", "1": "absent", "2": "family", "3": "present"}
    assert found("öDEM") == found("mi") == {"5": "present"}
    with pytest.raises(UserError, match="Search for a word"):
        found("%")
    monkeypatch.setattr(search, "NOTES_PER_PAGE", 3)
    client.force_login(cast.nurse)
    answer = client.get("/api/v1/notes/?page=2", headers={"X-Search": "q=ankle+swelling"}).json()
    (hit,) = answer["results"]
    assert (hit["patient"], hit["date"], answer["has_next"]) == (patients[0].pk, DAY, False)
    assert list(hit["sentence"].values())[:3] == ["Some ", "ANKLE-swelling", " today."]
    assert AuditEvent.objects.get(action="notes.searched", actor=cast.nurse).details == {"shown": 1}
    if connection.vendor == "sqlite":
        assert "revision_notes" in search.note_revisions(Patient.objects.all()).order_by("-day").explain()


def test_the_review_list_follows_the_records(cast, client, monkeypatch):
    doctor, hospital = Gate(cast.doctor), cast.hospital
    first = noted(hospital, "1", "Known diabetes. LVEF 35%. Father had a stroke. No chest pain.")
    denied = noted(hospital, "2", "Has type 2 diabetes.", diabetes="no")
    man = noted(hospital, "3", "Diabetes.", sex="male")
    noted(hospital, "4", "Diabetes. LVEF 50%. Possible stroke.", diabetes="yes", lvef="55 %")

    def lines():
        return {(line.variable.key, line.answer): line.patients for line in review.lines_of(doctor, hospital)}

    def cases():
        listed = review.cases_of(doctor, hospital, "diabetes", "yes")[0]
        return {case.proposal.patient_id: case for case in listed}

    review.read_here(hospital, Cohort(sex="male"))
    assert lines() == {("diabetes", "yes"): 1}
    monkeypatch.setattr(review_notes, "open_database", lambda: None)
    printed = CliRunner().invoke(review_notes.review_notes, ["--hospital", hospital.name, "--json"])
    assert [line["text"] for line in json.loads(printed.stdout)["lines"]] == [
        "3 patients have diabetes in a note and not in their record",
        "1 patient has a value for ejection fraction in a note and not in their record",
    ]
    assert "diabetes" not in read_record(first.pk).by_variable
    assert cases()[denied.pk].warnings == ["It replaces “no” of 10 Jun 2021."]

    client.force_login(cast.nurse)
    accept = f"/api/v1/note-proposals/{cases()[denied.pk].proposal.pk}/accept/"
    assert [client.post(accept).status_code for _ in range(2)] == [204, 404]
    record = read_record(denied.pk)
    (entry,), ((note, (start, end)),) = (
        record.by_variable["diabetes"],
        sources_in(record, hospital.pk).values(),
    )
    assert (entry.text, entry.when, entry.source) == ("yes", when(DAY), "note")
    assert "diabetes" in note.text[start:end]

    # A dismissal outlasts another reading and a merge, but not a new letter.
    review.dismiss_proposal(doctor, cases()[man.pk].proposal.pk)
    kept = add_patient(hospital, "5", sex="male")
    merge_patients(doctor, kept.pk, man.pk)
    review.read_here(hospital, EVERYBODY)
    assert set(cases()) == {first.pk}
    save_record(doctor, kept, [letter_entry(current_catalogue(), "He has diabetes.", when("2022-01-05"))])
    review.read_here(hospital, EVERYBODY)
    assert cases()[kept.pk].quote[:3] == ("He has ", "diabetes", ".")

    # A waiting one moves with a merge, and is refused once its note says otherwise.
    host = add_patient(hospital, "6", sex="female")
    merge_patients(doctor, host.pk, first.pk)
    waiting = cases()[host.pk].proposal.pk
    save_record(doctor, host, entries({DAY: {"note": "No diabetes."}}))
    with pytest.raises(UserError, match="has changed"):
        review.accept_proposal(doctor, waiting)
    assert lines() == {("diabetes", "yes"): 1, ("diabetes", "no"): 1}

    for patient in (host, kept):
        erase_patient(doctor, patient.pk)
    assert not NoteProposal.objects.exists()


def test_searching_and_reviewing_by_keyboard(new_page, cast):
    texts = ["Known <b>diabetes</b>.", "Has diabetes.", "Type 2 diabetes.", "No diabetes."]
    patients = [noted(cast.hospital, str(number), text) for number, text in enumerate(texts)]
    review.read_here(cast.hospital, EVERYBODY)
    page, addresses = new_page(cast.doctor), []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto("/patients/")
    page.get_by_role("link", name="Notes", exact=True).click()
    page.get_by_role("searchbox", name="A word or phrase").fill("diabetes")
    expect(page.locator("#results")).to_contain_text("Mentioned: 3. Denied or stopped: 1.", timeout=60_000)
    assert not any("diabetes" in address for address in [*addresses, page.url])
    assert_accessible(page)

    page.get_by_role("link", name="What the records lack").click()
    page.get_by_role("link", name="3 patients have diabetes").click()
    rows = page.locator(".quoted")
    expect(rows.first).to_be_focused(timeout=60_000)
    expect(rows.first).to_contain_text(texts[0])
    page.keyboard.type("add")
    for row, said in enumerate(["Recorded", "Dismissed", "Dismissed"]):
        expect(rows.nth(row)).to_contain_text(said, timeout=60_000)
    page.keyboard.press("u")
    expect(rows.last).to_contain_text("Accept", timeout=60_000)
    assert_accessible(page)
    assert ["diabetes" in read_record(each.pk).by_variable for each in patients] == [
        True,
        False,
        False,
        False,
    ]
    assert NoteProposal.objects.get(is_dismissed=True).patient == patients[1]
