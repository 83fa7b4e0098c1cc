from datetime import date, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from demo.patients import fill_hospital
from hospitals.gate import Gate
from hospitals.models import AuditEvent
from patients.forms import patient_search
from patients.models import Patient
from patients.records.save import save_record
from patients.search.duplicates import Identity, likeness
from tests.fixtures.records import add_patient, add_patients, entries
from tests.records.ways_in import words_of

PEOPLE = {
    "004217": ("Zoë", "Brändli", "1951-04-03"),
    "4217": ("Anna", "Andersen-Søgaard", "1951-03-04"),
    "AG-00093": ("Łukasz", "O'Rourke", "1960-12-25"),
    "12E3": ("建国", "王", "1970-01-01"),
    "943 476 5919": ("सुनीता", "", "1980-05-06"),
    "2020-01-02": ("Ἑλένη", "Großmann", "1990-07-08"),
}
SEARCHES = {
    "004217": [
        "zoe",
        "BRANDLI",
        "brä zo",
        "Brändli, Zoë",
        "004217",
        "1951-04-03",
        "3 Apr 1951",
        "zoe 03/04/1951",
    ],
    "4217": ["an", "sogaard", "anna and", "andersen-sø"],
    "AG-00093": ["lukasz", "orourke", "O’Rourke", "ag00093", "AG-000", "93", "25.12.1960", "12/25/1960"],
    "12E3": ["王", "王建国", "建国", "12e3"],
    "943 476 5919": ["सुनी", "9434765919", "943 476"],
    "2020-01-02": ["ελενη", "GROSSMANN", "2020-01-02"],
    "004217 4217": ["03/04/1951", "4217"],
    "": ["%", "_", "zoe anna", "1951-02-31", "\0", "x" * 300],
}


def numbers(client, **query):
    return [
        patient["record_number"]
        for patient in client.get("/api/v1/patients/", query).json().get("results", [])
    ]


def test_one_box_finds_by_name_number_or_birth_date(doctor, cast):
    for number, (given, family, born) in PEOPLE.items():
        add_patient(cast.hospital, number, given_name=given, family_name=family, birth_date=born)
    add_patient(cast.other_hospital, "1", given_name="Zoë", birth_date="1951-04-03")
    found = {text: " ".join(sorted(numbers(doctor, q=text))) for texts in SEARCHES.values() for text in texts}
    assert found == {text: expected for expected, texts in SEARCHES.items() for text in texts}
    assert "zoe" not in str(list(AuditEvent.objects.values()))


def test_a_renamed_patient_is_found_by_the_new_name_alone(doctor, cast):
    patient = add_patient(cast.hospital, "1", family_name="Varnek")
    save_record(Gate(cast.doctor), patient, entries(family_name="Quillet"))
    assert (numbers(doctor, q="varnek"), numbers(doctor, q="quillet")) == ([], ["1"])


def test_filters_narrow_the_list(doctor, api, cast, monkeypatch):
    lately = str(date.today() - timedelta(3))
    add_patient(cast.hospital, "treated", {"2015-01-01": {"ldl": "200 mg/dL"}, lately: {"ldl": "90 mg/dL"}})
    high = add_patient(cast.hospital, "high", {"2015-01-01": {"ldl": "200 mg/dL", "heart_attack": "stemi"}})
    add_patient(cast.hospital, "dead", death_date="2020-01-01")
    api.change(high, doctor=cast.colleague.pk)
    assert "not one of the available" in api.change(high, doctor=cast.outsider.pk)
    assert numbers(doctor, doctor=cast.colleague.pk) == numbers(doctor, outcome="attack") == ["high"]
    assert (
        numbers(doctor, last_visit="over_5_years")
        == numbers(doctor, finding="ldl:extremely_high")
        == ["high"]
    )
    assert numbers(doctor, last_visit="month") == numbers(doctor, finding="ldl:normal") == ["treated"]
    assert (
        numbers(doctor, last_visit="none")
        == numbers(doctor, outcome="dead")
        == numbers(doctor, lacks="ldl")
        == ["dead"]
    )
    assert numbers(doctor, sort="-visit") == ["treated", "high", "dead"]
    monkeypatch.setattr(patient_search, "_FEW_ENOUGH_TO_NAME", 0)
    assert numbers(doctor, lacks="hdl", sort="number") == ["dead", "high", "treated"]
    assert doctor.get("/api/v1/patients/", {"finding": "ldl:purple"}).status_code == 400


@pytest.mark.parametrize("query", [{}, {"q": "an"}, {"sort": "-name"}])
def test_paging_meets_every_patient_once(doctor, cast, query):
    add_patients(
        cast.hospital, {str(n): entries(given_name="Anna", family_name="Andersen") for n in range(101)}
    )
    first = doctor.get("/api/v1/patients/", query).json()
    second = doctor.get(first["next"]).json()
    assert sorted(int(patient["record_number"]) for patient in first["results"] + second["results"]) == [
        *range(101)
    ]
    assert second["next"] is None


