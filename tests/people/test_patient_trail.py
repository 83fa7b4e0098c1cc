"""Every change to a patient is in that patient's trail, and the trail's filters tell the truth."""

import pytest
from playwright.sync_api import expect

from hospitals.audit_trail import patient_trail
from hospitals.gate import Gate
from hospitals.models import AuditEvent
from patients.models import Batch
from patients.records.merge import merge_patients
from patients.records.undo_import import undo_import
from patients.records.verification import submit, verify, waiting_submissions
from patients.warehouse.erase import erase_patient
from tests.fixtures.records import add_patient, add_patients, entries
from tests.people.test_audit_trail import exported
from tests.records.ways_in import words_of

VISIT = {"2021-06-10": {"sbp": "150 mmHg"}}


def actions(gate, patient):
    return [event.action for event in patient_trail(gate, patient.pk)][::-1]


def test_an_import_its_undo_and_a_verification_of_many_are_in_each_patients_trail(cast):
    doctor, admin = Gate(cast.independent), Gate(cast.site_admin)
    first, second, untouched = (add_patient(cast.practice, number) for number in "123")
    undo_import(doctor, add_patients(cast.practice, {"1": entries(VISIT), "2": entries(VISIT)}))
    submit(doctor, cast.practice, [first.pk, second.pk])
    verify(admin, waiting_submissions(admin))
    merge_patients(doctor, first.pk, second.pk)
    erase_patient(doctor, first.pk)
    before = ["patient.registered", "import.finished", "import.undone", "records.verified", "patient.merged"]
    assert actions(admin, first) == [*before, "patient.erased"]
    assert actions(admin, untouched) == ["patient.registered"]
    named = {event.details.get("batch") for event in AuditEvent.objects.all()}
    assert set(Batch.objects.values_list("pk", flat=True)) <= named


def test_a_record_number_is_never_read_as_an_id(cast, client_of):
    first = add_patient(cast.hospital, "X")
    second = add_patient(cast.hospital, str(first.pk))
    add_patient(cast.other_hospital, str(first.pk))
    add_patients(cast.hospital, {str(first.pk): entries(VISIT)})
    rows = exported(client_of(cast.hospital_admin), record_number=first.pk)
    assert [(row["action"], row["patient_id"]) for row in rows] == [
        ("import.finished", ""),
        ("patient.registered", str(second.pk)),
    ]


def test_one_opening_of_a_record_counts_as_one(cast, client_of):
    patient, doctor = add_patient(cast.hospital, "1", VISIT), client_of(cast.doctor)
    doctor.get(f"/patients/{patient.pk}/")
    for panel in (f"/patients/{patient.pk}/risk/", f"/patients/{patient.pk}/trends/sbp/"):
        assert doctor.get(panel, headers={"HX-Request": "true"}).status_code == 200
    assert "Opened it 1 time." in words_of(doctor.get(f"/audit/patients/{patient.pk}/"))


@pytest.fixture
def addresses():
    return []


def test_after_back_the_boxes_the_list_and_the_export_agree(cast, new_page, addresses):
    for number in ("R-1", "R-2"):
        add_patient(cast.hospital, number)
    page = new_page(cast.hospital_admin)
    page.on("request", lambda request: addresses.append(request.url))
    page.goto("/audit/")
    page.select_option("[name=action]", "patient.registered")
    page.fill("[name=record_number]", "R-2")
    expect(page.locator("#results")).to_contain_text("1 entry")
    with page.expect_download() as download:
        page.click("text=Export as CSV")
    assert len(download.value.path().read_text().splitlines()) == 2
    page.click("#results tbody a")
    page.wait_for_url("**/audit/patients/*/")
    page.go_back()
    shown = "1 entry" if page.input_value("[name=record_number]") else "2 entries"
    expect(page.locator("#results")).to_contain_text(shown)
    expect(page.locator("[name=action]")).to_have_value("patient.registered")
    assert not [address for address in addresses if "R-2" in address]


def test_a_searched_name_is_in_no_address(cast, new_page, addresses):
    for number, family_name in enumerate(["Varnek", "Varnell", "Quillet"]):
        add_patient(cast.hospital, f"N{number}", family_name=family_name)
    page = new_page(cast.doctor)
    page.on("request", lambda request: addresses.append(request.url))
    page.goto("/patients/")
    page.fill("main [name=q]", "varne")
    expect(page.locator("[data-result] bdi")).to_have_text(["Varnek", "Varnell"])
    for names in (["Varnek", "Varnell"], ["Varnell", "Varnek"]):
        with page.expect_response(lambda response: "sort=" in response.url):
            page.click("thead a:has-text('Patient')")
        expect(page.locator("[data-result] bdi")).to_have_text(names)
    links = page.eval_on_selector_all("a[href]", "links => links.map((link) => link.href)")
    assert not [address for address in addresses + links if "varne" in address.lower()]
