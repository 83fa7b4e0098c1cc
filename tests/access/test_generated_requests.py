"""Queries and bodies that Schemathesis makes from the API's description, sent to rows that exist.

Every operation gets both valid and invalid ones. FUZZ_EXAMPLES=100 goes deeper.
"""

import os
import re
from urllib.parse import urlencode, urlsplit

import pytest
import schemathesis
from django.core.cache import caches
from django.db import connection, transaction
from django.test import Client
from drf_spectacular.generators import SchemaGenerator
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from patients.models import SavedCohort
from tests.access.table import METHODS, SIGNED_OUT
from tests.access.visiting import AREAS, Visitor, rows_of

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 10 if connection.vendor == "postgresql" else 20))
NOT_OPERATIONS = {"api-docs"}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def api(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        return schemathesis.openapi.from_dict(SchemaGenerator().get_schema(public=True))


def operations_of(area, cast, api):
    """Each API operation of an area once, with its row of the access table and a user who is let in."""
    found = {}
    for url in rows_of(area, cast):
        if not url.path.startswith("/api/v1/") or url.name in NOT_OPERATIONS:
            continue
        fitting = [
            path for path in api if re.fullmatch(re.sub("{.*?}", "[^/]+", path), urlsplit(url.path).path)
        ]
        assert fitting, f"The API's description has no path for {url.path}"
        path = min(fitting, key=lambda path: path.count("{"))
        for method in METHODS:
            if allowed := sorted(who for who in getattr(url, method) - SIGNED_OUT if hasattr(cast, who)):
                found.setdefault((method, path), (api[path][method], url, getattr(cast, allowed[0])))
    return found


def send_generated(operation, url, user):
    """Returns the statuses of the answers. The test client raises whatever a view does not handle."""
    visitor, method, statuses = Visitor(Client(), user), operation.method.lower(), set()

    def send(query, data):
        caches["process"].clear()  # Or the throttle would soon answer everything.
        path = f"{urlsplit(url.path).path}?{urlencode(query | url.query, doseq=True, errors='surrogatepass')}"
        status = visitor.send(method, path, data).status
        assert status < 500 and status != 429, (method, path, data)
        statuses.add(status)

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]))
    def send_case(case):
        body = case.body if isinstance(case.body, dict) else {}
        send(case.query or {}, body)
        # One generated field in a body that works gets past the first refusal.
        for name in body if url.data else ():
            send({}, url.data | {name: body[name]})

    send({}, url.data)
    if operation.query or operation.body:
        send_case()
    return statuses


def test_every_operation_of_the_api_is_sent_requests(cast, api):
    selected = set()
    for area in AREAS:
        with transaction.atomic():
            selected |= set(operations_of(area, cast, api))
            transaction.set_rollback(True)
    assert selected
    assert selected == {(method, path) for path in api for method in api[path]}


@pytest.mark.parametrize("area", AREAS)
def test_no_generated_request_meets_a_server_error(area, cast, api, caplog):
    caplog.set_level("ERROR", "django.request")
    for (method, path), (operation, url, user) in operations_of(area, cast, api).items():
        statuses = send_generated(operation, url, user)
        # Without a body that works in the table, a change may get only as far as its refusal.
        reached = {400} if method != "get" and not url.data else set()
        assert statuses & {200, 201, 202, 204, *reached}, f"{method} {path} reached no row: {statuses}"


def test_a_fault_that_only_unusual_text_meets_is_caught(cast, api, monkeypatch):
    save = SavedCohort.save

    def save_only_ascii(cohort, **options):
        cohort.name.encode("ascii")
        save(cohort, **options)

    creating = operations_of("cohorts", cast, api)["post", "/api/v1/cohorts/"]
    monkeypatch.setattr(SavedCohort, "save", save_only_ascii)
    with pytest.raises(UnicodeEncodeError):
        send_generated(*creating)
