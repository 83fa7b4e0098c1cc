"""The elements of FHIR that change a meaning, resources that are sent again, and admissions in and out."""

import json
from itertools import permutations

import pytest
from fhir.resources.R4B.bundle import Bundle

from demo.registry import fill_hospital
from patients.exchange.exporting import export_here
from patients.exchange.feeds.parts import FHIR
from patients.models import Delivery
from tests.exchange.conftest import counts, left_out, send
from tests.exchange.samples import PATIENT, bundle, condition, observation

SNOMED, ICD10 = "http://snomed.info/sct", "http://hl7.org/fhir/sid/icd-10-cm"
SUBJECT = {"subject": {"reference": "Patient/p1"}}


def coded(*codes, system=SNOMED, **more):
    return {"coding": [{"system": system, "code": code, **more} for code in codes]}


def stamp(day):
    return {"meta": {"lastUpdated": f"2023-07-{day:02}T10:00:00Z"}}


def encounter(start, end=None, kind="IMP", **elements):
    period = {"start": start} | ({"end": end} if end else {})
    body = {"resourceType": "Encounter", "id": "e1", "status": "finished" if end else "in-progress"}
    return body | {"class": {"code": kind}, "period": period} | SUBJECT | elements


def post(desk, *resources):
    return send(desk.hospital, FHIR, json.dumps(json.loads(bundle(*resources))["entry"]).encode())


def facts(desk):
    entries = desk.records()["007"].entries.values()
    return {(e.variable, e.text, str(e.when)) for e in entries if e.encounter}


@pytest.mark.parametrize(
    ("again", "standing"),
    [
        (condition("4557003", "2022-04-04", id="c"), {("unstable_angina", "yes", "4 Apr 2022")}),
        (condition("22298006", "2022-04-06", id="c"), {("heart_attack", "unspecified", "6 Apr 2022")}),
        (
            condition(
                "22298006", None, id="c", recordedDate="2022-05-01", verificationStatus=coded("refuted")
            ),
            set(),
        ),
        (condition("195967001", "2022-04-04", id="c"), set()),
    ],
    ids=["other diagnosis", "other date", "refuted", "outside the catalogue"],
)
@pytest.mark.parametrize("is_logged", [True, False], ids=["", "stored before there was a log"])
def test_a_condition_sent_again_replaces_what_its_id_said(desk, again, standing, is_logged):
    desk.load(bundle(PATIENT, condition("22298006", "2022-04-04", id="c")))
    if not is_logged:
        Delivery.objects.all().delete()
    desk.load(bundle(again))
    assert facts(desk) == standing


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_latest_version_stands_in_any_order_of_arrival(desk, order):
    versions = [
        condition("22298006", "2022-04-04", id="c", **stamp(1)),
        condition("22298006", "2022-04-04", id="c", verificationStatus=coded("refuted"), **stamp(2)),
        condition("401314000", "2022-04-05", id="c", **stamp(3)),
    ]
    post(desk, PATIENT)
    for place in [*order, *order]:
        post(desk, versions[place])
    assert facts(desk) == {("heart_attack", "nstemi", "5 Apr 2022")}


def test_the_day_of_recording_is_never_the_onset_of_a_heart_attack(desk, other_desk):
    noted = condition("22298006", None, recordedDate="2023-06-01")
    desk.load(bundle(PATIENT | {"birthDate": "1955-02-10"}, noted | {"onsetAge": {"value": 45, "code": "a"}}))
    assert facts(desk) == {("heart_attack", "unspecified", "About 2000")}
    other_desk.load(bundle(PATIENT, noted))
    assert facts(other_desk) == {("previous_mi", "yes", "1 Jun 2023")}


