"""The server at /fhir/. Whatever it returns has to pass fhir.resources."""

import pytest
from django.test import Client
from fhir.resources.R4B import get_fhir_model_class
from fhirpy import SyncFHIRClient
from fhirpy.base.exceptions import OperationOutcome, ResourceNotFound

from accounts.tokens import create_token
from hospitals.gate import Gate
from hospitals.models import AuditEvent
from hospitals.suspension import suspend_hospital
from patients.api import fhir
from patients.exchange.feeds import access, fhir_search, waiting
from patients.models import Batch, Patient
from tests.feeds.samples import bundle, encounter, observation, patient

ADA = [patient(), encounter(), observation(), observation(55, 5), observation(20, 6)]
BEA = [patient("008", "Tarnwick", "1960-01-01"), encounter("008"), observation(7, number="008")]


def valid(response, status=200):
    assert (response.status_code, response["Content-Type"]) == (
        status,
        "application/fhir+json; charset=utf-8",
    ), response.text
    body = response.json()
    assert (body["resourceType"] == "OperationOutcome") == (status >= 400)
    get_fhir_model_class(body["resourceType"]).model_validate(body)
    return body


def statuses(response):
    return [entry["response"]["status"][:3] for entry in valid(response)["entry"]]


@pytest.fixture
def found(ward, cast, client_of):
    valid(ward.post(bundle(*ADA, *BEA)))
    client = client_of(cast.doctor)

    def found(address):
        page = valid(client.get(address if address.startswith("http") else f"/fhir/{address}"))
        following = [link["url"] for link in page["link"] if link["relation"] == "next"]
        return [entry["resource"] for entry in page.get("entry", [])] + (
            found(*following) if following else []
        )

    return found


def test_a_transaction_is_stored_once_and_keeps_those_who_are_not_enrolled_out(ward):
    hip = [BEA[0], encounter("008", "S72.0")]
    assert statuses(ward.post(bundle(*ADA, *hip))) == ["200"] * 5 + ["422"] * 2
    refused = ward.post(bundle(*hip))
    assert (refused.status_code, ward.held()) == (422, [])
    assert "not enrolled" in refused.json()["issue"][0]["diagnostics"]
    local = observation(day=9, code="TNT", system="https://larkfen.example/tests")
    assert statuses(ward.post(bundle(local))) == ["202"]
    versions = Batch.objects.count()
    valid(ward.post(bundle(*ADA, *hip)))
    assert (ward.values(), Patient.objects.count(), Batch.objects.count()) == ([20, 55, 840], 1, versions)
    valid(ward.post(bundle(observation() | {"status": "entered-in-error"})))
    assert ward.values() == [20, 55]


@pytest.mark.parametrize("bad", [observation("high", 5), observation() | {"effectiveDateTime": "1900-01-01"}])
def test_one_bad_entry_stops_a_transaction_but_not_a_batch(ward, bad):
    resources = [*BEA, patient(), encounter(), bad, observation(20, 6)]
    (issue,) = valid(ward.post(bundle(*resources)), 422)["issue"]
    assert (issue["expression"], Patient.objects.count()) == (["Bundle.entry[5]"], 0)
    assert statuses(ward.post(bundle(*resources, kind="batch"))) == ["200"] * 5 + ["400", "200"]
    assert (ward.values(), ward.values("008")) == ([20], [7])


def test_an_unknown_code_of_a_bundle_is_replayed(ward, run_jobs):
    valid(ward.post(bundle(patient(), encounter(), observation(code="TNT", system="https://lab.example"))))
    waiting.map_code(ward.admin, ward.feed.pk, "TNT", "hs_troponin_t")
    run_jobs()
    assert (ward.values(), ward.held()) == ([840], [])


def deleting(*urls, kind="transaction"):
    return bundle(kind=kind) | {"entry": [{"request": {"method": "DELETE", "url": url}} for url in urls]}


