import pytest

from hospitals.gate import Gate
from hospitals.models import AuditEvent
from patients.catalogue.current import current_catalogue
from patients.forms.variable import VariableForm
from patients.models import Revision
from patients.records.edit_catalogue import save_variable
from patients.records.read import read_record
from patients.warehouse.outcomes import EVENTS
from tests.fixtures.records import add_patient
from tests.records.ways_in import ByApi, ByForm, form_of, stored, words_of


@pytest.fixture
def admin(cast, client_of):
    return client_of(cast.site_admin)


def test_a_new_cut_point_regrades_and_rewrites_nothing(admin, doctor, cast):
    patient = add_patient(cast.hospital, visits={"2020-01-01": {"ldl": "120 mg/dL"}})
    revisions = list(Revision.objects.values())

    def high():
        return len(doctor.get("/patients/", {"finding": "ldl:high"}).context["lines"])

    assert high() == 0
    assert not ByForm(admin).submit("/catalogue/variables/ldl/", {"any_high": "116"})
    assert high() == 1
    assert "120 mg/dL high" in words_of(doctor.get(patient.get_absolute_url()))
    assert list(Revision.objects.values()) == revisions
    assert AuditEvent.objects.get(action="variable.changed").details["fields"] == ["cuts"]


def test_every_starting_variable_passes_through_its_form_unchanged(cast):
    catalogue = current_catalogue()
    for variable in catalogue.values():
        form = VariableForm(catalogue, variable, VariableForm(catalogue, variable, None).initial)
        assert form.is_valid(), variable.key
        save_variable(Gate(cast.site_admin), variable.key, form.variable_fields())
    assert not list(AuditEvent.objects.values_list("details"))


def test_a_new_variable_is_on_the_visit_form_at_once(admin, way, cast):
    apo_b = {"key": "apo_b", "name": "Apolipoprotein B", "kind": "number", "parent": "lipids", "unit": "g/L"}
    assert not ByForm(admin).submit("/catalogue/new/", apo_b | {"units": "mg/dL | 0.01", "any_high": "1"})
    patient = add_patient(cast.hospital)
    assert "v.apo_b" in form_of(way.client.get(f"/patients/{patient.pk}/visits/new/"))
    assert not way.visit(patient, "2020-01-01", apo_b=("120", "mg/dL"))
    assert stored(patient, "apo_b")[0].value == 1.2


def test_changes_that_would_spoil_stored_values_or_the_hierarchy_are_refused(admin):
    refusals = [
        ("ldl", {"unit": "mmol/L"}, "cannot change"),
        ("ldl", {"units": {}}, "has to stay"),
        ("ldl", {"cuts": {"any": {"high": 160, "very_high": 130}}}, "has to be under"),
        ("ldl", {"cuts": {"any": {"normal": 1}}}, "by the name of their grade"),
        ("ldl", {"synonyms": ["HDL cholesterol"]}, "already means"),
        ("ldl", {"likely_max": 1}, "from low to high"),
        ("ldl", {"parent": "hdl"}, "Choose the group"),
        ("ldl", {"parent": "nowhere"}, "parent"),
        ("biochemistry", {"parent": "lipids"}, "inside itself"),
        ("smoking", {"choices": [{"code": "a", "label": "A"}, {"code": "b", "label": "B"}]}, "has to stay"),
        ("smoking", {"choices": [{"label": "A"}]}, "required"),
    ]
    for key, fields, reason in refusals:
        assert reason in ByApi(admin).submit("patch", f"variables/{key}/", fields)
    new = {"name": "New", "kind": "text", "parent": "habits"}
    assert "part of every record" in ByApi(admin).submit("post", "variables/", new | {"key": "birth_date"})
    assert "already exists" in ByApi(admin).submit("post", "variables/", new | {"key": "ldl"})


def test_a_hospital_chooses_its_usual_units(doctor, api, cast):
    patient = add_patient(cast.hospital, visits={"2020-01-01": {"total_cholesterol": "200 mg/dL"}})
    assert not ByForm(doctor).submit("/units/", {"unit.total_cholesterol": "mmol/L"})
    assert form_of(doctor.get(f"/patients/{patient.pk}/visits/new/"))["v.total_cholesterol.unit"] == "mmol/L"
    assert "5.17 mmol/L" in words_of(doctor.get(patient.get_absolute_url()))
    assert "is not a unit" in api.submit("patch", "units/usual/", {"units": {"ldl": "kg"}})


def test_a_cut_point_takes_a_decimal_comma(admin):
    assert not ByForm(admin).submit("/catalogue/variables/bmi/", {"any_low": "17,5", "likely_max": "60,5"})
    bmi = current_catalogue()["bmi"]
    assert (bmi.cuts["any"]["low"], bmi.likely_max) == (17.5, 60.5)


def test_the_second_admin_meets_a_conflict_and_brings_no_old_cut_point_back(admin):
    path, was = "/catalogue/variables/ldl/", current_catalogue()["ldl"]
    opened = form_of(admin.get(path))
    assert not ByForm(admin).submit(path, {"any_high": "116"})
    conflict = admin.post(path, opened | {"synonyms": opened["synonyms"] + "\r\nBad cholesterol"})
    assert "Somebody else changed this" in words_of(conflict)
    assert [field.label for field in conflict.context["form"].overtaken] == ["Everybody: high"]
    assert admin.post(path, form_of(conflict)).status_code == 302
    ldl = current_catalogue()["ldl"]
    assert (ldl.cuts["any"]["high"], ldl.synonyms[-1]) == (116, "Bad cholesterol")
    trail = AuditEvent.objects.filter(action="variable.changed").earliest("pk").details
    assert (trail["before"]["cuts"], trail["after"]["cuts"]) == (was.cuts, ldl.cuts)
    stale = {"weight": 3, "changed_at": was.changed_at.isoformat()}
    assert ByApi(admin).send("patch", "variables/ldl/", stale).status_code == 409


def test_a_cut_point_for_everybody_that_would_apply_to_neither_sex_is_refused(admin):
    assert "Women and men each have their own" in ByForm(admin).submit(
        "/catalogue/variables/haemoglobin/", {"any_low": "11"}
    )


@pytest.mark.parametrize("key", [*EVENTS, "value", "local1_frailty"])
def test_a_reserved_key_is_refused(admin, key):
    new = {"key": key, "name": "New", "kind": "yes_no", "parent": "habits"}
    assert "key" in ByApi(admin).send("post", "variables/", new).json()


def test_a_site_admin_adds_a_time(admin, way, cast):
    new = {"key": "ccu_at", "name": "Arrival on the ward", "kind": "time", "parent": "admission_times"}
    assert not ByForm(admin).submit("/catalogue/new/", new)
    patient = add_patient(cast.hospital)
    assert not way.visit(patient, "2020-01-01", ccu_at="~14:30")
    assert "about 1 Jan 2020, 14:30" in words_of(way.client.get(patient.get_absolute_url()))
    record = read_record(patient.pk)
    assert not ByForm(way.client).submit(f"/patients/{patient.pk}/visits/{record.encounters[0].key}/", {})
    assert read_record(patient.pk).version == record.version