def test_modifiers_leave_a_resource_out_and_list_it(desk):
    unknown = {"modifierExtension": [{"url": "urn:x:negated", "valueBoolean": True}]}
    order = {"resourceType": "MedicationRequest", "status": "active", "authoredOn": "2020-01-02"} | SUBJECT
    order["medicationCodeableConcept"] = {"text": "Aspirin"}
    transplant = {
        "resourceType": "Procedure",
        "status": "completed",
        "performedDateTime": "2020-01-01",
    } | SUBJECT
    resources = [
        condition("22298006", "2020-01-01", verificationStatus=coded("local-3", "refuted")),
        condition("22298006", "2021-01-01", **unknown),
        condition("22298006", "2022-01-01", implicitRules="urn:x:rules"),
        observation(id="a", focus=[{"reference": "RelatedPerson/child"}]),
        observation(id="b", component=[{"code": coded("1"), **unknown}]),
        observation(id="c", subject={"reference": "Group/ward"}),
        order | {"id": "d", "intent": "proposal"},
        order | {"id": "e", "doNotPerform": True},
        transplant | {"code": coded("41.04", system="http://hl7.org/fhir/sid/icd-9-cm")},
        transplant | {"code": coded("4104", system="http://hl7.org/fhir/sid/icd-9-cm")},
        transplant | {"code": coded("232717009"), "status": "not-done"},
        condition("I21", "2019-01-01", system="urn:x:ward-codes"),
        PATIENT | {"id": "p2", "identifier": [{"value": "8"}], "link": [{"type": "replaced-by"}]},
    ]
    report = desk.load(bundle(PATIENT, *resources))
    assert (facts(desk), list(desk.records())) == (set(), ["007"])
    assert sum(item["count"] for item in report["left_out"]) == report["rows"]["left_out"] == len(resources)


def test_a_resolved_condition_ends_but_a_stroke_stays_history(desk):
    over = {"clinicalStatus": coded("resolved"), "recordedDate": "2020-01-11"}
    desk.load(
        bundle(
            PATIENT, condition("38341003", "2020-01-01", **over), condition("230690007", "2020-01-01", **over)
        )
    )
    ends = {e.variable: e.end_day and e.end_day - e.day for e in desk.records()["007"].observations}
    assert ends == {"hypertension": 10, "stroke": None}


def test_text_that_cannot_be_stored_is_refused(desk):
    assert "not valid FHIR" in post(desk, PATIENT | {"name": [{"family": "\ud800"}]}).text


def test_an_unknown_gender_keeps_the_known_sex(desk):
    desk.load(bundle(PATIENT))
    desk.load(bundle(PATIENT | {"gender": "unknown"}))
    assert desk.records()["007"].sex == "female"