def test_a_deletion_withdraws_only_what_the_same_feed_sent(ward):
    valid(ward.post(bundle(*ADA, *BEA)))
    other = access.issue_secret(ward.admin, access.create_feed(ward.admin, ward.hospital, "Wards").pk)
    both = deleting("Observation/o007-4", "Observation/o008-4", "Patient/p007")
    assert "nothing that this sender has sent" in ward.post(both, other).text
    assert (ward.values(), ward.values("008")) == ([20, 55, 840], [7])
    for _ in range(2):
        assert statuses(ward.post(both)) == ["200"] * 3
        assert (ward.values(), ward.values("008")) == ([20, 55], [])
    by_search = deleting("Observation?code=67151-1", "Encounter/e008", kind="batch")
    assert statuses(ward.post(by_search)) == ["400", "200"]
    assert (ward.values(), ward.record("008").admissions) == ([20, 55], [])


def test_a_deletion_reaches_a_result_that_is_still_held(ward, run_jobs):
    ward.for_others("hold")
    valid(ward.post(bundle(patient(), observation(), observation(55, 5))))
    assert statuses(ward.post(deleting("Observation/o007-4"))) == ["202"]
    local = observation(day=9, code="TNT", system="https://lab.example")
    valid(ward.post(bundle(patient(), encounter(), local)))
    valid(ward.post(deleting("Observation/o007-9")))
    waiting.map_code(ward.admin, ward.feed.pk, "TNT", "hs_troponin_t")
    run_jobs()
    assert (ward.values(), ward.held()) == ([55], [])


def test_every_refusal_is_an_operation_outcome(ward, cast, monkeypatch):
    reading = {"request": {"method": "GET", "url": "Patient"}}
    for body, status in [
        ("{", 400),
        ("[]", 400),
        (patient(), 400),
        (bundle(kind="collection"), 400),
        (bundle() | {"entry": 3}, 400),
        (bundle() | {"entry": [3]}, 422),
        (bundle() | {"entry": [reading]}, 422),
        (bundle(bundle()), 422),
        (bundle(observation()), 422),
        (bundle(patient() | {"name": 3}), 422),
        (bundle(patient() | {"contained": [3]}), 422),
    ]:
        valid(ward.post(body), status)
    assert statuses(ward.post(bundle(kind="batch") | {"entry": [reading]})) == ["400"]
    as_feed = Client(headers={"Authorization": f"Bearer {ward.secret}"})
    valid(as_feed.post("/fhir/", "<Bundle/>", content_type="application/fhir+xml"), 415)
    assert "nothing else" in str(valid(as_feed.get("/fhir/Patient"), 401))
    valid(as_feed.delete("/fhir/"), 405)
    monkeypatch.setattr(fhir, "BUNDLE_BYTES", 200)
    valid(ward.post(bundle(*ADA)), 413)
    assert not Patient.objects.exists()


def test_a_secret_ends_when_it_is_replaced_or_revoked_or_its_hospital_is_suspended(ward, cast):
    newer = access.issue_secret(ward.admin, ward.feed.pk)
    valid(ward.post(bundle()), 401)
    valid(ward.post(bundle(), newer))
    other = access.create_feed(ward.admin, ward.hospital, "Other")
    others = access.issue_secret(ward.admin, other.pk)
    access.revoke_feed(ward.admin, ward.feed.pk)
    valid(ward.post(bundle(), newer), 401)
    suspend_hospital(Gate(cast.site_admin), ward.hospital)
    valid(ward.post(bundle(), others), 401)


def test_patients_are_found_by_each_parameter(found):
    for query, families in {
        "": ["Quillet", "Tarnwick"],
        "_count=1": ["Quillet", "Tarnwick"],
        "family=quil": ["Quillet"],
        "name=ada&gender=female&birthdate=gt1951-03-14": ["Tarnwick"],
        "birthdate=1951": ["Quillet"],
        "birthdate=le1959-12": ["Quillet"],
        "identifier=008,x": ["Tarnwick"],
        "identifier=https://larkfen.example/mrn|007": ["Quillet"],
        "identifier=https://elsewhere.example|007": [],
        "gender=male": [],
    }.items():
        assert [each["name"][0]["family"] for each in found(f"Patient?{query}")] == families, query


