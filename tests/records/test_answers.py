"""Reading a typed answer: loose in its spelling, and strict about what changes its meaning."""

import pytest

from core.errors import UserError
from patients.catalogue.current import Catalogue, current_catalogue
from patients.models import Variable
from patients.records.errors import InvalidValue
from patients.records.values import read_entry
from patients.warehouse.conditions import Condition

pytestmark = pytest.mark.django_db

STENOSIS = {"mild": "<50%", "tight": "≥50%", "half": "50%", "patchy": "1-2", "dozen": "12", "some": "1.5"}


@pytest.fixture
def catalogue():
    choices = [{"code": code, "label": label} for code, label in STENOSIS.items()]
    stenosis = Variable(key="stenosis", name="Stenosis", kind="choice", choices=choices)
    return Catalogue([*current_catalogue().values(), stenosis])


@pytest.mark.parametrize(
    ("key", "typed"),
    [
        ("killip_class", ">1"),
        ("killip_class", "≥ 2"),
        ("final_flow", "<3"),
        ("diabetes", ">0"),
        ("diabetes", "yes?"),
        ("heart_attack", "?STEMI"),
        ("stenosis", ">50%"),
        ("anterior_infarct", "qr complex"),
    ],
)
def test_a_limit_a_doubt_or_a_spelling_of_two_answers_is_refused(catalogue, key, typed):
    with pytest.raises(InvalidValue, match="is not an answer"):
        read_entry(catalogue, key, typed)


def test_labels_that_differ_only_in_their_signs_are_told_apart(catalogue):
    for code, typed in STENOSIS.items():
        assert read_entry(catalogue, "stenosis", typed).text == code
        assert Condition("stenosis", "=", typed).checked(catalogue).operand == code
    assert read_entry(catalogue, "stenosis", ">= 50").text == "tight"
    with pytest.raises(UserError, match="no answer or grade"):
        Condition.read("killip_class = >1").checked(catalogue)


def test_every_built_in_answer_is_read_from_its_label_and_its_code(catalogue):
    for variable in catalogue.recordable:
        for choice in variable.choices:
            for typed in (choice["label"], choice["code"].replace("_", " ").upper()):
                assert read_entry(catalogue, variable.key, typed).text == choice["code"]
    assert read_entry(catalogue, "anterior_infarct", "qs-complex").text == "qs"