def test_no_page_makes_more_queries_for_more_rows(doctor, cast):
    def counts(patient):
        pages = ["patients/", "patients/?q=p0", "follow-up/?due=0", "api/v1/patients/", "quality/duplicates/"]
        pages += [f"patients/{patient.pk}/{page}" for page in ("", "history/", "print/", "visits/new/")]
        made = []
        for page in pages:
            with CaptureQueriesContext(connection) as queries:
                assert doctor.get(f"/{page}").status_code == 200
            made.append(len(queries))
            assert not [query for query in queries if "COUNT(*)" in query["sql"]]
        return made

    small = add_patient(cast.hospital, "P0", {"2001-01-01": {"sbp": "150 mmHg"}}, family_name="Varnek")
    add_patient(cast.hospital, "P00", family_name="Varnek")
    doctor.get("/patients/")
    few = counts(small)
    fill_hospital(cast.hospital, 40)
    for year in range(2002, 2012):
        save_record(Gate(cast.doctor), small, entries({f"{year}-01-01": {"ldl": "3 mmol/L"}}))
    assert counts(small) == few


@pytest.mark.parametrize(
    ("name", "day", "is_exact", "reason"),
    [
        ("Varnek Odile", -5750, True, "Same name and birth date"),
        ("Odille Varnek", -5750, True, "Same birth date, similar name"),
        ("Odile Marie Varnek", -5750, True, "Same birth date, similar name"),
        ("Odile Varnek", -5721, True, "Same name, nearly the same birth date"),
        ("Odile Varnek", -5500, False, "Same name, similar age"),
        ("Odile Varnek", 100, True, ""),
        ("Tomas Quillet", -5750, True, ""),
    ],
)
def test_what_counts_as_a_likely_duplicate(name, day, is_exact, reason):
    born_5_april_1954 = Identity.of("Varnek", "Odile", -5750, True)
    assert likeness(born_5_april_1954, Identity.of(name, "", day, is_exact)) == reason


def test_data_quality_leads_to_its_records(doctor, api, cast):
    who = {"family_name": "Varnek", "birth_date": "1954-04-05"}
    first = add_patient(cast.hospital, "1", {"2020-01-01": {"ldl": "3 mg/dL", "crp": "<0.05 mg/L"}}, **who)
    second = add_patient(cast.hospital, "2", {"2020-01-01": {"diabetes": "unknown"}}, **who)
    complete = {row["variable"]: row["missing"] for row in api.send("get", "quality/completeness/").json()}
    assert (complete["ldl"], complete["diabetes"], complete["birth_date"], complete["sex"]) == (1, 2, 0, 2)
    assert all(
        len(numbers(doctor, lacks=key)) == complete[key] for key in ("ldl", "sex", "visit", "death_cause")
    )
    (outlier,) = api.send("get", "quality/outliers/").json()["results"]
    assert (outlier["patient"], outlier["value"]) == (first.pk, "3 mg/dL")
    assert doctor.get(f"/patients/{first.pk}/visits/{outlier['visit']}/").status_code == 200
    assert "Same name and birth date" in words_of(doctor.get("/quality/duplicates/"))
    doctor.post(f"/patients/{second.pk}/merge/{first.pk}/refuse/")
    assert api.send("get", "quality/duplicates/").json() == []
    assert Patient.objects.filter(state="active").count() == 2


@pytest.mark.parametrize(
    ("stored_name", "typed_name"), [("Carl", "Karl"), ("Catherine", "Katherine"), ("Philip", "Filip")]
)
def test_a_given_name_spelled_another_way_is_offered_and_listed(api, cast, stored_name, typed_name):
    who = {"family_name": "Fischer", "birth_date": "1948-02-11"}
    add_patient(cast.hospital, "1", given_name=stored_name, **who)
    new = who | {"record_number": "2", "given_name": typed_name}
    assert [match["reason"] for match in api.send("post", "patients/", new).json()["similar"]] == [
        "Same birth date, similar name"
    ]
    api.send("post", "patients/", new | {"is_not_duplicate": True})
    assert len(api.send("get", "quality/duplicates/").json()) == 1


@pytest.mark.parametrize(
    ("family_name", "age", "status"), [("Beker", 77, 409), ("Beker", 60, 201), ("Brecht", 77, 201)]
)
def test_a_misspelt_name_with_only_an_age_is_offered(api, cast, family_name, age, status):
    first = {"record_number": "1", "given_name": "Carl", "family_name": "Becker", "age": 77}
    api.send("post", "patients/", first)
    second = first | {"record_number": "2", "family_name": family_name, "age": age}
    assert api.send("post", "patients/", second).status_code == status


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Johnsen", "Johnson"),
        ("anna jonhson", "Johnson"),
        ("brien", "Brien-Kowalski"),
        ("Filipps", "Philipps"),
    ],
)
def test_a_search_that_finds_nobody_shows_similar_names_before_it_offers_to_register(
    doctor, cast, text, name
):
    for number, family_name in enumerate(["Johnson", "O'Brien-Kowalski", "Philipps"]):
        add_patient(cast.hospital, f"N{number}", family_name=family_name, given_name="Anna")
    add_patient(cast.other_hospital, "1", family_name="Johnsan", given_name="Anna")
    page = words_of(doctor.get("/patients/", {"q": text}))
    assert page.index("These are similar") < page.index(name) < page.index("as a new patient")
    assert page.count("Anna ") == 1 and "Nobody matches" not in page