def test_observations_and_encounters_are_found_across_pages(ward, found, monkeypatch):
    monkeypatch.setattr(fhir_search, "PATIENTS_PER_PAGE", 1)
    ada = ward.patient().pk
    for query, values in {
        "": [7, 20, 55, 840],
        "_count=2": [7, 20, 55, 840],
        f"patient={ada}&_count=1": [20, 55, 840],
        f"subject=Patient/{ada}&date=ge2024-03-05&date=lt2024-03-06": [55],
        "date=2024-03-04T10:30:00Z": [7, 840],
        "patient=nobody": [],
    }.items():
        results = found(f"Observation?code=http://loinc.org|67151-1&{query}")
        assert sorted(each["valueQuantity"]["value"] for each in results) == values, query
    (stay,) = found(f"Encounter?patient={ada}&class=IMP&status=finished&date=gt2024-03-06")
    assert stay["period"]["end"].startswith("2024-03-07")
    assert found("Encounter?date=gt2024-03-07") == []


def test_reading_goes_through_the_gate_and_into_the_audit_trail(ward, cast, found, client_of):
    (result,) = found(f"Observation?patient={ward.patient('008').pk}&code=hs_troponin_t")
    doctor, outsider, address = (
        client_of(cast.doctor),
        client_of(cast.outsider),
        f"/fhir/Observation/{result['id']}",
    )
    assert valid(doctor.get(address)) == result
    viewed = AuditEvent.objects.filter(action="patient.viewed", actor=cast.doctor)
    assert [event.patient_id for event in viewed] == [ward.patient("008").pk] * 2
    valid(outsider.get(address), 404)
    assert valid(outsider.get("/fhir/Patient"))["total"] == 0
    for address in ("Encounter/" + result["id"], "Patient/x", "Patient/1/_history", "Basic", "$export"):
        valid(doctor.get(f"/fhir/{address}"), 404)
    for query in ("colour=red", "birthdate=2024-13", "_count=-1", "_cursor=é", "name=%00", "birthdate=9999"):
        valid(doctor.get(f"/fhir/Patient?{query}"), 400)


def test_a_posted_search_keeps_its_words_out_of_the_next_pages_address(ward, found):
    client = Client(headers={"Authorization": f"Bearer {create_token(ward.doctor, 'Reader')}"})
    form = "application/x-www-form-urlencoded"
    page = valid(client.post("/fhir/Patient/_search", "name=Quillet,Tarnwick&_count=1", content_type=form))
    assert (page["total"], "Tarnwick" in str(page["link"])) == (2, False)
    assert found(page["link"][1]["url"])[0]["name"][0]["family"] == "Tarnwick"


def test_a_third_party_client_writes_and_reads(live_server, ward):
    sender = SyncFHIRClient(f"{live_server.url}/fhir", authorization=f"Bearer {ward.secret}")
    assert sender.execute("", data=bundle(*ADA))["type"] == "transaction-response"
    capabilities = sender.execute("metadata", method="get")
    get_fhir_model_class("CapabilityStatement").model_validate(capabilities)
    reader = SyncFHIRClient(
        f"{live_server.url}/fhir", authorization=f"Bearer {create_token(ward.doctor, 'R')}"
    )
    ada = reader.resources("Patient").search(identifier="007").get()
    results = reader.resources("Observation").search(patient=ada, code="67151-1").limit(2)
    assert sorted(each["valueQuantity"]["value"] for each in results.fetch_all()) == [20, 55, 840]
    assert results.count() == 3
    stay = reader.resources("Encounter").search(patient=ada).first()
    assert stay["subject"].to_resource()["name"][0]["family"] == "Quillet"
    with pytest.raises(ResourceNotFound):
        reader.reference("Patient", "999999").to_resource()
    with pytest.raises(OperationOutcome, match="colour"):
        reader.resources("Patient").search(colour="red").fetch()