def test_an_old_or_social_security_number_is_never_the_record_number(desk):
    numbers = [
        {"use": "old", "value": "1"},
        {"type": coded("SS"), "value": "2"},
        {"system": "urn:x:a", "value": "3"},
    ]
    desk.load(bundle(PATIENT | {"identifier": numbers}))
    assert list(desk.records()) == ["3"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_partial_date_is_a_span(desk, step):
    post(desk, PATIENT | {"deceasedDateTime": "2022-03"})
    post(desk, encounter("2022-03-20", kind="AMB"))
    for onset in ["2021", "2021-11-23"][::step]:
        post(desk, condition("22298006", onset))
    record = desk.records()["007"]
    assert [str(attack.when) for attack in record.attacks] == ["23 Nov 2021"]
    assert (record.death.basis, str(record.death.date)) == ("e", "2022-03-20")


def test_diagnoses_are_known_in_snomed_and_icd(desk):
    meanings = {
        (SNOMED, "54329005"): ("heart_attack", "unspecified"),
        (SNOMED, "73795002"): ("heart_attack", "unspecified"),
        (SNOMED, "70422006"): ("heart_attack", "nstemi"),
        (ICD10, "I60.9"): ("stroke", "yes"),
        (ICD10, "I69.351"): ("stroke", "yes"),
        (ICD10, "Z86.73"): ("stroke", "yes"),
        (ICD10, "I25.5"): ("coronary_disease", "yes"),
        (ICD10, "Z87.891"): ("smoking", "former"),
        ("urn:x:local", "INF"): ("heart_attack", "unspecified"),
    }
    sent = [condition(code, f"{2000 + year}-01-01", system) for year, (system, code) in enumerate(meanings)]
    desk.load(bundle(PATIENT, *sent), columns={"INF": "heart_attack"})
    assert facts(desk) == {(*said, f"1 Jan {2000 + year}") for year, said in enumerate(meanings.values())}


def test_the_code_of_a_smoking_status_decides(desk):
    answers = [
        ("8517006", "Ex-smoker (finding)"),
        ("x", "Never smoked tobacco (finding)"),
        ("266927001", "Smoker"),
    ]
    sent = [
        {name: value for name, value in observation(code="72166-2").items() if name != "valueQuantity"}
        | {
            "id": code,
            "effectiveDateTime": f"202{year}-01-01",
            "valueCodeableConcept": coded(code, display=words),
        }
        for year, (code, words) in enumerate(answers)
    ]
    desk.load(bundle(PATIENT, *sent))
    assert desk.values("007", "smoking") == ["former", "never", "unknown"]


def test_a_combined_pill_is_each_of_its_medicines_for_as_long_as_its_bounds(desk):
    bounds = {"boundsPeriod": {"start": "2015-01-01", "end": "2022-01-01"}}
    pill = coded(
        "597967", system="http://www.nlm.nih.gov/research/umls/rxnorm", display="amLODIPine / atorvastatin"
    )
    order = {"resourceType": "MedicationRequest", "status": "completed", "authoredOn": "2014-12-30"} | SUBJECT
    by_class = order | {
        "status": "active",
        "medicationCodeableConcept": coded("C07AB07", system="http://www.whocc.no/atc"),
    }
    order |= {"medicationCodeableConcept": pill, "dosageInstruction": [{"timing": {"repeat": bounds}}]}
    desk.load(bundle(PATIENT, order, by_class))
    days = {e.variable: e.end_day and e.end_day - e.day for e in desk.records()["007"].observations}
    assert days == {"statin": 2557, "bp_medicine": 2557, "beta_blocker": None}


def test_everyday_units_and_loinc_codes_load(desk):
    sent = [
        ("6690-2", 7.5, "10*3/mm3", "wbc", 7.5),
        ("777-3", 250, "/nL", "platelets", 250),
        ("6690-2", 8, "x10^9/L", "wbc", 8),
        ("17856-6", 6.1, "%{HbA1c}", "hba1c", 6.1),
        ("98979-8", 71, "mL/min/{1.73m2}", "egfr", 71),
        ("14749-6", 5, "mmol/L", "glucose", 90.1),
        ("1558-6", 95, "mg/dL", "glucose", 95),
        ("6598-7", 0.05, "ug/L", "hs_troponin_t", 50),
    ]
    results = [
        observation(
            code=code,
            id=str(n),
            effectiveDateTime=f"201{n}-01-01",
            valueQuantity={"value": value, "unit": unit},
        )
        for n, (code, value, unit, _, _) in enumerate(sent)
    ]
    desk.load(bundle(PATIENT, *results))
    assert {(e.variable, e.value) for e in desk.records()["007"].observations} == {row[3:] for row in sent}


def test_an_egfr_leaves_under_the_code_of_its_formula(desk):
    rate = {"value": 71, "unit": "mL/min/1.73m2"}
    sent = [
        observation(code=c, id=c, valueQuantity=rate, effectiveDateTime=f"202{n}-01-01")
        for n, c in enumerate(["33914-3", "98979-8"])
    ]
    desk.load(bundle(PATIENT, *sent), "record_number,birth_date,visit_date,egfr\n007,1954,2023-01-01,60\n")
    export_here(desk.hospital, "ndjson", path := desk.folder / "out")
    results = [each for line in path.read_text().splitlines() if "code" in (each := json.loads(line))]
    assert [each["code"]["coding"][1]["code"] for each in results] == ["33914-3", "98979-8", "98979-8"]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_an_emergency_visit_and_the_stay_after_it_are_one_admission_with_its_heart_attack(desk, order):
    door = encounter("2022-11-21T00:10:00Z", "2022-11-21T02:00:00Z", "EMER", id="door")
    ward = encounter("2022-11-21T01:30:00Z", "2022-11-24T14:00:00Z", identifier=[{"value": "A1"}])
    ward["hospitalization"] = {"dischargeDisposition": coded("snf"), "admitSource": coded("hosp-trans")}
    attack = condition("401303003", "2022-11-20T22:40:00Z", id="c", encounter={"reference": "Encounter/door"})
    post(desk, PATIENT)
    for place in order:
        post(desk, [door, ward, attack][place])
    (stay,) = desk.records()["007"].encounters
    assert (stay.number, stay.is_admission, str(stay.when)) == ("A1", True, "21 Nov 2022")
    assert {entry.variable: entry.text for entry in stay.values} == {
        "heart_attack": "stemi",
        "onset_at": "2022-11-20T22:40+00:00",
        "arrived_at": "2022-11-21T00:10+00:00",
        "discharged_at": "2022-11-24T14:00+00:00",
        "discharge_status": "care",
        "arrival_route": "transfer",
    }


def test_a_cancelled_encounter_goes(desk):
    desk.load(
        bundle(PATIENT, encounter("2022-01-01T10:00:00Z"), encounter("2021-01-01", kind="AMB", id="e2"))
    )
    assert [each.label for each in desk.records()["007"].encounters] == ["Visit", "Admission"]
    report = desk.load(
        bundle(*(encounter("2022-01-01", id=n, status="entered-in-error") for n in ("e1", "e2")))
    )
    assert not desk.records()["007"].encounters
    assert left_out(report, "Cancelled or entered in error") == {"Encounter": 2}


def test_what_was_stored_on_the_senders_clock_before_there_was_a_log_does_not_double(desk):
    at = "2022-05-01T23:30:00-05:00"
    visit, result = encounter(at, kind="AMB"), observation(id=None, effectiveDateTime=at)
    desk.load(bundle(PATIENT, visit, result, condition("22298006", at)))
    Delivery.objects.all().delete()
    desk.hospital.time_zone = "Europe/Paris"
    desk.hospital.save()
    again = bundle(PATIENT, encounter(at), result, condition("22298006", at))
    desk.load(again)
    record = desk.records()["007"]
    assert (len(record.visits), len(record.attack_answers), desk.values("007", "potassium")) == (1, 1, [4.2])
    assert [str(each.when) for each in record.encounters] == ["2 May 2022"]
    assert counts(desk.load(again)) == (0, 0, 0)


@pytest.mark.parametrize("file_format", ["fhir", "ndjson"])
def test_an_export_loads_back_to_the_same_admissions(desk, other_desk, file_format):
    def course(record):
        return [
            (each.kind, each.number, each.when, {(*e[:10], e.has_own_date) for e in each.values})
            for each in record.encounters
        ]

    for each in (desk, other_desk):
        each.hospital.time_zone = "Europe/London"
        each.hospital.save()
    fill_hospital(desk.hospital, 40, 3)
    export_here(desk.hospital, file_format, path := desk.folder / "out")
    other_desk.load(path)
    assert sum(len(record.admissions) for record in desk.records().values()) > 3
    assert {n: course(r) for n, r in other_desk.records().items()} == {
        n: course(r) for n, r in desk.records().items()
    }
    assert counts(desk.load(path)) == (0, 0, 0)
    if file_format == "fhir":
        resources = [entry.resource for entry in Bundle.model_validate_json(path.read_text()).entry]
        stays = [
            each for each in resources if type(each).__name__ == "Encounter" and each.class_fhir.code == "IMP"
        ]
        assert any(stay.period.end and stay.hospitalization.dischargeDisposition for stay in stays)
