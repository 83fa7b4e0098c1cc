from datetime import UTC, datetime
from urllib.parse import unquote, urlencode

import pytest
from django.contrib.sessions.models import Session
from django.test import Client

from hospitals.models import AuditEvent, Hospital
from patients.models import Batch, Patient, Revision, SearchTerm, Variable
from patients.records.read import read_record
from tests.fixtures.cast import PASSWORD
from tests.fixtures.records import add_patient
from tests.records.ways_in import ByForm, form_of, stored, words_of

DAY = "2021-06-10"
FORM_TYPE = "application/x-www-form-urlencoded"


@pytest.fixture
def patient(cast):
    values = {"ldl": "4.0 mmol/L", "weight": "80 kg", "diabetes": "yes", "note": "Two\nlines"}
    return add_patient(cast.hospital, "1", {DAY: values}, family_name="Quillet", birth_date="1958-09-20")


def visit_path(patient):
    return f"/patients/{patient.pk}/visits/{read_record(patient.pk).encounters[0].key}/"


def typed(patient, *keys):
    return [entry.text for key in keys for entry in stored(patient, key)]


def sign_in(client, user):
    token = form_of(client.get("/accounts/login/"))["csrfmiddlewaretoken"]
    client.post("/accounts/login/", {"login": user.email, "password": PASSWORD, "csrfmiddlewaretoken": token})


def test_an_untouched_form_changes_nothing_even_under_a_stricter_catalogue(doctor, patient):
    weight = Variable.objects.get(key="weight")
    weight.possible_max = 70
    weight.save()
    for path in (
        visit_path(patient),
        f"/patients/{patient.pk}/details/",
        f"/patients/{patient.pk}/outcomes/",
    ):
        assert not ByForm(doctor).submit(path, {})
    assert Batch.objects.count() == 1


def test_a_form_with_errors_keeps_what_was_typed(doctor, patient):
    path = visit_path(patient)
    said = {
        "v.sbp": "high",
        "v.stroke": "no",
        "v.hdl": "1,2",
        "v.hdl.unit": "mmol/L",
        "v.ldl~2": "3",
        "v.ldl~2.time": "9:15",
    }
    assert said.items() <= form_of(doctor.post(path, form_of(doctor.get(path)) | said)).items()


@pytest.mark.parametrize("page", ["new", "visits/new", "visit"])
def test_a_double_click_saves_once(doctor, patient, page):
    path = {"new": "/patients/new/", "visit": visit_path(patient)}.get(
        page, f"/patients/{patient.pk}/{page}/"
    )
    form = form_of(doctor.get(path)) | {"family_name": "Varnek", "date": "2022-02-02", "v.sbp": "150"}
    first, second = doctor.post(path, form), doctor.post(path, form)
    assert first.url == second.url
    assert Batch.objects.count() == 2


def test_a_visit_moves_with_its_values_and_takes_serial_results(doctor, patient):
    form = ByForm(doctor)
    troponins = {"v.hs_troponin_t": "40 ng/L", "v.hs_troponin_t~2": "840 ng/L"}
    assert "its own time" in form.submit(visit_path(patient), troponins)
    more = {
        "date": "2021-06-11",
        "v.hs_troponin_t~2.time": "14:30",
        "v.diabetes.until": "2022-01-01",
        "v.weight": "",
    }
    assert not form.submit(visit_path(patient), troponins | more)
    (day,) = read_record(patient.pk).encounters
    assert str(day.when) == "11 Jun 2021"
    assert typed(patient, "hs_troponin_t", "ldl", "weight") == ["40", "840", "4.0"]
    assert stored(patient, "diabetes")[0].end_day == day.when.day + 204


def test_an_undated_visit_can_be_edited(doctor, cast):
    patient = add_patient(cast.hospital, visits={None: {"age": 63, "sbp": "145 mmHg"}})
    assert not ByForm(doctor).submit(visit_path(patient), {"v.sbp": "150"})
    assert [(entry.text, entry.day) for entry in stored(patient, "sbp")] == [("150", None)]
    assert "Date not recorded · aged 63" in words_of(doctor.get(patient.get_absolute_url()))


