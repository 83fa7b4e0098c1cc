from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError, connection
from django.test import Client
from django.test.client import MULTIPART_CONTENT

from accounts.tokens import create_token
from hospitals.gate import Gate
from hospitals.models import Ticket
from mining.models import Upload
from operations.idempotency import forget_answers
from operations.models import RememberedAnswer
from patients.models import Patient
from patients.warehouse.erase import erase_patient

PROBLEM = {"subject": "Units", "text": "Please add g/L."}
PATIENT = {"record_number": "00417", "family_name": "Varnek", "birth_date": "1951-03-14", "sex": "female"}


def caller(user):
    token = create_token(Gate(user), "Tests", may_write=True)

    def post(resource, body, key="first", content_type="application/json"):
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": key}
        client = Client(raise_request_exception=False)
        return client.post(f"/api/v1/{resource}/", body, content_type, headers=headers)

    return post


@pytest.fixture
def post(transactional_db, cast):
    return caller(cast.doctor)


def test_calls_with_one_key_act_once_even_at_the_same_moment(post, cast):
    def report(_):
        answer = post("help", PROBLEM)
        connection.close()
        return answer.status_code, answer.content

    with ThreadPoolExecutor(4) as pool:
        [(status, _)] = set(pool.map(report, range(4)))
    assert (status, Ticket.objects.count()) == (201, 1)
    assert post("help", PROBLEM | {"subject": "Another"}).status_code == 422
    assert post("help", PROBLEM, key="second").status_code == 201
    assert caller(cast.colleague)("help", PROBLEM).status_code == 201
    assert Ticket.objects.count() == 3


def test_a_refusal_or_a_fault_leaves_nothing_and_the_key_free(post, monkeypatch):
    def lose_the_database(*arguments, **options):
        raise OperationalError

    assert post("help", {}).status_code == 400
    with monkeypatch.context() as patch:
        patch.setattr("hospitals.api.tickets.HelpViewSet.get_serializer", lose_the_database)
        assert post("help", PROBLEM).status_code == 503
    assert post("help", PROBLEM).status_code == 201
    assert Ticket.objects.count() == 1


def test_an_upload_is_told_apart_by_its_content(post):
    def upload(content):
        return post("uploads", {"file": SimpleUploadedFile("a.xml", content)}, content_type=MULTIPART_CONTENT)

    assert upload(b"<a/>").json() == upload(b"<a/>").json()
    assert upload(b"<b/>").status_code == 422
    assert bytes(Upload.objects.get().content) == b"<a/>"


def test_no_answer_is_repeated_after_an_erasure_or_to_somebody_who_lost_access(post, cast):
    assert b"Varnek" in post("patients", PATIENT).content
    assert b"Varnek" not in bytes(RememberedAnswer.objects.get().sealed_body)
    erase_patient(Gate.operator(), Patient.objects.get().pk)
    assert post("patients", PATIENT).status_code == 410
    forget_answers()
    assert RememberedAnswer.objects.get().sealed_body is None

    assert post("patients", PATIENT, key="second").status_code == 201
    cast.doctor.memberships.update(role="hospital_admin")
    assert b"Varnek" not in post("patients", PATIENT, key="second").content
