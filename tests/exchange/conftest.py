from pathlib import Path

import pytest

from hospitals.gate import Gate
from hospitals.models import Hospital
from patients.catalogue.current import current_catalogue
from patients.exchange.feeds.access import listener_feed
from patients.exchange.feeds.intake import Intake
from patients.exchange.importing import import_here, read_report
from patients.exchange.mapping import Mapping, profiles
from patients.exchange.messages.vocabulary import Vocabulary
from patients.models import Patient
from patients.records.read import read_records


class Desk:
    """Imports into one hospital, and reads back what it holds."""

    def __init__(self, hospital, folder):
        self.hospital, self.folder = hospital, folder

    def file(self, content, name="file.csv"):
        if isinstance(content, Path):
            return content
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def send(self, *contents, profile=None, dry_run=False, skip_invalid=False, answers=None, **mapping):
        paths = [self.file(content, f"file{number}.csv") for number, content in enumerate(contents, 1)]
        mapping = profiles().get(profile, Mapping()).overlaid(Mapping.from_json(mapping))
        self.transfer = import_here(
            self.hospital, paths, mapping, dry_run=dry_run, skip_invalid=skip_invalid, answers=answers
        )
        return read_report(Gate.operator(), self.transfer)

    def load(self, *contents, **options):
        report = self.send(*contents, **options)
        assert report["saved"], report["errors"][:3]
        return report

    def refusal(self, *contents, **options):
        """The first error of an import that must change nothing."""
        before = self.entries()
        report = self.send(*contents, **options)
        assert not report["saved"]
        assert self.entries() == before
        return report["errors"][0]

    def records(self):
        patients = Patient.objects.visible_to(Gate.operator()).filter(hospital=self.hospital)
        return {record.text("record_number"): record for record in read_records([p.pk for p in patients])}

    def entries(self):
        return {number: record.entries for number, record in self.records().items()}

    def values(self, number, variable):
        entries = self.records()[number].by_variable.get(variable, [])
        return [entry.text if entry.value is None else entry.value for entry in entries]


@pytest.fixture
def desk(db, tmp_path):
    return Desk(Hospital.objects.create(name="Fenwick Infirmary"), tmp_path)


@pytest.fixture
def other_desk(db, tmp_path):
    return Desk(Hospital.objects.create(name="Harbour Clinic"), tmp_path)


def counts(report):
    return report["patients"], report["visits"], report["observations"]


def left_out(report, reason):
    return {item["code"]: item["count"] for item in report["left_out"] if item["reason"] == reason}


def send(hospital, file_format, content):
    """By a feed that enrols everybody."""
    return Intake(listener_feed(hospital, None, "all")).take(file_format, [content])[0]


def vocabulary_of(hospital):
    return Vocabulary(current_catalogue(hospital.pk), hospital.time_zone)