@pytest.mark.parametrize(("choice", "ldl"), [("theirs", "3.1"), ("mine", "3.5")])
def test_the_second_editor_sees_both_versions_and_chooses(doctor, client_of, cast, patient, choice, ldl):
    path = visit_path(patient)
    opened = form_of(doctor.get(path))
    ByForm(client_of(cast.colleague)).submit(path, {"v.ldl": "3.1", "v.sbp": "150"})
    conflict = doctor.post(path, opened | {"v.ldl": "3.5", "v.weight": "78"})
    assert "3.1 mmol/L 3.5 mmol/L" in words_of(conflict)
    undecided = doctor.post(path, form_of(conflict))
    assert typed(patient, "ldl", "weight") == ["3.1", "80"]
    (clash,) = [version for version in undecided.context["editor"].versions if version.is_clash]
    assert doctor.post(path, form_of(undecided) | {f"keep.{clash.key}": choice}).status_code == 302
    assert typed(patient, "ldl", "weight", "sbp") == [ldl, "78", "150"]


def test_the_api_answers_a_stale_version_with_both(api, patient):
    visit = api.send("get", f"patients/{patient.pk}/visits/").json()["results"][0]
    path = f"patients/{patient.pk}/visits/{visit['id']}/"
    theirs = {"values": [{"variable": "ldl", "value": 3.1, "unit": "mmol/L"}], "version": visit["version"]}
    assert api.send("patch", path, theirs).status_code == 200
    mine = {"values": [{"variable": "weight", "value": 78, "unit": "kg"}]}
    clash = api.send("patch", path, mine | {"version": visit["version"]})
    assert clash.status_code == 409
    assert {"what": "LDL cholesterol", "theirs": "3.1 mmol/L", "yours": "4.0 mmol/L"} in clash.json()[
        "values"
    ]
    assert api.send("patch", path, mine | {"version": clash.json()["version"]}).status_code == 200
    assert typed(patient, "ldl", "weight") == ["3.1", "78"]


@pytest.mark.parametrize("lapse", ["timed out", "signed in again elsewhere", "browser closed"])
def test_a_form_posted_after_the_sign_in_lapsed_comes_back(cast, patient, lapse):
    client, path = Client(enforce_csrf_checks=True), f"/patients/{patient.pk}/visits/new/"
    sign_in(client, cast.doctor)
    form = form_of(client.get(path)) | {"v.note": "Pain since Tuesday"}
    Session.objects.all().delete()
    if lapse == "browser closed":
        client.cookies.clear()
    if lapse == "signed in again elsewhere":
        sign_in(client, cast.doctor)
    assert unquote(client.post(path, urlencode(form), FORM_TYPE).url).endswith(path)
    assert "Tuesday" not in str([session.get_decoded() for session in Session.objects.all()])
    if lapse != "signed in again elsewhere":
        sign_in(client, cast.doctor)
    restored = form_of(client.get(path))
    assert typed(patient, "note") == ["Two\nlines"]
    client.post(path, restored)
    assert typed(patient, "note") == ["Two\nlines", "Pain since Tuesday"]


def test_a_kept_form_is_shown_to_nobody_else(cast, doctor, patient):
    client, path = Client(), f"/patients/{patient.pk}/visits/new/"
    client.post(path, urlencode(form_of(doctor.get(path)) | {"v.note": "Pain since Tuesday"}), FORM_TYPE)
    sign_in(client, cast.colleague)
    assert form_of(client.get(path))["v.note"] == ""


def test_the_history_tells_the_hospitals_own_time(cast, doctor, patient):
    Hospital.objects.filter(pk=cast.hospital.pk).update(time_zone="Asia/Kolkata")
    Batch.objects.update(written_at=datetime(2023, 12, 31, 19, tzinfo=UTC))
    assert "1 Jan 2024, 00:30 IST" in doctor.get(f"/patients/{patient.pk}/history/").text


