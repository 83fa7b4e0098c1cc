"""A hospital's choice of forms, and the variables that only it sees."""

import json

import pytest

from hospitals.gate import Gate, Use
from patients.catalogue.built_in import built_in_variables
from patients.catalogue.current import current_catalogue
from patients.catalogue.occasions import BUILT_IN_KEYS
from patients.exchange.exporting import export_here
from patients.records.edit_catalogue import choose_units, save_variable
from patients.warehouse.snapshot import open_snapshot
from reports.models import Release
from reports.releases import freeze_release
from tests.analyses.results import analyse
from tests.exchange.conftest import Desk
from tests.fixtures.records import add_patient, add_patients, entries
from tests.records.ways_in import ByApi, ByForm, form_of, stored, words_of

FRAILTY = {"key": "frailty", "name": "Frailty", "kind": "yes_no", "parent": "risk_conditions"}


@pytest.fixture
def frailty(cast, client_of):
    assert not ByForm(client_of(cast.hospital_admin)).submit("/forms/new-variable/", FRAILTY)
    return f"local{cast.hospital.pk}_frailty"


def asked(client, patient, query=""):
    page = client.get(f"/patients/{patient.pk}/visits/new/{query}")
    return {row.variable.key for _, _, rows in page.context["sheet"].sections for row in rows}


def test_the_default_forms_cover_the_admission_and_leave_research_out(doctor, cast):
    on_forms = {key for keys in BUILT_IN_KEYS.values() for key in keys}
    assert on_forms <= built_in_variables().keys()
    assert not on_forms & {"thallium_scan", "onset_time", "arrival_time"}
    assert {key for key, fields in built_in_variables().items() if fields["kind"] == "time"} <= on_forms
    patient = add_patient(cast.hospital, visits={"2020-01-01": {"onset_time": "after supper"}})
    assert len(asked(doctor, patient)) == 26
    assert "readmitted" in asked(doctor, patient, "?kind=follow_up")
    (visit,) = doctor.get(f"/api/v1/patients/{patient.pk}/visits/").json()["results"]
    assert (
        form_of(doctor.get(f"/patients/{patient.pk}/visits/{visit['id']}/"))["v.onset_time"] == "after supper"
    )


def test_a_site_admin_changes_units_beside_one_that_only_the_hospital_sees(cast):
    fields = {"key": "apo_b", "name": "Apo B", "kind": "number", "parent_id": "lipids", "unit": "g/L"}
    admin, hospital_id = Gate(cast.hospital_admin), cast.hospital.pk
    own = save_variable(admin, None, fields | {"units": {"mg/dL": [0.01, 0]}}, hospital_id=hospital_id)
    choose_units(admin, hospital_id, {own.key: "mg/dL"})
    hospital = choose_units(Gate(cast.site_admin), hospital_id, {"ldl": "mmol/L"})
    assert hospital.usual_units == {own.key: "mg/dL", "ldl": "mmol/L"}


def test_a_hospital_chooses_what_its_forms_ask_for(doctor, api, client_of, cast):
    own, foreign = add_patient(cast.hospital), add_patient(cast.other_hospital)
    default = asked(doctor, own)
    doctor.post("/forms/clinic_visit/", {"was": ["sbp", "bmi"], "asked": ["sbp", "waist"]})
    assert not api.submit("patch", "forms/clinic_visit/", {"add": ["crp"], "hide": ["note"]})
    assert asked(doctor, own) == default - {"bmi", "note"} | {"waist", "crp"}
    assert asked(client_of(cast.outsider), foreign) == default
    assert "stays on this form" in api.submit("patch", "forms/arrival/", {"hide": ["arrived_at"]})
    assert "not a variable" in api.submit("patch", "forms/stay/", {"add": ["lipids"]})
    doctor.post("/forms/clinic_visit/", {"reset": ""})
    assert set(doctor.get("/api/v1/forms/clinic_visit/").json()["variables"]) == default


def test_an_own_variable_is_recorded_and_shown_at_its_hospital(way, cast, frailty):
    patient = add_patient(cast.hospital)
    assert frailty in asked(way.client, patient)
    assert not way.visit(patient, "2020-01-01", **{frailty: "yes"})
    for page in ("", "print/", "history/"):
        assert "Frailty" in words_of(way.client.get(f"/patients/{patient.pk}/{page}"))
    for resource in ("visits", "observations", "history"):
        assert frailty in way.client.get(f"/api/v1/patients/{patient.pk}/{resource}/").content.decode()
    assert len(way.client.get("/patients/", {"finding": f"{frailty}:yes"}).context["lines"]) == 1
    assert "Frailty" in words_of(way.client.get("/cohorts/draft/", {"term": "frail"}))
    for answer, patients in (("yes", "1"), ("no", "0")):
        charts = way.client.get("/api/v1/reports/overview/", {"where": f"{frailty} = {answer}"})
        assert charts.json()["headlines"][0]["value"] == patients


