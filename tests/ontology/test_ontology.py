import pytest
from django.core.files.base import ContentFile

from core.errors import UserError
from hospitals.gate import Gate
from jobs.runner import execute
from mining.models import Term, Upload
from mining.ontology.links import choose_term, link_of
from mining.ontology.terms import load_ontology, search_terms
from tests.ontology.small import OBO, load_small_ontology


@pytest.fixture
def gate(cast):
    load_small_ontology(admin := Gate(cast.site_admin))
    return admin


def linked(key):
    term = link_of(key).term
    return term and term.name


def test_variables_are_linked_by_icd_code(gate):
    assert [linked(key) for key in ("heart_attack", "heart_failure", "diabetes", "stroke")] == [
        *("myocardial infarction", "pump failure", "diabetes mellitus", None)
    ]


def test_a_chosen_link_outlives_a_new_file_that_has_its_term(gate):
    choose_term(gate, "stroke", "Heart  Disease")
    choose_term(gate, "diabetes", "")
    choose_term(gate, "heart_attack", "X:4")
    load_small_ontology(gate, OBO.replace("id: X:4", "id: X:44"))
    assert [linked(key) for key in ("stroke", "diabetes", "heart_attack")] == [
        "heart disease",
        None,
        "myocardial infarction",
    ]
    assert choose_term(gate, "diabetes", None).term.name == "diabetes mellitus"


def test_an_unknown_term_is_refused(gate):
    with pytest.raises(UserError, match="exactly one term"):
        choose_term(gate, "stroke", "heart")


def test_a_faulty_file_leaves_the_ontology_as_it_was(gate):
    with pytest.raises(UserError, match="cycle"):
        load_small_ontology(gate, OBO.replace("name: disease", "is_a: X:3"))
    assert Term.objects.count() == 6


def test_a_term_shows_its_place_its_other_parent_and_its_variable(gate, cast, client_of):
    page = client_of(cast.doctor).get("/ontology/", {"term": "X:3"})
    assert [str(term) for term in page.context["ancestors"]] == ["disease", "heart disease"]
    assert [str(term) for term in page.context["other_parents"]] == ["disease"]
    assert [str(variable) for variable in page.context["variables"]] == ["Heart attack"]
    assert "&lt;b&gt;sugar" in client_of(cast.doctor).get("/ontology/", {"q": "SUGAR"}).text


def test_the_api_loads_a_file_as_a_job(cast, client_of):
    client = client_of(cast.site_admin)
    execute(client.post("/api/v1/ontology/", {"file": ContentFile(OBO.encode(), "small.obo")}).json()["id"])
    found = client.get("/api/v1/terms/", {"parent": "X:2"}).json()["results"]
    assert [term["code"] for term in found] == ["X:3", "X:4"]
    assert not Upload.objects.exists()


def test_the_disease_ontology_is_searched_and_linked(db, public_data):
    path = public_data / "ontology" / "doid-2016-09-01.obo"
    load_ontology(Gate.operator(), ContentFile(path.read_bytes(), path.name), here=True)
    assert {
        search_terms(Term.objects.all(), text)[0].code
        for text in ("Heart attack", "infarction i21", "DOID:5844")
    } == {"DOID:5844"}
    assert linked("high_cholesterol") is None
    assert [linked(key) for key in ("heart_attack", "hypertension", "diabetes", "coronary_disease")] == [
        *("myocardial infarction", "hypertension", "diabetes mellitus", "coronary artery disease")
    ]
