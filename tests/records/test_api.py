from patients.models import Patient
from patients.records.read import read_record
from tests.fixtures.records import add_patient

VISIT = {
    "date": "2021-11-23",
    "values": [
        {"variable": "height", "value": 170, "unit": "cm"},
        {"variable": "weight", "value": "86,7 kg"},
        {"variable": "Diabetes mellitus", "value": True},
        {"variable": "hs_troponin_t", "value": "<5", "unit": "ng/L", "time": "8:30"},
    ],
}


def test_a_patient_and_first_visit_are_saved_together_or_not_at_all(api):
    new = {"record_number": "1", "birth_date": "1951-03-14"}
    assert "before the birth date" in api.submit("post", "patients/", new | {"visit": {"date": "1950-01-01"}})
    assert "no such field" in api.submit("post", "patients/", new | {"birthdate": "1951-03-14"})
    assert not Patient.objects.exists()
    path = f"patients/{api.send('post', 'patients/', new | {'visit': VISIT}).json()['id']}/"
    (visit,) = api.send("get", f"{path}visits/").json()["results"]
    assert [(value["variable"], value["value"], value["grade"]) for value in visit["derived"]] == [
        ("bmi", "30.0", "very_high")
    ]
    for place, read in ((path, api.send("get", path).json()), (f"{path}visits/{visit['id']}/", visit)):
        assert api.send("patch", place, read).json() == read


def test_a_change_names_only_the_values_that_it_touches(api, cast):
    path = f"patients/{add_patient(cast.hospital).pk}/"
    visit = api.send("post", f"{path}visits/", VISIT).json()
    values = [
        {"variable": "height", "value": None},
        {"variable": "hs_troponin_t", "value": "6 ng/L", "time": "8:30"},
    ]
    changed = api.send("patch", f"{path}visits/{visit['id']}/", {"values": values}).json()
    assert [value["value"] for value in changed["values"]] == ["86.7", "yes", "6"]
    assert "not a value of a visit" in api.submit(
        "post", f"{path}visits/", VISIT | {"values": [{"variable": "sex", "value": "male"}]}
    )


def test_a_result_needs_no_visit(api, cast):
    patient = add_patient(cast.hospital)
    path = f"patients/{patient.pk}/observations/"
    result = api.send("post", path, {"date": "2020-01-01", "variable": "ldl", "value": "3 mmol/L"}).json()
    assert not read_record(patient.pk).visits
    assert api.send("get", path, {"variable": "ldl"}).json()["results"] == [result]
    assert api.send("delete", f"{path}{result['id']}/").status_code == 204
    assert api.send("get", path).json()["count"] == 0


def test_heart_attacks_are_sent_as_a_whole_list(api, cast):
    patient = add_patient(cast.hospital, visits={"2020-01-01": {"heart_attack": "yes"}})
    attacks = [{"date": "2020-01-29", "type": "nstemi"}, {"date": "2020-03-01", "type": "stemi"}]
    path = f"patients/{patient.pk}/outcomes/"
    change = {"heart_attacks": attacks, "version": api.send("get", path).json()["version"]}
    assert api.send("patch", path, change).json()["heart_attacks"] == attacks
    assert api.send("patch", path, {"has_died": True}).json()["heart_attacks"] == attacks
    assert "already a heart attack" in api.submit("patch", path, {"heart_attacks": attacks * 2})
    assert "Give the date" in api.submit("patch", path, {"heart_attacks": [{"type": "stemi"}]})
