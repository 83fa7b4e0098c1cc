"""FHIR and HL7 v2."""

import json

import pytest

from hospitals.gate import Gate
from patients.models import Batch
from patients.records.undo_import import undo_import
from tests.exchange.conftest import counts, left_out
from tests.exchange.samples import PATIENT, bundle, condition, observation, oru


@pytest.mark.parametrize(
    "files",
    [
        [bundle(observation(), PATIENT)],
        [bundle(observation(), PATIENT).encode("utf-16")],
        [json.dumps([PATIENT, observation()]).encode("utf-8-sig")],
        [json.dumps(observation()) + "\r\n\r\n" + json.dumps(PATIENT)],
        [json.dumps(observation()), json.dumps(PATIENT)],
    ],
    ids=["bundle", "UTF-16", "list", "NDJSON", "two files"],
)
def test_resources_load_whatever_holds_them(desk, files):
    assert counts(desk.load(*files)) == (1, 0, 1)
    assert desk.values("007", "potassium") == [4.2]
    assert str(desk.records()["007"].birth) == "About 1954"


def test_a_reference_reaches_a_patient_sent_earlier_but_never_a_record_number(desk, other_desk):
    desk.load(json.dumps(PATIENT))
    assert "none of these files" in other_desk.refusal(json.dumps(observation()))["message"]
    assert (
        "Patient/007"
        in desk.refusal(json.dumps(observation(subject={"reference": "Patient/007"})))["message"]
    )
    desk.load(json.dumps(observation()))
    assert desk.values("007", "potassium") == [4.2]


def test_what_the_catalogue_lacks_is_counted_by_code(desk):
    others = [observation(code="9279-1", id=name) for name in "ab"]
    report = desk.load(bundle(PATIENT, *others, {"resourceType": "Claim"}))
    assert left_out(report, "Not in the catalogue") == {"9279-1": 2}
    assert left_out(report, "Kind of resource not imported") == {"Claim": 1}


def test_a_corrected_result_replaces_the_earlier_and_a_withdrawn_one_goes(desk):
    moved = observation(4.6, status="corrected", effectiveDateTime="2022-05-02T09:00:00+02:00")
    desk.load(bundle(PATIENT, observation(), observation(3.9, id="o2", effectiveDateTime="2022-06-01")))
    desk.load(bundle(moved))
    assert desk.values("007", "potassium") == [4.6, 3.9]
    assert counts(desk.load(bundle(moved, observation()))) == (0, 0, 0)
    desk.load(bundle(moved | {"status": "entered-in-error"}))
    assert desk.values("007", "potassium") == [3.9]


@pytest.mark.parametrize(
    ("later", "standing"),
    [
        (observation(4.6, status="corrected"), [4.6]),
        (observation(4.6, status="corrected", effectiveDateTime="2022-05-02T09:00:00+02:00"), [4.6]),
        (observation(status="entered-in-error"), []),
    ],
    ids=["corrected", "moved", "withdrawn"],
)
def test_a_message_sent_again_does_not_undo_its_correction(desk, later, standing):
    first = bundle(PATIENT, observation())
    desk.load(first)
    desk.load(bundle(later))
    report = desk.load(first)
    assert desk.values("007", "potassium") == standing
    assert left_out(report, "Sent before, and corrected or cancelled since") == {"potassium": 1}
    desk.load(bundle(observation(status="corrected")))
    assert 4.2 in desk.values("007", "potassium")


@pytest.mark.parametrize("moved", [{}, {"effectiveDateTime": "2022-05-02T09:00:00+02:00"}])
def test_a_first_report_that_arrives_late_does_not_replace_its_correction(desk, moved):
    desk.load(bundle(PATIENT, observation(4.6, status="corrected", **moved)))
    report = desk.load(bundle(observation()))
    assert desk.values("007", "potassium") == [4.6]
    assert left_out(report, "Its correction arrived first") == {"potassium": 1}


