import pytest
from django.apps import apps
from django.test import Client

from hospitals.gate import Gate
from patients.exchange.feeds import access
from patients.exchange.feeds.intake import Intake
from patients.exchange.feeds.parts import HL7
from patients.models import Patient
from patients.records.read import read_record


class Ward:
    """A hospital with one feed."""

    def __init__(self, cast):
        self.hospital, self.admin, self.doctor = cast.hospital, Gate(cast.hospital_admin), Gate(cast.doctor)
        self.feed = access.create_feed(self.admin, cast.hospital, "Laboratory")
        self.secret = access.issue_secret(self.admin, self.feed.pk)
        self.intake = Intake(self.feed)

    def enrols(self, whom):
        access.change_feed(self.admin, self.feed.pk, enrol=whom)

    def for_others(self, choice):
        access.change_feed(self.admin, self.feed.pk, others=choice)

    def send(self, *messages):
        """One after the other. Returns the name of each one's outcome."""
        return [self.intake.take(HL7, [each])[0].outcome.name for each in messages]

    def post(self, body, secret=None):
        headers = {"Authorization": f"Bearer {secret or self.secret}"}
        return Client().post("/fhir/", body, content_type="application/fhir+json", headers=headers)

    def patient(self, number="007"):
        return Patient.objects.get(hospital=self.hospital, record_number=number)

    def record(self, number="007"):
        return read_record(self.patient(number).pk)

    def values(self, number="007", variable="hs_troponin_t"):
        return sorted(entry.value for entry in self.record(number).by_variable.get(variable, []))

    def held(self):
        return sorted(self.feed.held.values_list("reason", flat=True))


@pytest.fixture
def ward(cast):
    return Ward(cast)


def all_rows():
    """Everything in the database, as text."""
    rows = (row for model in apps.get_models() for row in model._base_manager.values_list())
    return repr([[bytes(cell) if isinstance(cell, memoryview) else cell for cell in row] for row in rows])