def test_nobody_else_sees_an_own_variable_or_collides_with_it(client_of, cast, frailty):
    outsider, site_admin = client_of(cast.outsider), client_of(cast.site_admin)
    patient = add_patient(cast.other_hospital)
    for client, paths in [
        (outsider, [f"/patients/{patient.pk}/visits/new/", "/patients/", "/forms/", "/cohorts/"]),
        (outsider, ["/api/v1/variables/?q=frail", "/api/v1/own-variables/", "/imports/template.csv"]),
        (site_admin, ["/catalogue/", "/api/v1/variables/?q=frail", f"/cohorts/?hospital={cast.hospital.pk}"]),
    ]:
        for path in paths:
            page = client.get(path)
            assert page.status_code == 200 and b"railty" not in page.content, path
    assert site_admin.get(f"/catalogue/variables/{frailty}/").status_code == 404
    assert ByApi(site_admin).send("patch", f"variables/{frailty}/", {"weight": 2}).status_code == 404
    assert outsider.get("/forms/variables/ldl/").status_code == 404
    assert ByApi(outsider).send("patch", "own-variables/ldl/", {"weight": 2}).status_code == 404
    assert "not a variable" in ByApi(outsider).visit(patient, "2020-01-01", **{frailty: "yes"})

    theirs = ByApi(outsider).send("post", "own-variables/", FRAILTY | {"kind": "number"}).json()["key"]
    assert not ByApi(site_admin).submit("post", "variables/", FRAILTY)
    hospitals = (cast.hospital, cast.other_hospital, cast.practice)
    assert [current_catalogue(each.pk).named("Frailty").key for each in hospitals] == [
        frailty,
        theirs,
        "frailty",
    ]


@pytest.mark.parametrize("file_format", ["csv", "fhir"])
def test_an_own_variable_is_imported_and_exported_only_at_its_hospital(cast, frailty, tmp_path, file_format):
    desk, other = Desk(cast.hospital, tmp_path), Desk(cast.other_hospital, tmp_path)
    table = "record_number,age,visit_date,diabetes,Frailty\n7,70,2020-01-01,no,yes\n"
    desk.load(table)
    assert desk.values("7", frailty) == ["yes"]
    assert "matches nothing" in other.refusal(table.replace("Frailty", frailty))["message"]
    path = tmp_path / f"export.{file_format}"
    export_here(cast.hospital, file_format, path)
    assert frailty in path.read_text()
    before = desk.entries()
    assert not desk.send(path)["errors"]
    assert desk.entries() == before


def test_an_own_variable_is_analysed_at_its_hospital_and_never_pooled(cast, frailty):
    catalogue = current_catalogue(cast.hospital.pk)
    visits = [{"2020-01-01": {frailty: answer, "diabetes": answer}} for answer in ["yes"] * 40 + ["no"] * 20]
    add_patients(cast.hospital, {str(n): entries(each, catalogue) for n, each in enumerate(visits)})

    def variables(user, hospital_id):
        with open_snapshot(Gate(user).scope(hospital_id, Use.ANALYSES)) as snapshot:
            held = {key for (key,) in snapshot.rows("SELECT DISTINCT variable FROM facts")}
            return held, frailty in snapshot.catalogue

    assert (
        variables(cast.site_admin, None)
        == variables(cast.site_admin, cast.hospital.pk)
        == ({"diabetes"}, False)
    )
    assert variables(cast.doctor, cast.hospital.pk) == ({"diabetes", frailty}, True)
    frail = analyse(cast.doctor, cast.hospital, "baseline", where=[f"{frailty} = yes"])
    assert "Frailty" in frail.cohort_text and "40" in json.dumps(frail.summary["groups"])
    assert "Frailty" in json.dumps(analyse(cast.doctor, cast.hospital, "trees").patterns)
    pooled = json.dumps(analyse(cast.site_admin, None, "trees").patterns)
    assert "Diabetes" in pooled and "railty" not in pooled
    freeze_release.run_here("Release", name="Release")
    release = Release.objects.get()
    assert "railty" not in json.dumps([release.tables, release.variables])


def test_a_patient_with_an_own_value_is_merged_and_erased(doctor, api, cast, frailty):
    kept, other = add_patient(cast.hospital, "1"), add_patient(cast.hospital, "2")
    for patient, answer in ((kept, "yes"), (other, "no")):
        assert not api.visit(patient, "2020-01-01", **{frailty: answer})
    assert "Frailty" in words_of(doctor.get("/quality/"))
    assert "Frailty" in words_of(doctor.get(f"/patients/{kept.pk}/merge/{other.pk}/"))
    assert api.send("post", f"patients/{other.pk}/erase/", {"record_number": "2"}).status_code == 204
    assert stored(kept, frailty)[0].text == "yes"


def test_a_name_keeps_its_meaning_when_a_built_in_key_takes_it(cast):
    fields = {"key": "repf", "name": "Reopened", "kind": "yes_no", "parent_id": "procedures"}
    variable = save_variable(Gate(cast.site_admin), None, fields)
    variable.name = "Reperfusion"  # As it was allowed before there was a built-in variable of that name.
    variable.save()
    assert [current_catalogue().named(name).key for name in ("Reperfusion", "reperfusion")] == [
        "repf",
        "reperfusion",
    ]