def test_a_step_of_the_history_is_reverted_and_later_ones_are_spared(doctor, api, patient):
    form = ByForm(doctor)
    form.submit(visit_path(patient), {"v.ldl": "3.1", "v.weight": "70"})
    form.submit(visit_path(patient), {"v.weight": "75"})
    assert "4.0 mmol/L3.1 mmol/L" in words_of(doctor.get(f"/patients/{patient.pk}/history/"))
    doctor.post(f"/patients/{patient.pk}/history/2/revert/")
    assert typed(patient, "ldl", "weight") == ["4.0", "75"]
    form.submit(visit_path(patient), {"delete": ""})
    assert not typed(patient, "ldl")
    latest, *_, first = api.send("get", f"patients/{patient.pk}/history/").json()
    api.send("post", f"patients/{patient.pk}/revert/", {"version": latest["version"]})
    assert typed(patient, "ldl", "weight") == ["4.0", "75"]
    assert (
        api.send("post", f"patients/{patient.pk}/revert/", {"version": first["version"]}).status_code == 400
    )


def test_deleting_is_undone_and_erasing_is_not(doctor, api, patient):
    def listed(**query):
        return len(doctor.get("/patients/", query).context["lines"])

    doctor.post(f"/patients/{patient.pk}/delete/")
    assert (listed(), listed(q="quillet"), listed(outcome="deleted")) == (0, 0, 1)
    assert "Restore it first" in api.visit(patient, "2022-01-01")
    doctor.post(f"/patients/{patient.pk}/restore/")
    doctor.post(f"/patients/{patient.pk}/erase/", {"record_number": "2"})
    assert listed() == 1
    doctor.post(f"/patients/{patient.pk}/erase/", {"record_number": "1"})
    assert not (Patient.objects.exists() or Revision.objects.exists() or SearchTerm.objects.exists())
    assert AuditEvent.objects.filter(action="patient.erased", patient_id=patient.pk).exists()


def test_two_records_are_merged_and_parted_again(doctor, api, cast, patient):
    visits = {DAY: {"ldl": "3.9 mmol/L", "weight": "81 kg"}, "2022-03-01": {"heart_attack": "stemi"}}
    other = add_patient(cast.hospital, "X-77", visits, family_name="Quillet", sex="male")
    before = [read_record(record.pk).entries for record in (patient, other)]
    disagreements = api.send("post", f"patients/{patient.pk}/compare/", {"other": other.pk}).json()
    keys = {row["what"]: row["id"] for row in disagreements}
    assert set(keys) == {"LDL cholesterol", "Weight"}
    for _ in range(2):
        doctor.post(f"/patients/{patient.pk}/merge/{other.pk}/", {keys["Weight"]: "other"})
    assert typed(patient, "record_number", "sex", "ldl", "weight", "heart_attack") == [
        "1",
        "male",
        "4.0",
        "81",
        "stemi",
    ]
    assert [len(doctor.get("/patients/", {"q": q}).context["lines"]) for q in ("quillet", "x77")] == [1, 1]
    merge = Batch.objects.get(kind="merge")
    doctor.post(f"/patients/{other.pk}/history/{merge.number}/revert/")
    assert [read_record(record.pk).entries for record in (patient, other)] == before


def test_erasing_reaches_a_merged_record_that_added_nothing(api, cast, patient):
    other = add_patient(cast.hospital, "2", family_name="Quillet")
    api.send("post", f"patients/{patient.pk}/merge/", {"other": other.pk})
    api.send("post", f"patients/{patient.pk}/erase/", {"record_number": "1"})
    assert not Patient.objects.exists()


def test_merges_are_undone_last_first(api, cast, patient):
    second, third = (add_patient(cast.hospital, number) for number in "23")
    api.send("post", f"patients/{second.pk}/merge/", {"other": patient.pk})
    api.send("post", f"patients/{third.pk}/merge/", {"other": second.pk})
    first_merge = Batch.objects.filter(kind="merge").earliest("number").number
    assert "Undo that merge first" in api.submit(
        "post", f"patients/{patient.pk}/revert/", {"version": first_merge}
    )
