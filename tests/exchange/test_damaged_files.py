"""A damaged file gets a message. A crash would fail the job, and so the test."""

import copy

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from patients.models import Revision
from tests.exchange.samples import PATIENT, PLAIN, bundle, condition, observation, oru, workbook

RESOURCES = [PATIENT, observation(), condition("22298006", "2020-01-01")]
FILES = {
    "csv": PLAIN.encode(),
    "results": b"MRN,age,date,test,value,unit,status\n1,60,03/25/2022 8:00,Na,140,mmol/L,final\n",
    "xlsx": workbook([line.split(",") for line in PLAIN.splitlines()]),
    "fhir": bundle(*RESOURCES).encode(),
    "hl7": oru((4.2, "F", "202205011100+0200")).encode(),
}
PIECES = [b"", b"\0", b"\xff", b'"', b",", b"\n", b"|", b"^", b"\\", b"{", b"]", b"-", b"9" * 30, b"\\ud800"]
few = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])


def assert_whole_or_refused(desk, content):
    with transaction.atomic():
        report = desk.send(content)
        assert report["saved"] != bool(report["errors"])
        assert report["saved"] or not Revision.objects.exists()
        transaction.set_rollback(True)


@pytest.mark.parametrize("kind", FILES)
@few
@given(random=st.randoms(use_true_random=True))
def test_damaged_bytes(desk, kind, random):
    content = FILES[kind]
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(content) + 1)
        content = content[:start] + random.choice(PIECES) + content[start + random.choice([0, 1, 5, 9999]) :]
    assert_whole_or_refused(desk, content)


@few
@given(random=st.randoms(use_true_random=True))
def test_fhir_elements_of_the_wrong_type(desk, random):
    resources = parent = copy.deepcopy(RESOURCES)
    key = random.randrange(len(parent))
    while isinstance(child := parent[key], dict | list) and random.random() < 0.8:
        parent, key = child, random.choice(list(child) if isinstance(child, dict) else range(len(child)))
    parent[key] = random.choice([None, 7, 1e300, True, "", "\0", "x" * 300, [], [[]], {}, {"a": {}}, ["x"]])
    assert_whole_or_refused(desk, bundle(*resources))