@pytest.mark.parametrize("dated", [{}, {"effectiveDateTime": None}], ids=["dated", "undated"])
def test_a_result_that_arrives_after_its_cancellation_is_not_loaded(desk, dated):
    desk.load(bundle(PATIENT))
    for _ in range(2):
        desk.load(bundle(observation(status="entered-in-error", **dated)))
    report = desk.load(bundle(observation(), observation(3.9, id="o2")))
    assert desk.values("007", "potassium") == [3.9]
    assert left_out(report, "Its cancellation arrived first") == {"potassium": 1}


def test_a_cancellation_is_forgotten_with_a_preview_or_an_undone_import(desk):
    cancellation = bundle(PATIENT, observation(status="cancelled"))
    desk.load(cancellation)
    undo_import(Gate.operator(), desk.transfer.batch)
    desk.load(bundle(PATIENT))
    desk.send(cancellation, dry_run=True)
    desk.load(bundle(observation()))
    assert desk.values("007", "potassium") == [4.2]


def test_a_message_loads_again_once_its_import_is_undone(desk):
    desk.load(bundle(PATIENT))
    desk.load(bundle(observation()))
    undo_import(Gate.operator(), Batch.objects.latest("pk"))
    assert desk.values("007", "potassium") == []
    desk.load(bundle(observation()))
    assert desk.values("007", "potassium") == [4.2]


def test_a_report_dates_its_results_and_withdraws_them(desk):
    result = {name: value for name, value in observation().items() if name != "effectiveDateTime"}
    report = {"resourceType": "DiagnosticReport", "id": "r", "effectiveDateTime": "2022-07-01"}
    report |= {"contained": [result], "result": [{"reference": "#o1"}]}
    desk.load(bundle(PATIENT, report))
    assert str(desk.records()["007"].observations[0].when) == "1 Jul 2022"
    desk.load(bundle(report | {"status": "cancelled"}))
    assert not desk.records()["007"].observations


def test_diagnoses_and_medicines_are_known_by_their_codes(desk):
    icd10, refuted = "http://hl7.org/fhir/sid/icd-10-cm", {"coding": [{"code": "refuted"}]}
    drug = {"resourceType": "Medication", "id": "m", "code": {"text": "Atorvastatin 40 mg"}}
    order = {"resourceType": "MedicationRequest", "status": "active", "authoredOn": "2020-01-02"}
    order |= {"subject": {"reference": "Patient/p1"}, "medicationReference": {"reference": "Medication/m"}}
    conditions = [
        condition("I21.19", "2020-01-01", icd10),
        condition("399211009", "2020-01-01"),
        condition("4557003", "2021-01-01"),
        condition("22298006", "2022-01-01", verificationStatus=refuted),
    ]
    desk.load(bundle(PATIENT, *conditions, order, drug))
    record = desk.records()["007"]
    assert [attack.type for attack in record.attacks] == ["stemi"]
    assert {entry.variable for entry in record.observations} == {"unstable_angina", "statin"}


@pytest.mark.parametrize("ending", ["\r", "\n", "\r\n"])
def test_a_lab_message_loads_with_any_line_ending(desk, ending):
    desk.load(oru((4.2, "F", ""), (4.8, "F", "202205011100"), ending=ending))
    record = desk.records()["007"]
    assert record.text("family_name") == "O&Neil"
    assert [(entry.time, entry.value) for entry in record.observations] == [("08:00", 4.2), ("11:00", 4.8)]


def test_lab_results_follow_their_status(desk):
    desk.load(oru((4.2, "F", ""), (4.8, "F", "202205011100")) + "\r" + oru((4.0, "P", "")))
    assert desk.values("007", "potassium") == [4.2, 4.8]
    assert counts(desk.load(oru((4.0, "P", "")))) == (0, 0, 0)
    desk.load(oru((4.4, "C", "")))
    assert desk.values("007", "potassium") == [4.4, 4.8]
    for _ in range(2):
        desk.load(oru((4.4, "W", "")))
        assert desk.values("007", "potassium") == [4.8]
