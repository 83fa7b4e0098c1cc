"""Schemathesis's queries and bodies, sent to rows that exist. FUZZ_EXAMPLES=50 goes deeper."""

import os
import re
from urllib.parse import urlencode

import pytest
import schemathesis
from django.core.cache import caches
from django.test import Client
from drf_spectacular.generators import SchemaGenerator
from hypothesis import HealthCheck, Phase, given, settings

from tests.access.table import METHODS, SIGNED_OUT
from tests.access.visiting import AREAS, Visitor, rows_of

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "2"))


@pytest.fixture(scope="module")
def api(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        description = SchemaGenerator().get_schema(public=True)
    return description["paths"], schemathesis.openapi.from_dict(description)


def send_generated(operation, url, method, visitor):
    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(operation.as_strategy())
    def send(case):
        query = urlencode((case.query or {}) | url.query, doseq=True)
        path, body = f"{url.path.split('?')[0]}?{query}", case.body if isinstance(case.body, dict) else {}
        # One generated field in a body that works gets past the first refusal.
        for data in [body, *(url.data | {name: body[name]} for name in body if url.data)]:
            assert visitor.send(method, path, data).status < 500, (method, path, data)

    caches["process"].clear()  # Or the throttle would soon answer everything.
    send()


@pytest.mark.parametrize("area", AREAS)
def test_no_generated_request_meets_a_server_error(area, cast, api, caplog):
    caplog.set_level("ERROR", "django.request")
    paths, schema = api
    for url in (url for url in rows_of(area, cast) if url.name.startswith("api:")):
        fitting = [
            path for path in paths if re.fullmatch(re.sub("{.*?}", "[^/]+", path), url.path.split("?")[0])
        ]
        for method in METHODS if fitting else ():
            if allowed := sorted(who for who in getattr(url, method) - SIGNED_OUT if hasattr(cast, who)):
                operation = schema[min(fitting, key=lambda path: path.count("{"))][method]
                send_generated(operation, url, method, Visitor(Client(), getattr(cast, allowed[0])))
