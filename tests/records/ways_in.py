"""The two ways in, behind one face, so that each entry case runs through the form and the API."""

import re
from html.parser import HTMLParser

from django.utils.html import strip_tags

from patients.models import Patient
from patients.records.read import read_record


class FormValues(HTMLParser):
    """What a browser would send for a page's form, untouched."""

    def __init__(self, response):
        super().__init__()
        self.values, self._open = {}, None
        self.feed(re.sub(r"<template>.*?</template>", "", response.content.decode(), flags=re.DOTALL))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name = attributes.get("name")
        if tag == "input" and name:
            if attributes.get("type") not in ("radio", "checkbox") or "checked" in attributes:
                self.values[name] = attributes.get("value", "on" if "checked" in attributes else "")
        elif tag in ("select", "textarea"):
            self._open = (tag, name)
        elif (
            tag == "option" and self._open and (self._open[1] not in self.values or "selected" in attributes)
        ):
            self.values[self._open[1]] = attributes["value"]

    def handle_data(self, text):
        if self._open and self._open[0] == "textarea":
            self.values[self._open[1]] = text.removeprefix("\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None


def form_of(response):
    return FormValues(response).values


def words_of(response):
    shown = re.sub(r"<(script|template)\b.*?</\1>", "", response.content.decode(), flags=re.DOTALL)
    return " ".join(strip_tags(shown).replace("&quot;", '"').split())


def stored(patient, variable):
    return read_record(patient.pk).by_variable.get(variable, [])


class ByForm:
    """Each step returns the refusal's text, or "" once it is saved."""

    def __init__(self, client):
        self.client = client

    def submit(self, path, typed):
        response = self.client.post(path, form_of(self.client.get(path)) | typed)
        return "" if response.status_code == 302 else words_of(response)

    def register(self, is_new=False, **details):
        return self.submit("/patients/new/", details | ({"is_new": "on"} if is_new else {}))

    def change(self, patient, **details):
        return self.submit(f"/patients/{patient.pk}/details/", details)

    def outcomes(self, patient, **outcomes):
        return self.submit(f"/patients/{patient.pk}/outcomes/", outcomes)

    def visit(self, patient, date, confirmed=False, **values):
        typed = {"date": date}
        for key, (text, unit) in _with_units(values):
            typed |= {
                f"v.{key}": text,
                f"v.{key}.unit": unit,
                f"v.{key}.confirm": f"{text} {unit}" * confirmed,
            }
        return self.submit(f"/patients/{patient.pk}/visits/new/", typed)


class ByApi:
    def __init__(self, client):
        self.client = client

    def send(self, method, path, body=None):
        return getattr(self.client, method)(f"/api/v1/{path}", body or {}, content_type="application/json")

    def submit(self, method, path, body):
        response = self.send(method, path, body)
        assert response.status_code in (200, 201, 400, 409)
        return "" if response.status_code < 400 else str(response.json())

    def register(self, is_new=False, **details):
        return self.submit("post", "patients/", details | {"is_not_duplicate": is_new})

    def change(self, patient, **details):
        return self.submit("patch", f"patients/{patient.pk}/", details)

    def outcomes(self, patient, **outcomes):
        return self.submit("patch", f"patients/{patient.pk}/outcomes/", outcomes)

    def visit(self, patient, date, confirmed=False, **values):
        values = [
            {"variable": key, "value": text, "unit": unit, "confirmed": confirmed}
            for key, (text, unit) in _with_units(values)
        ]
        return self.submit("post", f"patients/{patient.pk}/visits/", {"date": date, "values": values})


def _with_units(values):
    return [(key, value if isinstance(value, tuple) else (value, "")) for key, value in values.items()]


def numbered(record_number):
    return Patient.objects.get(record_number=record_number)
