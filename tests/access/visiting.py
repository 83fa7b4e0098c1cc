"""Requests to the URLs of areas/ that leave nothing behind."""

import json
import pkgutil
import re
from copy import deepcopy
from importlib import import_module
from typing import NamedTuple

from django.db import connection, transaction

from tests.access import areas

AREAS = [module.name for module in pkgutil.iter_modules(areas.__path__)]
WRITE = re.compile(
    r'\s*(INSERT|UPDATE|DELETE)\b(?!.{0,20}"(django_session|shared_cache|accounts_signin)")', re.IGNORECASE
)


class Answer(NamedTuple):
    status: int
    location: str
    text: str
    wrote: bool


class Visitor:
    """Each request is undone afterwards, so that all of them meet the same rows."""

    def __init__(self, client, user, headers=None):
        self.client, self.headers = client, headers
        client.cookies = type(client.cookies)()
        if user:
            client.force_login(user)
        self.cookies = deepcopy(client.cookies)

    def send(self, method, path, data):
        self.client.cookies = deepcopy(self.cookies)
        body = {} if method == "get" else {"data": data}
        if body and (path.startswith("/api/") or path in ("/fhir", "/fhir/") or method != "post"):
            body = {"data": json.dumps(data, default=str), "content_type": "application/json"}
        statements = []

        def note(execute, sql, *rest):
            statements.append(sql)
            return execute(sql, *rest)

        with transaction.atomic(), connection.execute_wrapper(note):
            response = getattr(self.client, method)(path, **body, headers=self.headers)
            text = response.getvalue().decode(errors="replace")
            transaction.set_rollback(True)
        return Answer(
            response.status_code, response.get("Location", ""), text, any(map(WRITE.match, statements))
        )


def rows_of(area, cast):
    return import_module(f"{areas.__name__}.{area}").rows(cast)
