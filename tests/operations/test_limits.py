"""A disk that fills, and requests that are too large."""

import io
import shutil
import time
from types import SimpleNamespace

import pytest
from django.db import OperationalError, connection

from accounts.sessions import SEEN_AT
from accounts.tokens import create_token
from hospitals.gate import Gate
from operations.disk import MB, keep_reserve


@pytest.fixture
def disk(settings, tmp_path, monkeypatch):
    settings.HOME, usage = tmp_path, SimpleNamespace(total=100 * MB, free=50 * MB)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    return usage


def test_health_names_the_disk_before_it_is_full_and_a_full_one_gets_the_reserve(db, client, disk, tmp_path):
    keep_reserve()
    states = []
    for disk.free in (11 * MB, 9 * MB, MB, 5 * MB, 50 * MB):
        has_room = client.get("/health/").json()["disk"]
        keep_reserve()
        states.append((has_room, sum(file.stat().st_size for file in tmp_path.glob("*.reserve")) // MB))
    assert states == [(True, 4), (False, 4), (False, 0), (False, 0), (True, 4)]


def test_pages_and_the_api_are_read_while_nothing_can_be_written(transactional_db, cast, client_of, disk):
    def refuse_writes(execute, sql, *arguments):
        if sql.startswith(("INSERT", "UPDATE", "DELETE")):
            raise OperationalError("database or disk is full")
        return execute(sql, *arguments)

    client, token = client_of(cast.doctor), create_token(Gate(cast.doctor), "Lab feed")
    session = client.session
    session[SEEN_AT] = time.time() - 120
    session.save()
    disk.free = 0
    with connection.execute_wrapper(refuse_writes):
        assert client.get("/reports/").status_code == 200
        assert (
            client.get("/api/v1/variables/", headers={"Authorization": f"Bearer {token}"}).status_code == 200
        )


@pytest.mark.parametrize("headers", [{}, {"Idempotency-Key": "1"}], ids=["plain", "with a key"])
def test_the_api_names_the_limit_that_a_request_is_over(cast, client, headers):
    headers = headers | {"Authorization": f"Bearer {create_token(Gate(cast.doctor), 'A', may_write=True)}"}
    answers = {
        "100 files": client.post(
            "/api/v1/imports/", {"files": [io.BytesIO(b"a") for _ in range(101)]}, headers=headers
        ),
        "1,000 fields": client.post("/api/v1/imports/", {"a": ["1"] * 1100}, headers=headers),
        "2,621,440 bytes": client.post(
            "/api/v1/patients/", {"a": "a" * 10**7}, "application/json", headers=headers
        ),
    }
    for limit, answer in answers.items():
        assert answer.status_code == 400 and limit in answer.json()["detail"]
